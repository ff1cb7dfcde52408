//! The Kubernetes verbs over a catalog of resources, with access control and admission.
//!
//! Nothing here knows about sockets or encodings: the HTTP server and the in-process controllers are both callers of [`Api`].

mod action;
pub mod add_ons;
mod admission;
pub mod audit;
pub mod authn;
pub mod authz;
mod bootstrap;
mod call;
mod callee;
pub mod catalog;
mod config_file;
pub mod copies;
mod definitions;
mod effects;
pub mod encryption;
mod event_expiry;
mod event_name;
pub mod in_process;
mod leadership;
pub mod metrics;
pub mod operations;
pub mod pace;
pub mod quota;
mod service;
mod settings;
pub mod spool;
pub mod stored;
pub mod unreadable;
mod verbs;
mod waiting;
mod wording;

use std::sync::Arc;

use roadstead_model::Status;
use roadstead_store::Store;
use tokio_util::sync::CancellationToken;

pub use call::{Answer, Call, FieldValidation, Object, Target};
pub use catalog::{Catalog, Resource, RuntimeConfig};
pub use event_name::EventOrder;
pub use service::{PortRange, ServiceRanges};
pub use settings::{Settings, SettingsError};
pub use verbs::{
    DeleteOptions, Filter, ListOptions, MAX_OBJECT_BYTES, Notice, NoticeKind, Page, Patch, Propagation, VersionMatch,
    Watcher, next_alarm, unrecognized,
};
pub use waiting::also_decided_by;

/// What a verb returns.
pub type Result<T, E = Status> = std::result::Result<T, E>;

/// The API of one cluster. Cheap to clone.
#[derive(Clone)]
pub struct Api(
    Arc<Parts>,
    /// The term that a [leader's](Self::when_leading) handle is good for.
    Option<Arc<leadership::Term>>,
);

struct Parts {
    store: Store,
    settings: Settings,
    definitions: definitions::Registry,
    add_ons: add_ons::Registry,
    admission: admission::Chain,
    authenticator: authn::Authenticator,
    auditor: Option<Arc<audit::Auditor>>,
    bindings: authz::rbac::Bindings,
    leadership: leadership::Leadership,
    metrics: metrics::Metrics,
    stopping: CancellationToken,
    /// Set once the `kubernetes` Service is no longer to lead here.
    withdrawn: CancellationToken,
}

impl Api {
    /// An API over this store. It is ready for requests once [`start`](Self::start) returns.
    pub fn new(store: Store, mut settings: Settings) -> Result<Self, SettingsError> {
        let stopping = CancellationToken::new();
        let definitions =
            definitions::Registry::new(Catalog::builtin(&settings, &stopping)?, store.clone(), stopping.clone());
        let admission = admission::Chain::new(&settings)?;
        // As in kube-apiserver: the two together would hand the cluster to whoever can reach the port.
        settings.authentication.anonymous &= !settings.authorization_mode.has(authz::Mode::AlwaysAllow);
        let authenticator = authn::Authenticator::new(&settings.authentication, store.clone())?;
        let auditor = audit::Auditor::new(&settings.audit)?;
        let parts = Parts {
            auditor,
            store,
            settings,
            definitions,
            add_ons: Default::default(),
            admission,
            bindings: Default::default(),
            authenticator,
            leadership: Default::default(),
            metrics: Default::default(),
            stopping,
            withdrawn: CancellationToken::new(),
        };
        Ok(Self(Arc::new(parts), None))
    }

    /// Stores the objects that every cluster has, and starts the tasks that belong to the API itself.
    pub async fn start(&self) -> Result<()> {
        self.spawn(event_expiry::run(self.clone()));
        encryption::reseal(self).await;
        bootstrap::start(self).await?;

        // These write under roles that the bootstrap may only just have stored.
        self.spawn(definitions::run(self.clone()));
        self.spawn(authn::service_account::Usage::record(self.clone()));
        Ok(())
    }

    /// Ends every watch and background task.
    pub fn shutdown(&self) {
        self.0.stopping.cancel();
    }

    /// Takes this replica out of the endpoints of the `kubernetes` Service, while it goes on serving.
    pub async fn withdraw(&self) -> Result<()> {
        self.0.withdrawn.cancel();
        service::withdraw(self).await
    }

    /// Shuts down, and takes up to two seconds to tell the other replicas, which would otherwise find out by waiting.
    pub async fn leave(&self) {
        self.shutdown();
        let farewell = async { tokio::join!(self.resign(), service::withdraw(self)) };
        tokio::time::timeout(std::time::Duration::from_secs(2), farewell).await.ok();
    }

    /// Runs a task until it ends, the API shuts down, or the term of a [leader's](Self::when_leading) handle is over.
    pub fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        let stop = self.1.as_ref().map_or(&self.0.stopping, |term| &term.ended);
        tokio::spawn(stop.clone().run_until_cancelled_owned(pace::background(task)));
    }

    /// The resources as they are now: no older than any snapshot that was taken before.
    pub fn catalog(&self) -> Arc<Catalog> {
        self.0.definitions.catalog()
    }

    /// A built-in resource by its name in the store, such as `pods` or `deployments.apps`, whether or not it is served.
    ///
    /// # Panics
    ///
    /// If there is no such resource: the name is never a client's.
    pub fn builtin(&self, name: &str) -> Arc<Resource> {
        self.0.definitions.fixed.stored_as(name).expect("the name is that of a built-in resource").clone()
    }

    /// The store, for reading. Writes go through the verbs.
    pub fn store(&self) -> &Store {
        &self.0.store
    }

    /// What the API was configured with.
    pub fn settings(&self) -> &Settings {
        &self.0.settings
    }
}
