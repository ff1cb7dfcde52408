//! The client certificate that aggregated API servers are shown, and the authorities that they are told to trust.

use roadstead_builtin::aggregation::FrontProxy;
use roadstead_model::time::Timestamp;
use roadstead_outbound::Identity;
use rustls_pki_types::CertificateDer;

use super::authority::Authority;
use super::{TlsSource, pem};
use crate::StartError;

/// The common name of the server's own certificate for aggregated API servers, which kubeadm uses too.
const OWN_NAME: &str = "front-proxy-client";

impl TlsSource {
    /// The front proxy's certificates, and the time at which they should be made again. `proxies` and `clients` are the
    /// authorities that the server trusts.
    pub(super) fn front_proxy(
        &self,
        now: Timestamp,
        proxies: &[CertificateDer<'static>],
        clients: &[CertificateDer<'static>],
    ) -> Result<(FrontProxy, Timestamp), StartError> {
        let mut front = FrontProxy {
            identity: None,
            authorities: pem::encode(proxies),
            allowed_names: self.proxy_names.clone(),
            client_authorities: pem::encode(clients),
        };
        if let Some(files) = &self.config.proxy_client {
            const KEY: &str = "proxy client key";
            let chain = pem::read_certificates("proxy client certificate", &files.certificate)?;
            let (certificate, key) = (pem::encode(&chain), pem::read(KEY, &files.key)?);
            roadstead_outbound::pair(chain, key.as_bytes())
                .map_err(|cause| StartError::malformed(KEY, &files.key, cause))?;
            front.identity = Some(Identity { certificate: certificate.into(), key: key.into() });
            return Ok((front, Timestamp::MAX));
        }
        let authority = Authority::of_front_proxy(&self.keys, &self.pki, now);
        let (root, own) = (authority.root()?, authority.client(OWN_NAME)?);
        front.authorities += &root.certificate();
        let admits_any_name = front.allowed_names.is_empty() && !proxies.is_empty();
        if !admits_any_name && !front.allowed_names.iter().any(|name| name == OWN_NAME) {
            front.allowed_names.push(OWN_NAME.into());
        }
        front.identity = Some(Identity { certificate: own.certificate().into(), key: own.key.into() });
        Ok((front, root.renew_at.min(own.renew_at)))
    }
}
