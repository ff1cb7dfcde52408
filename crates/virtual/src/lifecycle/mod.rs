//! A virtual cluster between requests: open or closed, awake or asleep, with work that is due or without.
//!
//! A request opens and wakes its cluster. Each one that is awake has an `attendant`, which puts it to sleep. One
//! `janitor` closes those that sleep, and the leader's `agenda` wakes those that have work, and deletes those that expire.

mod agenda;
mod attendant;
mod instance;
mod janitor;
mod registry;
mod waking;

use std::sync::{Arc, LazyLock};

use roadstead_api::Api;
use roadstead_model::User;

pub(crate) use self::instance::Instance;
pub(crate) use self::registry::Registry;
pub use self::waking::Visit;
use crate::VirtualClusters;

pub(crate) fn start(clusters: &VirtualClusters, electable: bool) {
    let host = clusters.host();
    host.spawn(janitor::run(clusters.clone()));
    if electable {
        let clusters = clusters.clone();
        host.when_leading(move |leader| {
            *clusters.0.registry.leader.lock() = Some(leader.clone());
            leader.spawn(agenda::run(clusters.clone(), leader.clone()));
        });
    }
}

/// The user as whom virtual clusters are deleted when they expire.
pub(crate) fn account() -> Arc<User> {
    roadstead_control::own_account("virtual-cluster-controller")
}

/// What tells this process from earlier ones, and from other replicas.
pub(crate) fn process_id() -> &'static str {
    static ID: LazyLock<String> = LazyLock::new(|| format!("{:016x}", fastrand::u64(..)));
    &ID
}

/// An API whose tasks end when this is dropped.
pub(crate) struct RunningApi(pub Api);

impl Drop for RunningApi {
    fn drop(&mut self) {
        self.0.shutdown();
    }
}
