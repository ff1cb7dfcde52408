//! The Kubernetes verbs over a catalog of resources, with access control and admission.

pub mod authn;

/// Which resources are served, and what is admitted.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    /// The groups, versions and resources that are turned on or off.
    pub runtime_config: String,
    /// Admission plugins to run besides the default ones.
    pub enable_admission_plugins: Vec<String>,
    /// Default admission plugins to leave out.
    pub disable_admission_plugins: Vec<String>,
    /// Whether privileged containers are accepted.
    pub allow_privileged: bool,
}

/// The API. It has no resources yet.
#[derive(Clone)]
pub struct Api;

impl Api {
    /// An API over a store.
    pub fn new(_: roadstead_store::Store, _: Settings) -> Result<Self, roadstead_model::Status> {
        Ok(Self)
    }

    /// Writes the first objects.
    pub async fn start(&self) -> Result<(), roadstead_model::Status> {
        Ok(())
    }

    /// Ends the watches.
    pub fn shutdown(&self) {}
}
