//! The back end that keeps nothing beyond the process.

use std::future::ready;
use std::sync::Arc;

use futures_util::future::BoxFuture;
use parking_lot::Mutex;

use super::Backend;
use crate::hub::Hub;
use crate::{CommitError, Revision, StoreError, Txn};

pub(crate) struct Memory {
    /// Locked for each transaction, and taken away on closing.
    hub: Mutex<Option<Arc<Hub>>>,
    /// Where revisions come from, if they are not simply counted.
    numbering: Option<Box<dyn Fn() -> Revision + Send + Sync>>,
}

impl Memory {
    pub fn new(hub: Arc<Hub>) -> Self {
        Self { hub: Mutex::new(Some(hub)), numbering: None }
    }

    pub fn numbered(hub: Arc<Hub>, next: impl Fn() -> Revision + Send + Sync + 'static) -> Self {
        Self { numbering: Some(Box::new(next)), ..Self::new(hub) }
    }

    fn commit_now(&self, txn: Txn) -> Result<Revision, CommitError> {
        let hub = self.hub.lock();
        let hub = hub.as_ref().ok_or(StoreError::Closed)?;
        let mut draft = hub.draft();
        let revision = match &self.numbering {
            Some(next) => draft.commit_as(next(), txn)?,
            None => draft.commit(txn)?,
        };
        hub.publish(draft);
        Ok(revision)
    }
}

impl Backend for Memory {
    fn commit(&self, txn: Txn) -> BoxFuture<'_, Result<Revision, CommitError>> {
        let outcome = self.commit_now(txn);
        Box::pin(async {
            // A loop of commits would otherwise never let the other tasks of its thread run.
            tokio::task::coop::consume_budget().await;
            outcome
        })
    }

    fn sync(&self) -> BoxFuture<'_, Result<(), StoreError>> {
        Box::pin(ready(Ok(())))
    }

    fn health(&self) -> Result<(), StoreError> {
        if self.hub.lock().is_some() { Ok(()) } else { Err(StoreError::Closed) }
    }

    fn close(&self) -> BoxFuture<'_, ()> {
        self.hub.lock().take();
        Box::pin(ready(()))
    }
}
