//! The key that a certificate is asked for, and the proof that the kubelet holds it.

use aws_lc_rs::signature::{self, UnparsedPublicKey, VerificationAlgorithm};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use roadstead_model::{Cursor, FaultReason, Release, Value};
use x509_parser::prelude::{FromDer, SubjectPublicKeyInfo, X509CertificationRequest};
use x509_parser::public_key::PublicKey;

use super::pss;
use crate::certificates::pem;

/// The limit for a key, a proof and a PKCS #10 request alike.
const MAX_BYTES: usize = 10 * 1024;

const UNKNOWN_TYPE: &str = "unknown public key type; supported types are Ed25519, ECDSA, and RSA";

// The object identifiers of algorithms, and of curves.
const ED25519: &str = "1.3.101.112";
const ECDSA: &str = "1.2.840.10045.2.1";
const RSA: &str = "1.2.840.113549.1.1.1";
const P224: &str = "1.3.132.0.33";
const P256: &str = "1.2.840.10045.3.1.7";
const P384: &str = "1.3.132.0.34";
const P521: &str = "1.3.132.0.35";

/// A public key of a type that pods may have.
enum Key<'a> {
    /// An Ed25519 or an ECDSA key, and how its proofs are verified.
    Point(&'static dyn VerificationAlgorithm, &'a [u8]),
    Rsa {
        modulus: &'a [u8],
        exponent: &'a [u8],
    },
}

/// Why a key is not accepted.
enum Refusal {
    Malformed,
    UnknownType,
    WeakCurve,
    RsaSize { bits: usize },
}

impl<'a> Key<'a> {
    fn of(info: &'a SubjectPublicKeyInfo<'_>) -> Result<Self, Refusal> {
        let point = &*info.subject_public_key.data;
        let curve = info.algorithm.parameters.as_ref().and_then(|it| it.as_oid().ok()).map(|it| it.to_id_string());

        match (info.algorithm.algorithm.to_id_string().as_str(), curve.as_deref(), point.len()) {
            (ED25519, None, 32) => Ok(Self::Point(&signature::ED25519, point)),
            (ECDSA, Some(P256), 65) => Ok(Self::Point(&signature::ECDSA_P256_SHA256_ASN1, point)),
            (ECDSA, Some(P384), 97) => Ok(Self::Point(&signature::ECDSA_P384_SHA256_ASN1, point)),
            (ECDSA, Some(P521), 133) => Ok(Self::Point(&signature::ECDSA_P521_SHA256_ASN1, point)),
            (ECDSA, Some(P224), _) => Err(Refusal::WeakCurve),
            (ED25519 | ECDSA, ..) => Err(Refusal::Malformed),
            (RSA, ..) => Self::rsa(info),
            _ => Err(Refusal::UnknownType),
        }
    }

    fn rsa(info: &'a SubjectPublicKeyInfo<'_>) -> Result<Self, Refusal> {
        let Ok(PublicKey::RSA(key)) = info.parsed() else { return Err(Refusal::Malformed) };
        // Go takes no larger exponent, and the limit bounds the time that a proof takes.
        if !key.try_exponent().is_ok_and(|exponent| (3..1 << 31).contains(&exponent)) {
            return Err(Refusal::Malformed);
        }

        let modulus = key.modulus.strip_prefix(&[0]).unwrap_or(key.modulus);
        match modulus.len() * 8 {
            _ if modulus.first().is_none_or(|byte| *byte == 0) => Err(Refusal::Malformed),
            3072 | 4096 => Ok(Self::Rsa { modulus, exponent: key.exponent }),
            bits => Err(Refusal::RsaSize { bits }),
        }
    }

    fn has_signed(&self, message: &[u8], proof: &[u8]) -> bool {
        match *self {
            Self::Point(algorithm, point) => UnparsedPublicKey::new(algorithm, point).verify(message, proof).is_ok(),
            Self::Rsa { modulus, exponent } => pss::verify(modulus, exponent, message, proof),
        }
    }
}

