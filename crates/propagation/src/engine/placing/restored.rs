//! Finding where a policy has moved in a future that the hub has lost.
//!
//! The stored choice is that of the backup. Resuming with it would start the policy afresh on a cluster that it has
//! left, and orphan the copies that have its data.

use std::collections::BTreeSet;

use roadstead_model::Str;
use roadstead_store::Key;

use crate::engine::Engine;
use crate::placing::{Availability, Cause, Move, Placed};
use crate::policy::ParsedPolicy;

impl Engine {
    /// The placement with the lost moves that the members' copies show, if there are any.
    pub(super) fn catch_up(&self, policy: &ParsedPolicy, placed: &Placed) -> Option<Placed> {
        let hub = &self.world.hub;
        if policy.placing.count.is_none() || hub.went_back().is_none() {
            return None;
        }
        // A shared dependency may have gone anywhere for another policy.
        let sources = self.sources_of(self.policies.get(&policy.uid)?);
        let keys: Vec<&Key> = sources.filter(|(_, it)| it.claim().sharers.is_empty()).map(|(key, _)| key).collect();
        let has_left = |cluster: &str, key: &Key| {
            self.workers.get(cluster).is_some_and(|worker| match worker.member.outage() {
                Some(_) => policy.placing.failover_after.is_some() && !worker.member.is_untried(),
                None => worker.lacks_copy(key),
            })
        };
        let mut deserted: BTreeSet<&Str> =
            placed.clusters.iter().filter(|cluster| keys.iter().any(|key| has_left(cluster, key))).collect();

        let mut moves = Vec::new();
        for to in hub.matching(policy).all.iter().filter(|cluster| !placed.contains(cluster)) {
            if deserted.is_empty() {
                break;
            }
            let is_draining = hub.cluster(to).is_some_and(|cluster| Availability::of(cluster).is_draining);
            let Some(worker) = self.workers.get(to).filter(|_| !is_draining) else { continue };
            let newer: Vec<_> = keys.iter().filter(|key| worker.has_lost_copy(&self.world, key, policy)).collect();
            if let Some(from) = deserted.iter().copied().find(|from| newer.iter().any(|key| has_left(from, key))) {
                deserted.remove(from);
                moves.push(Move { from: from.clone(), to: Some(to.clone()), cause: Cause::Restored });
            }
        }
        (!moves.is_empty()).then(|| hub.moved(policy, moves))
    }
}
