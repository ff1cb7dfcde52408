//! Where a node's kubelet listens, and how it is called.

use std::net::IpAddr;
use std::path::Path;
use std::time::Duration;

use http::Response;
use roadstead_api::{Result, stored};
use roadstead_model::Status;
use roadstead_outbound::{CallError, Client, Identity, Options, Relay, Relayed, SetupError};
use roadstead_store::Record;
use rustls_pki_types::DnsName;

use crate::{ConnectConfig, StartError};

const USUAL_PORT: u16 = 10250;

pub(super) struct Kubelets {
    pub client: Client,
    /// For `insecureSkipTLSVerifyBackend`.
    pub trusting: Client,
    address_types: Vec<String>,
    timeout: Duration,
}

/// A node's host name or IP address, and its kubelet's port.
pub(super) struct Kubelet {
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
            address_types: config.kubelet_preferred_address_types,
            timeout: config.kubelet_timeout,
        })
    }

    pub fn locate(&self, node: &Record) -> Result<Kubelet> {
        let node = stored::decode(node)?;
        let addresses = node.at("status.addresses");
        let of_type = |wanted: &String| addresses.items().iter().find(|it| it["type"].str() == wanted);
        let Some(host) = self.address_types.iter().find_map(of_type).map(|it| it["address"].str()) else {
            let known = if addresses.is_zero() { "[]".into() } else { addresses.to_string() };
            return Err(Status::new(500, "", format_args!("no preferred addresses found; known addresses: {known}")));
        };
        // A node writes its own addresses, and nothing has checked that they are no more than that.
        if host.parse::<IpAddr>().is_err() && DnsName::try_from(host).is_err() {
            return Err(Status::internal(format_args!("the node's address {host:?} is no host name or IP address")));
        }
        let port = u16::try_from(node.at("status.daemonEndpoints.kubeletEndpoint.Port").int()).ok();
        Ok(Kubelet { host: host.into(), port: port.filter(|port| *port > 0).unwrap_or(USUAL_PORT) })
    }

    /// Returns once the reply begins. A redirect would send the caller, with its credentials, wherever the node likes.
    pub async fn call(&self, client: &Client, relay: Relay) -> Result<Response<Relayed>> {
        let reply = tokio::time::timeout(self.timeout, client.relay(relay)).await;
        match reply.unwrap_or(Err(CallError::Timeout(self.timeout))) {
            Ok(reply) if reply.status().is_redirection() => {
                Err(Status::new(502, "", "the kubelet answered with a redirect"))
            }
            Ok(reply) => Ok(reply),
            Err(error) => Err(Status::new(500, "", format_args!("error dialing backend: {error}"))),
        }
    }
}
