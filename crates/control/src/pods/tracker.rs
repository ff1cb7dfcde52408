//! A workload's pods, counted once and then kept up to date, so that a decision costs what has changed since the last.

use std::collections::{BTreeMap, BTreeSet};

use roadstead_model::time::Timestamp;
use roadstead_model::{Str, Value};
use roadstead_store::Record;

use super::ownership::adopt_and_release;
use super::{PODS, PodDigest, WorkloadDigest, controlled};
use crate::runtime::IndexGroup;
use crate::{Plan, World};

/// Fewer pods than this are counted afresh for each decision, which saves the memory of a tracker for most workloads.
const MIN_PODS_REMEMBERED: usize = 8;

/// What one kind of workload wants to know of its pods, in a form that each pod can be added to and taken from.
pub(crate) trait PodSummary: Send + 'static {
    /// The paths in the workload's `spec` that [`new`](Self::new) reads. When one changes, the summary is built again.
    const BASIS: &[&str] = &[];

    /// A summary of no pods.
    fn new(workload: &Value) -> Self;

    /// Whether a pod that the workload selects can be one of its own.
    fn fits(&self, _pod: &Record) -> bool {
        true
    }

    /// Adds a pod, or takes it out again as it was added.
    fn count(&mut self, pod: &Record, is_available: bool, step: PodChange);

    /// Whether the summary is worth remembering even with few pods.
    fn is_costly(&self) -> bool {
        false
    }
}

/// Whether a pod enters a [`PodSummary`] or leaves it.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum PodChange {
    Enter,
    Leave,
}

impl PodChange {
    /// What the change adds to a count.
    pub fn amount(self) -> i64 {
        match self {
            Self::Enter => 1,
            Self::Leave => -1,
        }
    }

    /// Moves a count, if the pod is one of those that it counts.
    pub fn add_if(self, count: &mut i64, applies: bool) {
        *count += self.amount() * i64::from(applies);
    }

    /// Puts an item into a set, or takes it out.
    pub fn file<T: Ord>(self, set: &mut BTreeSet<T>, item: T) {
        match self {
            Self::Enter => set.insert(item),
            Self::Leave => set.remove(&item),
        };
    }

    /// Puts an entry into a map, or takes it out.
    pub fn enter<K: Ord, V>(self, map: &mut BTreeMap<K, V>, key: K, value: V) {
        match self {
            Self::Enter => map.insert(key, value),
            Self::Leave => map.remove(&key),
        };
    }

    /// Moves the count under a key. Only counts above 0 have an entry.
    pub fn tally<K: Ord + Clone>(self, counts: &mut BTreeMap<K, i64>, key: K) {
        let count = counts.entry(key.clone()).or_default();
        *count += self.amount();
        if *count == 0 {
            counts.remove(&key);
        }
    }
}

/// The pods that a workload controls and selects, as its [`PodSummary`].
pub(crate) struct PodTracker<C> {
    summary: C,
    /// The workload's uid, and the parts of its spec that the summary depends on.
    basis: Vec<Value>,
    min_ready_seconds: i64,
    /// The pods that have been counted so far.
    seen: IndexGroup,
    as_of: Timestamp,
    /// The pods that the workload controls and has to release.
    strays: BTreeMap<Str, Record>,
    /// The pods that are ready, by when they will be available.
    maturing: BTreeMap<(Timestamp, Str), Record>,
}

impl<C: PodSummary> PodTracker<C> {
    /// Has `decide` make a plan from the summary of a workload's pods, and asks for another look when the next of them
    /// becomes available. If there are pods to adopt or release, the plan does that instead.
    pub fn decide(world: &World, record: &Record, workload: &Value, decide: impl FnOnce(&mut C) -> Plan) -> Plan {
        let paths = ["selector", "minReadySeconds"].iter().chain(C::BASIS);
        let basis: Vec<_> = paths.map(|path| workload["spec"].at(path).clone()).chain([record.uid().into()]).collect();
        let remembered = world.recall::<Self>(record.key()).filter(|it| it.basis == basis && it.as_of <= world.now);
        let mut tracker = remembered.unwrap_or_else(|| Self::new(workload, basis, world.now));
        tracker.catch_up(world, record);

        let plan =
            match adopt_and_release(world, record, PODS, tracker.strays.values(), |pod| tracker.summary.fits(pod)) {
                Ok(()) => {
                    let mut plan = decide(&mut tracker.summary);
                    if let Some(((time, _), _)) = tracker.maturing.first_key_value() {
                        plan.again_at(*time);
                    }
                    plan
                }
                Err(plan) => plan,
            };
        if tracker.seen.len() >= MIN_PODS_REMEMBERED || tracker.summary.is_costly() {
            world.remember(record.key(), tracker);
        }
        plan
    }

    fn new(workload: &Value, basis: Vec<Value>, now: Timestamp) -> Self {
        Self {
            summary: C::new(workload),
            basis,
            min_ready_seconds: workload.at("spec.minReadySeconds").int(),
            seen: IndexGroup::default(),
            as_of: now,
            strays: BTreeMap::new(),
            maturing: BTreeMap::new(),
        }
    }

    fn catch_up(&mut self, world: &World, workload: &Record) {
        while let Some(due) = self.maturing.first_entry().filter(|entry| entry.key().0 <= world.now) {
            let pod = due.remove();
            self.summary.count(&pod, false, PodChange::Leave);
            self.summary.count(&pod, true, PodChange::Enter);
        }
        self.as_of = world.now;

        let (digest, pods) = (WorkloadDigest::of(workload), controlled(world, workload, PODS));
        let seen = std::mem::replace(&mut self.seen, pods.clone());
        for (old, new) in pods.changes_since(&seen) {
            for (pod, step) in [(old, PodChange::Leave), (new, PodChange::Enter)] {
                if let Some(pod) = pod {
                    self.count(world, digest, pod, step);
                }
            }
        }
    }

    fn count(&mut self, world: &World, workload: &WorkloadDigest, pod: &Record, step: PodChange) {
        let name = &pod.key().name;
        if !workload.selects(pod) || !self.summary.fits(pod) {
            return step.enter(&mut self.strays, name.clone(), pod.clone());
        }
        let Some(time) = PodDigest::of(pod).available_at(self.min_ready_seconds) else {
            return self.summary.count(pod, false, step);
        };
        let is_maturing = match step {
            PodChange::Enter => available_at(world, pod, self.min_ready_seconds) > Some(world.now),
            PodChange::Leave => self.maturing.contains_key(&(time, name.clone())),
        };
        if is_maturing {
            step.enter(&mut self.maturing, (time, name.clone()), pod.clone());
        }
        self.summary.count(pod, !is_maturing, step);
    }
}

/// When a pod that is ready counts as available. One that became ready by a wrong clock does so at once.
pub(crate) fn available_at(world: &World, pod: &Record, min_ready_seconds: i64) -> Option<Timestamp> {
    let digest = PodDigest::of(pod);
    digest.available_at(if world.is_misdated(digest.ready_since?) { 0 } else { min_ready_seconds })
}
