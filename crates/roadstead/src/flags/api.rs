//! What is served, what is admitted, and what acts on it.

use std::time::Duration;

use clap::Args;
use roadstead_builtin::{PortRange, ServiceRanges};
use roadstead_server::Config;

use super::{GoSyntax, duration, items};

#[derive(Args)]
#[command(next_help_heading = "API")]
pub struct ApiFlags {
    /// The release of Kubernetes to serve, from 1.34 to 1.37 [default: the store's own; the newest for a new store]
    #[arg(long, value_name = "RELEASE")]
    emulated_version: Option<String>,

    /// Feature gates that differ from the release's defaults: ImageVolume=true,WatchList=false
    #[arg(long, value_name = "SETTINGS", list = ',')]
    feature_gates: Vec<String>,

    /// Groups, versions and resources to turn on or off: batch/v1=false, resource.k8s.io/v1beta2=true, api/all=true
    #[arg(long, value_name = "SETTINGS", list = ',')]
    runtime_config: Vec<String>,

    /// Admission plugins to run besides the default ones
    #[arg(long, value_name = "NAMES", list = ',')]
    enable_admission_plugins: Vec<String>,

    /// Default admission plugins to leave out
    #[arg(long, value_name = "NAMES", list = ',')]
    disable_admission_plugins: Vec<String>,

    /// An AdmissionConfiguration, for pod security, quotas, webhooks and policies
    #[arg(long, value_name = "FILE")]
    admission_control_config_file: Option<String>,

    /// Accept privileged containers
    #[arg(long, switch = true)]
    allow_privileged: bool,

    /// Range for the cluster IPs of Services; for dual stack, one of each family, the primary one first
    #[arg(long, value_name = "CIDRS", default_value = "10.96.0.0/16")]
    service_cluster_ip_range: ServiceRanges,

    /// Range for the node ports of Services
    #[arg(long, value_name = "FIRST-LAST", default_value_t)]
    service_node_port_range: PortRange,

    /// How long an Event is kept after its last write; 0 keeps it for ever
    #[arg(long, value_name = "DURATION", default_value = "1h", value_parser = duration)]
    event_ttl: Duration,

    /// Keep the values of Secrets in history, so that they can be read there and brought back
    #[arg(long, switch = false)]
    history_secrets: bool,

    /// Let a delete add the finalizers orphan and foregroundDeletion, which the garbage collector removes
    #[arg(long, switch = true)]
    enable_garbage_collector: bool,

    /// How long a pod stays on a node that is not ready, unless it says otherwise
    #[arg(long, value_name = "SECONDS", default_value_t = 300)]
    default_not_ready_toleration_seconds: i64,

    /// How long a pod stays on a node that is unreachable, unless it says otherwise
    #[arg(long, value_name = "SECONDS", default_value_t = 300)]
    default_unreachable_toleration_seconds: i64,

    /// With none, the endpoints of the kubernetes Service are left to you
    #[arg(long, value_name = "TYPE", default_value = "lease", value_parser = ["lease", "master-count", "none"])]
    endpoint_reconciler_type: String,

    /// A watch that sets no timeout lasts between this and twice this
    #[arg(long, value_name = "SECONDS", default_value_t = 1800, value_parser = clap::value_parser!(u32).range(1..))]
    min_request_timeout: u32,

    /// Controllers to run: * for all, none, NAME to add one, -NAME to leave one out
    #[arg(long, value_name = "NAMES", list = ',', default_value = "*", allow_hyphen_values = true)]
    controllers: Vec<String>,

    /// Nodes to simulate: their pods are scheduled and become Ready, but run no containers
    #[arg(long, value_name = "N", default_value_t = 0)]
    simulated_nodes: u16,
}

impl ApiFlags {
    pub fn apply(self, config: &mut Config) -> anyhow::Result<()> {
        let release = self.emulated_version.filter(|text| !text.is_empty());
        config.api.emulated_version = release.as_deref().map(str::parse).transpose()?;
        config.api.feature_gates = items(self.feature_gates).join(",").parse()?;
        config.api.runtime_config = items(self.runtime_config).join(",").parse()?;
        config.admission.enable_admission_plugins = items(self.enable_admission_plugins);
        config.admission.disable_admission_plugins = items(self.disable_admission_plugins);
        if let Some(path) = self.admission_control_config_file.filter(|path| !path.is_empty()) {
            config.admission.read_config_file(path.as_ref())?;
        }
        config.api.allow_privileged = self.allow_privileged;
        config.control.controllers =
            roadstead_server::command_line::parse_controllers(&items(self.controllers).join(","))?;
        config.control.simulated_nodes = self.simulated_nodes;
        config.builtin.service_cluster_ip_range = self.service_cluster_ip_range;
        config.builtin.service_node_port_range = self.service_node_port_range;
        config.builtin.event_ttl = self.event_ttl;
        config.history.secrets = self.history_secrets;
        config.api.enable_garbage_collector = self.enable_garbage_collector;
        config.admission.default_not_ready_toleration_seconds = self.default_not_ready_toleration_seconds;
        config.admission.default_unreachable_toleration_seconds = self.default_unreachable_toleration_seconds;
        config.builtin.reconcile_endpoints = self.endpoint_reconciler_type != "none";
        config.api.min_request_timeout = Duration::from_secs(self.min_request_timeout.into());
        Ok(())
    }
}
