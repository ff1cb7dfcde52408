//! Where a handle's reads come from, and where its writes go: to the store, or to a staged state.

use std::time::{Duration, Instant};

use roadstead_model::Status;
use roadstead_store::{CommitError, Revision, Snapshot, StoreError, Txn};

use super::Api;
use crate::Result;

/// How long a read waits for a `resourceVersion` that this server has not reached.
const CATCH_UP: Duration = Duration::from_secs(3);

impl Api {
    /// The state as this handle knows it, without asking whether another replica has written since.
    pub fn snapshot(&self) -> Snapshot {
        match &self.staging {
            Some(staging) => staging.snapshot(),
            None => self.store().snapshot(),
        }
    }

    /// A snapshot that shows every write acknowledged so far.
    pub async fn latest(&self) -> Result<Snapshot> {
        if self.is_staging() {
            return Ok(self.snapshot());
        }
        self.store().sync().await.map_err(store_failure)?;
        self.snapshot_within_term()
    }

    /// A snapshot at `revision` or later; without one, the latest.
    pub(crate) async fn reach(&self, revision: Option<Revision>) -> Result<Snapshot> {
        let Some(revision) = revision else { return self.latest().await };
        let store = self.store();
        if revision > store.revision() && tokio::time::timeout(CATCH_UP, store.wait_for(revision)).await.is_err() {
            return Err(too_new(revision, store.revision()));
        }
        Ok(self.snapshot())
    }

    /// Commits a transaction as it is, with no admission, hook or audit event. `None` means that one of its conditions
    /// failed, and that the caller should read again and start over.
    pub async fn commit(&self, txn: Txn) -> Result<Option<Revision>> {
        if let Some(staging) = &self.staging {
            return staging.take(txn).map(Some);
        }
        if let Some(reserved) = self.shared.reservations.in_the_way_of(&txn) {
            reserved.await;
        }
        if let Some(lull) = self.lull_in_the_way() {
            lull.await;
        }
        self.commit_at_once(txn).await
    }

    /// Commits to the store, whatever others have [reserved](Self::reserve).
    pub(super) async fn commit_at_once(&self, mut txn: Txn) -> Result<Option<Revision>> {
        let _turn = match &self.term {
            Some(term) => Some(term.fence(&mut txn, self.hosting().is_some()).await),
            None => None,
        };

        let began = Instant::now();
        let outcome = self.store().commit(txn).await;
        self.metrics().committed(&outcome, began.elapsed());

        match outcome {
            Ok(revision) => Ok(Some(revision)),
            Err(CommitError::Conflict(_)) => {
                // The failed condition may be the leader's fence. The term is then over, and no retry can succeed.
                self.snapshot_within_term()?;
                Ok(None)
            }
            Err(failure) => Err(commit_failure(failure)),
        }
    }

    /// Commits a transaction over bookkeeping records, which are not objects. A failed condition is a 409.
    pub async fn commit_bookkeeping(&self, txn: Txn) -> Result<()> {
        match self.commit(txn).await? {
            Some(_) => Ok(()),
            None => Err(changed_meanwhile()),
        }
    }

    /// The store's snapshot, or a 503 for the handle of a leader whose term is over.
    fn snapshot_within_term(&self) -> Result<Snapshot> {
        let snapshot = self.store().snapshot();
        match (&self.term, self.hosting()) {
            (Some(term), Some(hosting)) => term.check(&hosting.host.store().snapshot())?,
            (Some(term), None) => term.check(&snapshot)?,
            (None, _) => {}
        }
        Ok(snapshot)
    }
}

pub(super) fn changed_meanwhile() -> Status {
    Status::new(409, "Conflict", "a record has changed in the meantime")
}

/// The answer to a request whose transaction has failed.
pub fn commit_failure(error: CommitError) -> Status {
    match error {
        CommitError::Conflict(_) => changed_meanwhile(),
        CommitError::Quota(refusal) => Status::insufficient_storage(refusal),
        CommitError::Store(error) => store_failure(error),
    }
}

fn store_failure(error: StoreError) -> Status {
    match error {
        StoreError::UnknownOutcome(_) => Status::timeout(error),
        StoreError::TooLarge(_) => Status::too_large(error),
        StoreError::Discarded => Status::unavailable(error).retry_after(1),
        StoreError::Closed | StoreError::Unavailable(_) => Status::unavailable(error),
    }
}

/// The error for a `resourceVersion` that the store has not reached. client-go's reflector looks for its cause, or for
/// the phrase.
pub(crate) fn too_new(asked: Revision, current: Revision) -> Status {
    Status::timeout(format_args!("Timeout: Too large resource version: {asked}, current: {current}"))
        .with_cause("ResourceVersionTooLarge", "", "Too large resource version")
        .retry_after(1)
}
