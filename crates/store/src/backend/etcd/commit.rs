//! One transaction on its way through etcd. Any number are under way at once.
//!
//! It is sent again only when etcd is known not to have applied it.

use std::hash::BuildHasher;
use std::sync::atomic::Ordering;
use std::time::Duration;

use tokio::time::{Instant, sleep, timeout_at};

use super::grpc::{GrpcConnection, GrpcError};
use super::journal::Luggage;
use super::messages::TxnReply;
use super::plan::{Circumstances, TxnPlan, plan};
use super::{OUT_OF_SPACE, PATIENCE, Replica};
use crate::{CommitError, Record, Revision, StoreError, Txn};

/// The errors with which a member rejects a request before proposing it, so that it is safe to send again.
const TURNED_AWAY: [&str; 2] = ["etcdserver: no leader", "etcdserver: too many requests"];
const PAUSE: Duration = Duration::from_millis(50);

/// How one attempt to commit ended, if not with an error.
enum CommitOutcome {
    /// Memory shows the transaction, at this revision.
    Made(Revision),
    /// Nothing was written, and memory shows every write from before the try.
    Overtaken,
    /// Nothing was written, as the member could not take it just then.
    TurnedAway,
    /// Nothing was written, as the request is too large.
    TooLarge,
}

impl Replica {
    pub async fn commit(&self, mut txn: Txn) -> Result<Revision, CommitError> {
        let deadline = Instant::now() + PATIENCE;
        let mut luggage = Luggage::new(self, &txn.take_entries());
        // An amendment is conditional on the record's revision. Of several at once only one would succeed, so they take
        // turns.
        let _turn = match txn.amended_keys().next() {
            Some(key) => {
                let turns = &self.amending[self.hasher.hash_one(key) as usize % self.amending.len()];
                Some(self.before(deadline, turns.lock()).await?)
            }
            None => None,
        };
        // Whether memory shows every write from before this call, so that a conflict can be decided without asking
        // etcd.
        let mut is_level = false;
        let mut must_split = false;
        loop {
            let (lacks_space, is_counted) = (*self.lacks_space.borrow(), self.is_counted.load(Ordering::Relaxed));
            let circumstances = Circumstances { lacks_space, is_counted, must_split };
            let snapshot = self.publisher.snapshot();
            let mut plan = match plan(&self.layout, &snapshot.0, &txn, circumstances) {
                Ok(Some(plan)) => plan,
                decided if is_level => return decided.map(|_| snapshot.revision()),
                _ => {
                    self.sync(deadline).await?;
                    is_level = true;
                    continue;
                }
            };
            luggage.stow(&mut plan.request, snapshot.revision(), lacks_space);
            drop(snapshot);

            let connection = self.before(deadline, self.connection()).await?;
            let outcome = self.attempt(&connection, &plan, circumstances, deadline).await;
            if !matches!(outcome, Ok(CommitOutcome::Made(_))) {
                for split in &plan.splits {
                    // Chunks that this fails to delete are left to the periodic sweep.
                    timeout_at(deadline, split.place.sweep(&self.layout, &connection)).await.ok();
                }
            }
            match outcome? {
                CommitOutcome::Made(revision) => {
                    luggage.deliver(revision, lacks_space).await;
                    return Ok(revision);
                }
                CommitOutcome::Overtaken => is_level = true,
                CommitOutcome::TurnedAway => sleep(PAUSE).await,
                CommitOutcome::TooLarge if luggage.lighten(must_split) => {}
                CommitOutcome::TooLarge if must_split => return Err(too_large(&txn).into()),
                CommitOutcome::TooLarge => must_split = true,
            }
        }
    }

    async fn attempt(
        &self,
        connection: &GrpcConnection,
        plan: &TxnPlan,
        circumstances: Circumstances,
        deadline: Instant,
    ) -> Result<CommitOutcome, StoreError> {
        let patience = || match deadline.saturating_duration_since(Instant::now()) {
            Duration::ZERO => Err(self.unavailable()),
            patience => Ok(patience),
        };
        for split in &plan.splits {
            if let Err(error) = split.stage(&self.layout, connection, patience()?).await {
                // Whatever has become of the chunks, no record refers to them.
                return self.explain(&error).map_err(|error| match error {
                    StoreError::UnknownOutcome(cause) => StoreError::Unavailable(cause),
                    other => other,
                });
            }
        }

        match (connection.call(&plan.request, patience()?).await, &plan.doomed) {
            (Ok(reply), _) if reply.succeeded => self.await_own(&reply, circumstances, deadline).await,
            (Ok(reply), _) => self.await_rival(reply, deadline).await,
            (Err(error), Some(doomed)) if error.lacks_space() => {
                self.recover_deletion(doomed, circumstances, deadline).await
            }
            (Err(error), _) => self.explain(&error),
        }
    }

