//! Whether a certificate and a private key in PEM belong together, as a TLS Secret's should.

use aws_lc_rs::signature::{self, EcdsaKeyPair, Ed25519KeyPair, KeyPair, RsaKeyPair};
use x509_parser::der_parser::der::parse_der_sequence;
use x509_parser::oid_registry::Oid;
use x509_parser::oid_registry::{OID_KEY_TYPE_EC_PUBLIC_KEY, OID_PKCS1_RSAENCRYPTION, OID_SIG_ED25519};
use x509_parser::pem::Pem;
use x509_parser::prelude::{FromDer, X509Certificate};

/// Says what is wrong in the words of Go's TLS library, with which most users of the Secret will fail.
pub(crate) fn check(certificate: &[u8], key: &[u8]) -> Result<(), String> {
    let certificate = first_block(certificate, |label| label == "CERTIFICATE").map_err(no_certificate)?;
    let key = first_block(key, is_private_key).map_err(no_key)?;
    let (_, certificate) = X509Certificate::from_der(&certificate).map_err(|_| "x509: malformed certificate")?;
    let wanted = certificate.public_key();
    match public_half(&key) {
        Some((algorithm, _)) if algorithm != wanted.algorithm.algorithm => {
            Err("tls: private key type does not match public key type".into())
        }
        Some((_, public)) if public != *wanted.subject_public_key.data => {
            Err("tls: private key does not match public key".into())
        }
        // Go reads some keys that AWS-LC cannot, such as RSA keys of 1024 bits.
        None if parse_der_sequence(&key).is_err() => Err("tls: failed to parse private key".into()),
        _ => Ok(()),
    }
}

/// The contents of the first block with a `wanted` label, or else the labels of all others.
fn first_block(text: &[u8], wanted: fn(&str) -> bool) -> Result<Vec<u8>, Vec<String>> {
    let mut skipped = Vec::new();
    for block in Pem::iter_from_buffer(text).flatten() {
        if wanted(&block.label) {
            return Ok(block.contents);
        }
        skipped.push(block.label);
    }
    Err(skipped)
}

fn is_private_key(label: &str) -> bool {
    label == "PRIVATE KEY" || label.ends_with(" PRIVATE KEY")
}

fn no_certificate(skipped: Vec<String>) -> String {
    match skipped.as_slice() {
        [] => "tls: failed to find any PEM data in certificate input".into(),
        [only] if is_private_key(only) => "tls: failed to find certificate PEM data in certificate input, \
            but did find a private key; PEM inputs may have been switched"
            .into(),
        _ => format!("tls: failed to find \"CERTIFICATE\" PEM block in certificate input {}", after(&skipped)),
    }
}

fn no_key(skipped: Vec<String>) -> String {
    match skipped.as_slice() {
        [] => "tls: failed to find any PEM data in key input".into(),
        [only] if only == "CERTIFICATE" => {
            "tls: found a certificate rather than a key in the PEM for the private key".into()
        }
        _ => format!(
            "tls: failed to find PEM block with type ending in \"PRIVATE KEY\" in key input {}",
            after(&skipped)
        ),
    }
}

fn after(skipped: &[String]) -> String {
    /// How many bytes of labels a warning names.
    const MAX_BYTES: usize = 256;
    let labels = skipped.join(" ");
    format!("after skipping PEM blocks of the following types: [{}]", &labels[..labels.floor_char_boundary(MAX_BYTES)])
}

/// A private key's algorithm, and its public key as a certificate holds it.
fn public_half(key: &[u8]) -> Option<(Oid<'static>, Vec<u8>)> {
    let curves = [
        &signature::ECDSA_P256_SHA256_ASN1_SIGNING,
        &signature::ECDSA_P384_SHA384_ASN1_SIGNING,
        &signature::ECDSA_P521_SHA512_ASN1_SIGNING,
    ];
    if let Ok(pair) = RsaKeyPair::from_der(key).or_else(|_| RsaKeyPair::from_pkcs8(key)) {
        return Some((OID_PKCS1_RSAENCRYPTION, pair.public_key().as_ref().into()));
    }
    if let Some(pair) = curves.into_iter().find_map(|curve| EcdsaKeyPair::from_private_key_der(curve, key).ok()) {
        return Some((OID_KEY_TYPE_EC_PUBLIC_KEY, pair.public_key().as_ref().into()));
    }
    let pair = Ed25519KeyPair::from_pkcs8_maybe_unchecked(key).ok()?;
    Some((OID_SIG_ED25519, pair.public_key().as_ref().into()))
}
