//! The loop that all controllers share: watch, queue, decide, write, retry.

#[cfg(any(test, feature = "testing"))]
pub(crate) mod bench;
mod client;
mod dispatch;
mod events;
mod index;
mod metrics;
mod outlook;
mod plan;
mod pool;
mod queue;
mod refusal;
mod resync;
mod selectors;
#[cfg(test)]
mod tests;
mod worker;
mod world;

use std::sync::Arc;

use roadstead_api::Api;
use roadstead_model::User;
use roadstead_store::{Event, Key};

pub(crate) use client::{ControllerClient, MANAGER, StartingWrites};
pub(crate) use index::{IndexGroup, IndexKey, Indexer, RecordIndex};
pub(crate) use metrics::ControllerMetrics;
pub(crate) use outlook::Questions;
pub use outlook::{Outlook, outlook};
pub use plan::{Caller, Plan, Task, Write, WriteVerb};
pub(crate) use selectors::{file_selector, may_select};
use world::ControllerContext;
pub use world::World;

use crate::{Certificates, ManagedElsewhere};

/// Keeps the objects under some keys as they should be.
pub trait Controller: Send + Sync {
    /// Which changes make which keys worth another look.
    fn triggers(&self) -> Vec<Trigger>;

    /// The keys to look at after a start, or after changes were missed. By default, those that the triggers name when
    /// every object of [`Trigger::itself`] is new.
    fn all_keys(&self, world: &World) -> Vec<Key> {
        let own = self.triggers().into_iter().filter(|trigger| trigger.is_itself);
        own.flat_map(|trigger| world.all(trigger.resource)).map(|record| record.key().clone()).collect()
    }

    /// Whether this controller's decisions ask [`World::is_managed_elsewhere`]. Its keys then come up whenever the
    /// answer may have changed.
    fn yields_to_others(&self) -> bool {
        false
    }

    /// Whether this controller's decisions sum up many objects, and nothing that changes those waits for the sum. A key
    /// that keeps changing is then decided less often, and each decision covers more changes.
    fn summarizes(&self) -> bool {
        false
    }

    /// What to write so that `key` comes closer to how it should be. One key is never decided twice at a time, and the
    /// world shows everything that its earlier plans wrote.
    fn decide(&self, world: &World, key: &Key) -> Plan;
}

/// Finds the keys that a change concerns. It runs for every write to its resource, one after the other for all
/// controllers, so it reads the records' labels, fields and owners rather than parsing them, and indexes rather than lists.
type Concerns = dyn Fn(&World, &Event, &mut Vec<Key>) + Send + Sync;

/// A resource that a controller follows.
pub struct Trigger {
    resource: &'static str,
    concerns: Box<Concerns>,
    is_itself: bool,
}

impl Trigger {
    /// Stands for every resource, those defined later too.
    pub const ANY: &str = "*";

    /// A change to an object of `resource` concerns that object.
    pub fn itself(resource: &'static str) -> Self {
        Self { is_itself: true, ..Self::mapped(resource, |_, event, keys| keys.push(event.key().clone())) }
    }

    /// A change to an object of `resource` concerns whatever keys `concerns` adds.
    pub fn mapped(
        resource: &'static str,
        concerns: impl Fn(&World, &Event, &mut Vec<Key>) + Send + Sync + 'static,
    ) -> Self {
        Self { resource, concerns: Box::new(concerns), is_itself: false }
    }

    pub(crate) fn resource(&self) -> &'static str {
        self.resource
    }
}

/// A controller for one term, and the user as which it writes.
pub(crate) struct Running {
    pub name: &'static str,
    pub user: Arc<User>,
    pub controller: Arc<dyn Controller>,
}

pub(crate) fn start(api: &Api, certificates: &Certificates, controllers: Vec<Running>) {
    let managed_elsewhere = api.extension::<Arc<dyn ManagedElsewhere>>().cloned();
    let shared = Arc::new(ControllerContext {
        root_ca: certificates.root_ca.clone(),
        managed_elsewhere,
        ..ControllerContext::default()
    });
    let recorder = events::Recorder::start(api, controllers.iter().map(|it| (it.name, it.user.clone())).collect());

    let workers = controllers.into_iter().map(|Running { name, user, controller }| {
        let client = ControllerClient::new(api, user);
        let worker = Arc::new(worker::Worker::new(name, controller, client, recorder.clone(), shared.clone()));
        api.spawn(worker.clone().run());
        worker
    });
    api.spawn(dispatch::run(api.clone(), shared.clone(), workers.collect(), recorder.clone()));
}