    /// Waits until memory shows a transaction that etcd has applied.
    async fn await_own(
        &self,
        reply: &TxnReply,
        circumstances: Circumstances,
        deadline: Instant,
    ) -> Result<CommitOutcome, StoreError> {
        let revision = self.layout.revision(reply.header.revision);
        let unheard = || StoreError::UnknownOutcome("etcd took it, but has not passed it on".into());
        if circumstances.lacks_space {
            // If another writer had just deleted the same records, no event has this revision.
            self.sync(deadline).await.map_err(|_| unheard())?;
            return Ok(CommitOutcome::Made(revision.min(self.publisher.revision())));
        }
        if !circumstances.is_counted {
            self.is_counted.store(true, Ordering::Relaxed);
        }
        timeout_at(deadline, self.publisher.wait_for(revision)).await.map_err(|_| unheard())?;
        Ok(CommitOutcome::Made(revision))
    }

    /// Waits until memory shows whatever has made a condition fail.
    async fn await_rival(&self, reply: TxnReply, deadline: Instant) -> Result<CommitOutcome, StoreError> {
        let at = reply.header.revision;
        let tip = self.layout.tip(reply.reads().next().unwrap_or_default(), at).map_err(|fault| fault.for_clients())?;
        self.is_counted.store(tip.is_counted, Ordering::Relaxed);
        if tip.is_counted {
            self.before(deadline, self.publisher.wait_for(self.layout.revision(tip.head.modified))).await?;
        } else {
            self.sync(deadline).await?;
        }
        Ok(CommitOutcome::Overtaken)
    }

    /// Finds out whether a deletion that has met the space alarm was applied, so that it can be sent again without a put.
    async fn recover_deletion(
        &self,
        doomed: &Record,
        circumstances: Circumstances,
        deadline: Instant,
    ) -> Result<CommitOutcome, StoreError> {
        self.note_alarm();
        let is_there =
            || self.publisher.snapshot().get(doomed.key()).is_some_and(|now| now.revision() == doomed.revision());
        if self.sync(deadline).await.is_err() || !is_there() {
            return Err(StoreError::UnknownOutcome(OUT_OF_SPACE.into()));
        }
        if circumstances.lacks_space {
            return Err(StoreError::Unavailable(format!("{OUT_OF_SPACE}. Before 3.4.20, etcd refuses deletions too")));
        }
        Ok(CommitOutcome::Overtaken)
    }

    fn explain(&self, error: &GrpcError) -> Result<CommitOutcome, StoreError> {
        if matches!(error, GrpcError::NotSent(_)) || TURNED_AWAY.iter().any(|phrase| error.says(phrase)) {
            return Ok(CommitOutcome::TurnedAway);
        }
        if error.is_too_large() {
            return Ok(CommitOutcome::TooLarge);
        }
        Err(if error.says("too many operations") {
            StoreError::TooLarge("it has more parts than etcd's --max-txn-ops allows, which must be 128 or more".into())
        } else if error.is_denied() {
            StoreError::Unavailable("etcd's role for this server may not write under the prefix".into())
        } else if error.lacks_space() {
            self.note_alarm();
            // etcd applies the write that raises its alarm, and reports an error all the same.
            StoreError::UnknownOutcome(OUT_OF_SPACE.into())
        } else {
            StoreError::UnknownOutcome(format!("the call to etcd failed: {error}"))
        })
    }

    pub fn note_alarm(&self) {
        if !self.lacks_space.send_replace(true) {
            tracing::error!("{OUT_OF_SPACE}");
        }
    }
}

fn too_large(txn: &Txn) -> StoreError {
    let bytes = txn.payload_bytes();
    StoreError::TooLarge(format!("{bytes} bytes pass etcd's --max-request-bytes, which should be 1.5 MiB or more"))
}
