//! Which members a cluster selector matches, worked out once for each state of the fleet's membership.
//!
//! Clusters are written all the time for their status. A roster outlives those writes, so asking for a policy's clusters
//! costs a look-up, however many members there are.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use roadstead_kinds::roadstead::cluster::CLUSTERS;
use roadstead_model::Str;
use roadstead_store::{Record, Table};

use super::{HubView, differ_in_membership};
use crate::pause;
use crate::placing::Availability;
use crate::policy::ParsedPolicy;

/// How many selectors a roster remembers. It forgets all of them beyond that, since most are then of former policies.
const MAX_SELECTORS: usize = 16_384;

/// The members that one selector matches.
#[derive(Default)]
pub(crate) struct Matching {
    /// Their names, in order.
    pub all: Arc<[Str]>,
    /// The names of those that are unschedulable.
    pub cordoned: Vec<Str>,
}

impl Matching {
    pub fn contains(&self, cluster: &str) -> bool {
        self.all.binary_search_by(|name| name.as_str().cmp(cluster)).is_ok()
    }
}

/// The roster of the snapshot that was last asked about.
#[derive(Default)]
pub(crate) struct RosterCache(Mutex<Roster>);

#[derive(Default)]
struct Roster {
    clusters: Table,
    /// The Clusters that get copies. Their status may be outdated.
    members: Vec<Record>,
    /// By the fingerprint of the selector.
    matching: HashMap<Str, Arc<Matching>>,
    /// Why the hub has paused itself.
    went_back: Option<String>,
}

impl Roster {
    fn follow(&mut self, hub: &HubView) {
        let clusters = hub.snapshot.table(CLUSTERS);
        if clusters.is(&self.clusters) {
            return;
        }
        if clusters.changes_since(&self.clusters).any(|(old, new)| differ_in_membership(old, new)) {
            self.members = hub.members().collect();
            self.matching.clear();
        }
        if clusters.changes_since(&self.clusters).any(|(old, new)| old.map(pause::state) != new.map(pause::state)) {
            self.went_back = pause::of_hub(&hub.snapshot);
        }
        self.clusters = clusters;
    }

    fn matching(&mut self, policy: &ParsedPolicy) -> Arc<Matching> {
        if let Some(known) = self.matching.get(&policy.placing.selector) {
            return known.clone();
        }
        let selected: Vec<_> = self.members.iter().filter(|cluster| policy.selects_cluster(cluster)).collect();
        let name = |cluster: &&Record| cluster.key().name.clone();
        let matching = Arc::new(Matching {
            all: selected.iter().map(name).collect(),
            cordoned: selected.iter().filter(|cluster| Availability::of(cluster).is_cordoned).map(name).collect(),
        });

        if self.matching.len() >= MAX_SELECTORS {
            self.matching.clear();
        }
        self.matching.insert(policy.placing.selector.clone(), matching.clone());
        matching
    }
}

impl HubView {
    /// The members that a policy's `clusterSelector` matches, whether or not it is [placed](Self::placed) on them.
    pub fn matching(&self, policy: &ParsedPolicy) -> Arc<Matching> {
        self.with_roster(|roster| roster.matching(policy))
    }

    /// Why the hub has [paused itself](pause::of_hub), if it has.
    pub fn went_back(&self) -> Option<String> {
        self.with_roster(|roster| roster.went_back.clone())
    }

    fn with_roster<T>(&self, read: impl FnOnce(&mut Roster) -> T) -> T {
        let uncached = RosterCache::default();
        let cache = self.api.extension::<Arc<RosterCache>>().map_or(&uncached, |cache| &**cache);
        let mut roster = cache.0.lock();
        roster.follow(self);
        read(&mut roster)
    }

    /// The Cluster with a name.
    pub fn cluster(&self, name: &str) -> Option<&Record> {
        self.snapshot.find(CLUSTERS, "", name)
    }
}
