//! One generic implementation of each verb.
//!
//! A write travels one way: [`intake`] (decode, default, track owners), mutating admission, [`judge`] (prepare, validate),
//! validating admission, and a commit on condition that nothing it read has changed. If something has, it starts over.

mod connect;
mod create;
mod decode;
mod delete;
mod filter;
mod intake;
mod judge;
mod list;
mod patch;
mod rewrite;
mod room;
mod scale;
mod update;
mod wait;
mod watch;

use std::time::Duration;

use roadstead_kinds::roadstead::operation::CREATOR;
use roadstead_model::time::Timestamp;
use roadstead_model::{Status, Value};
use roadstead_store::{CommitError, Expect, Key, Payload, Priority, Record, Revision, Snapshot, StoreError, Txn};

pub(crate) use create::random_name;
pub use decode::unrecognized;
pub use delete::{DeleteOptions, Propagation};
pub use filter::Filter;
pub use list::{ListOptions, Page, VersionMatch};
pub use patch::Patch;
pub use watch::{Notice, NoticeKind, Watcher, next_alarm};

use crate::admission::{Operation, Request};
use crate::catalog::Role;
use crate::copies::{self, Copies, Deletion};
use crate::definitions::DEFINITIONS;
use crate::effects::Change;
use crate::{Api, Call, Object, Result, Target};

/// The most bytes of JSON that a request's body or a stored object may have.
pub const MAX_OBJECT_BYTES: usize = 3 * 1024 * 1024;

/// How long a read waits for a version that this server has not reached.
const CATCH_UP: Duration = Duration::from_secs(3);

impl Api {
    /// Reads an object or its subresource, as of `not_before` or later; without that, as of now.
    pub async fn get(&self, target: &Target, not_before: Option<Revision>) -> Result<Object> {
        let snapshot = self.reach(not_before).await?;
        if target.subresource.is_some() {
            target.require_objects()?;
        }
        match target.role() {
            Role::Scale => {
                let parent = target.resource.read(target.stored(&snapshot)?).await?;
                scale::require_replicas(target, &parent)?;
                Ok(Object::Made(scale::view(target, &parent)?))
            }
            _ => Ok(Object::Stored(target.stored(&snapshot)?.clone())),
        }
    }

    /// A snapshot that shows every write acknowledged so far.
    pub async fn latest(&self) -> Result<Snapshot> {
        self.store().sync().await.map_err(store_failure)?;
        self.within_term()
    }

    /// The store's snapshot, unless this is the handle of a leader whose term is over.
    fn within_term(&self) -> Result<Snapshot> {
        let snapshot = self.store().snapshot();
        self.1.as_ref().map_or(Ok(()), |term| term.check(&snapshot)).map(|()| snapshot)
    }

    /// A snapshot at `revision` or later; without one, the latest.
    async fn reach(&self, revision: Option<Revision>) -> Result<Snapshot> {
        let Some(revision) = revision else { return self.latest().await };
        let store = self.store();
        if revision > store.revision() && tokio::time::timeout(CATCH_UP, store.wait_for(revision)).await.is_err() {
            return Err(too_new(revision, store.revision()));
        }
        Ok(store.snapshot())
    }

    /// Commits, or returns `None` if a condition failed and the write should start over.
    pub(crate) async fn commit(&self, mut txn: Txn) -> Result<Option<Revision>> {
        let _turn = match &self.1 {
            Some(term) => Some(term.fence(&mut txn).await),
            None => None,
        };
        let began = std::time::Instant::now();
        let outcome = self.store().commit(txn).await;
        self.metrics().committed(&outcome, began.elapsed());
        match outcome {
            Ok(revision) => Ok(Some(revision)),
            Err(CommitError::Conflict(_)) => self.within_term().map(|_| None),
            Err(CommitError::Quota(refusal)) => Err(Status::insufficient_storage(refusal)),
            Err(CommitError::Store(error)) => Err(store_failure(error)),
        }
    }
}

/// One try at a write, from one snapshot.
#[derive(Clone, Copy)]
pub(crate) struct Attempt<'a> {
    pub api: &'a Api,
    pub call: &'a Call,
    pub target: &'a Target,
    pub snapshot: &'a Snapshot,
    pub now: Timestamp,
    /// Whether the document that creates the object had no labels before defaults were filled in.
    came_unlabelled: bool,
}

impl<'a> Attempt<'a> {
    pub(crate) fn new(api: &'a Api, call: &'a Call, target: &'a Target, snapshot: &'a Snapshot) -> Self {
        Self { api, call, target, snapshot, now: Timestamp::now(), came_unlabelled: false }
    }

