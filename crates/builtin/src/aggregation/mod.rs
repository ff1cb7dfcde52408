//! Aggregated API servers: the group versions that an APIService hands to another server.
//!
//! Each replica checks each aggregated API server by itself, in a task of its own, and keeps what it found. Requests, discovery and OpenAPI
//! read those findings and never wait for a check, so an aggregated API server that is dead or hung holds up nothing but its own group.

mod check;
mod front_proxy;
mod link;
mod local;
mod openapi;
mod registry;
mod resource;

use std::sync::Arc;
use std::time::Duration;

use roadstead_model::{GroupVersion, Status};
use roadstead_store::{Revision, Scope};

pub use self::check::Availability;
pub use self::front_proxy::FrontProxy;
use self::link::ServerLink;
pub use self::local::DiscoveryPriority;
pub use self::openapi::OpenApi;
pub use self::resource::AggregatedResource;
use crate::bootstrap::BootstrapObject;
use arc_swap::ArcSwap;
use prometheus_client::metrics::counter::Counter;
use roadstead_api::metrics::ByName;
use roadstead_api::{Api, Builder};

/// The APIServices' name in the store.
const API_SERVICES: &str = "apiservices.apiregistration.k8s.io";

/// How long to wait when the store refuses.
const RETRY: Duration = Duration::from_secs(1);

/// One group version of an aggregated API server, as it was last found.
#[derive(Clone)]
pub struct AggregatedApi {
    /// The group version that it serves.
    pub version: GroupVersion,
    /// Its place in discovery.
    pub priority: DiscoveryPriority,
    /// How the last check went.
    pub availability: Availability,
    /// Its resources and subresources, as of the last check that brought them.
    pub resources: Option<Arc<[AggregatedResource]>>,
    /// Its part of the OpenAPI documents. Empty while it is not available.
    pub openapi: OpenApi,
    link: Arc<ServerLink>,
}

impl AggregatedApi {
    /// Whether [`resources`](Self::resources) is what it serves now.
    pub fn is_current(&self) -> bool {
        self.availability == Availability::Passed && self.resources.is_some()
    }

    fn unavailable(&self, cause: impl std::fmt::Display) -> Status {
        Status::unavailable(format_args!("the add-on API server for {} is not available: {cause}", self.version))
    }
}

/// What this replica knows of the aggregated API servers.
struct Aggregator {
    servers: ArcSwap<Vec<AggregatedApi>>,
    outages: ByName<Counter>,
}

fn aggregator(api: &Api) -> &Aggregator {
    api.extension().expect("`install` provides the aggregator")
}

pub(crate) fn install(builder: &mut Builder) {
    let help = "How often an aggregated API server has become unavailable";
    let outages = ByName::register(builder.metrics(), "aggregator_unavailable_apiservice", help, Counter::default);
    builder.provide(Aggregator { servers: ArcSwap::default(), outages });

    builder.on_start(async |api| {
        registry::start(&api);
        Ok(())
    });
    builder.background_task(local::keep);
    builder.background_task(front_proxy::publish);
}

/// Every aggregated group version. The list is replaced whenever something in it changes.
pub fn all(api: &Api) -> Arc<Vec<AggregatedApi>> {
    aggregator(api).servers.load_full()
}

/// The aggregated API that serves a group version, if one does.
pub fn find(api: &Api, group: &str, version: &str) -> Option<AggregatedApi> {
    let servers = aggregator(api).servers.load();
    servers.iter().find(|it| it.version.group == group && it.version.version == version).cloned()
}

pub(crate) fn bootstrap_objects(api: &Api) -> impl Iterator<Item = BootstrapObject> {
    local::bootstrap_objects(api).into_iter().chain(front_proxy::bootstrap_object(api))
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
