//! The TLS configuration of a client: which servers it trusts, and which certificate it presents.

use std::io;
use std::sync::{Arc, LazyLock};

use roadstead_model::time::Timestamp;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::CryptoProvider;
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{CertificateError, ClientConfig, DigitallySignedStruct, OtherError, ProtocolVersion, SignatureScheme};
use rustls_pki_types::pem::PemObject;
use rustls_pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use x509_parser::parse_x509_certificate;

use crate::Options;
use crate::x509::{self, Certificate, Distrust, Purpose, Roots};

/// The cryptography of every TLS connection, inbound too.
pub fn crypto() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::aws_lc_rs::default_provider())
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
    /// The bundle of trusted certificates cannot be used.
    #[error("the CA bundle holds no PEM certificate")]
    Bundle,
    /// The client certificate or its key cannot be used.
    #[error("the client certificate is not usable: {0}")]
    Identity(String),
    /// The name to expect in the server's certificate cannot be in one.
    #[error("{0:?} is neither a host name nor an IP address")]
    ServerName(String),
}

pub(crate) fn config(options: &Options) -> Result<ClientConfig, SetupError> {
    let bundle = options.ca_bundle.as_deref().map(|pem| Roots::new(certificates(pem)));
    let trust = match bundle {
        Some(roots) if roots.is_empty() => return Err(SetupError::Bundle),
        _ if options.insecure => Trust::Anyone,
        Some(roots) => Trust::Bundle(roots),
        None => Trust::System,
    };
    let builder = ClientConfig::builder_with_provider(crypto())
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
        .map_err(|_| "it is not an RSA key of 2048 to 8192 bits, nor a P-256, P-384, P-521 or Ed25519 key")?;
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

/// Read on first use, as that takes longer than the server's whole start.
static SYSTEM_ROOTS: LazyLock<Roots> = LazyLock::new(|| Roots::new(rustls_native_certs::load_native_certs().certs));

/// How a server's certificate is verified.
#[derive(Debug)]
enum Trust {
    Anyone,
    System,
    Bundle(Roots),
}

impl Trust {
    fn verify(&self, leaf: &[u8], intermediates: &[CertificateDer<'_>], host: &ServerName<'_>) -> Result<(), Distrust> {
        let roots = match self {
            Self::Anyone => return Ok(()),
            Self::System => &*SYSTEM_ROOTS,
            Self::Bundle(roots) => roots,
        };

        let leaf = Certificate::parse(leaf)?;
        leaf.check_host(host)?;
        roots.verify(&leaf, intermediates, Purpose::Server, Timestamp::now()).map(drop)
    }
}

impl ServerCertVerifier for Trust {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        host: &ServerName<'_>,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        match self.verify(leaf, intermediates, host) {
            Ok(()) => Ok(ServerCertVerified::assertion()),
            Err(distrust) => Err(CertificateError::Other(OtherError(Arc::new(distrust))).into()),
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        x509::verify_handshake(ProtocolVersion::TLSv1_2, message, leaf, signed)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        x509::verify_handshake(ProtocolVersion::TLSv1_3, message, leaf, signed)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        x509::handshake_schemes()
    }
}

/// Gives a handshake that failed over the server's certificate the words that Go has for it.
pub(crate) fn reword(error: io::Error) -> io::Error {
    match error.get_ref().and_then(|cause| cause.downcast_ref::<rustls::Error>()) {
        Some(rustls::Error::InvalidCertificate(CertificateError::Other(OtherError(distrust)))) => {
            io::Error::new(error.kind(), format!("tls: failed to verify certificate: {distrust}"))
        }
        _ => error,
    }
}