    fn admission(&self, operation: Operation, old: Option<&'a Value>) -> Request<'a> {
        Request { api: self.api, call: self.call, target: self.target, operation, old, snapshot: self.snapshot }
    }

    fn stage_effects(&self, object: Option<&mut Value>, old: Option<&Value>, txn: &mut Txn) -> Result<()> {
        let change = Change { snapshot: self.snapshot, object, old, dry_run: self.call.dry_run };
        self.target.resource.effects.map_or(Ok(()), |effects| effects.stage(self.api, change, txn))
    }

    /// Propagation, unless it is switched off, and this write as it is shown there.
    fn copies(&self) -> Option<(&'a dyn Copies, copies::Request<'a>)> {
        let request = copies::Request { api: self.api, call: self.call, snapshot: self.snapshot };
        Some((self.api.settings().copies.as_deref()?, request))
    }

    fn stage_deletion(&self, record: &Record, deletion: Deletion, txn: &mut Txn) {
        if let Some((copies, request)) = self.copies() {
            copies.stage_deletion(request, record, deletion, txn);
        }
    }

    /// Stores `payload` in place of `old`. A dry run, or a write that changes nothing, keeps the old version.
    ///
    /// Callers drop their trees first. Freed before the wait for the disk, that memory is still in the processor's cache
    /// for the next request.
    pub(crate) async fn put(
        &self,
        key: Key,
        old: Option<&Record>,
        payload: Payload,
        txn: Txn,
    ) -> Result<Option<Record>> {
        room::check_size(old, &payload)?;
        let unchanged = old.filter(|old| *old.payload() == payload);
        if let Some(old) = unchanged.filter(|_| self.call.rider.is_some() && !self.call.dry_run) {
            let mut txn = Txn::new();
            txn.require(key, Expect::At(old.revision()));
            return Ok(self.commit(|| old.clone(), false, txn).await?.map(|_| old.clone()));
        }
        if self.call.dry_run || unchanged.is_some() {
            return Ok(Some(Record::new(key, old.map(Record::revision).unwrap_or_default(), payload)));
        }
        self.store(key, old, payload, txn).await
    }

    /// Stores `payload` in place of `old`, even if it is the same.
    async fn store(&self, key: Key, old: Option<&Record>, payload: Payload, mut txn: Txn) -> Result<Option<Record>> {
        self.check_etcd_size(&payload)?;
        txn.require(key.clone(), old.map_or(Expect::Absent, |old| Expect::At(old.revision())));
        txn.put(key.clone(), payload.clone());
        if txn.priority() != Priority::Deletion {
            txn.set_priority(room::priority(&key, self.target.subresource_name(), old, &payload));
        }
        self.target.resource.defined.as_ref().inspect(|defined| defined.family.pin(&mut txn));
        let written = || Record::new(key.clone(), Revision::default(), payload.clone());
        let Some(revision) = self.commit(written, false, txn).await? else { return Ok(None) };
        if key.resource == DEFINITIONS {
            Box::pin(self.api.await_definition(revision)).await;
        }
        let record = Record::new(key, revision, payload);
        if let Some(wait) = self.copies().and_then(|(copies, _)| copies.after_write(self.api, old, &record)) {
            wait.await;
        }
        Ok(Some(record))
    }

    /// Commits the write of a record, together with what an operation adds to it.
    async fn commit(&self, written: impl FnOnce() -> Record, is_removal: bool, txn: Txn) -> Result<Option<Revision>> {
        match &self.call.rider {
            None => self.api.commit(txn).await,
            Some(rider) => Box::pin(rider.commit(self, written(), is_removal, txn)).await,
        }
    }

    /// Removes `record`, whose object is `old`, and returns the revision at which it went.
    async fn remove(&self, record: &Record, old: &Value, mut txn: Txn) -> Result<Option<Revision>> {
        if self.call.dry_run {
            return Ok(Some(record.revision()));
        }
        self.stage_effects(None, Some(old), &mut txn)?;
        txn.require(record.key().clone(), Expect::At(record.revision())).delete(record.key().clone());
        txn.set_priority(Priority::Deletion);
        self.commit(|| record.clone(), true, txn).await
    }
}

impl Target {
    fn role(&self) -> Role {
        match (&self.subresource, self.resource.role) {
            (Some(subresource), Role::Whole) => subresource.role,
            (_, role) => role,
        }
    }

    fn find<'s>(&self, snapshot: &'s Snapshot) -> Option<&'s Record> {
        let is_in_sight = |record: &&Record| self.creator.is_none() || record.field(CREATOR) == self.creator.as_deref();
        snapshot.find(&self.resource.stored_as, &self.namespace, &self.name).filter(is_in_sight)
    }

    /// The object's record, or 404.
    pub(crate) fn stored<'s>(&self, snapshot: &'s Snapshot) -> Result<&'s Record> {
        self.find(snapshot).ok_or_else(|| self.absence())
    }

    /// Why there is no such object: 404, or 400 if no object can have the name.
    fn absence(&self) -> Status {
        let name = &self.name;
        let why = match name.matches(['/', '%']).next() {
            Some(forbidden) => format!("may not contain '{forbidden}'"),
            None if name == "." || name == ".." => format!("may not be '{name}'"),
            None => return Status::not_found(&self.resource.name, name),
        };
        Status::bad_request(format_args!("Name parameter invalid: {name:?}: {why}"))
    }

    /// Refuses a route that has no objects to read or write.
    fn require_objects(&self) -> Result<()> {
        match self.role() {
            Role::Objectless => Err(Status::method_not_allowed("the server does not allow this method on this route")),
            _ => Ok(()),
        }
    }
}

fn store_failure(error: StoreError) -> Status {
    match error {
        StoreError::UnknownOutcome(_) => Status::timeout(error),
        StoreError::TooLarge(_) => Status::too_large(error),
        StoreError::Closed | StoreError::Unavailable(_) => Status::unavailable(error),
    }
}

/// client-go's reflector looks for this cause, or for the phrase.
fn too_new(asked: Revision, current: Revision) -> Status {
    Status::timeout(format_args!("Timeout: Too large resource version: {asked}, current: {current}"))
        .with_cause("ResourceVersionTooLarge", "", "Too large resource version")
        .retry_after(1)
}

fn too_old(asked: Revision, oldest: Revision) -> Status {
    Status::expired(format_args!("too old resource version: {asked} ({oldest})"))
}
