//! What a member needs for one source, going by what is known of both.

use std::sync::Arc;

use roadstead_model::Str;
use roadstead_store::{Key, Txn};

use super::Lane;
use super::task::Work;
use crate::engine::World;
use crate::engine::sources::Source;
use crate::kind::DEFINITIONS;
use crate::ledger::Entry;
use crate::verdict::Verdict;

pub(super) enum Need {
    /// Neither a copy to write nor one to remove.
    Nothing,
    /// Nothing can be done for now.
    Patience(Verdict),
    /// The source under this key has to come first.
    Prerequisite(Key, Verdict),
    /// The ledger has to be brought up to date first.
    Record(Txn),
    Work(Box<Work>),
}

/// What a copy that is being removed belongs to.
pub(super) struct Leaving {
    pub policy_uid: Str,
    /// The uid of its source, if that was deleted.
    pub ordered: Option<Str>,
}

impl Need {
    pub fn record(entry: &Entry) -> Self {
        let mut txn = Txn::new();
        entry.stage(&mut txn);
        Self::Record(txn)
    }
}

impl Lane {
    pub(super) fn need(&self, world: &World, key: &Key) -> (Need, Option<Leaving>) {
        // The snapshot may be ahead of the events that have been taken in.
        let stored = world.hub.snapshot.find(&key.resource, &key.namespace, &key.name).filter(|it| !it.is_deleting());
        let is_wanted =
            |source: &&Source| source.goes_to(self.member.name()) && stored.is_some_and(|it| it.uid() == source.uid);
        let source = world.sources.get(key).filter(is_wanted);
        let entry = Entry::find(&world.hub.snapshot, key, self.member.id());

        // A CRD that is wanted again is taken over, since its removal may be held for as long as it has objects.
        let is_kept = |source: &Source| {
            key.resource == DEFINITIONS || entry.as_ref().is_some_and(|entry| entry.source_uid == source.uid)
        };
        if !source.is_some_and(is_kept)
            && let Some(removal) = self.removal(world, key, entry.as_ref())
        {
            return removal;
        }
        let need = match (source, entry) {
            (Some(source), entry) => self.delivery(world, key, source, entry),
            (None, Some(entry)) => self.tidying(world, &entry),
            (None, None) => Need::Nothing,
        };
        (need, None)
    }

    /// Takes an entry off the ledger once there is nothing to remember.
    fn tidying(&self, world: &World, entry: &Arc<Entry>) -> Need {
        let snapshot = &world.hub.snapshot;
        let could_matter = snapshot.get(&entry.source).is_some_and(|source| source.uid() == entry.source_uid)
            || world.orders.contains_key(&entry.source);
        let is_there = || self.copy(&entry.source).is_some_and(|copy| copy.uid == entry.uid);
        match self.listed(&entry.source.resource) {
            _ if could_matter && (entry.runs_once || !entry.is_copy()) => Need::Nothing,
            Ok(kind) if !entry.is_copy() || !is_there() => self.forgetting(entry, kind),
            _ => Need::Nothing,
        }
    }
}
