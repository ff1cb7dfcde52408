//! Client certificates.
//!
//! The handshake only proves that the client holds the certificate's key. Whether the certificate is worth anything is
//! decided afterwards, so that a bad one gets a 401 that kubectl can explain, and a token beside it still counts.

use std::fmt::Write;
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::Duration;

use roadstead_api::authn::{CREDENTIAL_ID, ClientCertificate, authenticated};
use roadstead_model::time::Timestamp;
use roadstead_model::{Str, User};
use rustls::client::danger::HandshakeSignatureValid;
use rustls::crypto::{CryptoProvider, WebPkiSupportedAlgorithms};
use rustls::server::WebPkiClientVerifier;
use rustls::server::danger::{ClientCertVerified, ClientCertVerifier};
use rustls::{CertificateError, DigitallySignedStruct, DistinguishedName, RootCertStore, SignatureScheme};
use rustls_pki_types::{CertificateDer, UnixTime};
use x509_parser::oid_registry::OID_PKCS1_SHA1WITHRSA;
use x509_parser::prelude::{AttributeTypeAndValue, X509Certificate, X509Version};

use super::pem;

/// The subject attribute in which Kubernetes carries a user's uid.
const UID_ATTRIBUTE: &str = "1.3.6.1.4.1.57683.2";

type Validity = RangeInclusive<Timestamp>;

/// What a connection's client certificate says.
pub(crate) struct Identity {
    worth: ClientCertificate,
    valid: Validity,
    /// Its fingerprint, if the client says that it is another replica.
    pub replica: Option<Str>,
}

impl Identity {
    /// When it ends, unless it was refused from the start.
    pub fn expires(&self) -> Option<Timestamp> {
        Some(*self.valid.end()).filter(|expires| *expires < Timestamp::MAX)
    }

    /// Its worth as of now. A connection can outlive its certificate, and a clock that was wrong at the handshake.
    pub fn now(&self) -> ClientCertificate {
        if self.valid.contains(&Timestamp::now()) { self.worth.clone() } else { ClientCertificate::Refused }
    }
}

/// The authorities whose certificates name users.
#[derive(Debug)]
pub(super) struct ClientAuthorities {
    roots: Vec<CertificateDer<'static>>,
    chains: Arc<dyn ClientCertVerifier>,
    algorithms: WebPkiSupportedAlgorithms,
    /// Those whose certificates may name users in headers.
    proxies: Option<Box<Self>>,
    /// The names of both, by which a client picks its certificate.
    hints: Vec<DistinguishedName>,
}

impl ClientAuthorities {
    pub fn new(mut roots: Vec<CertificateDer<'static>>, provider: Arc<CryptoProvider>) -> Result<Self, String> {
        roots.retain(roadstead_outbound::may_issue);
        let mut anchors = RootCertStore::empty();
        roots.iter().try_for_each(|root| anchors.add(root.clone())).map_err(|error| error.to_string())?;
        let algorithms = provider.signature_verification_algorithms;
        let chains = WebPkiClientVerifier::builder_with_provider(anchors.into(), provider).build();
        let chains = chains.map_err(|error| error.to_string())?;
        Ok(Self { roots, hints: chains.root_hint_subjects().to_vec(), chains, algorithms, proxies: None })
    }

    pub fn admit_proxies(&mut self, proxies: Self) {
        self.hints.extend_from_slice(&proxies.hints);
        self.proxies = Some(Box::new(proxies));
    }

