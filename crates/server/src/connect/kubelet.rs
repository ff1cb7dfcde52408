//! Where a node's kubelet listens, and how it is called.

use std::net::IpAddr;
use std::path::Path;
use std::time::Duration;

use futures_util::StreamExt;
use http::{HeaderValue, Request, Response, StatusCode, Uri};
use roadstead_api::Result;
use roadstead_model::Status;
use roadstead_outbound::{CallError, Client, Identity, Options, Relay, Relayed, SetupError, Switched};
use roadstead_store::{Record, stored};
use rustls_pki_types::DnsName;

use super::spdy::{SPDY, STREAM_PROTOCOL};
use crate::reply::{self, Reply};
use crate::{ConnectConfig, StartError};

const USUAL_PORT: u16 = 10250;

/// How much of a kubelet's refusal is passed on.
const MAX_REFUSAL_BYTES: usize = 4096;

pub(super) struct Kubelets {
    pub client: Client,
    /// The client that verifies no certificate, for `insecureSkipTLSVerifyBackend`.
    pub trusting: Client,
    /// What `client` was made from.
    options: Options,
    address_types: Vec<String>,
    timeout: Duration,
}

/// A node's host name or IP address, and its kubelet's port.
pub(super) struct KubeletAddress {
    pub host: String,
    pub port: u16,
}

impl Kubelets {
    pub fn new(config: ConnectConfig) -> Result<Self, StartError> {
        const AUTHORITY: &str = "kubelet CA file";
        const CERTIFICATE: &str = "kubelet client certificate";
        let read = |what, path: &Path| {
            std::fs::read(path).map_err(|cause| StartError::file(&format!("read the {what}"), path, cause))
        };
        let (authority, shown) = (config.kubelet_certificate_authority.as_deref(), config.kubelet_client.as_ref());
        let mut options = Options { http1_only: true, ..Options::default() };
        options.ca_bundle = authority.map(|path| read(AUTHORITY, path)).transpose()?;
        if let Some(files) = shown {
            let (certificate, key) = (read(CERTIFICATE, &files.certificate)?, read("kubelet client key", &files.key)?);
            options.identity = Some(Identity { certificate, key });
        }
        let client = |insecure| {
            Client::new(&Options { insecure, ..options.clone() }).map_err(|error| match (&error, shown) {
                (SetupError::Identity(cause), Some(files)) => {
                    StartError::malformed(CERTIFICATE, &files.certificate, cause)
                }
                _ => StartError::malformed(AUTHORITY, authority.unwrap_or(Path::new("")), error),
            })
        };
        Ok(Self {
            client: client(authority.is_none())?,
            trusting: client(true)?,
            options: Options { insecure: authority.is_none(), ..options.clone() },
            address_types: config.kubelet_preferred_address_types,
            timeout: config.kubelet_timeout,
        })
    }

    /// Clients that show another certificate, and share no connection with these.
    pub fn showing(&self, identity: &Identity) -> Result<Self, SetupError> {
        let options = Options { identity: Some(identity.clone()), ..self.options.clone() };
        Ok(Self {
            client: Client::new(&options)?,
            trusting: Client::new(&Options { insecure: true, ..options.clone() })?,
            options,
            address_types: self.address_types.clone(),
            timeout: self.timeout,
        })
    }

    pub fn locate(&self, node: &Record) -> Result<KubeletAddress> {
        let node = stored::decode(node)?;
        let addresses = node.at("status.addresses");
        let of_type = |wanted: &String| addresses.items().iter().find(|it| it["type"].str() == wanted);
        let Some(host) = self.address_types.iter().find_map(of_type).map(|it| it["address"].str()) else {
            let known = if addresses.is_zero() { "[]".into() } else { addresses.to_string() };
            return Err(Status::new(500, "", format_args!("no preferred addresses found; known addresses: {known}")));
        };
        // A node writes its own addresses, and nothing has checked that each is a plain host name or IP address.
        if host.parse::<IpAddr>().is_err() && DnsName::try_from(host).is_err() {
            return Err(Status::internal(format_args!("the node's address {host:?} is no host name or IP address")));
        }
        let port = u16::try_from(node.at("status.daemonEndpoints.kubeletEndpoint.Port").int()).ok();
        Ok(KubeletAddress { host: host.into(), port: port.filter(|port| *port > 0).unwrap_or(USUAL_PORT) })
    }

    /// Calls the kubelet, and returns once the reply begins. A redirect is not passed on: it would send the caller,
    /// with its credentials, wherever the node likes.
    pub async fn call(&self, client: &Client, relay: Relay) -> Result<Response<Relayed>> {
        let reply = within(self.timeout, client.relay(relay)).await?;
        if reply.status().is_redirection() {
            return Err(Status::new(502, "", "the kubelet answered with a redirect"));
        }
        Ok(reply)
    }

    /// Asks for SPDY with one of these protocols on top, once the future is polled.
    pub fn call_for_spdy(&self, url: Uri, protocols: &[&str]) -> impl Future<Output = Result<Switched>> + use<> {
        let request = protocols.iter().fold(Request::post(url), |request, name| request.header(STREAM_PROTOCOL, *name));
        let (request, client, timeout) = (request.body(()), self.client.clone(), self.timeout);
        async move {
            let request = request.map_err(Status::bad_request)?;
            within(timeout, client.switch(request, HeaderValue::from_static(SPDY))).await
        }
    }
}

async fn within<T>(timeout: Duration, call: impl Future<Output = Result<T, CallError>>) -> Result<T> {
    let outcome = tokio::time::timeout(timeout, call).await.unwrap_or(Err(CallError::Timeout(timeout)));
    outcome.map_err(|error| Status::new(500, "", format_args!("error dialing backend: {error}")))
}

/// The reply to a caller who asked for an upgrade. Any reply but an upgrade or a refusal would be mistaken for the
/// stream.
pub(super) fn upgraded_or_refused(reply: Response<Relayed>) -> Result<Reply> {
    let code = reply.status();
    if code != StatusCode::SWITCHING_PROTOCOLS && code.as_u16() < 400 {
        return Err(Status::new(500, "", format_args!("invalid upgrade response: status code {}", code.as_u16())));
    }
    Ok(reply::relayed(reply))
}

/// The start of a refusal, which a kubelet gives in plain text.
pub(super) async fn read_refusal(reply: Response<Relayed>) -> String {
    let (mut body, mut text) = (reply.into_body(), Vec::new());
    while text.len() < MAX_REFUSAL_BYTES
        && let Some(Ok(bytes)) = body.next().await
    {
        text.extend(bytes.iter().take(MAX_REFUSAL_BYTES - text.len()));
    }
    String::from_utf8_lossy(&text).into()
}
