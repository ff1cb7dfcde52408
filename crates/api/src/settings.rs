//! What an operator can configure about the API.

use crate::RuntimeConfig;

/// The API's configuration. Fields are named after kube-apiserver's flags.
#[derive(Clone, Debug)]
pub struct Settings {
    /// Which groups, versions and resources are served.
    pub runtime_config: RuntimeConfig,
    /// Admission plugins to run besides the default ones.
    pub enable_admission_plugins: Vec<String>,
    /// Default admission plugins to leave out.
    pub disable_admission_plugins: Vec<String>,
    /// Whether a container may be privileged.
    pub allow_privileged: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            runtime_config: RuntimeConfig::default(),
            enable_admission_plugins: Vec::new(),
            disable_admission_plugins: Vec::new(),
            allow_privileged: true,
        }
    }
}

/// A setting that cannot be used.
#[derive(Debug, thiserror::Error)]
#[error("--{flag}: {problem}")]
pub struct SettingsError {
    flag: &'static str,
    problem: String,
}

impl SettingsError {
    pub(crate) fn new(flag: &'static str, problem: impl Into<String>) -> Self {
        Self { flag, problem: problem.into() }
    }
}
