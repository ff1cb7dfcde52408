//! Freeing what sleeping clusters still hold. The task runs only for some minutes after a cluster was used.

use std::sync::Arc;
use std::time::Duration;

use roadstead_store::guest::Guest;
use tokio::time::sleep;

use super::Instance;
use crate::VirtualClusters;

const INTERVAL: Duration = Duration::from_secs(5);

/// How long a durable cluster stays open after its last request. Its history outlasts that in the host's.
const STAYS_OPEN: Duration = Duration::from_secs(60);

/// How long an ephemeral cluster is looked after, by when its history has expired.
const HISTORY_LASTS: Duration = Duration::from_secs(6 * 60);

/// How long the create of an ephemeral cluster has to commit, which is longer than admission can take.
const CREATE_TIMEOUT: Duration = Duration::from_secs(70);

pub(super) async fn run(clusters: VirtualClusters) {
    let registry = &clusters.0.registry;
    loop {
        if registry.recent.lock().is_empty() && registry.unconfirmed.lock().is_empty() {
            registry.has_chores.notified().await;
        }
        sleep(INTERVAL).await;
        let own = clusters.clone();
        tokio::task::spawn_blocking(move || own.make_round()).await.ok();
    }
}

impl VirtualClusters {
    fn make_round(&self) {
        let registry = &self.0.registry;
        let host = self.host().store().snapshot();
        let mut abandoned = Vec::new();
        registry.unconfirmed.lock().retain(|(added, key, uid)| {
            let is_stored = host.get(key).is_some_and(|object| object.uid() == uid);
            if !is_stored && added.elapsed() > CREATE_TIMEOUT {
                abandoned.push(uid.clone());
                return false;
            }
            !is_stored
        });
        abandoned.iter().for_each(|uid| registry.remove(uid));

        let recent: Vec<_> = registry.recent.lock().iter().map(|(uid, it)| (uid.clone(), it.clone())).collect();
        self.0.guests.trim_history(recent.iter().map(|(_, instance)| -> &Guest { &instance.guest }));
        for (uid, instance) in &recent {
            if self.has_finished_with(uid, instance) {
                let mut all = registry.recent.lock();
                let is_asleep = || instance.presence.lock().awake.is_none();
                if all.get(uid).is_some_and(|known| Arc::ptr_eq(known, instance)) && is_asleep() {
                    all.remove(uid);
                }
            }
        }
    }

    /// Closes a durable cluster that has slept for long enough. Tells whether the cluster needs no further round.
    fn has_finished_with(&self, uid: &str, instance: &Arc<Instance>) -> bool {
        let asleep_for = || {
            let presence = instance.presence.lock();
            let since = presence.fell_asleep.map_or(presence.last_visit, |then| then.max(presence.last_visit));
            if presence.awake.is_some() { Duration::ZERO } else { since.elapsed() }
        };
        let is_discarded = instance.guest.store().is_discarded();
        if !is_discarded && asleep_for() < STAYS_OPEN {
            return false;
        }
        // Its place, the list of recent ones and this round hold it. Any other holder is about to use it.
        let is_unused = || is_discarded || Arc::strong_count(instance) <= 3;
        let closed = self.0.registry.vacate(uid, |place| {
            place.is_durable() && place.instance.get().is_some_and(|known| Arc::ptr_eq(known, instance)) && is_unused()
        });
        closed.is_some() || is_discarded || (instance.guest.is_in_memory() && asleep_for() >= HISTORY_LASTS)
    }
}
