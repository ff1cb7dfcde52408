//! Whom a client trusts, and what it shows.

use std::sync::{Arc, LazyLock};

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{CryptoProvider, WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use rustls::server::ParsedCertificate;
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{CertificateError, ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};
use rustls_pki_types::pem::PemObject;
use rustls_pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use x509_parser::parse_x509_certificate;
use x509_parser::prelude::X509Version;

use crate::Options;

/// The cryptography of every TLS connection, inbound too.
pub fn crypto() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::aws_lc_rs::default_provider())
}

/// Whether a certificate in a bundle may vouch for others. webpki takes any trust anchor at its word.
pub fn may_issue(der: &CertificateDer<'_>) -> bool {
    parse_x509_certificate(der).is_ok_and(|(_, root)| root.is_ca() || root.version() == X509Version::V1)
}

/// A client certificate.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Identity {
    /// The certificate and those of its issuers, in PEM.
    pub certificate: Vec<u8>,
    /// The private key, in PEM.
    pub key: Vec<u8>,
}

/// Why a client cannot be made.
#[derive(Debug, thiserror::Error)]
pub enum SetupError {
    /// The bundle of trusted certificates is of no use.
    #[error("the CA bundle holds no PEM certificate")]
    Bundle,
    /// The client certificate or its key is of no use.
    #[error("the client certificate is not usable: {0}")]
    Identity(String),
    /// The name to expect in the server's certificate cannot be in one.
    #[error("{0:?} is neither a host name nor an IP address")]
    ServerName(String),
}

pub(crate) fn config(options: &Options) -> Result<ClientConfig, SetupError> {
    let provider = crypto();
    let trust = Trust {
        bundle: options.ca_bundle.as_deref().map(Bundle::parse).transpose()?,
        insecure: options.insecure,
        algorithms: provider.signature_verification_algorithms,
    };
    let builder = ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .expect("aws-lc has cipher suites for TLS 1.2 and 1.3")
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(trust));
    let Some(identity) = &options.identity else { return Ok(builder.with_no_client_auth()) };
    let chain = certificates(&identity.certificate);
    if chain.is_empty() {
        return Err(SetupError::Identity("there is no PEM certificate".into()));
    }
    let shown = pair(chain, &identity.key).map_err(|cause| SetupError::Identity(format!("its key: {cause}")))?;
    Ok(builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(shown))))
}

/// A chain with its private key, which is in PEM; or what is wrong with that key. rustls' own check would refuse
/// certificates of version 1, which Go accepts.
pub fn pair(chain: Vec<CertificateDer<'static>>, key: &[u8]) -> Result<CertifiedKey, &'static str> {
    let key = PrivateKeyDer::from_pem_slice(without_bom(key)).map_err(|_| "it holds no unencrypted PEM private key")?;
    let key = rustls::crypto::aws_lc_rs::sign::any_supported_type(&key)
        .map_err(|_| "it is not an RSA key of 2048 to 4096 bits, nor a P-256, P-384 or Ed25519 key")?;
    let leaf = chain.first().and_then(|der| parse_x509_certificate(der).ok());
    if key.public_key().as_deref() != leaf.map(|(_, leaf)| leaf.tbs_certificate.subject_pki.raw) {
        return Err("it does not match the first certificate in the certificate file");
    }
    Ok(CertifiedKey::new(chain, key))
}

fn without_bom(text: &[u8]) -> &[u8] {
    text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text)
}

/// The certificates that can be read. Like Go, this passes over the others.
fn certificates(pem: &[u8]) -> Vec<CertificateDer<'static>> {
    CertificateDer::pem_slice_iter(without_bom(pem))
        .flatten()
        .filter(|der| parse_x509_certificate(der).is_ok())
        .collect()
}

#[derive(Debug)]
struct Bundle {
    /// A server may show any of these as its own.
    certificates: Vec<CertificateDer<'static>>,
    issuers: RootCertStore,
}

/// Read on first use, as that takes longer than the server's whole start.
static SYSTEM_ROOTS: LazyLock<RootCertStore> = LazyLock::new(|| {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    roots
});

impl Bundle {
    fn parse(pem: &[u8]) -> Result<Self, SetupError> {
        let (certificates, mut issuers) = (certificates(pem), RootCertStore::empty());
        issuers.add_parsable_certificates(certificates.iter().filter(|der| may_issue(der)).cloned());
        if certificates.is_empty() { Err(SetupError::Bundle) } else { Ok(Self { certificates, issuers }) }
    }
}

#[derive(Debug)]
struct Trust {
    bundle: Option<Bundle>,
    insecure: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Trust {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        if self.insecure {
            return Ok(ServerCertVerified::assertion());
        }
        let parsed = ParsedCertificate::try_from(leaf)?;
        match &self.bundle {
            // envtest trusts a webhook's own certificate, and `openssl req -x509` marks a self-signed one as a CA.
            Some(bundle) if bundle.certificates.iter().any(|trusted| trusted == leaf) => verify_dates(leaf, now)?,
            bundle => {
                let roots = bundle.as_ref().map_or_else(|| &*SYSTEM_ROOTS, |bundle| &bundle.issuers);
                verify_server_cert_signed_by_trust_anchor(&parsed, roots, intermediates, now, self.algorithms.all)?;
            }
        }
        verify_server_name(&parsed, name)?;
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls12_signature(message, leaf, signed, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls13_signature(message, leaf, signed, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

fn verify_dates(leaf: &CertificateDer<'_>, now: UnixTime) -> Result<(), CertificateError> {
    let (_, leaf) = parse_x509_certificate(leaf).map_err(|_| CertificateError::BadEncoding)?;
    match i64::try_from(now.as_secs()).unwrap_or(i64::MAX) {
        now if now < leaf.validity().not_before.timestamp() => Err(CertificateError::NotValidYet),
        now if now > leaf.validity().not_after.timestamp() => Err(CertificateError::Expired),
        _ => Ok(()),
    }
}
