//! A source that the workloads of several policies depend on. It goes to the clusters of them all.
//!
//! On each cluster one policy is the copy's *keeper*: the copy has its overrides and is written as its author. So no
//! policy lends its rights to another.

use std::collections::BTreeMap;

use roadstead_fleet::proxy_attributes;
use roadstead_model::Str;
use roadstead_store::Record;

use super::{HubView, PolicyClaim};

impl PolicyClaim {
    /// The claims that may keep a copy of the source: this one, and then its sharers.
    pub fn keepers(&self) -> impl Iterator<Item = &Self> + Clone {
        std::iter::once(self).chain(&self.sharers)
    }

    /// The claim at a position among the [keepers](Self::keepers).
    pub fn keeper(&self, position: usize) -> &Self {
        self.keepers().nth(position).unwrap_or(self)
    }

    pub fn has_keeper(&self, policy_uid: &str) -> bool {
        self.keepers().any(|claim| claim.policy.uid == policy_uid)
    }
}

impl HubView {
    /// The Clusters that are to have a copy of a source, by name.
    pub fn destinations(&self, claim: &PolicyClaim) -> Vec<Record> {
        if claim.sharers.is_empty() {
            return self.clusters(&claim.policy);
        }
        let clusters = claim.keepers().flat_map(|keeper| self.clusters(&keeper.policy));
        let by_name: BTreeMap<Str, Record> = clusters.map(|cluster| (cluster.key().name.clone(), cluster)).collect();
        by_name.into_values().collect()
    }

    /// The position among a claim's keepers of the one for a cluster: the first that selects it and may write there.
    pub fn keeper_on(&self, claim: &PolicyClaim, cluster: &Record) -> usize {
        if claim.sharers.is_empty() {
            return 0;
        }
        let asked = proxy_attributes("patch", &cluster.key().name);
        let mut selecting = claim.keepers().enumerate().filter(|(_, it)| self.places(&it.policy, cluster));
        let able = selecting.clone().find(|(_, it)| self.api.allows(&it.policy.author, &asked));
        able.or_else(|| selecting.next()).map_or(0, |(position, _)| position)
    }
}
