//! The back end that keeps nothing beyond the process.

use std::future::ready;
use std::sync::Arc;

use futures_util::future::BoxFuture;
use parking_lot::Mutex;

use super::{Backend, committed};
use crate::journal::{MemoryJournal, Section};
use crate::publisher::Publisher;
use crate::{CommitError, Options, Revision, StoreError, Txn};

pub(crate) struct Memory {
    /// Locked for each transaction, and taken away on closing.
    publisher: Mutex<Option<Arc<Publisher>>>,
    /// Where revisions come from, if they are not simply counted.
    numbering: Option<Box<dyn Fn() -> Revision + Send + Sync>>,
    journal: MemoryJournal,
}

impl Memory {
    pub fn new(publisher: Arc<Publisher>, options: &Options) -> Self {
        Self { publisher: Mutex::new(Some(publisher)), numbering: None, journal: MemoryJournal::new(options) }
    }

    pub fn numbered(
        publisher: Arc<Publisher>,
        next: impl Fn() -> Revision + Send + Sync + 'static,
        options: &Options,
    ) -> Self {
        Self { numbering: Some(Box::new(next)), ..Self::new(publisher, options) }
    }

    fn commit_now(&self, mut txn: Txn) -> Result<Revision, CommitError> {
        let publisher = self.publisher.lock();
        let publisher = publisher.as_ref().ok_or(StoreError::Closed)?;
        let mut draft = publisher.draft();
        let entries = txn.take_entries();
        let revision = match &self.numbering {
            Some(next) => draft.commit_as(next(), txn)?,
            None => draft.commit(txn)?,
        };
        if !draft.changes.is_empty() {
            self.journal.keep(entries, revision);
        }
        publisher.publish(draft);
        Ok(revision)
    }
}

impl Backend for Memory {
    fn commit(&self, txn: Txn) -> BoxFuture<'_, Result<Revision, CommitError>> {
        committed(self.commit_now(txn))
    }

    fn sync(&self) -> BoxFuture<'_, Result<(), StoreError>> {
        Box::pin(ready(Ok(())))
    }

    fn journal(&self) -> &Section {
        &self.journal.section
    }

    fn health(&self) -> Result<(), StoreError> {
        if self.publisher.lock().is_some() { Ok(()) } else { Err(StoreError::Closed) }
    }

    fn close(&self) -> BoxFuture<'_, ()> {
        self.publisher.lock().take();
        Box::pin(ready(()))
    }
}
