//! Writes that build on each other outside the store, and are then dropped or committed as one.

use std::sync::Arc;

use futures_util::future::join_all;
use parking_lot::Mutex;
use roadstead_store::{Key, Payload, Record, Revision, Snapshot, Txn};

use super::commit::changed_meanwhile;
use super::{Api, Attempt, Call, Change, Reservation, joint};
use crate::Result;
use crate::catalog::{Catalog, CatalogRegistry, StagedCatalog};
use crate::deletion::Deletion;
use crate::target::Target;

/// The state of a handle that [stages](Api::stage) its writes.
pub(super) struct Staging {
    /// The store when the handle was made.
    pub committed: Snapshot,
    state: Mutex<StagedState>,
    catalog: Mutex<Option<StagedCatalog>>,
}

struct StagedState {
    /// The committed state, with the staged writes on top.
    snapshot: Snapshot,
    writes: Vec<StagedWrite>,
    is_outdated: bool,
}

/// One transaction of a staged state, with what it has read.
#[derive(Clone)]
pub struct StagedWrite {
    txn: Txn,
    read: Vec<(Key, Seen)>,
    /// What it does to its object, if it is the write of a verb.
    change: Option<Arc<StagedChange>>,
}

/// What a key held for a staged write. Staged revisions are made up, so only the content tells those records apart.
#[derive(Clone, PartialEq)]
enum Seen {
    Nothing,
    Committed(Revision),
    Staged(Payload),
}

/// A [`Change`] that is kept until the commit, for the hooks that run after that.
struct StagedChange {
    target: Target,
    key: Key,
    old: Option<Record>,
    new: Option<Payload>,
    deletion: Option<Deletion>,
}

/// What has come of [committing](Api::commit_staged) a staged state.
#[derive(Debug)]
pub enum StagedCommit {
    /// All of it is stored, under this revision.
    Made(Revision),
    /// It had nothing to store.
    Empty,
    /// Something that it had read has changed, and nothing was stored. These are the keys that it depends on.
    Overtaken(Vec<Key>),
}

impl Api {
    /// A handle whose writes are staged. They pass the same verbs, admission and hooks as any, and its later gets, lists
    /// and writes see them. They reach the store only through [`commit_staged`](Self::commit_staged).
    ///
    /// It starts from the store as it is now, and sees nobody else's later writes. A staged CRD is served once it is
    /// [established](crate::crd_controller::StagedCrds). A staged webhook or policy is not applied, a staged binding
    /// grants nothing, and no controller or watch hears of anything. If it is not to be committed, give it calls with
    /// `dry_run`, so that webhooks leave out their side effects.
    pub async fn stage(&self) -> Result<Self> {
        let snapshot = self.latest().await?;
        let (committed, writes) = match &self.staging {
            Some(outer) => (outer.committed.clone(), outer.state.lock().writes.clone()),
            None => (snapshot.clone(), Vec::new()),
        };
        let state = Mutex::new(StagedState { snapshot, writes, is_outdated: false });
        Ok(Self { staging: Some(Arc::new(Staging { committed, state, catalog: Mutex::default() })), ..self.clone() })
    }

    /// Whether this handle [stages](Self::stage) its writes.
    pub fn is_staging(&self) -> bool {
        self.staging.is_some()
    }

    /// Whether a call's write goes anywhere. A staged state takes dry runs too, but none that
    /// [stands in](Call::in_place_of) for a later write.
    pub fn stores(&self, call: &Call) -> bool {
        !call.dry_run || (self.is_staging() && call.in_place_of.is_none())
    }

    /// Runs `work` on this staging handle, and also returns the writes that it has staged.
    pub async fn recording<T>(&self, work: impl Future<Output = T>) -> (T, Vec<StagedWrite>) {
        let earlier = self.staging().state.lock().writes.len();
        let outcome = work.await;
        (outcome, self.staging().state.lock().writes[earlier..].to_vec())
    }

    /// Stages the [recorded](Self::recording) writes of another handle, without admission, if all that they have read is
    /// the same here. Otherwise it stages none of them, and returns `false`.
    pub fn restage(&self, writes: &[StagedWrite]) -> bool {
        let staging = self.staging();
        let mut state = staging.state.lock();
        let repeat = |snapshot: Snapshot, write: &StagedWrite| {
            let is_same = write.read.iter().all(|(key, seen)| staging.seen(&snapshot, key) == *seen);
            is_same.then(|| snapshot.after(write.txn.clone()))?
        };
        let Some(snapshot) = writes.iter().try_fold(state.snapshot.clone(), repeat) else { return false };
        state.snapshot = snapshot;
        state.writes.extend_from_slice(writes);
        true
    }

