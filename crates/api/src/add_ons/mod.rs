//! Add-on API servers: the group versions that an APIService hands to another server.
//!
//! Each replica checks each add-on by itself, in a task of its own, and keeps what it found. Requests, discovery and OpenAPI
//! read those findings and never wait for a check, so an add-on that is dead or hung holds up nothing but its own group.

mod check;
mod front_proxy;
mod link;
mod local;
mod offer;
mod openapi;
mod registry;

use std::sync::Arc;
use std::time::Duration;

use roadstead_model::{GroupVersion, Status};
use roadstead_store::{Revision, Scope};

pub use self::check::Availability;
pub use self::front_proxy::FrontProxy;
use self::link::Link;
pub use self::local::Priority;
pub use self::offer::Offer;
pub use self::openapi::OpenApi;
pub(crate) use self::registry::Registry;
use crate::Api;
use crate::bootstrap::Seed;

/// The APIServices' name in the store.
const API_SERVICES: &str = "apiservices.apiregistration.k8s.io";

/// How long to wait when the store refuses.
const RETRY: Duration = Duration::from_secs(1);

/// One group version of an add-on, as it was last found.
#[derive(Clone)]
pub struct AddOn {
    /// What it serves.
    pub version: GroupVersion,
    /// Its place in discovery.
    pub priority: Priority,
    /// How the last check went.
    pub availability: Availability,
    /// Its resources and subresources, as of the last check that brought them.
    pub offers: Option<Arc<[Offer]>>,
    /// Its part of the OpenAPI documents. Empty while it is not available.
    pub openapi: OpenApi,
    link: Arc<Link>,
}

impl AddOn {
    /// Whether [`offers`](Self::offers) is what it serves now.
    pub fn is_current(&self) -> bool {
        self.availability == Availability::Passed && self.offers.is_some()
    }

    fn unavailable(&self, cause: impl std::fmt::Display) -> Status {
        Status::unavailable(format_args!("the add-on API server for {} is not available: {cause}", self.version))
    }
}

impl Api {
    /// Every add-on. The list is replaced whenever something in it changes.
    pub fn add_ons(&self) -> Arc<Vec<AddOn>> {
        self.0.add_ons.load_full()
    }

    /// The add-on that serves a group version, if one does.
    pub fn add_on(&self, group: &str, version: &str) -> Option<AddOn> {
        self.0.add_ons.load().iter().find(|it| it.version.group == group && it.version.version == version).cloned()
    }
}

pub(crate) fn seeds(api: &Api) -> impl Iterator<Item = Seed> {
    local::seeds(api).into_iter().chain(front_proxy::seed(api))
}

/// Starts the tasks, once the seeds are stored.
pub(crate) fn start(api: &Api) {
    registry::start(api);
    api.spawn(local::keep(api.clone()));
    api.spawn(front_proxy::publish(api.clone()));
}

/// Returns when something in the scope has changed since a revision, or may have.
async fn changed(api: &Api, scope: Scope, since: Revision) {
    if let Ok(mut watch) = api.store().watch(scope, since)
        && watch.next().await.is_ok()
    {
        return;
    }
    tokio::time::sleep(RETRY).await;
}
