//! The certificates by which clients and pods recognize a serving certificate that the user supplied.
//!
//! They should be its authorities and not the certificate itself, which its next renewal replaces.

use std::path::{Path, PathBuf};

use roadstead_outbound::x509;
use rustls_pki_types::CertificateDer;

use super::{TlsSource, pem};
use crate::StartError;

type DerCertificate = CertificateDer<'static>;

/// How many authorities may stand above each other.
const MAX_DEPTH: usize = 8;

impl TlsSource {
    /// The certificates of `--root-ca-file`, if it is given.
    pub(super) fn given_roots(&self) -> Result<Option<Vec<DerCertificate>>, StartError> {
        self.config.root_ca_file.as_deref().map(|path| pem::read_certificates("root CA file", path)).transpose()
    }

    /// The `ca.crt` beside the serving certificate, where cert-manager and kubeadm put its authority.
    pub(super) fn neighbour(&self) -> Option<PathBuf> {
        Some(self.serving_files()?.certificate.with_file_name("ca.crt"))
    }

    /// What vouches for `chain`: its issuers, and those above them that are `known` or can be found.
    pub(super) fn trust_in(&self, chain: &[DerCertificate], mut known: Vec<DerCertificate>) -> Vec<DerCertificate> {
        let read = |path: &Path| pem::read_certificates("authority", path).ok();
        known.extend(self.neighbour().as_deref().and_then(read).unwrap_or_default());
        let mut path = chain.to_vec();
        climb(&mut path, &known);
        // A public authority always signs through an intermediate, which it replaces at will. Reading the system's
        // authorities takes longer than the rest of a start, so nothing else is looked for there.
        if path.len() > 1 && !path.iter().any(|der| names_as_issuer(der, der)) {
            climb(&mut path, &rustls_native_certs::load_native_certs().certs);
        }

        let Some((leaf, issuers)) = path.split_first() else { return path };
        if names_as_issuer(leaf, leaf) {
            return path;
        }
        if issuers.iter().any(|issuer| names_as_issuer(leaf, issuer)) {
            return issuers.to_vec();
        }
        if self.config.root_ca_file.is_none() {
            tracing::warn!(
                "the serving certificate's authority is unknown, so pods are given the certificate itself and must \
                 load it again after each renewal; name the authority with --root-ca-file"
            );
        }
        path
    }
}

/// Whether a client that trusts only `roots` can accept `chain`.
pub(super) fn leads_to(chain: &[DerCertificate], roots: &[DerCertificate]) -> bool {
    chain.iter().any(|der| roots.iter().any(|root| root == der || has_signed(root, der)))
}

/// Appends the issuer of the last certificate, and so on, as far as they are among the candidates.
fn climb(path: &mut Vec<DerCertificate>, candidates: &[DerCertificate]) {
    for _ in 0..MAX_DEPTH {
        let Some(top) = path.last().filter(|top| !names_as_issuer(top, top)) else { return };
        let issuers = candidates.iter().filter(|it| !path.contains(it) && has_signed(it, top));
        match issuers.max_by_key(|der| pem::parse(der).map(|it| pem::not_after(&it))) {
            Some(issuer) => path.push(issuer.clone()),
            None => return,
        }
    }
}

fn names_as_issuer(certificate: &DerCertificate, issuer: &DerCertificate) -> bool {
    let parsed = pem::parse(certificate).zip(pem::parse(issuer));
    parsed.is_some_and(|(certificate, issuer)| certificate.issuer().as_raw() == issuer.subject().as_raw())
}

fn has_signed(issuer: &DerCertificate, certificate: &DerCertificate) -> bool {
    match (x509::Certificate::parse(certificate), x509::Certificate::parse(issuer)) {
        (Ok(certificate), Ok(issuer)) => certificate.check_issued_by(&issuer).is_ok(),
        _ => false,
    }
}