/// Validates the key in a spec that has the fields of [both versions](super::beta::whole_spec).
pub(super) fn validate(spec: Cursor<'_>) {
    let given = ["stubPKCS10Request", "pkixPublicKey", "proofOfPossession"].map(|field| !spec[field].is_zero());
    match given {
        [true, false, false] => validate_stub(spec.field("stubPKCS10Request")),
        [false, true, true] => validate_bare_key(spec),
        // Before 1.36 a bare key is the only way, so the error is about its fields.
        [false, ..] if !spec.features().since(Release::V1_36) => validate_bare_key(spec),
        _ => spec.fault(
            FaultReason::Invalid,
            "exactly one of (stubPKCS10Request) or (pkixPublicKey, proofOfPossession) must be set",
        ),
    }
}

fn validate_stub(stub: Cursor<'_>) {
    const MALFORMED: &str = "must be a valid PKCS#10 CSR";

    let Some(der) = limited_bytes(stub) else { return };
    let Ok(([], request)) = X509CertificationRequest::from_der(&der) else {
        return stub.fault(FaultReason::Invalid, MALFORMED);
    };
    match Key::of(&request.certification_request_info.subject_pki) {
        Ok(_) if pem::verify(&request).is_ok() => {}
        Ok(_) => stub.fault(FaultReason::Invalid, "invalid signature"),
        Err(Refusal::Malformed) => stub.fault(FaultReason::Invalid, MALFORMED),
        Err(Refusal::UnknownType) => stub.fault(FaultReason::Invalid, UNKNOWN_TYPE),
        Err(Refusal::WeakCurve) => refuse_curve(stub, "P256, P384, or P521"),
        Err(Refusal::RsaSize { bits }) => refuse_rsa_size(stub, bits),
    }
}

/// The proof is the key's signature of the pod's uid.
fn validate_bare_key(spec: Cursor<'_>) {
    const MALFORMED: &str = "must be a valid PKIX-serialized public key";

    let (public_key, proof) = (spec.field("pkixPublicKey"), spec.field("proofOfPossession"));
    let Some(der) = limited_bytes(public_key) else { return };
    let Some(signature) = limited_bytes(proof) else { return };
    let Ok(([], info)) = SubjectPublicKeyInfo::from_der(&der) else {
        return public_key.invalid(MALFORMED);
    };
    match Key::of(&info) {
        Ok(key) if key.has_signed(spec["podUID"].str().as_bytes(), &signature) => {}
        Ok(_) => proof.fault(FaultReason::Invalid, "could not verify proof-of-possession signature"),
        Err(Refusal::Malformed) => public_key.invalid(MALFORMED),
        Err(Refusal::UnknownType) => public_key.invalid(UNKNOWN_TYPE),
        // Kubernetes takes P-521 here too, and leaves it out of the message.
        Err(Refusal::WeakCurve) => refuse_curve(public_key, "P256 or P384"),
        Err(Refusal::RsaSize { bits }) => refuse_rsa_size(public_key, bits),
    }
}

fn refuse_curve(field: Cursor<'_>, allowed: &str) {
    field.invalid_showing("curve P-224", format_args!("elliptic public keys must use curve {allowed}"));
}

fn refuse_rsa_size(field: Cursor<'_>, bits: usize) {
    field.invalid_showing(format!("{bits}-bit modulus"), "RSA keys must have modulus size 3072 or 4096");
}

/// The bytes in a field. If there are too many, it reports that instead.
fn limited_bytes(field: Cursor<'_>) -> Option<Vec<u8>> {
    let bytes = decode(&field);
    if bytes.len() > MAX_BYTES {
        field.too_long(MAX_BYTES);
        return None;
    }
    Some(bytes)
}

fn decode(field: &Value) -> Vec<u8> {
    STANDARD.decode(field.str()).unwrap_or_default()
}

/// Whether this is the key that a spec asks a certificate for.
pub(super) fn is_requested(key: &SubjectPublicKeyInfo<'_>, spec: &Value) -> bool {
    let is_same = |requested: &SubjectPublicKeyInfo<'_>| {
        requested.algorithm == key.algorithm && requested.subject_public_key.data == key.subject_public_key.data
    };
    if spec["stubPKCS10Request"].is_zero() {
        let der = decode(&spec["pkixPublicKey"]);
        SubjectPublicKeyInfo::from_der(&der).is_ok_and(|(_, requested)| is_same(&requested))
    } else {
        let der = decode(&spec["stubPKCS10Request"]);
        let stub = X509CertificationRequest::from_der(&der);
        stub.is_ok_and(|(_, stub)| is_same(&stub.certification_request_info.subject_pki))
    }
}
