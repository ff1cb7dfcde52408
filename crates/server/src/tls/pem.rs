//! Certificates and keys in PEM files.

use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use roadstead_model::time::Timestamp;
use roadstead_outbound::pair;
use rustls::sign::CertifiedKey;
use rustls_pki_types::CertificateDer;
use rustls_pki_types::pem::PemObject;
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

pub(super) fn not_before(certificate: &X509Certificate<'_>) -> Timestamp {
    Timestamp::from_second(certificate.validity().not_before.timestamp()).unwrap_or(Timestamp::MAX)
}

pub(super) fn not_after(certificate: &X509Certificate<'_>) -> Timestamp {
    Timestamp::from_second(certificate.validity().not_after.timestamp()).unwrap_or(Timestamp::MAX)
}

/// Writes certificates, and nothing else that their file may have held.
pub(super) fn encode(chain: &[CertificateDer<'_>]) -> String {
    let mut text = String::new();
    for der in chain {
        text.push_str("-----BEGIN CERTIFICATE-----\n");
        for line in der.chunks(48) {
            BASE64_STANDARD.encode_string(line, &mut text);
            text.push('\n');
        }
        text.push_str("-----END CERTIFICATE-----\n");
    }
    text
}
