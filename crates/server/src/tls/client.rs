//! Client certificates.
//!
//! The handshake only proves that the client holds the certificate's key. Whether the certificate is worth anything is
//! decided afterwards, so that a bad one gets a 401 that kubectl can explain, and a token beside it still counts.

use std::fmt::Write;
use std::sync::Arc;

use roadstead_access::authn::{CREDENTIAL_ID, ClientCertificate, authenticated};
use roadstead_model::time::Timestamp;
use roadstead_model::{Str, User};
use roadstead_outbound::x509::{self, Certificate, Purpose, Roots, Validity, text_of};
use rustls::client::danger::HandshakeSignatureValid;
use rustls::server::danger::{ClientCertVerified, ClientCertVerifier};
use rustls::{DigitallySignedStruct, DistinguishedName, ProtocolVersion, SignatureScheme};
use rustls_pki_types::{CertificateDer, UnixTime};

/// The subject attribute in which Kubernetes carries a user's uid.
const UID_ATTRIBUTE: &str = "1.3.6.1.4.1.57683.2";

/// What a connection's client certificate says.
pub(crate) struct ClientIdentity {
    certificate: ClientCertificate,
    valid: Validity,
    /// The certificate's fingerprint, if the client says that it is another replica.
    pub replica: Option<Str>,
}

impl ClientIdentity {
    /// When the certificate expires, unless it was refused from the start.
    pub fn expires(&self) -> Option<Timestamp> {
        Some(*self.valid.end()).filter(|expires| *expires < Timestamp::MAX)
    }

    /// What the certificate proves at this moment. A connection can outlive its certificate, and a clock that was wrong
    /// at the handshake.
    pub fn now(&self) -> ClientCertificate {
        if self.valid.contains(&Timestamp::now()) { self.certificate.clone() } else { ClientCertificate::Refused }
    }
}

/// The authorities whose certificates name users.
#[derive(Debug)]
pub(super) struct ClientAuthorities {
    users: Roots,
    /// The authorities for front proxies, whose certificates may name users in headers.
    proxies: Roots,
    /// The names of all these authorities, by which a client picks its certificate.
    hints: Vec<DistinguishedName>,
}

impl ClientAuthorities {
    pub fn new(users: Vec<CertificateDer<'static>>, proxies: Vec<CertificateDer<'static>>) -> Self {
        let (users, proxies) = (Roots::new(users), Roots::new(proxies));
        let hints = users.subjects().chain(proxies.subjects()).map(|subject| subject.to_vec().into()).collect();
        Self { users, proxies, hints }
    }

    pub fn identify(&self, chain: &[CertificateDer<'_>]) -> ClientIdentity {
        let proxy = if self.proxies.is_empty() { None } else { verify(&self.proxies, chain).ok() };
        let (certificate, valid) = match verify(&self.users, chain).and_then(require_name) {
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
        let Some((User { name, .. }, as_proxy)) = proxy else {
            return ClientIdentity { certificate, valid, replica: None };
        };
        let certificate = ClientCertificate::Proxy { name, otherwise: Arc::new(certificate) };
        ClientIdentity { certificate, valid: overlap(valid, as_proxy), replica: None }
    }
}

/// The certificate's subject, and when it is valid, which need not be now.
fn verify(roots: &Roots, chain: &[CertificateDer<'_>]) -> Result<(User, Validity), String> {
    let (der, intermediates) = chain.split_first().ok_or("it is empty")?;
    let leaf = Certificate::parse(der).map_err(|cause| cause.to_string())?;

    let (start, end) = leaf.validity().into_inner();
    let at = Timestamp::now().max(start).min(end);
    let valid = roots.verify(&leaf, intermediates, Purpose::Client, at).map_err(|cause| cause.to_string())?;
    Ok((user_of(&leaf, der)?, valid))
}

/// Refuses a certificate without a common name. A proxy can do without one, and a user cannot.
fn require_name((user, valid): (User, Validity)) -> Result<(User, Validity), String> {
    if user.name.is_empty() { Err("its subject has no common name".into()) } else { Ok((user, valid)) }
}

fn overlap(one: Validity, other: Validity) -> Validity {
    *one.start().max(other.start())..=*one.end().min(other.end())
}

fn user_of(leaf: &Certificate<'_>, der: &[u8]) -> Result<User, &'static str> {
    let uids = leaf.subject().iter_attributes().filter(|it| it.attr_type().to_id_string() == UID_ATTRIBUTE);
    let uid = match uids.filter_map(text_of).collect::<Vec<_>>().as_slice() {
        [] => Str::default(),
        [uid] if !uid.is_empty() => uid.as_str().into(),
        _ => return Err("its subject has an empty uid, or several"),
    };

    let mut id = Str::from("X509SHA256=");
    for byte in aws_lc_rs::digest::digest(&aws_lc_rs::digest::SHA256, der).as_ref() {
        write!(id, "{byte:02x}").expect("a string accepts every write");
    }

    Ok(User {
        name: leaf.common_name().into(),
        uid,
        groups: leaf.subject().iter_organization().filter_map(text_of).map(Str::from).collect(),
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
        x509::verify_handshake(ProtocolVersion::TLSv1_2, message, der, signed)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        der: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        x509::verify_handshake(ProtocolVersion::TLSv1_3, message, der, signed)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        x509::handshake_schemes()
    }
}
