//! Work that only one of several replicas may do.
//!
//! A Lease chooses that replica, but safety does not rest on its clock. Taking the Lease also rewrites a fence, and each write
//! of a leader requires the fence to be the one that it set. So once another has taken over, a leader that was paused or cut
//! off can write nothing, not even what it had already sent.

mod election;
#[cfg(test)]
mod tests;

use std::sync::{Arc, OnceLock};

use roadstead_model::Status;
use roadstead_store::{Expect, Key, Revision, Snapshot, Txn};
use tokio::sync::{Semaphore, SemaphorePermit, watch};
use tokio_util::sync::CancellationToken;

use crate::{Api, Result};

/// How many writes of a leader are with the store at a time. More would only queue there, ahead of clients' writes and of
/// the Lease's renewal, and run out of time.
const WRITES_AT_ONCE: usize = 128;

fn fence() -> Key {
    Key::new("roadstead:leadership", "", "fence")
}

/// This replica's part in the election.
#[derive(Default)]
pub(crate) struct Leadership {
    /// Set once it stands.
    identity: OnceLock<String>,
    /// Its latest term, which may have ended.
    term: watch::Sender<Option<Arc<Term>>>,
}

/// One unbroken time as the leader.
pub(crate) struct Term {
    /// The revision at which it set the fence.
    began: Revision,
    pub ended: CancellationToken,
    turns: Semaphore,
}

impl Term {
    fn new(api: &Api, began: Revision) -> Self {
        Self { began, ended: api.0.stopping.child_token(), turns: Semaphore::new(WRITES_AT_ONCE) }
    }

    fn is_current(&self, snapshot: &Snapshot) -> bool {
        snapshot.get(&fence()).is_some_and(|fence| fence.revision() == self.began)
    }

    /// Fails, and ends the term, if the snapshot shows a later one.
    pub fn check(&self, snapshot: &Snapshot) -> Result<()> {
        if !self.is_current(snapshot) {
            self.ended.cancel();
        }
        if self.ended.is_cancelled() { Err(Status::unavailable("this replica no longer leads")) } else { Ok(()) }
    }

    /// Makes a transaction depend on the term, and waits for its turn.
    pub async fn fence(&self, txn: &mut Txn) -> SemaphorePermit<'_> {
        txn.require(fence(), Expect::At(self.began));
        self.turns.acquire().await.expect("the semaphore is never closed")
    }
}

impl Api {
    /// Calls `start` each time that this replica becomes the leader; a server with a store of its own is that at once.
    ///
    /// The [`Api`] that `start` is given lasts for that term, and so do its clones. Its [tasks](Self::spawn) end with the term.
    /// From then on its writes fail with 503, whoever's name they are made in, and so does [`latest`](Self::latest): call
    /// that before a write to another server, which no fence can stop.
    pub fn when_leading(&self, start: impl Fn(&Api) + Send + 'static) {
        if self.store().is_shared() { self.when_elected(start) } else { start(self) }
    }

    /// Whether this replica leads now.
    pub fn is_leading(&self) -> bool {
        let has_term = || self.0.leadership.term.borrow().as_ref().is_some_and(|term| !term.ended.is_cancelled());
        !self.store().is_shared() || has_term()
    }

    fn when_elected(&self, start: impl Fn(&Api) + Send + 'static) {
        let (parts, mut terms) = (self.0.clone(), self.0.leadership.term.subscribe());
        self.0.leadership.identity.get_or_init(|| {
            let identity = format!("{}_{}", self.settings().replica_name, uuid::Uuid::new_v4());
            self.spawn(election::run(self.clone(), identity.clone()));
            identity
        });
        terms.mark_changed();
        self.spawn(async move {
            while terms.changed().await.is_ok() {
                let term = terms.borrow_and_update().clone();
                term.into_iter().for_each(|term| start(&Api(parts.clone(), Some(term))));
            }
        });
    }

    /// Gives up the Lease after a shutdown, so that another replica need not wait for it to run out.
    pub(crate) async fn resign(&self) -> Result<()> {
        let term = self.0.leadership.term.borrow().clone();
        let Some(term) = term else { return Ok(()) };
        while term.is_current(&self.store().snapshot()) && !election::prolong(self, &term, "").await? {}
        Ok(())
    }
}
