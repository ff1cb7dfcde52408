//! Reads the PEM that a signing request carries, in base64 like any field of bytes.

use aws_lc_rs::signature::{self, UnparsedPublicKey};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use roadstead_model::{User, Value};
use x509_parser::error::X509Error;
use x509_parser::pem::Pem;
use x509_parser::prelude::{FromDer, X509Certificate, X509CertificationRequest};

fn blocks(field: &Value) -> Vec<Pem> {
    Pem::iter_from_buffer(&STANDARD.decode(field.str()).unwrap_or_default()).map_while(Result::ok).collect()
}

fn read_request<T>(field: &Value, read: impl FnOnce(&X509CertificationRequest<'_>) -> T) -> Result<T, &'static str> {
    let block = blocks(field).into_iter().next().filter(|block| block.label == "CERTIFICATE REQUEST");
    let block = block.ok_or("PEM block type must be CERTIFICATE REQUEST")?;
    match X509CertificationRequest::from_der(&block.contents) {
        Ok(([], request)) => Ok(read(&request)),
        _ => Err("is not a PKCS #10 request"),
    }
}

/// Why `spec.request` is not a request signed by its own key, if it is not.
pub(super) fn check_request(field: &Value) -> Result<(), &'static str> {
    read_request(field, verify)?.map_err(|error| match error {
        X509Error::SignatureUnsupportedAlgorithm => "is signed with an algorithm that this server cannot verify",
        _ => "its signature does not verify",
    })
}

/// Verifies a request's signature. x509-parser's own check knows neither P-521 nor ECDSA with SHA-512.
pub(super) fn verify(request: &X509CertificationRequest<'_>) -> Result<(), X509Error> {
    let info = &request.certification_request_info;
    let point = &*info.subject_pki.subject_public_key.data;

    // The length of an uncompressed point tells the curve.
    let algorithm = match (request.signature_algorithm.algorithm.to_id_string().as_str(), point.len()) {
        ("1.2.840.10045.4.3.2", 133) => &signature::ECDSA_P521_SHA256_ASN1,
        ("1.2.840.10045.4.3.3", 133) => &signature::ECDSA_P521_SHA384_ASN1,
        ("1.2.840.10045.4.3.4", 133) => &signature::ECDSA_P521_SHA512_ASN1,
        ("1.2.840.10045.4.3.4", 97) => &signature::ECDSA_P384_SHA512_ASN1,
        ("1.2.840.10045.4.3.4", 65) => &signature::ECDSA_P256_SHA512_ASN1,
        _ => return request.verify_signature(),
    };
    let outcome = UnparsedPublicKey::new(algorithm, point).verify(info.raw, &request.signature_value.data);
    outcome.map_err(|_| X509Error::SignatureVerificationError)
}

/// Why `status.certificate` is not a chain of certificates, if it is not.
pub(super) fn check_chain(field: &Value) -> Result<(), &'static str> {
    let blocks = blocks(field);
    if blocks.is_empty() {
        Err("must contain at least one CERTIFICATE PEM block")
    } else if blocks.iter().any(|block| block.label != "CERTIFICATE") {
        Err("only CERTIFICATE PEM blocks are allowed")
    } else if blocks.iter().any(|block| X509Certificate::from_der(&block.contents).is_err()) {
        Err("holds a block that is not an X.509 certificate")
    } else {
        Ok(())
    }
}

/// Whether a bundle of authorities has any that can be trusted.
pub(crate) fn has_certificate(field: &Value) -> bool {
    blocks(field).iter().any(|block| block.label == "CERTIFICATE" && X509Certificate::from_der(&block.contents).is_ok())
}

/// Whom a certificate issued for this CertificateSigningRequest would authenticate, or `None` if that cannot be read.
pub fn requested_subject(signing_request: &Value) -> Option<User> {
    let subject = read_request(signing_request.at("spec.request"), |request| {
        let subject = &request.certification_request_info.subject;
        let name = subject.iter_common_name().last().map_or(Ok(""), |name| name.as_str()).ok()?;
        let groups: Vec<_> = subject.iter_organization().map(|group| group.as_str().ok()).collect::<Option<_>>()?;
        Some(User::new(name, &groups))
    });
    subject.ok().flatten()
}
