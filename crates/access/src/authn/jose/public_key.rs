//! Keys that verify tokens, from PEM and from JSON Web Keys.

use aws_lc_rs::digest::{SHA256, digest};
use aws_lc_rs::signature::{self, EcdsaVerificationAlgorithm, RsaPublicKeyComponents, UnparsedPublicKey};
use roadstead_model::{Value, value};
use rustls::pki_types::PrivateKeyDer;
use rustls::pki_types::pem::{PemObject, SectionKind};
use x509_parser::oid_registry::{OID_EC_P256, OID_NIST_EC_P384, OID_NIST_EC_P521, OID_PKCS1_RSAENCRYPTION};
use x509_parser::prelude::{FromDer, SubjectPublicKeyInfo};

use super::{SigningKey, decode, encode, two_integers, widened, without_leading_zeros};

/// The values of `alg` that can be verified.
pub const ALGORITHMS: [&str; 9] = ["RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "ES512"];

pub(super) const UNSUPPORTED: &str = "a key must be RSA of 2048 to 8192 bits, P-256, P-384 or P-521";
const MIN_MODULUS_BYTES: usize = 2048 / 8;
/// Marks an elliptic curve point that has both its coordinates.
const UNCOMPRESSED: u8 = 4;

#[derive(Clone, PartialEq)]
pub struct PublicKey {
    /// The `kid` of the tokens that it signs.
    pub id: String,
    numbers: Numbers,
}

#[derive(Clone, PartialEq)]
enum Numbers {
    Rsa { modulus: Vec<u8>, exponent: Vec<u8> },
    Ec { curve: Curve, point: Vec<u8> },
}

#[derive(Clone, Copy, PartialEq)]
enum Curve {
    P256,
    P384,
    P521,
}

impl Curve {
    /// The curve's name, the name of its algorithm, the bytes in a coordinate, and its verifier.
    fn facts(self) -> (&'static str, &'static str, usize, &'static EcdsaVerificationAlgorithm) {
        match self {
            Self::P256 => ("P-256", "ES256", 32, &signature::ECDSA_P256_SHA256_FIXED),
            Self::P384 => ("P-384", "ES384", 48, &signature::ECDSA_P384_SHA384_FIXED),
            Self::P521 => ("P-521", "ES512", 66, &signature::ECDSA_P521_SHA512_FIXED),
        }
    }
}

impl PublicKey {
    /// The keys in a PEM file of public keys, private keys and certificates. There is at least one.
    pub fn all_from_pem(text: &str) -> Result<Vec<Self>, String> {
        let mut keys = Vec::new();
        for section in <(SectionKind, Vec<u8>)>::pem_slice_iter(text.as_bytes()) {
            let key = match section.map_err(|_| "its PEM is damaged")? {
                (SectionKind::PublicKey, der) => Self::from_der(&der),
                (SectionKind::Certificate, der) => x509_parser::parse_x509_certificate(&der)
                    .ok()
                    .and_then(|(_, it)| Self::from_der(it.public_key().raw)),
                (kind, der) => match PrivateKeyDer::from_pem(kind, der) {
                    Some(private) => Some(SigningKey::new(&private)?.public),
                    None => continue,
                },
            };
            keys.push(key.ok_or(UNSUPPORTED)?);
        }
        if keys.is_empty() { Err("it holds no unencrypted PEM key or certificate".into()) } else { Ok(keys) }
    }

    /// From a `SubjectPublicKeyInfo`. Its digest is the id, as in Kubernetes, so that either server finds the other's key.
    pub(super) fn from_der(der: &[u8]) -> Option<Self> {
        let (_, info) = SubjectPublicKeyInfo::from_der(der).ok()?;
        let bits = &*info.subject_public_key.data;
        let numbers = if info.algorithm.algorithm == OID_PKCS1_RSAENCRYPTION {
            let [modulus, exponent] = two_integers(bits).filter(|[modulus, _]| modulus.len() >= MIN_MODULUS_BYTES)?;
            Numbers::Rsa { modulus: modulus.into(), exponent: exponent.into() }
        } else {
            let named = info.algorithm.parameters.as_ref()?.as_oid().ok()?;
            let curves = [(OID_EC_P256, Curve::P256), (OID_NIST_EC_P384, Curve::P384), (OID_NIST_EC_P521, Curve::P521)];
            let curve = curves.iter().find(|(oid, _)| *oid == named)?.1;
            (bits.len() == 1 + 2 * curve.facts().2).then(|| Numbers::Ec { curve, point: bits.into() })?
        };
        Some(Self { id: encode(digest(&SHA256, der)), numbers })
    }

    /// From a JSON Web Key, unless it is for encryption or of a type that we cannot use.
    pub fn from_jwk(key: &Value) -> Option<Self> {
        let number =
            |name: &str| Some(without_leading_zeros(&decode(key[name].as_str()?.trim_end_matches('='))?).to_vec());
        let numbers = match (key["use"].str(), key["kty"].str()) {
            ("" | "sig", "RSA") => Numbers::Rsa { modulus: number("n")?, exponent: number("e")? },
            ("" | "sig", "EC") => {
                let curve =
                    [Curve::P256, Curve::P384, Curve::P521].into_iter().find(|curve| key["crv"] == curve.facts().0)?;
                let coordinate = |name| widened(&number(name)?, curve.facts().2);
                Numbers::Ec { curve, point: [vec![UNCOMPRESSED], coordinate("x")?, coordinate("y")?].concat() }
            }
            _ => return None,
        };
        Some(Self { id: key["kid"].str().into(), numbers })
    }

    pub fn to_jwk(&self) -> Value {
        let mut key = match &self.numbers {
            Numbers::Rsa { modulus, exponent } => value!({"kty": "RSA", "n": encode(modulus), "e": encode(exponent)}),
            Numbers::Ec { curve, point } => {
                let (x, y) = point[1..].split_at(curve.facts().2);
                value!({"kty": "EC", "crv": curve.facts().0, "x": encode(x), "y": encode(y)})
            }
        };
        key.make_object().extend([("use", "sig"), ("kid", &self.id), ("alg", self.algorithm())]);
        key
    }

    /// The algorithm with which Kubernetes signs when it has a key of this type.
    pub fn algorithm(&self) -> &'static str {
        match self.numbers {
            Numbers::Rsa { .. } => "RS256",
            Numbers::Ec { curve, .. } => curve.facts().1,
        }
    }

    /// The bytes in a coordinate, if this is an elliptic curve key.
    pub(super) fn coordinate_bytes(&self) -> Option<usize> {
        match self.numbers {
            Numbers::Rsa { .. } => None,
            Numbers::Ec { curve, .. } => Some(curve.facts().2),
        }
    }

    pub(super) fn verifies(&self, algorithm: &str, message: &[u8], signature: &[u8]) -> bool {
        match &self.numbers {
            Numbers::Ec { curve, point } => {
                let key = UnparsedPublicKey::new(curve.facts().3, point);
                algorithm == self.algorithm() && key.verify(message, signature).is_ok()
            }
            Numbers::Rsa { modulus, exponent } => {
                let padding = match algorithm {
                    "RS256" => &signature::RSA_PKCS1_2048_8192_SHA256,
                    "RS384" => &signature::RSA_PKCS1_2048_8192_SHA384,
                    "RS512" => &signature::RSA_PKCS1_2048_8192_SHA512,
                    "PS256" => &signature::RSA_PSS_2048_8192_SHA256,
                    "PS384" => &signature::RSA_PSS_2048_8192_SHA384,
                    "PS512" => &signature::RSA_PSS_2048_8192_SHA512,
                    _ => return false,
                };
                RsaPublicKeyComponents { n: modulus, e: exponent }.verify(padding, message, signature).is_ok()
            }
        }
    }
}
