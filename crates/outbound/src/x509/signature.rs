//! Signatures by a certificate's key: on other certificates, and in a handshake.

use aws_lc_rs::signature::{self as aws, UnparsedPublicKey, VerificationAlgorithm};
use rustls::client::danger::HandshakeSignatureValid;
use rustls::{CertificateError, DigitallySignedStruct, ProtocolVersion, SignatureScheme};
use x509_parser::prelude::{AlgorithmIdentifier, SubjectPublicKeyInfo, X509Certificate};
use x509_parser::signature_algorithm::RsaSsaPssParams;

use self::Hash::{Sha256, Sha384, Sha512};
use self::SignatureMethod::{Ecdsa, Ed25519, Pkcs1, Pss};
use super::Certificate;

#[derive(Clone, Copy, PartialEq)]
enum KeyType {
    Rsa,
    P256,
    P384,
    P521,
    Ed25519,
}

#[derive(Clone, Copy, PartialEq)]
enum Hash {
    Sha256,
    Sha384,
    Sha512,
}

#[derive(Clone, Copy, PartialEq)]
enum SignatureMethod {
    Pkcs1(Hash),
    Pss(Hash),
    Ecdsa(Hash),
    Ed25519,
}

/// In order of preference, each with the one kind of key that TLS 1.3 allows for it, if it allows any.
const SCHEMES: [(SignatureScheme, SignatureMethod, Option<KeyType>); 10] = [
    (SignatureScheme::ECDSA_NISTP256_SHA256, Ecdsa(Sha256), Some(KeyType::P256)),
    (SignatureScheme::ECDSA_NISTP384_SHA384, Ecdsa(Sha384), Some(KeyType::P384)),
    (SignatureScheme::ECDSA_NISTP521_SHA512, Ecdsa(Sha512), Some(KeyType::P521)),
    (SignatureScheme::ED25519, Ed25519, Some(KeyType::Ed25519)),
    (SignatureScheme::RSA_PSS_SHA256, Pss(Sha256), Some(KeyType::Rsa)),
    (SignatureScheme::RSA_PSS_SHA384, Pss(Sha384), Some(KeyType::Rsa)),
    (SignatureScheme::RSA_PSS_SHA512, Pss(Sha512), Some(KeyType::Rsa)),
    (SignatureScheme::RSA_PKCS1_SHA256, Pkcs1(Sha256), None),
    (SignatureScheme::RSA_PKCS1_SHA384, Pkcs1(Sha384), None),
    (SignatureScheme::RSA_PKCS1_SHA512, Pkcs1(Sha512), None),
];

/// The schemes that [`verify_handshake`] knows.
pub fn handshake_schemes() -> Vec<SignatureScheme> {
    SCHEMES.map(|(scheme, ..)| scheme).into()
}

/// Requires that the peer holds the key of the certificate that it has shown.
pub fn verify_handshake(
    version: ProtocolVersion,
    message: &[u8],
    der: &[u8],
    signed: &DigitallySignedStruct,
) -> Result<HandshakeSignatureValid, rustls::Error> {
    let certificate = Certificate::parse(der).map_err(|_| CertificateError::BadEncoding)?;
    let key = certificate.parsed.public_key();

    let suits = |only: Option<KeyType>| version == ProtocolVersion::TLSv1_2 || only == KeyType::of(key);
    match SCHEMES.into_iter().find(|(scheme, _, only)| *scheme == signed.scheme && suits(*only)) {
        Some((_, method, _)) if verify(key, method, message, signed.signature()).is_ok() => {
            Ok(HandshakeSignatureValid::assertion())
        }
        _ => Err(CertificateError::BadSignature.into()),
    }
}

/// Requires that the key has signed the certificate. The errors are Go's.
pub(super) fn verify_certificate(
    certificate: &X509Certificate<'_>,
    key: &SubjectPublicKeyInfo<'_>,
) -> Result<(), &'static str> {
    let method = SignatureMethod::of(&certificate.signature_algorithm)?;
    verify(key, method, certificate.tbs_certificate.as_ref(), &certificate.signature_value.data)
}

const UNIMPLEMENTED: &str = "x509: cannot verify signature: algorithm unimplemented";

