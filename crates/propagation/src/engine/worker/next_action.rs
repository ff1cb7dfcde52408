//! Decides what to do next about one source on one member, from the hub's snapshot and the informers' caches.

use std::sync::Arc;

use roadstead_model::Str;
use roadstead_store::{Key, Txn};

use super::MemberWorker;
use super::task::Work;
use crate::copy_status::CopyStatus;
use crate::engine::EngineWorld;
use crate::engine::rollout::Version;
use crate::engine::sources::Source;
use crate::kind::{CRDS, holds_data};
use crate::ledger::Entry;

/// What to do next about one source on one member.
pub(super) enum NextAction {
    /// Neither a copy to write nor one to remove.
    Nothing,
    /// Nothing can be done for now.
    Wait(CopyStatus),
    /// The source under this key has to come first.
    Prerequisite(Key, CopyStatus),
    /// The ledger has to be brought up to date first.
    Record(Txn),
    /// The member has to be called, unless the copy turns out to be as desired.
    Work(Box<Work>),
}

/// What a copy that is being removed belongs to.
pub(super) struct Leaving {
    pub policy_uid: Str,
    /// The uid of its source, if that was deleted.
    pub ordered: Option<Str>,
}

impl NextAction {
    pub fn record(entry: &Entry) -> Self {
        let mut txn = Txn::new();
        entry.stage(&mut txn);
        Self::Record(txn)
    }
}

impl MemberWorker {
    pub(super) fn next_action(&self, world: &EngineWorld, key: &Key) -> (NextAction, Option<Leaving>) {
        // The snapshot may be ahead of the events that have been taken in.
        let stored = world.hub.snapshot.find(&key.resource, &key.namespace, &key.name).filter(|it| !it.is_deleting());
        let is_wanted =
            |source: &&Source| source.goes_to(self.member.name()) && stored.is_some_and(|it| it.uid() == source.uid);
        let version = world.version_for(key, self.member.name());
        let source = match version {
            Version::Live => world.sources.get(key).filter(is_wanted),
            Version::Kept(source) => Some(source),
            Version::NotYet => None,
        };
        let entry = Entry::find(&world.hub.snapshot, key, self.member.id());

        // A CRD that is wanted again is taken over, since its removal may be held for as long as it has objects.
        // So is a claim whose deletion no rollout has brought here before its source was created again.
        let is_taken_over = key.resource == CRDS || (matches!(version, Version::Kept(_)) && holds_data(&key.resource));
        let is_kept =
            |source: &Source| is_taken_over || entry.as_ref().is_some_and(|entry| entry.source_uid == source.uid);
        if !source.is_some_and(is_kept)
            && let Some(removal) = self.removal(world, key, entry.as_ref())
        {
            return removal;
        }
        let next_action = match (source, entry) {
            (Some(source), entry) => self.delivery(world, key, source, entry),
            (None, _) if matches!(version, Version::NotYet) => {
                NextAction::Wait(CopyStatus::pending("the rollout has yet to bring it here"))
            }
            (None, Some(entry)) => self.ledger_cleanup(world, &entry),
            (None, None) => NextAction::Nothing,
        };
        (next_action, None)
    }

    /// Takes an entry off the ledger once there is nothing to remember.
    fn ledger_cleanup(&self, world: &EngineWorld, entry: &Arc<Entry>) -> NextAction {
        let snapshot = &world.hub.snapshot;
        let could_matter = snapshot.get(&entry.source).is_some_and(|source| source.uid() == entry.source_uid)
            || world.orders.contains_key(&entry.source);
        let is_there = || self.copy(&entry.source).is_some_and(|copy| copy.uid == entry.uid);
        match self.listed(&entry.source.resource) {
            _ if could_matter && (entry.runs_once || !entry.is_copy()) => NextAction::Nothing,
            Ok(kind) if !entry.is_copy() || !is_there() => self.forgetting(entry, kind),
            _ => NextAction::Nothing,
        }
    }
}
