//! A *lull*: a moment in which all replicas hold their writes back, so that one large transaction gets through etcd.
//!
//! etcd takes few conditions in one transaction. The store replaces more with the one condition that nothing at all has
//! been written meanwhile, which on a busy cluster never holds by chance. So such a transaction first stores a record that
//! every replica sees, and removes it afterwards. Only progress depends on that: the conditions still decide each commit,
//! and a record that is left behind lapses.

use std::time::Duration;

use parking_lot::Mutex;
use roadstead_store::{CommitError, Envelope, Expect, Key, Record, Revision, Snapshot, Store, Txn};
use tokio::time::{Instant, timeout, timeout_at};

use super::{Api, Pending};

/// The bookkeeping resource, which has one record during a lull and none otherwise.
const LULLS: &str = "roadstead:lulls";
const NAME: &str = "current";

/// From this number of conditions on, a transaction may need a lull.
const MANY_CONDITIONS: usize = 64;

/// How long a replica heeds a lull at most, counted from when it first meets it. No clock is compared with another.
const LIFETIME: Duration = Duration::from_secs(3);

/// How long the removal of the record is waited for.
const PATIENCE: Duration = Duration::from_secs(1);

/// How many others' lulls a transaction sits out before it tries without one of its own.
const MAX_TURNS: usize = 16;

/// The last lull that a replica has met, and when that lapses.
#[derive(Default)]
pub(super) struct LastLull(Mutex<Option<(Revision, Instant)>>);

impl LastLull {
    fn end_of(&self, lull: Revision) -> Instant {
        let mut last = self.0.lock();
        match *last {
            Some((known, ends)) if known >= lull => ends,
            _ => last.insert((lull, Instant::now() + LIFETIME)).1,
        }
    }
}

impl Api {
    /// The wait for the lull that is in force, if one is.
    pub(super) fn lull_in_the_way(&self) -> Pending<'_, ()> {
        if !self.store().is_shared() {
            return None;
        }
        let lull = current(&self.outermost().store().snapshot())?;
        Some(Box::pin(self.outermost().sit_out(lull)))
    }

    /// Commits a transaction of any size: during a lull of its own if it needs one, and otherwise outside of others'.
    pub(super) async fn commit_large(&self, txn: Txn) -> crate::Result<Option<Revision>> {
        if !self.store().is_shared() || txn.required_keys().count() < MANY_CONDITIONS {
            if let Some(lull) = self.lull_in_the_way() {
                lull.await;
            }
            return self.commit_at_once(txn).await;
        }

        let lull = self.begin_lull().await;
        let outcome = self.commit_at_once(txn).await;
        if let Some(lull) = lull {
            end(self.outermost().store(), lull).await;
        }
        outcome
    }

    /// `None` if the record cannot be stored, as on a full etcd.
    async fn begin_lull(&self) -> Option<Revision> {
        for _ in 0..MAX_TURNS {
            if let Some(earlier) = self.lull_in_the_way() {
                earlier.await;
            }
            let mut txn = Txn::new();
            txn.require(key(), Expect::Absent).put(key(), Envelope::default().encode());
            match self.outermost().store().commit(txn).await {
                Err(CommitError::Conflict(_)) => {}
                outcome => return outcome.ok(),
            }
        }
        None
    }

    /// Waits for the end of one lull, and not for any that follows it.
    async fn sit_out(&self, lull: Revision) {
        let (store, ends) = (self.store(), self.shared.last_lull.end_of(lull));
        loop {
            let seen = store.revision();
            if current(&store.snapshot()) != Some(lull) {
                return;
            }
            if Instant::now() >= ends {
                // Its replica has died, or its client has gone away.
                return end(store, lull).await;
            }
            timeout_at(ends, store.wait_for(Revision(seen.0 + 1))).await.ok();
        }
    }

    /// A virtual cluster's commits are transactions of its host's store.
    fn outermost(&self) -> &Self {
        self.hosting().map_or(self, |hosting| &hosting.host)
    }
}

fn key() -> Key {
    Key::new(LULLS, "", NAME)
}

fn current(snapshot: &Snapshot) -> Option<Revision> {
    snapshot.find(LULLS, "", NAME).map(Record::revision)
}

async fn end(store: &Store, lull: Revision) {
    let mut txn = Txn::new();
    txn.require(key(), Expect::At(lull)).delete(key());
    timeout(PATIENCE, store.commit(txn)).await.ok();
}
