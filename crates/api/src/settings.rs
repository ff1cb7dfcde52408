//! What an operator can configure about the core of the API.

use std::time::Duration;

use roadstead_access::{audit, authn, authz};
use roadstead_kinds::CompiledKind;
use roadstead_model::{Clock, FeatureGates, Release};

use crate::catalog::RuntimeConfig;

/// The API's configuration. Fields are named after kube-apiserver's flags.
#[derive(Clone, Debug)]
pub struct Settings {
    /// The release of Kubernetes that the API answers as. By default it is the store's, and the newest for a new store.
    pub emulated_version: Option<Release>,
    /// The feature gates that differ from the release's defaults.
    pub feature_gates: FeatureGates,
    /// The clock from which the API reads the time.
    pub clock: Clock,
    /// Which groups, versions and resources are served.
    pub runtime_config: RuntimeConfig,
    /// Kinds to serve besides those of Kubernetes and Roadstead.
    pub kinds: Vec<CompiledKind>,
    /// Which credentials are accepted.
    pub authentication: authn::Settings,
    /// Who decides whether a request is allowed.
    pub authorization_mode: authz::Modes,
    /// The webhook among those modes, or a file that takes their place.
    pub authorization: authz::Settings,
    /// What is recorded about requests, and where.
    pub audit: audit::Settings,
    /// Whether a container may be privileged.
    pub allow_privileged: bool,
    /// What the leader's Lease calls this server. It stays the same across restarts.
    pub replica_name: String,
    /// Whether a delete leaves the finalizers `orphan` and `foregroundDeletion` for a garbage collector.
    pub enable_garbage_collector: bool,
    /// A watch that sets no timeout lasts between this and twice this.
    pub min_request_timeout: Duration,
    /// Refuses the objects that kube-apiserver could not store in an etcd with this `--max-request-bytes`.
    pub etcd_max_request_bytes: Option<usize>,
    /// How many bytes of protobuf and table rows are kept beside the objects that clients have read in those forms.
    pub encoding_cache_bytes: usize,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            emulated_version: None,
            feature_gates: FeatureGates::default(),
            clock: Clock::default(),
            runtime_config: RuntimeConfig::default(),
            kinds: Vec::new(),
            authentication: authn::Settings::default(),
            authorization_mode: authz::Modes::default(),
            authorization: authz::Settings::default(),
            audit: audit::Settings::default(),
            allow_privileged: true,
            replica_name: "roadstead".into(),
            enable_garbage_collector: true,
            min_request_timeout: Duration::from_secs(30 * 60),
            etcd_max_request_bytes: None,
            encoding_cache_bytes: 192 << 20,
        }
    }
}
