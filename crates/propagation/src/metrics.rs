//! The numbers behind propagation's metrics.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;
use roadstead_model::Str;

use crate::copy_status::Phase;

/// How many copies are in each phase.
pub(crate) type Counts = HashMap<Phase, usize>;

/// What the replica that leads knows of all copies. On any other it counts none.
#[derive(Debug, Default)]
pub struct PropagationMetrics {
    /// The counts of each policy, by its uid.
    policies: Mutex<HashMap<Str, Counts>>,
    removals: AtomicU64,
}

impl PropagationMetrics {
    /// Each phase, and how many copies are in it.
    pub fn copies(&self) -> impl Iterator<Item = (&'static str, usize)> {
        let policies = self.policies.lock();
        let total = |phase: Phase| {
            let counts = policies.values().flatten().filter(|(counted, _)| counted.as_str() == phase.as_str());
            (phase.as_str(), counts.map(|(_, count)| count).sum())
        };
        Phase::ALL.map(total).into_iter()
    }

    /// How many copies this process has removed.
    pub fn removals(&self) -> u64 {
        self.removals.load(Ordering::Relaxed)
    }

    pub(crate) fn count_removal(&self) {
        self.removals.fetch_add(1, Ordering::Relaxed);
    }

    pub(crate) fn set(&self, policy_uid: &str, counts: Counts) {
        self.policies.lock().insert(policy_uid.into(), counts);
    }

    pub(crate) fn retain(&self, is_in_force: impl Fn(&str) -> bool) {
        self.policies.lock().retain(|uid, _| is_in_force(uid));
    }
}
