//! What an operator can configure about the API.

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use roadstead_kinds::CompiledKind;
use tokio::sync::watch;

use crate::add_ons::FrontProxy;
use crate::authz::Modes;
use crate::copies::Copies;
use crate::{PortRange, RuntimeConfig, ServiceRanges, authn};

/// The API's configuration. Fields are named after kube-apiserver's flags.
#[derive(Clone, Debug)]
pub struct Settings {
    /// Which groups, versions and resources are served.
    pub runtime_config: RuntimeConfig,
    /// Kinds to serve besides those of Kubernetes and Roadstead.
    pub kinds: Vec<CompiledKind>,
    /// Who decides whether a request is allowed.
    pub authorization_mode: Modes,
    /// Admission plugins to run besides the default ones.
    pub enable_admission_plugins: Vec<String>,
    /// Default admission plugins to leave out.
    pub disable_admission_plugins: Vec<String>,
    /// What is recorded about requests, and where.
    pub audit: crate::audit::Settings,
    /// Whether a container may be privileged.
    pub allow_privileged: bool,
    /// Which credentials are accepted.
    pub authentication: authn::Settings,
    /// The certificates for add-on API servers, as they are renewed. The server fills this in.
    pub front_proxy: watch::Receiver<Arc<FrontProxy>>,
    /// Where cluster IPs come from, besides the ServiceCIDRs that users add.
    pub service_cluster_ip_range: ServiceRanges,
    /// Where node ports come from.
    pub service_node_port_range: PortRange,
    /// Where the `kubernetes` Service leads. It has no endpoints if other machines cannot reach that address.
    pub advertise_address: SocketAddr,
    /// What the leader's Lease calls this server. It stays the same across restarts.
    pub replica_name: String,
    /// How long an Event is kept after its last write. Zero keeps it for ever.
    pub event_ttl: Duration,
    /// Whether a delete leaves the finalizers `orphan` and `foregroundDeletion` for a garbage collector.
    pub enable_garbage_collector: bool,
    /// How long a pod stays on a node that is not ready, unless it says otherwise.
    pub default_not_ready_toleration_seconds: i64,
    /// How long a pod stays on a node that is unreachable, unless it says otherwise.
    pub default_unreachable_toleration_seconds: i64,
    /// Whether the server keeps the endpoints of the `kubernetes` Service.
    pub reconcile_endpoints: bool,
    /// A watch that sets no timeout lasts between this and twice this.
    pub min_request_timeout: Duration,
    /// Whether a watch takes `sendInitialEvents`.
    pub watch_list: bool,
    /// Refuses the objects that kube-apiserver could not store in an etcd with this `--max-request-bytes`.
    pub etcd_max_request_bytes: Option<usize>,
    /// What propagates objects to other clusters. The server sets it.
    pub copies: Option<Arc<dyn Copies>>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            runtime_config: RuntimeConfig::default(),
            kinds: Vec::new(),
            authorization_mode: Modes::default(),
            enable_admission_plugins: Vec::new(),
            disable_admission_plugins: Vec::new(),
            audit: crate::audit::Settings::default(),
            allow_privileged: true,
            authentication: authn::Settings::default(),
            front_proxy: watch::Sender::default().subscribe(),
            service_cluster_ip_range: ServiceRanges::default(),
            service_node_port_range: PortRange::default(),
            advertise_address: (Ipv4Addr::LOCALHOST, 6443).into(),
            replica_name: "roadstead".into(),
            event_ttl: Duration::from_secs(60 * 60),
            enable_garbage_collector: true,
            default_not_ready_toleration_seconds: 300,
            default_unreachable_toleration_seconds: 300,
            reconcile_endpoints: true,
            min_request_timeout: Duration::from_secs(30 * 60),
            watch_list: true,
            etcd_max_request_bytes: None,
            copies: None,
        }
    }
}

/// A setting that cannot be used.
#[derive(Debug, thiserror::Error)]
#[error("{setting}: {problem}")]
pub struct SettingsError {
    setting: String,
    problem: String,
}

impl SettingsError {
    pub(crate) fn new(flag: &'static str, problem: impl Into<String>) -> Self {
        Self { setting: format!("--{flag}"), problem: problem.into() }
    }

    pub(crate) fn of_kind(kind: &CompiledKind, problem: impl Into<String>) -> Self {
        Self { setting: format!("the kind {kind:?}"), problem: problem.into() }
    }
}
