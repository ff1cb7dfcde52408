//! The copies that a policy no longer selects, and whether removing them needs approval.

use std::sync::Arc;

use roadstead_model::Str;
use roadstead_store::Revision;

use super::{AS_RELEASE, Fate, HubView, Orphaned};
use crate::fingerprint;
use crate::ledger::{Entry, EntryState};
use crate::policy::{ParsedPolicy, ResourceRule};

/// From this many copies on, losing more than half needs approval too.
const MANY: usize = 10;

/// Whether a policy that had so many copies needs approval to be left with so many.
pub(crate) fn is_drastic(before: usize, after: usize) -> bool {
    before > 0 && (after == 0 || (before >= MANY && after * 2 < before))
}

/// One policy's entries in the ledger, sorted by what they need.
#[derive(Default)]
pub(crate) struct Departures {
    /// When each of the copies that it still selects was placed.
    pub kept: Vec<Revision>,
    /// The copies that an edit of policies or Clusters has deselected, and that have no order yet.
    pub deselected: Vec<Arc<Entry>>,
    /// The copies whose source has lost the labels that were selected. They need no approval.
    pub relabelled: Vec<Arc<Entry>>,
    /// The copies that have been ordered removed.
    pub dropped: Vec<Arc<Entry>>,
    /// The copies that were dropped or left, and are selected again.
    pub returned: Vec<Arc<Entry>>,
    /// The copies whose source has gained an owner.
    pub stranded: Vec<Arc<Entry>>,
}

impl HubView {
    /// Sorts a policy's entries by what is to become of them. `is_wanted` picks copies that the caller knows to be
    /// selected, which are not evaluated again. `remaining` is how many copies the policy calls for.
    pub fn departures(&self, policy_uid: &str, remaining: usize, is_wanted: impl Fn(&Entry) -> bool) -> Departures {
        let entries: Vec<_> = Entry::of_policy(&self.snapshot, policy_uid).filter(|entry| entry.is_copy()).collect();
        let mut departures = Departures::default();
        for of_source in entries.chunk_by(|a, b| a.source == b.source) {
            let source = std::cell::LazyCell::new(|| self.evaluate(&of_source[0].source));
            for entry in of_source {
                let fate = if is_wanted(entry) { Fate::Wanted } else { source.fate(entry) };
                departures.add(entry, &fate, remaining);
            }
        }
        departures
    }

    /// Whether some of these copies were deselected by what looks like a typo: the policy has an entry for their kind
    /// that selects nothing at all, and their source is still there. Or their cluster has the policy's data, or keeps
    /// the policy and a workload that uses them.
    pub fn looks_like_typo(&self, policy: &ParsedPolicy, deselected: &[Arc<Entry>]) -> bool {
        let placed = self.placed(policy);
        if deselected.iter().any(|entry| placed.keeps_place_of(&entry.cluster)) {
            return true;
        }
        let is_placed = |entry: &Entry| self.cluster_of(entry).is_some_and(|cluster| self.places(policy, cluster));
        if deselected.iter().any(|entry| !entry.outlasts_selection() && is_placed(entry) && self.is_still_needed(entry))
        {
            return true;
        }
        let has_lost_source = |rule: &&ResourceRule| {
            let is_unselected =
                |entry: &Entry| self.snapshot.get(&entry.source).is_some_and(|it| self.claim(&it).is_none());
            deselected
                .iter()
                .any(|entry| entry.kind == rule.kind && !entry.outlasts_selection() && is_unselected(entry))
        };
        if deselected.iter().any(|entry| entry.selector == AS_RELEASE) && self.missing_release(policy).is_some() {
            return true;
        }
        policy.rules.iter().filter(has_lost_source).any(|rule| self.candidates_of(policy, rule).next().is_none())
    }
}

impl Departures {
    fn add(&mut self, entry: &Arc<Entry>, fate: &Fate, remaining: usize) {
        let list = match (fate, entry.state) {
            (Fate::Wanted, EntryState::Current) => {
                self.kept.push(entry.since);
                return;
            }
            (Fate::Wanted, _) => &mut self.returned,
            (Fate::Dropped(cause), EntryState::Current) if cause.is_relabelled => &mut self.relabelled,
            (Fate::Dropped(_), EntryState::Dropped { is_approved }) if is_approved || remaining > 0 => {
                &mut self.dropped
            }
            // A copy that was waiting for its replacement needs approval after all once there is to be none.
            (Fate::Dropped(_), _) => &mut self.deselected,
            (Fate::Orphan(Orphaned::SourceOwned), _) => &mut self.stranded,
            _ => return,
        };
        list.push(entry.clone());
    }

    /// Names exactly these deselected copies in these states, so that an approval is good for nothing else, and only
    /// once.
    pub fn id(&self) -> Str {
        let states = self.deselected.iter().map(|entry| format!("{}@{:?}", entry.key(), entry.revision));
        fingerprint::of(states)
    }
}
