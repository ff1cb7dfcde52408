//! The workers of all members, and which of them have anything to do.
//!
//! The engine's loop runs for every message, so it must not look at every member. A worker can only come to have work while
//! it is borrowed mutably, or when its deadline passes. Both are noted here.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use roadstead_model::Str;
use roadstead_model::time::Timestamp;
use roadstead_store::Key;
use tokio::time::Instant;

use super::EngineWorld;
use super::worker::MemberWorker;
use crate::kind::CRDS;
use crate::ledger::Entry;

#[derive(Default)]
pub(super) struct Workers {
    by_cluster: BTreeMap<Str, MemberWorker>,
    /// Those that have been borrowed mutably since they last advanced.
    stirred: BTreeSet<Str>,
    /// When the others have to advance, by time and by cluster.
    deadlines: BTreeSet<(Instant, Str)>,
    deadline_of: HashMap<Str, Instant>,
}

/// What the workers have to report.
#[derive(Default)]
pub(super) struct Touched {
    pub sources: Vec<Key>,
    pub policies: Vec<Str>,
}

impl Workers {
    pub fn get(&self, cluster: &str) -> Option<&MemberWorker> {
        self.by_cluster.get(cluster)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&Str, &MemberWorker)> {
        self.by_cluster.iter()
    }

    pub fn get_mut(&mut self, cluster: &str) -> Option<&mut MemberWorker> {
        let worker = self.by_cluster.get_mut(cluster)?;
        self.stirred.insert(cluster.into());
        Some(worker)
    }

    /// The workers that `is_chosen` picks, by the names of their clusters.
    pub fn chosen(&mut self, is_chosen: impl Fn(&MemberWorker) -> bool) -> impl Iterator<Item = &mut MemberWorker> {
        let chosen = self.by_cluster.iter_mut().filter(move |(_, worker)| is_chosen(worker));
        chosen.map(|(cluster, worker)| {
            self.stirred.insert(cluster.clone());
            worker
        })
    }

    pub fn all(&mut self) -> impl Iterator<Item = &mut MemberWorker> {
        self.chosen(|_| true)
    }

    pub fn insert(&mut self, cluster: Str, worker: MemberWorker) {
        self.stirred.insert(cluster.clone());
        self.by_cluster.insert(cluster, worker);
    }

    /// Drops the workers that `stays` does not pick, and tells whether there were any.
    pub fn retain(&mut self, stays: impl Fn(&MemberWorker) -> bool) -> bool {
        let count = self.by_cluster.len();
        self.by_cluster.retain(|_, worker| stays(worker));
        self.by_cluster.len() < count
    }

    /// Has each worker look at a source, unless it is plain that its member has no part in that.
    pub fn step(&mut self, world: &EngineWorld, key: &Key) {
        let concerns_all = key.resource == CRDS || world.orders.contains_key(key);
        let recorded: HashSet<_> = Entry::of_source(&world.hub.snapshot, key).map(|it| it.member.clone()).collect();
        let is_concerned = |worker: &MemberWorker| {
            concerns_all
                || worker.has_in_hand(key)
                || world.may_go_to(key, worker.member.name())
                || recorded.contains(worker.member.id())
        };
        for worker in self.chosen(is_concerned) {
            worker.step(world, key);
        }
    }

    /// When another state of the hub wrote the newest copy that has been seen since the last call.
    pub fn take_newer_write(&mut self) -> Option<Timestamp> {
        self.stirred.iter().filter_map(|cluster| self.by_cluster.get_mut(cluster)?.newer_write.take()).max()
    }

    /// Has the workers start whatever is due.
    pub fn advance(&mut self, world: &EngineWorld) -> Touched {
        let now = Instant::now();
        let due = self.deadlines.iter().take_while(|(at, _)| *at <= now);
        self.stirred.extend(due.map(|(_, cluster)| cluster.clone()));

        let mut touched = Touched::default();
        for cluster in std::mem::take(&mut self.stirred) {
            if let Some(former) = self.deadline_of.remove(&cluster) {
                self.deadlines.remove(&(former, cluster.clone()));
            }
            let Some(worker) = self.by_cluster.get_mut(&cluster) else { continue };
            worker.advance(world);
            touched.sources.append(&mut worker.touched);
            touched.policies.append(&mut worker.touched_policies);
            if let Some(deadline) = worker.next_deadline() {
                self.deadlines.insert((deadline, cluster.clone()));
                self.deadline_of.insert(cluster, deadline);
            }
        }
        touched
    }

    /// When they have to [advance](Self::advance) even if no event comes.
    pub fn next_deadline(&self) -> Option<Instant> {
        let of_stirred = self.stirred.iter().filter_map(|cluster| self.get(cluster)?.next_deadline());
        of_stirred.chain(self.deadlines.first().map(|(at, _)| *at)).min()
    }
}
