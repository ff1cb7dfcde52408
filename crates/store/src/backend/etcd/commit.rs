//! One transaction on its way through etcd. Any number are under way at once.
//!
//! It is sent again only when etcd is known not to have applied it.

use std::hash::BuildHasher;
use std::time::Duration;

use tokio::time::{Instant, sleep, timeout_at};

use super::grpc::CallError;
use super::plan::plan;
use super::{OUT_OF_SPACE, PATIENCE, Replica};
use crate::{CommitError, Revision, StoreError, Txn};

/// What a member says before it has proposed anything.
const TURNED_AWAY: [&str; 2] = ["etcdserver: no leader", "etcdserver: too many requests"];
pub(super) const TOO_LARGE: [&str; 2] = ["request is too large", "received message larger than max"];
const PAUSE: Duration = Duration::from_millis(50);

impl Replica {
    pub async fn commit(&self, txn: Txn) -> Result<Revision, CommitError> {
        let deadline = Instant::now() + PATIENCE;
        // An amendment rests on the record's revision, so of those that race, all but one would be sent in vain.
        let _turn = match txn.amended_keys().next() {
            Some(key) => {
                let turns = &self.amending[self.hasher.hash_one(key) as usize % self.amending.len()];
                Some(self.before(deadline, turns.lock()).await?)
            }
            None => None,
        };
        // Whether memory shows every write from before this call, so that it may decide alone.
        let mut is_level = false;
        loop {
            let snapshot = self.hub.snapshot();
            let request = match plan(&self.layout, &snapshot.0, &txn) {
                Ok(Some(request)) => request,
                decided if is_level => return decided.map(|_| snapshot.revision()),
                _ => {
                    self.sync(deadline).await?;
                    is_level = true;
                    continue;
                }
            };
            drop(snapshot);
            let connection = self.before(deadline, self.connection()).await?;
            let patience = deadline.saturating_duration_since(Instant::now());
            if *self.lacks_space.borrow() {
                return Err(StoreError::Unavailable(OUT_OF_SPACE.into()).into());
            } else if patience.is_zero() {
                return Err(self.unavailable().into());
            }
            match connection.call(&request, patience).await {
                Ok(reply) if reply.succeeded => {
                    let revision = self.layout.revision(reply.header.revision);
                    let unheard = |_| StoreError::UnknownOutcome("etcd took it, but has not passed it on".into());
                    timeout_at(deadline, self.hub.wait_for(revision)).await.map_err(unheard)?;
                    return Ok(revision);
                }
                Ok(reply) => {
                    let head = self.layout.own_head(reply.found()).map_err(|fault| fault.for_clients())?;
                    self.before(deadline, self.hub.wait_for(self.layout.revision(head.modified))).await?;
                    is_level = true;
                }
                Err(CallError::NotSent(_)) => sleep(PAUSE).await,
                Err(error) if TURNED_AWAY.iter().any(|phrase| error.says(phrase)) => sleep(PAUSE).await,
                Err(error) => return Err(self.explain(&error, &txn).into()),
            }
        }
    }

    fn explain(&self, error: &CallError, txn: &Txn) -> StoreError {
        if TOO_LARGE.iter().any(|phrase| error.says(phrase)) {
            let bytes = txn.payload_bytes();
            StoreError::TooLarge(format!("{bytes} bytes pass etcd's --max-request-bytes, which is 1.5 MiB by default"))
        } else if error.says("too many operations") {
            StoreError::TooLarge("it has more parts than etcd's --max-txn-ops allows, which must be 128 or more".into())
        } else if error.says("etcdserver: permission denied") {
            StoreError::Unavailable("etcd's role for this server may not write under the prefix".into())
        } else if error.says("database space exceeded") {
            if !self.lacks_space.send_replace(true) {
                tracing::error!("{OUT_OF_SPACE}");
            }
            // etcd applies the write that raises its alarm, and reports an error all the same.
            StoreError::UnknownOutcome(OUT_OF_SPACE.into())
        } else {
            StoreError::UnknownOutcome(format!("the call to etcd failed: {error}"))
        }
    }
}