    pub fn identify(&self, chain: &[CertificateDer<'_>]) -> Identity {
        let proxy = self.proxies.as_ref().and_then(|proxies| proxies.verify(chain).ok());
        let (worth, valid) = match self.verify(chain) {
            Ok((user, valid)) => {
                if !valid.contains(&Timestamp::now()) {
                    tracing::debug!(?valid, "a client certificate has expired, or is not valid yet");
                }
                (ClientCertificate::Of(authenticated(Arc::new(user))), valid)
            }
            Err(cause) => {
                tracing::debug!(cause, is_proxy = proxy.is_some(), "a client certificate names no user");
                (ClientCertificate::Refused, Timestamp::MIN..=Timestamp::MAX)
            }
        };
        let Some((User { name, .. }, as_proxy)) = proxy else { return Identity { worth, valid, replica: None } };
        let worth = ClientCertificate::Proxy { name, otherwise: Arc::new(worth) };
        Identity { worth, valid: overlap(valid, as_proxy), replica: None }
    }

    /// The certificate's subject, and when it is valid, which need not be now.
    fn verify(&self, chain: &[CertificateDer<'_>]) -> Result<(User, Validity), String> {
        let (der, intermediates) = chain.split_first().ok_or("it is empty")?;
        let leaf = pem::parse(der).ok_or("it is damaged")?;
        let own = validity(&leaf);
        let at = Timestamp::now().max(*own.start()).min(*own.end());
        if !self.issued_version_1(&leaf) {
            let at = UnixTime::since_unix_epoch(Duration::from_secs(at.as_second().try_into().unwrap_or(0)));
            self.chains.verify_client_cert(der, intermediates, at).map_err(|error| error.to_string())?;
        }
        let user = user_of(&leaf, der).ok_or("its subject has no common name")?;
        let issuers = intermediates.iter().filter_map(pem::parse).map(|issuer| validity(&issuer));
        // An intermediate that was not valid at that time cannot have been part of the path.
        let was_valid =
            |valid: &Validity| (valid.start().as_second()..=valid.end().as_second()).contains(&at.as_second());
        Ok((user, issuers.filter(was_valid).fold(own, overlap)))
    }

    /// `openssl x509 -req` makes certificates of version 1, which Kubernetes accepts and webpki does not read.
    fn issued_version_1(&self, leaf: &X509Certificate<'_>) -> bool {
        let issued_by = |root: X509Certificate<'_>| {
            root.subject().as_raw() == leaf.issuer().as_raw()
                && matches!(root.name_constraints(), Ok(None))
                && leaf.verify_signature(Some(root.public_key())).is_ok()
        };
        leaf.version() == X509Version::V1
            && leaf.extensions().is_empty()
            && leaf.signature_algorithm.algorithm != OID_PKCS1_SHA1WITHRSA
            && self.roots.iter().filter_map(pem::parse).any(issued_by)
    }
}

fn validity(certificate: &X509Certificate<'_>) -> Validity {
    pem::not_before(certificate)..=pem::not_after(certificate)
}

fn overlap(one: Validity, other: Validity) -> Validity {
    *one.start().max(other.start())..=*one.end().min(other.end())
}

fn user_of(leaf: &X509Certificate<'_>, der: &[u8]) -> Option<User> {
    let text = |attribute: &AttributeTypeAndValue<'_>| attribute.as_str().ok().map(Str::from);
    let subject = leaf.subject();
    let uid = subject.iter_attributes().find(|attribute| attribute.attr_type().to_id_string() == UID_ATTRIBUTE);
    let mut id = Str::from("X509SHA256=");
    for byte in aws_lc_rs::digest::digest(&aws_lc_rs::digest::SHA256, der).as_ref() {
        write!(id, "{byte:02x}").ok()?;
    }
    Some(User {
        name: subject.iter_common_name().last().and_then(text).filter(|name| !name.is_empty())?,
        uid: uid.and_then(text).unwrap_or_default(),
        groups: subject.iter_organization().filter_map(text).collect(),
        extra: [(CREDENTIAL_ID.into(), vec![id])].into(),
        is_built_in: false,
    })
}

impl ClientCertVerifier for ClientAuthorities {
    fn client_auth_mandatory(&self) -> bool {
        false
    }

    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        &self.hints
    }

    fn verify_client_cert(
        &self,
        _: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: UnixTime,
    ) -> Result<ClientCertVerified, rustls::Error> {
        Ok(ClientCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        der: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        let leaf = pem::parse(der).ok_or(CertificateError::BadEncoding)?;
        let key = &leaf.public_key().subject_public_key.data;
        let offered = self.algorithms.mapping.iter().filter(|(scheme, _)| *scheme == signed.scheme);
        let mut algorithms = offered.flat_map(|(_, algorithms)| algorithms.iter());
        if algorithms.any(|algorithm| algorithm.verify_signature(key, message, signed.signature()).is_ok()) {
            Ok(HandshakeSignatureValid::assertion())
        } else {
            Err(CertificateError::BadSignature.into())
        }
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        der: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        let leaf = pem::parse(der).ok_or(CertificateError::BadEncoding)?;
        let key = leaf.public_key().raw.into();
        rustls::crypto::verify_tls13_signature_with_raw_key(message, &key, signed, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