    /// Whether a staged write has failed for having read something newer than this handle's state. It may succeed on a
    /// new handle.
    pub fn is_outdated(&self) -> bool {
        self.staging().state.lock().is_outdated
    }

    /// Commits all that this handle has staged in one transaction, unless something that it has read has changed. Then
    /// it runs the [`after_commit`](super::WriteHook::after_commit) hooks of features, for `call`.
    ///
    /// Without a [reservation](Self::reserve) of its own, it waits for others'. Its own ends with the commit.
    pub async fn commit_staged(self, call: &Call, reservation: &mut Option<Reservation>) -> Result<StagedCommit> {
        let (staging, api) = (self.staging(), Self { staging: None, ..self.clone() });
        let (staged, writes) = (staging.snapshot(), std::mem::take(&mut staging.state.lock().writes));
        let changes: Vec<_> = writes.iter().filter_map(|write| write.change.clone()).collect();
        let mut txn = Txn::join(writes.into_iter().map(|write| write.txn), &staging.committed, &staged);
        if txn.written_keys().next().is_none() {
            return Ok(StagedCommit::Empty);
        }

        let keys = txn.required_keys().chain(txn.written_keys()).cloned().collect();
        let has_reserved = reservation.as_ref().is_some_and(Reservation::is_in_force);
        if let Some(reserved) = api.shared.reservations.in_the_way_of(&txn).filter(|_| !has_reserved) {
            reserved.await;
        }
        let is_joint = joint::mark(&api, &mut txn);
        let Some(revision) = api.commit_large(txn).await? else { return Ok(StagedCommit::Overtaken(keys)) };
        *reservation = None;
        if is_joint {
            joint::step_past(&api, revision).await;
        }

        api.after_staged_commit(call, &staging.committed, &changes, revision).await;
        Ok(StagedCommit::Made(revision))
    }

    async fn after_staged_commit(
        &self,
        call: &Call,
        before: &Snapshot,
        changes: &[Arc<StagedChange>],
        revision: Revision,
    ) {
        let attempts: Vec<_> = changes.iter().map(|change| Attempt::new(self, call, &change.target, before)).collect();
        let mut pending = Vec::new();
        for (attempt, staged) in attempts.iter().zip(changes) {
            let StagedChange { target, key, old, new, deletion } = &**staged;
            let change = Change { key, old: old.as_ref(), new: new.as_ref(), deletion: *deletion };
            let hooks = self.shared.write_hooks.iter().filter(|hook| hook.applies(target));
            pending.extend(hooks.filter_map(|hook| hook.after_commit(attempt, &change, revision)));
        }
        join_all(pending).await;
    }

    /// Notes what the write that was staged last does to its object, for the hooks that run after the commit.
    pub(crate) fn postpone_hooks(&self, target: &Target, change: &Change<'_>) {
        let Change { key, old, new, deletion } = *change;
        let change =
            StagedChange { target: target.clone(), key: key.clone(), old: old.cloned(), new: new.cloned(), deletion };
        if let Some(write) = self.staging().state.lock().writes.last_mut() {
            write.change = Some(Arc::new(change));
        }
    }

    fn staging(&self) -> &Staging {
        self.staging.as_ref().expect("the handle is one that stages")
    }
}

impl Staging {
    pub fn snapshot(&self) -> Snapshot {
        self.state.lock().snapshot.clone()
    }

    pub fn catalog(&self, registry: &CatalogRegistry) -> Arc<Catalog> {
        registry.of_staged(&self.snapshot(), &mut self.catalog.lock())
    }

    /// Stages a transaction. A failed condition is an error, since starting over on the same state would never end.
    pub fn take(&self, txn: Txn) -> Result<Revision> {
        let mut state = self.state.lock();
        let Some(next) = state.snapshot.after(txn.clone()).filter(|_| txn.holds_in(&state.snapshot)) else {
            state.is_outdated = true;
            return Err(changed_meanwhile());
        };
        let read = txn.required_keys().map(|key| (key.clone(), self.seen(&state.snapshot, key))).collect();
        state.writes.push(StagedWrite { txn, read, change: None });
        state.snapshot = next;
        Ok(state.snapshot.revision())
    }

    fn seen(&self, snapshot: &Snapshot, key: &Key) -> Seen {
        match snapshot.get(key) {
            None => Seen::Nothing,
            Some(record) if record.revision() <= self.committed.revision() => Seen::Committed(record.revision()),
            Some(record) => Seen::Staged(record.payload().clone()),
        }
    }
}
