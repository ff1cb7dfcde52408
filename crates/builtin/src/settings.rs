//! What an operator configures about this crate, and what it is told about the server.

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use roadstead_api::Api;
use tokio::sync::watch;

use crate::aggregation::FrontProxy;
use crate::services::{PortRange, ServiceRanges};

/// The configuration of Services and Events. Fields are named after kube-apiserver's flags.
#[derive(Clone, Debug)]
pub struct Settings {
    /// Where cluster IPs come from, besides the ServiceCIDRs that users add.
    pub service_cluster_ip_range: ServiceRanges,
    /// Where node ports come from.
    pub service_node_port_range: PortRange,
    /// Whether the server keeps the endpoints of the `kubernetes` Service.
    pub reconcile_endpoints: bool,
    /// How long an Event is kept after its last write. Zero keeps it for ever.
    pub event_ttl: Duration,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            service_cluster_ip_range: ServiceRanges::default(),
            service_node_port_range: PortRange::default(),
            reconcile_endpoints: true,
            event_ttl: Duration::from_secs(60 * 60),
        }
    }
}

/// The server through which a cluster is reached. The default stands for none.
#[derive(Clone, Debug)]
pub struct HostServer {
    /// Where the `kubernetes` Service leads. It has no endpoints if other machines cannot reach that address.
    pub advertise_address: SocketAddr,
    /// The certificates for aggregated API servers, as they are renewed.
    pub front_proxy: watch::Receiver<Arc<FrontProxy>>,
}

impl Default for HostServer {
    fn default() -> Self {
        Self {
            advertise_address: (Ipv4Addr::LOCALHOST, 6443).into(),
            front_proxy: watch::Sender::default().subscribe(),
        }
    }
}

pub(crate) fn settings(api: &Api) -> &Settings {
    api.extension().expect("`install` provides the settings")
}

pub(crate) fn host(api: &Api) -> &HostServer {
    api.extension().expect("`install` provides the host")
}
