//! The [`Api`] handle, and the interfaces by which features plug into it.
//!
//! The verbs are built on top of this module, and so is every feature.

mod access;
mod action;
pub mod admission;
mod attempt;
mod builder;
mod call;
mod commit;
mod extensions;
mod hook;
mod hosting;
mod joint;
mod lull;
mod reservation;
mod staging;
mod term;

use std::sync::Arc;

use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use roadstead_access::audit::AuditLog;
use roadstead_access::authn::Authenticator;
use roadstead_access::authz::Authorizer;
use roadstead_model::Features;
use roadstead_model::time::Timestamp;
use roadstead_store::Store;
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

pub use self::action::Action;
pub use self::attempt::Attempt;
pub use self::builder::Builder;
pub use self::call::{Call, FieldValidation};
pub use self::commit::commit_failure;
pub(crate) use self::commit::too_new;
pub use self::hook::{Change, WriteHook};
pub use self::hosting::{Hosting, Rest, VIRTUAL_CLUSTER_ANNOTATION};
pub(crate) use self::joint::may_be_joint;
pub use self::reservation::Reservation;
pub use self::staging::{StagedCommit, StagedWrite};
pub(crate) use self::term::{LeaderTerm, Leadership, fence};
use crate::catalog::{Catalog, CatalogRegistry, Resource};
use crate::metrics::Metrics;
use crate::settings::Settings;
use crate::{Result, pace};

/// The rest of a step that has to wait. `None` if the step is over, which is usual and allocates nothing.
pub type Pending<'a, T = Result<()>> = Option<BoxFuture<'a, T>>;

type StartTask = Box<dyn FnOnce(Api) -> BoxFuture<'static, Result<()>> + Send>;

/// The API of one cluster. A [`Builder`] makes it, and it is cheap to clone.
#[derive(Clone)]
pub struct Api {
    shared: Arc<ApiState>,
    /// For the handle of a [leader](Self::when_leading): the term that it is good for.
    term: Option<Arc<LeaderTerm>>,
    /// For a handle that [stages](Self::stage) its writes: the state that they have led to.
    staging: Option<Arc<staging::Staging>>,
}

/// What all handles of one API share.
struct ApiState {
    store: Store,
    settings: Settings,
    features: Features,
    catalogs: CatalogRegistry,
    authenticator: Authenticator,
    authorizer: Authorizer,
    audit_log: AuditLog,
    admission: admission::Chain,
    write_hooks: Vec<Box<dyn WriteHook>>,
    actions: action::Actions,
    extensions: extensions::Extensions,
    start_tasks: Mutex<Vec<StartTask>>,
    leadership: Leadership,
    reservations: reservation::Reservations,
    last_lull: lull::LastLull,
    metrics: Metrics,
    stopping: CancellationToken,
    hosting: Option<Hosting>,
    guest_catalogs: hosting::GuestCatalogs,
}

impl Api {
    /// Runs what features have asked to be [done at the start](Builder::on_start), in the order of their installation.
    /// The API is ready for requests once this returns.
    pub async fn start(&self) -> Result<()> {
        let tasks = std::mem::take(&mut *self.shared.start_tasks.lock());
        for task in tasks {
            task(self.clone()).await?;
        }
        Ok(())
    }

    /// Ends every watch and background task.
    pub fn shutdown(&self) {
        self.shared.stopping.cancel();
    }

    /// Whether it has been [shut down](Self::shutdown).
    pub fn is_shut_down(&self) -> bool {
        self.shared.stopping.is_cancelled()
    }

    /// Waits until it is [shut down](Self::shutdown).
    pub async fn until_shut_down(&self) {
        self.shared.stopping.cancelled().await;
    }

    /// Whether this handle's tasks go on: the API has not shut down, and the term of a leader's handle is not over.
    pub fn is_current(&self) -> bool {
        !self.end().is_cancelled()
    }

    /// Runs a task until it ends, the API shuts down, or the term of a [leader's](Self::when_leading) handle is over.
    pub fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        let span = match self.hosting() {
            Some(hosting) => tracing::error_span!(parent: None, "virtual", cluster = %hosting.name),
            None => tracing::Span::none(),
        };
        tokio::spawn(self.end().clone().run_until_cancelled_owned(pace::background(task).instrument(span)));
    }

    /// The token that is cancelled when this handle's tasks end. A guest's whole life lies within its host's term.
    fn end(&self) -> &CancellationToken {
        match &self.term {
            Some(term) if self.hosting().is_none() => &term.ended,
            _ => &self.shared.stopping,
        }
    }

    /// A token that is cancelled once a resource is no longer served as it is now.
    pub fn retirement(&self, resource: &Resource) -> CancellationToken {
        match &resource.custom {
            Some(custom) => custom.crd.epoch.retired.clone(),
            None => self.shared.stopping.child_token(),
        }
    }

    /// The resources as they are now: no older than any snapshot that was taken before.
    pub fn catalog(&self) -> Arc<Catalog> {
        match &self.staging {
            Some(staging) => staging.catalog(&self.shared.catalogs),
            None => self.shared.catalogs.current(),
        }
    }

    /// The resources that are compiled in, which no CRD can change.
    pub fn compiled_catalog(&self) -> &Catalog {
        self.shared.catalogs.compiled()
    }

    /// A resource that is compiled in, by its name in the store, such as `pods` or `deployments.apps`. It need not be
    /// served.
    ///
    /// # Panics
    ///
    /// If there is no such resource. The name must never be a client's.
    pub fn builtin(&self, name: &str) -> Arc<Resource> {
        self.compiled_catalog().stored_as(name).expect("the name is that of a built-in resource").clone()
    }

    /// The store, for reading. Writes go through the verbs.
    pub fn store(&self) -> &Store {
        &self.shared.store
    }

    /// What the API was configured with.
    pub fn settings(&self) -> &Settings {
        &self.shared.settings
    }

    /// The release that the API answers as, and its feature gates.
    pub fn features(&self) -> Features {
        self.shared.features
    }

    /// The time by the cluster's clock.
    pub fn now(&self) -> Timestamp {
        self.shared.settings.clock.now()
    }

    /// The admission plugins that are switched on.
    pub fn admission(&self) -> &admission::Chain {
        &self.shared.admission
    }

    /// What the API and its features have counted.
    pub fn metrics(&self) -> &Metrics {
        &self.shared.metrics
    }

    /// The state of this type that a feature has [provided](Builder::provide), if that feature is installed.
    pub fn extension<T: 'static>(&self) -> Option<&T> {
        self.shared.extensions.get()
    }

    pub(crate) fn stopping(&self) -> &CancellationToken {
        &self.shared.stopping
    }
}
