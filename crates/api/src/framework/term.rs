//! A leader's term, and the fence that keeps its writes within it: a record that each new leader rewrites, and that
//! each of a leader's writes requires to be unchanged.

use std::sync::{Arc, OnceLock};

use roadstead_model::Status;
use roadstead_store::{Expect, Key, Revision, Snapshot, Txn};
use tokio::sync::{Semaphore, SemaphorePermit, watch};
use tokio_util::sync::CancellationToken;

use super::Api;
use crate::Result;

/// How many writes of a leader are with the store at a time. More would only queue there, ahead of clients' writes and of
/// the Lease's renewal, and run out of time.
const WRITES_AT_ONCE: usize = 128;

/// The key of the fence, the record that each new leader rewrites.
pub(crate) fn fence() -> Key {
    Key::new("roadstead:leadership", "", "fence")
}

/// This replica's part in the election.
#[derive(Default)]
pub(crate) struct Leadership {
    /// The replica's name in the Lease, once it stands for election.
    pub identity: OnceLock<String>,
    /// The replica's latest term as the leader, which may have ended.
    pub term: watch::Sender<Option<Arc<LeaderTerm>>>,
}

/// One unbroken time as the leader.
pub(crate) struct LeaderTerm {
    /// The revision at which this leader wrote the fence.
    pub began: Revision,
    pub ended: CancellationToken,
    turns: Semaphore,
}

impl LeaderTerm {
    pub fn new(api: &Api, began: Revision) -> Self {
        Self { began, ended: api.stopping().child_token(), turns: Semaphore::new(WRITES_AT_ONCE) }
    }

    pub fn is_current(&self, snapshot: &Snapshot) -> bool {
        snapshot.get(&fence()).is_some_and(|fence| fence.revision() == self.began)
    }

    /// Fails, and ends the term, if the snapshot shows a later one.
    pub fn check(&self, snapshot: &Snapshot) -> Result<()> {
        if !self.is_current(snapshot) {
            self.ended.cancel();
        }
        if self.ended.is_cancelled() { Err(Status::unavailable("this replica no longer leads")) } else { Ok(()) }
    }

    /// Makes a transaction conditional on the fence, and waits for one of the leader's limited write permits. The
    /// fence for a guest's transaction is in its host.
    pub async fn fence(&self, txn: &mut Txn, is_of_guest: bool) -> SemaphorePermit<'_> {
        let require = if is_of_guest { Txn::require_of_host } else { Txn::require };
        require(txn, fence(), Expect::At(self.began));
        self.turns.acquire().await.expect("the semaphore is never closed")
    }
}

impl Api {
    pub(crate) fn leadership(&self) -> &Leadership {
        &self.shared.leadership
    }

    /// A handle whose tasks and writes end with this term.
    pub(crate) fn during(&self, term: Arc<LeaderTerm>) -> Self {
        Self { term: Some(term), ..self.clone() }
    }
}
