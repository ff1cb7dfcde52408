//! Kubernetes' admission plugins: those that are built in, webhooks, policies, and ResourceQuota.
//!
//! | Module | Holds |
//! |---|---|
//! | `plugins` | Every plugin under its name, in running order, and the flags that switch them |
//! | `configuration` | The file of `--admission-control-config-file` |
//! | `dynamic` | Mutating and validating webhooks and policies, stored or from static manifests |
//! | `quota` | ResourceQuota |
//! | `pod_security` | PodSecurity, and the Pod Security Standards |
//! | `escalation` | The check that nobody grants an RBAC right which they lack |
//! | The others | The built-in plugins, by name or topic, such as `limit_ranger`, `service_account` and `taints` |
//!
//! Start at `priority.rs`, which is a short plugin. Each built-in one implements [`Plugin`], and has a line in
//! `plugins.rs`. The chain that runs them all is in `roadstead_api::admission`.
//!
//! ```
//! use roadstead_api::Builder;
//! use roadstead_store::{Options, Store};
//!
//! let mut builder = Builder::new(Store::in_memory(Options::default()), Default::default());
//! let mut settings = roadstead_admission::Settings::default();
//! settings.disable_admission_plugins.push("ServiceAccount".into());
//! roadstead_admission::install(&mut builder, &settings)?;
//! # Ok::<(), roadstead_model::SettingsError>(())
//! ```

mod certificates;
mod claim_status;
mod configuration;
mod default_class;
mod dynamic;
mod embedded;
mod escalation;
mod limit_ranger;
mod namespace_lifecycle;
mod node_features;
mod node_restriction;
mod owner_permissions;
mod plugins;
mod pod_certificates;
mod pod_resize;
mod pod_security;
mod priority;
pub mod quota;
mod runtime_class;
mod service_account;
mod taints;
mod topology_labels;
mod volumes;

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use roadstead_api::admission::Plugin;
use roadstead_model::{Features, SettingsError};

pub use self::configuration::Configuration;
pub use self::escalation::may_bind;
pub use self::plugins::install;

/// Which plugins run, and how. Fields are named after kube-apiserver's flags.
#[derive(Clone)]
pub struct Settings {
    /// Plugins of Kubernetes to run besides the default ones.
    pub enable_admission_plugins: Vec<String>,
    /// Default plugins to leave out.
    pub disable_admission_plugins: Vec<String>,
    /// How long a pod stays on a node that is not ready, unless it says otherwise.
    pub default_not_ready_toleration_seconds: i64,
    /// How long a pod stays on a node that is unreachable, unless it says otherwise.
    pub default_unreachable_toleration_seconds: i64,
    /// The plugins' own settings, which [`read_config_file`](Self::read_config_file) reads.
    pub configuration: Configuration,
    /// A program's own plugins. They run after those of Kubernetes, and before webhooks, policies and quota.
    pub plugins: Vec<Arc<dyn Plugin>>,
}

impl Settings {
    /// Reads an `AdmissionConfiguration`, as `--admission-control-config-file` does.
    pub fn read_config_file(&mut self, path: &Path) -> Result<(), SettingsError> {
        self.configuration = Configuration::read(path)?;
        Ok(())
    }

    /// These settings for a virtual cluster with these features. It gets neither the credentials that the host shows to
    /// webhooks, nor the host's static manifests.
    #[must_use]
    pub fn for_guest(&self, features: Features) -> Self {
        let known = |names: &[String]| names.iter().filter(|name| plugins::exists(name, features)).cloned().collect();
        let Configuration { pod_security, limited_resources, .. } = self.configuration.clone();
        Self {
            enable_admission_plugins: known(&self.enable_admission_plugins),
            disable_admission_plugins: known(&self.disable_admission_plugins),
            configuration: Configuration { pod_security, limited_resources, ..Configuration::default() },
            ..self.clone()
        }
    }
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            enable_admission_plugins: Vec::new(),
            disable_admission_plugins: Vec::new(),
            default_not_ready_toleration_seconds: 300,
            default_unreachable_toleration_seconds: 300,
            configuration: Configuration::default(),
            plugins: Vec::new(),
        }
    }
}

impl fmt::Debug for Settings {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("Settings")
            .field("enable_admission_plugins", &self.enable_admission_plugins)
            .field("disable_admission_plugins", &self.disable_admission_plugins)
            .finish_non_exhaustive()
    }
}
