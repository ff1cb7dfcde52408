//! Certificates and keys in PEM files.

use std::path::Path;

use aws_lc_rs::encoding::AsDer;
use aws_lc_rs::signature::{ECDSA_P256_SHA256_ASN1_SIGNING, EcdsaKeyPair};
use base64::prelude::{BASE64_STANDARD, Engine};
use roadstead_model::time::Timestamp;
use roadstead_outbound::pair;
use rustls::sign::CertifiedKey;
use rustls_pki_types::pem::PemObject;
use rustls_pki_types::{CertificateDer, PrivateKeyDer};
use x509_parser::prelude::X509Certificate;

use crate::{CertificateFiles, StartError};

pub(super) fn read(what: &'static str, path: &Path) -> Result<String, StartError> {
    let bytes = std::fs::read(path).map_err(|cause| StartError::file(&format!("read the {what}"), path, cause))?;
    Ok(String::from_utf8_lossy(&bytes).replace('\u{feff}', ""))
}

/// The certificates in a file: at least one, and each of them well formed.
pub(super) fn read_certificates(what: &'static str, path: &Path) -> Result<Vec<CertificateDer<'static>>, StartError> {
    certificates(&read(what, path)?).map_err(|cause| StartError::malformed(what, path, cause))
}

pub(super) fn certificates(text: &str) -> Result<Vec<CertificateDer<'static>>, &'static str> {
    match CertificateDer::pem_slice_iter(text.as_bytes()).collect::<Result<Vec<_>, _>>() {
        Ok(found) if found.is_empty() => Err("it holds no PEM certificate"),
        Ok(found) if found.iter().all(|der| parse(der).is_some()) => Ok(found),
        _ => Err("it holds a damaged certificate"),
    }
}

/// A serving certificate with the key that belongs to it.
pub(super) fn read_pair(files: &CertificateFiles) -> Result<CertifiedKey, StartError> {
    const KEY: &str = "serving key";
    let chain = read_certificates("serving certificate", &files.certificate)?;
    pair(chain, read(KEY, &files.key)?.as_bytes()).map_err(|cause| StartError::malformed(KEY, &files.key, cause))
}

pub(super) fn parse<'a>(der: &'a CertificateDer<'_>) -> Option<X509Certificate<'a>> {
    x509_parser::parse_x509_certificate(der).ok().map(|(_, certificate)| certificate)
}

pub(super) fn not_after(certificate: &X509Certificate<'_>) -> Timestamp {
    Timestamp::from_second(certificate.validity().not_after.timestamp()).unwrap_or(Timestamp::MAX)
}

/// Writes certificates, and nothing else that their file may have held.
pub(super) fn encode(chain: &[CertificateDer<'_>]) -> String {
    chain.iter().map(|der| block("CERTIFICATE", der)).collect()
}

/// The P-256 key in a PEM text, as kubeadm would write it: in SEC 1, with its curve. fabric8 takes a key under any other
/// label for RSA.
pub(super) fn key_for_clients(text: &[u8]) -> Option<String> {
    let der = PrivateKeyDer::from_pem_slice(text).ok()?;
    let key = EcdsaKeyPair::from_private_key_der(&ECDSA_P256_SHA256_ASN1_SIGNING, der.secret_der()).ok()?;
    Some(block("EC PRIVATE KEY", key.private_key().as_der().ok()?.as_ref()))
}

fn block(label: &str, der: &[u8]) -> String {
    let mut text = format!("-----BEGIN {label}-----\n");
    for line in der.chunks(48) {
        BASE64_STANDARD.encode_string(line, &mut text);
        text.push('\n');
    }
    text + &format!("-----END {label}-----\n")
}