fn verify(
    key: &SubjectPublicKeyInfo<'_>,
    method: SignatureMethod,
    message: &[u8],
    signature: &[u8],
) -> Result<(), &'static str> {
    let algorithm: &dyn VerificationAlgorithm = match (KeyType::of(key).ok_or(UNIMPLEMENTED)?, method) {
        // Go takes keys from 1024 bits. AWS-LC has no such variant of the other methods.
        (KeyType::Rsa, Pkcs1(Sha256)) => &aws::RSA_PKCS1_1024_8192_SHA256_FOR_LEGACY_USE_ONLY,
        (KeyType::Rsa, Pkcs1(Sha384)) => &aws::RSA_PKCS1_2048_8192_SHA384,
        (KeyType::Rsa, Pkcs1(Sha512)) => &aws::RSA_PKCS1_1024_8192_SHA512_FOR_LEGACY_USE_ONLY,
        (KeyType::Rsa, Pss(Sha256)) => &aws::RSA_PSS_2048_8192_SHA256,
        (KeyType::Rsa, Pss(Sha384)) => &aws::RSA_PSS_2048_8192_SHA384,
        (KeyType::Rsa, Pss(Sha512)) => &aws::RSA_PSS_2048_8192_SHA512,
        (KeyType::P256, Ecdsa(Sha256)) => &aws::ECDSA_P256_SHA256_ASN1,
        (KeyType::P256, Ecdsa(Sha384)) => &aws::ECDSA_P256_SHA384_ASN1,
        (KeyType::P256, Ecdsa(Sha512)) => &aws::ECDSA_P256_SHA512_ASN1,
        (KeyType::P384, Ecdsa(Sha256)) => &aws::ECDSA_P384_SHA256_ASN1,
        (KeyType::P384, Ecdsa(Sha384)) => &aws::ECDSA_P384_SHA384_ASN1,
        (KeyType::P384, Ecdsa(Sha512)) => &aws::ECDSA_P384_SHA512_ASN1,
        (KeyType::P521, Ecdsa(Sha256)) => &aws::ECDSA_P521_SHA256_ASN1,
        (KeyType::P521, Ecdsa(Sha384)) => &aws::ECDSA_P521_SHA384_ASN1,
        (KeyType::P521, Ecdsa(Sha512)) => &aws::ECDSA_P521_SHA512_ASN1,
        (KeyType::Ed25519, Ed25519) => &aws::ED25519,
        _ => return Err("x509: the signature's algorithm is for another kind of key"),
    };

    let outcome = UnparsedPublicKey::new(algorithm, &*key.subject_public_key.data).verify(message, signature);
    outcome.map_err(|_| match method {
        Pkcs1(_) | Pss(_) => "crypto/rsa: verification error",
        Ecdsa(_) => "x509: ECDSA verification failure",
        Ed25519 => "x509: Ed25519 verification failure",
    })
}

impl KeyType {
    fn of(key: &SubjectPublicKeyInfo<'_>) -> Option<Self> {
        let curve = key.algorithm.parameters.as_ref().and_then(|it| it.as_oid().ok()).map(|it| it.to_id_string());
        match (key.algorithm.algorithm.to_id_string().as_str(), curve.as_deref()) {
            ("1.2.840.113549.1.1.1", _) => Some(Self::Rsa),
            ("1.2.840.10045.2.1", Some("1.2.840.10045.3.1.7")) => Some(Self::P256),
            ("1.2.840.10045.2.1", Some("1.3.132.0.34")) => Some(Self::P384),
            ("1.2.840.10045.2.1", Some("1.3.132.0.35")) => Some(Self::P521),
            ("1.3.101.112", _) => Some(Self::Ed25519),
            _ => None,
        }
    }
}

impl SignatureMethod {
    fn of(named: &AlgorithmIdentifier<'_>) -> Result<Self, &'static str> {
        match named.algorithm.to_id_string().as_str() {
            "1.2.840.113549.1.1.11" => Ok(Pkcs1(Sha256)),
            "1.2.840.113549.1.1.12" => Ok(Pkcs1(Sha384)),
            "1.2.840.113549.1.1.13" => Ok(Pkcs1(Sha512)),
            "1.2.840.113549.1.1.10" => hash_of_pss(named).map(Pss).ok_or(UNIMPLEMENTED),
            "1.2.840.10045.4.3.2" => Ok(Ecdsa(Sha256)),
            "1.2.840.10045.4.3.3" => Ok(Ecdsa(Sha384)),
            "1.2.840.10045.4.3.4" => Ok(Ecdsa(Sha512)),
            "1.3.101.112" => Ok(Ed25519),
            "1.2.840.113549.1.1.5" => Err("x509: cannot verify signature: insecure algorithm SHA1-RSA"),
            "1.2.840.10045.4.1" => Err("x509: cannot verify signature: insecure algorithm ECDSA-SHA1"),
            _ => Err(UNIMPLEMENTED),
        }
    }
}

/// The salt must be as long as the hash.
fn hash_of_pss(named: &AlgorithmIdentifier<'_>) -> Option<Hash> {
    let parameters = RsaSsaPssParams::try_from(named.parameters.as_ref()?).ok()?;
    match (parameters.hash_algorithm()?.algorithm.to_id_string().as_str(), parameters.salt_length()) {
        ("2.16.840.1.101.3.4.2.1", 32) => Some(Sha256),
        ("2.16.840.1.101.3.4.2.2", 48) => Some(Sha384),
        ("2.16.840.1.101.3.4.2.3", 64) => Some(Sha512),
        _ => None,
    }
}
