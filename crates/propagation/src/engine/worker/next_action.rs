//! Decides what to do next about one source on one member, from the hub's snapshot and the informers' caches.

use std::sync::Arc;

use roadstead_model::Str;
use roadstead_store::{Key, Txn};

use super::MemberWorker;
use super::task::{CopyTask, Work};
use crate::copy_status::{CopyStatus, Phase};
use crate::engine::EngineWorld;
use crate::engine::rollout::Version;
use crate::engine::sources::Source;
use crate::hub::AS_HOOK;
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

/// For how long a copy that its cluster's revision has dropped stays there.
enum Reprieve {
    /// Until the source under this key has changed or become ready. The stage waits for that too.
    Until(Key, String),
    /// Until the whole rollout is complete, which therefore does not wait for it.
    UntilComplete,
}

impl NextAction {
    pub fn record(entry: &Entry) -> Self {
        let mut txn = Txn::new();
        entry.stage(&mut txn);
        Self::Record(txn)
    }

    /// The entry of the copy that it would delete.
    fn removed(&self) -> Option<&Entry> {
        let Self::Work(work) = self else { return None };
        let CopyTask::Remove(removal) = &work.task else { return None };
        Some(&removal.entry)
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
            && let Some((removal, leaving)) = self.removal(world, key, entry.as_ref())
        {
            // A copy whose successor has the same name has to go first.
            match removal.removed().filter(|_| source.is_none()).and_then(|entry| self.reprieve(world, entry)) {
                None => return (removal, leaving),
                Some(Reprieve::Until(first, why)) => {
                    return (NextAction::Prerequisite(first, CopyStatus::pending(why)), leaving);
                }
                Some(Reprieve::UntilComplete) => {}
            }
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

    /// Why a copy that is to go stays for now. Until a revision is ready the pods of the one before still use what it
    /// has dropped, and until its rollout is complete a rollback must find the data.
    fn reprieve(&self, world: &EngineWorld, entry: &Entry) -> Option<Reprieve> {
        if entry.selector == AS_HOOK {
            return None;
        }
        let cluster = self.member.name();
        let is_data = holds_data(&entry.source.resource);
        let sources = || world.kept.sources_on(&entry.policy_uid, cluster).into_iter().flatten();

        let uses_it = |source: &Source| source.copy_for(cluster).is_some_and(|it| it.needs.contains(&entry.source));
        if is_data && let Some((user, _)) = sources().find(|(_, source)| uses_it(source)) {
            let why = format!("it stays for as long as {}/{} uses it", user.resource, user.name);
            return Some(Reprieve::Until(user.clone(), why));
        }
        if is_data && world.kept.is_incomplete(&entry.policy_uid) {
            return Some(Reprieve::UntilComplete);
        }
        // Sources are written roughly in order, so waiting for the last spares a look after each of the others.
        let (last, _) = sources().rfind(|(key, source)| !self.is_ready(key, source))?;
        Some(Reprieve::Until(last.clone(), format!("it stays until {}/{} is ready", last.resource, last.name)))
    }

    /// Whether the copy of this very state of a source is ready. Its status alone may be that of the state before.
    fn is_ready(&self, key: &Key, source: &Source) -> bool {
        let is_written = |digest: &Str| self.copy(key).is_none_or(|copy| copy.marks.digest == *digest);
        self.copy_status(key).phase == Phase::Ready
            && source.copy_for(self.member.name()).is_some_and(|desired| is_written(&desired.digest))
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
