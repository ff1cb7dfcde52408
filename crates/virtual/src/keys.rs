//! A virtual cluster's own keys. With the host's, its administrators could pass for anyone wherever those are trusted.

use rcgen::{CertificateParams, DnType, ExtendedKeyUsagePurpose, KeyPair, PKCS_ECDSA_P256_SHA256};
use roadstead_access::authn::service_account;
use roadstead_api::Result;
use roadstead_model::{Status, Str, Value, value};
use roadstead_outbound::Identity;
use rustls_pki_types::PrivateKeyDer;
use rustls_pki_types::pem::PemObject;

/// The keys of one virtual cluster, in PEM.
#[derive(Clone)]
pub struct ClusterKeys {
    signing_key: Str,
    /// The id by which tokens name the signing key.
    pub(crate) signing_key_id: Str,
    client_key: Str,
    client_certificate: Str,
}

impl ClusterKeys {
    /// The common name of the client certificate, which kubeadm gives its front proxy too.
    pub const CLIENT_NAME: &str = "front-proxy-client";

    pub(crate) fn generate() -> Result<Self> {
        let generate = || KeyPair::generate_for(&PKCS_ECDSA_P256_SHA256).map_err(Status::internal);
        let (signing, client) = (generate()?, generate()?);
        // It is its own authority, and is valid from 1975 to 4096.
        let mut certificate = CertificateParams::default();
        certificate.distinguished_name.push(DnType::CommonName, Self::CLIENT_NAME);
        certificate.extended_key_usages.push(ExtendedKeyUsagePurpose::ClientAuth);
        let signing_der = PrivateKeyDer::Pkcs8(signing.serialized_der().into());
        Ok(Self {
            signing_key_id: service_account::key_id(&signing_der).map_err(Status::internal)?,
            signing_key: signing.serialize_pem().into(),
            client_certificate: certificate.self_signed(&client).map_err(Status::internal)?.pem().into(),
            client_key: client.serialize_pem().into(),
        })
    }

    pub(crate) fn from_value(keys: &Value) -> Self {
        let [signing_key, signing_key_id, client_key, client_certificate] =
            ["signingKey", "signingKeyID", "clientKey", "clientCertificate"].map(|name| keys[name].str().into());
        Self { signing_key, signing_key_id, client_key, client_certificate }
    }

    pub(crate) fn to_value(&self) -> Value {
        value!({
            "signingKey": &self.signing_key,
            "signingKeyID": &self.signing_key_id,
            "clientKey": &self.client_key,
            "clientCertificate": &self.client_certificate,
        })
    }

    /// The key that signs the tokens of its service accounts.
    pub fn signing_key(&self) -> Option<PrivateKeyDer<'static>> {
        PrivateKeyDer::from_pem_slice(self.signing_key.as_bytes()).ok()
    }

    /// The certificate that its aggregated API servers and kubelets are shown, and are to trust.
    pub fn client_certificate(&self) -> &str {
        &self.client_certificate
    }

    /// That certificate with its key.
    pub fn client_identity(&self) -> Identity {
        Identity { certificate: self.client_certificate.as_bytes().into(), key: self.client_key.as_bytes().into() }
    }
}
