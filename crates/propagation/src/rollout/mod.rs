//! Revisions of a policy, and which of them each cluster is kept at.
//!
//! A *revision* is a policy's spec with all its sources. Every policy has some, so that it can be rolled back. One
//! that has `spec.rollout`, or has been rolled back, is *governed*: its copies are made only from stored revisions, and
//! a cluster gets another only after that has been stored. So no crash can skip a step.
//!
//! | Module | Holds |
//! |---|---|
//! | `stages` | `spec.rollout`, parsed |
//! | `revision` | A revision, before and after it is stored |
//! | `state` | The one record of a policy that says how far its rollout is |
//! | `advance` | The next step of a rollout, from its state and its clusters. It does no I/O |
//! | `storage` | Writing and deleting those records |
//!
//! `engine/rollout` drives them.

mod advance;
mod revision;
mod stages;
mod state;
mod storage;

use std::sync::Arc;

use roadstead_kinds::settled::Standing;
use roadstead_store::{GOVERNED_POLICIES, Record};

pub(crate) use self::advance::{Circumstances, Clocks, Failure, Health, Place, Step, Waiting, advance, excused};
pub use self::revision::REVISIONS;
pub(crate) use self::revision::{Capture, PolicyRevision, content_of, edition_of, is_in_revisions};
pub(crate) use self::stages::Stages;
pub(crate) use self::state::{HALTED, Progress, ROLLED_BACK, ROLLOUTS, RolloutState};
pub(crate) use self::storage::{discard, store};
use crate::hub::HubView;
use crate::ledger::{Arrival, Entry, EntryState};
use crate::policy::ParsedPolicy;

/// What a wait is told until a change of the sources has been stored as a revision.
pub(crate) const DRAFTING: &str = "the sources have changed, and are about to become a revision";

impl HubView {
    /// The state of a policy's rollout, if that decides what its clusters have.
    pub fn governing(&self, policy: &ParsedPolicy) -> Option<Arc<RolloutState>> {
        match RolloutState::find(&self.snapshot, policy) {
            Some(state) if state.is_rolled_back => Some(state),
            state => policy.stages.as_ref().map(|_| state.unwrap_or_default()),
        }
    }

    /// A policy and its sources as they are now.
    pub fn capture(&self, policy: &Arc<ParsedPolicy>) -> Capture {
        let sources = self.candidates(policy).filter(|record| !record.is_deleting()).filter_map(|record| {
            let first = self.claim(&record)?;
            let own = first.keepers().find(|claim| claim.policy.uid == policy.uid)?.clone();
            Some((record, own))
        });
        Capture::new(policy, self.snapshot.revision(), sources)
    }

    /// How far the rollout of this very state of a policy and its sources is.
    pub fn rollout_standing(&self, policy: &Arc<ParsedPolicy>) -> Standing {
        match self.governing(policy) {
            Some(state) if state.lacks(&self.capture(policy)) => Standing::Pending(DRAFTING.into()),
            Some(state) => state.standing(),
            None => Standing::Settled,
        }
    }

    /// What a plan has to add about a policy whose sources are about to become a revision.
    pub fn rollout_note(&self, policy: &Arc<ParsedPolicy>) -> Option<String> {
        self.governing(policy).filter(|_| policy.stages.is_some())?;
        Some(format!("the policy {:?} makes these changes stage by stage", policy.key.name))
    }

    /// The revision that a policy keeps a copy's cluster at, if it is governed.
    fn revision_for(&self, policy: &ParsedPolicy, entry: &Entry) -> Option<Arc<PolicyRevision>> {
        let number = self.governing(policy)?.revision_of(&entry.cluster_uid)?;
        PolicyRevision::find(&self.snapshot, policy, number)
    }

    /// Whether a copy's source is part of the revision that its cluster is kept at.
    pub fn is_in_kept_revision(&self, entry: &Entry) -> bool {
        let policy = self.policy_by_uid(&entry.source.namespace, &entry.policy_uid);
        let revision = policy.and_then(|policy| self.revision_for(&policy, entry));
        revision.is_some_and(|revision| revision.has(&entry.source, &entry.source_uid))
    }

    /// The policy that takes a copy back, if its cluster has been moved to a revision that lacks it and no other order
    /// will remove it. Either a rollback has gone to before the policy made the copy, or the copy was made for an old
    /// revision after its source had been deleted. `is_selected` is whether the hub's present sources call for it.
    pub fn withdrawer(&self, entry: &Entry, cluster: &Record, is_selected: bool) -> Option<Arc<ParsedPolicy>> {
        let is_revived = entry.arrival == Arrival::Revived;
        let is_governed =
            || self.snapshot.find(GOVERNED_POLICIES, &entry.source.namespace, &entry.policy_uid).is_some();
        let may_go = is_revived || (is_selected && entry.arrival == Arrival::Made && is_governed());
        if !may_go || entry.outlasts_selection() || entry.state == EntryState::Left {
            return None;
        }
        let policy = self.policy_by_uid(&entry.source.namespace, &entry.policy_uid)?;
        let is_withdrawn = match self.governing(&policy) {
            Some(state) if is_revived || state.is_rolled_back => {
                let revision = self.revision_for(&policy, entry)?;
                !revision.parts.contains_key(&entry.source) && (is_revived || entry.since > revision.captured_at)
            }
            Some(_) => false,
            None => is_revived && !is_selected,
        };
        (is_withdrawn && self.places(&policy, cluster)).then_some(policy)
    }
}
