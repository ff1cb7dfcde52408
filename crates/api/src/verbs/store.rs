//! The last step of a write: from an encoded object, or its removal, to the commit.
//!
//! Callers drop their trees first. Freed before the wait for the disk, that memory is still in the processor's cache for
//! the next request.

use roadstead_store::{Expect, Key, Payload, Priority, Record, Revision, Txn};

use super::{Attempted, size};
use crate::{Attempt, Change, Deletion, Result};

impl Attempt<'_> {
    /// Stores `payload` in place of `old`, together with `txn`. A dry run, or a write that changes nothing, keeps the old
    /// version.
    pub async fn put(&self, key: Key, old: Option<&Record>, payload: Payload, txn: Txn) -> Result<Attempted<Record>> {
        let revision = self.put_change(Change { key: &key, old, new: Some(&payload), deletion: None }, txn).await?;
        Ok(revision.map(|revision| Record::new(key, revision, payload)))
    }

    /// Stores an object that a delete has marked with its `deletionTimestamp`.
    pub(super) async fn put_marked(
        &self,
        old: &Record,
        marked: Payload,
        deletion: Deletion,
        txn: Txn,
    ) -> Result<Attempted<Record>> {
        let change = Change { key: old.key(), old: Some(old), new: Some(&marked), deletion: Some(deletion) };
        let revision = self.put_change(change, txn).await?;
        Ok(revision.map(|revision| Record::new(old.key().clone(), revision, marked)))
    }

    /// Removes `record` together with `txn`, and returns the revision at which it went.
    pub(super) async fn remove(&self, record: &Record, deletion: Deletion, txn: Txn) -> Result<Attempted<Revision>> {
        self.store(Change { key: record.key(), old: Some(record), new: None, deletion: Some(deletion) }, txn).await
    }

    async fn put_change(&self, change: Change<'_>, txn: Txn) -> Result<Attempted<Revision>> {
        if let Some(new) = change.new {
            size::check(change.old, new)?;
        }
        match change.old {
            Some(old) if change.new == Some(old.payload()) => self.keep(old, change).await,
            _ => self.store(change, txn).await,
        }
    }

    /// Leaves a record as it is. The call's own hook may have something to store all the same.
    async fn keep(&self, record: &Record, change: Change<'_>) -> Result<Attempted<Revision>> {
        if let Some(hook) =
            self.call.hook.as_ref().filter(|hook| hook.applies(self.target) && self.api.stores(self.call))
        {
            let mut txn = Txn::new();
            txn.require(record.key().clone(), Expect::At(record.revision()));
            hook.before_commit(self, &change, &mut txn)?;

            let Some(revision) = Box::pin(self.api.commit(txn)).await? else { return Ok(Attempted::StartOver) };
            if !self.api.is_staging()
                && let Some(pending) = hook.after_commit(self, &change, revision)
            {
                pending.await;
            }
        }
        Ok(Attempted::Done(record.revision()))
    }

    /// Commits a change, even if its record stays the same.
    pub(super) async fn store(&self, change: Change<'_>, mut txn: Txn) -> Result<Attempted<Revision>> {
        let Change { key, old, new, deletion } = change;
        for hook in self.hooks() {
            hook.before_commit(self, &change, &mut txn)?;
        }
        if !self.api.stores(self.call) {
            return Ok(Attempted::Done(old.map(Record::revision).unwrap_or_default()));
        }

        txn.require(key.clone(), old.map_or(Expect::Absent, |old| Expect::At(old.revision())));
        match new {
            Some(new) => {
                self.check_etcd_size(new)?;
                txn.put(key.clone(), new.clone());
                if let Some(custom) = &self.target.resource.custom {
                    custom.crd.pin(&mut txn);
                }
            }
            None => {
                txn.delete(key.clone());
            }
        }
        txn.set_priority(match (new, deletion) {
            (Some(new), None) => size::priority(key, self.target.subresource_name(), old, new),
            _ => Priority::Deletion,
        });

        let Some(revision) = self.api.commit(txn).await? else { return Ok(Attempted::StartOver) };
        if self.api.is_staging() {
            self.api.postpone_hooks(self.target, &change);
            return Ok(Attempted::Done(revision));
        }
        for hook in self.hooks() {
            if let Some(pending) = hook.after_commit(self, &change, revision) {
                pending.await;
            }
        }
        Ok(Attempted::Done(revision))
    }
}
