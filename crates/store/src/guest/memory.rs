//! A guest that keeps its changes in memory.

use std::future::ready;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use super::charge::Charge;
use super::{Guest, Guests, Image};
use crate::backend::{Backend, committed};
use crate::journal::{MemoryJournal, Section};
use crate::publisher::Publisher;
use crate::quota::footprint;
use crate::record::Change;
use crate::snapshot::State;
use crate::{CommitError, QuotaError, Record, Revision, Store, StoreError, Txn};

struct MemoryGuest {
    publisher: Arc<Publisher>,
    /// What its own records cost the host. It is locked for each transaction.
    charge: Mutex<Charge>,
    /// The records up to this revision are its image's, which stay in memory whatever it does.
    began: Revision,
    last_revision: Arc<AtomicU64>,
    discarded: CancellationToken,
    journal: MemoryJournal,
}

impl Guests {
    /// A new guest in memory, at a revision above that of any earlier one. It fails if the host has no room for the
    /// image.
    pub fn in_memory(&self, namespace: &str, base: Arc<Image>, quota: Option<u64>) -> Result<Guest, QuotaError> {
        let began = self.revision_after(&base);
        let charge = Charge::above(Some(&base), self.host.publisher(), namespace)?;
        let mut state = State::clone(&base.snapshot.0);
        state.revision = began;
        let publisher = Publisher::measured(state, base.held.clone(), &self.options(quota));

        let discarded = CancellationToken::new();
        let backend = MemoryGuest {
            publisher: publisher.clone(),
            charge: Mutex::new(charge),
            began,
            last_revision: self.last_revision.clone(),
            discarded: discarded.clone(),
            journal: self.journal.for_guest(),
        };
        Ok(Guest {
            store: Store::new(backend, publisher),
            namespace: namespace.into(),
            base,
            overlay: None,
            began,
            discarded,
            last_capture: Mutex::default(),
            last_saved: Default::default(),
        })
    }

    /// The image with every record at a revision above that of any guest in memory, and with nothing that readers have
    /// kept beside it. Blocks for a time that grows with the number of records.
    pub fn renumber(&self, image: &Arc<Image>) -> Arc<Image> {
        image.renumbered(self.revision_after(image))
    }

    fn revision_after(&self, image: &Image) -> Revision {
        self.last_revision.fetch_max(image.snapshot.revision().max(self.host.revision()).0, Ordering::Relaxed);
        next(&self.last_revision)
    }
}

fn next(last_revision: &AtomicU64) -> Revision {
    Revision(last_revision.fetch_add(1, Ordering::Relaxed)).next()
}

impl MemoryGuest {
    fn commit_now(&self, mut txn: Txn) -> Result<Revision, CommitError> {
        let charge = self.charge.lock();
        self.health()?;
        let (mut draft, priority) = (self.publisher.draft(), txn.priority());
        let entries = txn.take_entries();
        let revision = draft.commit_as(next(&self.last_revision), txn)?;
        charge.adjust(draft.changes.iter().map(|change| self.growth(change)).sum(), priority)?;
        if !draft.changes.is_empty() {
            self.journal.keep(entries, revision);
        }
        self.publisher.publish(draft);
        Ok(revision)
    }

    fn growth(&self, change: &Change) -> i64 {
        let own_size = |record: &Option<Record>| match record {
            Some(record) if record.revision() > self.began => footprint(record).cast_signed(),
            _ => 0,
        };
        own_size(&change.current) - own_size(&change.previous)
    }
}

impl Backend for MemoryGuest {
    fn commit(&self, txn: Txn) -> BoxFuture<'_, Result<Revision, CommitError>> {
        committed(self.commit_now(txn))
    }

    fn sync(&self) -> BoxFuture<'_, Result<(), StoreError>> {
        Box::pin(ready(self.health()))
    }

    fn journal(&self) -> &Section {
        &self.journal.section
    }

    fn health(&self) -> Result<(), StoreError> {
        if self.discarded.is_cancelled() { Err(StoreError::Discarded) } else { Ok(()) }
    }

    fn discarded(&self) -> Option<&CancellationToken> {
        Some(&self.discarded)
    }

    fn close(&self) -> BoxFuture<'_, ()> {
        self.discarded.cancel();
        Box::pin(ready(()))
    }
}
