//! The certificate by which the replicas of one store know each other.
//!
//! Each process makes its own when it first needs one, and the key never leaves its memory. The others trust it because the
//! store names it, so replicas need share no authority, and whoever can only read the store or a backup gains nothing.

use std::sync::{Arc, OnceLock};

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use rcgen::{CertificateParams, KeyPair};
use roadstead_model::Str;
use roadstead_outbound::Identity;
use rustls::server::{ClientHello, ResolvesServerCert};
use rustls::sign::CertifiedKey;
use rustls_pki_types::CertificateDer;

/// The server name that a replica asks for in its handshake with another. It is never looked up.
pub(crate) const SERVER_NAME: &str = "replica.roadstead.invalid";

pub(crate) struct ReplicaCertificate {
    pub identity: Identity,
    pub fingerprint: Str,
    shown: Arc<CertifiedKey>,
}

/// This process's replica certificate, which is made on first use.
pub(super) type Own = Arc<OnceLock<ReplicaCertificate>>;

impl ReplicaCertificate {
    /// Makes a certificate that is valid from 1975 to 4096, so that no clock matters.
    pub(super) fn new() -> Self {
        const INFALLIBLE: &str = "the parameters are constants, and the system has randomness";
        let key = KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256).expect(INFALLIBLE);
        let params = CertificateParams::new([SERVER_NAME.to_owned()]).expect(INFALLIBLE);
        let der = CertificateDer::from(params.self_signed(&key).expect(INFALLIBLE));
        let certificate = super::pem::encode(std::slice::from_ref(&der)).into();
        let identity = Identity { certificate, key: key.serialize_pem().into() };
        let fingerprint = fingerprint(&der);
        let shown = roadstead_outbound::pair(vec![der], &identity.key).expect("the key was made for it").into();
        Self { identity, fingerprint, shown }
    }
}

pub(super) fn fingerprint(der: &CertificateDer<'_>) -> Str {
    BASE64_URL_SAFE_NO_PAD.encode(aws_lc_rs::digest::digest(&aws_lc_rs::digest::SHA256, der)).into()
}

/// Shows the serving certificate to everyone but another replica.
pub(super) struct Resolver {
    pub serving: Arc<CertifiedKey>,
    pub replica: Own,
}

impl ResolvesServerCert for Resolver {
    fn resolve(&self, hello: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        let for_replica = self.replica.get().filter(|_| hello.server_name() == Some(SERVER_NAME));
        Some(for_replica.map_or(&self.serving, |own| &own.shown).clone())
    }
}

impl std::fmt::Debug for Resolver {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.debug_struct("Resolver").finish_non_exhaustive()
    }
}
