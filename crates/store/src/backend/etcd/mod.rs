//! The back end that several servers share: etcd orders the writes, and each server follows them into its own memory.

mod checks;
mod chunks;
mod commit;
mod error;
mod follower;
mod grpc;
mod journal;
mod layout;
mod load;
mod lookback;
mod members;
mod messages;
mod open;
mod options;
mod plan;
mod replay;
mod restore;
mod server;
mod status;
#[cfg(test)]
mod tests;
mod tip;
mod upkeep;

use std::future::ready;
use std::hash::RandomState;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use futures_util::future::BoxFuture;
use tokio::sync::{Mutex, RwLock, watch};
use tokio::task::AbortHandle;
use tokio::time::{Instant, timeout_at};

use self::checks::Checks;
use self::error::FollowError;
use self::grpc::GrpcConnection;
use self::layout::StoreLayout;
pub(crate) use self::open::open;
pub use self::options::EtcdOptions;
pub(crate) use self::restore::restore;
pub use self::server::{EtcdAddress, EtcdServer};
pub use self::status::EtcdStatus;
use self::tip::SyncPoint;
use super::Backend;
use crate::journal::{Policy, Section};
use crate::publisher::Publisher;
use crate::{CommitError, Revision, StoreError, Txn};

/// How long a read or a write waits for etcd. That outlasts an election, or a move to another member.
const PATIENCE: Duration = Duration::from_secs(5);
/// How long one member has for a small read before the next is tried.
const MEMBER_PATIENCE: Duration = Duration::from_secs(2);

const OUT_OF_SPACE: &str = "etcd is out of space; delete what can go, compact and defragment it or raise its \
                            --quota-backend-bytes, then run `etcdctl alarm disarm`";

/// What the follower, the commits and the readers of one server share.
struct Replica {
    layout: StoreLayout,
    publisher: Arc<Publisher>,
    /// The member that is being followed, or why there is none.
    link: watch::Sender<Result<GrpcConnection, FollowError>>,
    checks: Checks,
    lacks_space: watch::Sender<bool>,
    denies_compaction: AtomicBool,
    /// Whether the last [tip](tip::Tip) that was read is counted.
    is_counted: AtomicBool,
    /// Locks that let one transaction at a time amend a record, chosen by the hash of its key.
    amending: [Mutex<()>; 32],
    hasher: RandomState,
    lookback: Mutex<lookback::Lookback>,
    journal: Arc<Policy>,
    allowance: parking_lot::Mutex<journal::Allowance>,
}

impl Replica {
    /// Waits until a member is being followed.
    async fn connection(&self) -> GrpcConnection {
        let mut link = self.link.subscribe();
        loop {
            if let Ok(connection) = &*link.borrow_and_update() {
                return connection.clone();
            }
            link.changed().await.expect("we hold the sender");
        }
    }

    async fn sync(&self, deadline: Instant) -> Result<(), StoreError> {
        self.before(deadline, async { self.reach(self.checks.ask().await).await }).await
    }

    async fn reach(&self, level: SyncPoint) {
        self.publisher.wait_for(level.last_write).await;
        loop {
            let snapshot = self.publisher.snapshot();
            if level.is_reached_by(&snapshot) {
                return;
            }
            let next = snapshot.revision().next();
            drop(snapshot);
            self.publisher.wait_for(next).await;
        }
    }

    /// Bounds a wait during which nothing is written.
    async fn before<T>(&self, deadline: Instant, wait: impl Future<Output = T>) -> Result<T, StoreError> {
        timeout_at(deadline, wait).await.map_err(|_| self.unavailable())
    }

    fn unavailable(&self) -> StoreError {
        self.health().err().unwrap_or_else(|| StoreError::Unavailable("etcd is too slow, or too busy".into()))
    }

    /// Ignores the space alarm, which is the same for all replicas, and under which they still serve reads and backups.
    fn health(&self) -> Result<(), StoreError> {
        self.link.borrow().as_ref().map(drop).map_err(FollowError::for_clients)
    }
}

struct Etcd {
    replica: Arc<Replica>,
    journal: Section,
    /// Each commit holds it for reading, so that closing waits for them.
    is_closed: Arc<RwLock<bool>>,
    task: AbortHandle,
}

impl Etcd {
    fn check_open(&self) -> Result<(), StoreError> {
        if self.is_closed.try_read().is_ok_and(|is_closed| !*is_closed) { Ok(()) } else { Err(StoreError::Closed) }
    }
}

impl Backend for Etcd {
    fn commit(&self, txn: Txn) -> BoxFuture<'_, Result<Revision, CommitError>> {
        let Some(open) = self.is_closed.clone().try_read_owned().ok().filter(|is_closed| !**is_closed) else {
            return Box::pin(ready(Err(StoreError::Closed.into())));
        };
        let replica = self.replica.clone();
        let task = tokio::spawn(async move {
            let _open = open;
            replica.commit(txn).await
        });
        Box::pin(async {
            task.await.unwrap_or_else(|_| Err(StoreError::UnknownOutcome("its task stopped".into()).into()))
        })
    }

    fn sync(&self) -> BoxFuture<'_, Result<(), StoreError>> {
        Box::pin(async {
            self.check_open()?;
            self.replica.sync(Instant::now() + PATIENCE).await
        })
    }

    fn journal(&self) -> &Section {
        &self.journal
    }

    fn health(&self) -> Result<(), StoreError> {
        self.check_open().and_then(|()| self.replica.health())
    }

    fn was_quiet<'a>(&'a self, resource: &'a str, after: Revision, began: Revision) -> BoxFuture<'a, bool> {
        let found = timeout_at(Instant::now() + PATIENCE, self.replica.was_quiet(resource, after, began));
        Box::pin(async { found.await.unwrap_or(false) })
    }

    fn is_shared(&self) -> bool {
        true
    }

    fn etcd_status(&self) -> Option<EtcdStatus> {
        let Replica { lacks_space, denies_compaction, .. } = &*self.replica;
        Some(EtcdStatus {
            lacks_space: *lacks_space.borrow(),
            denies_compaction: denies_compaction.load(Ordering::Relaxed),
        })
    }

    fn close(&self) -> BoxFuture<'_, ()> {
        Box::pin(async {
            *self.is_closed.write().await = true;
            self.task.abort();
        })
    }
}

impl Drop for Etcd {
    fn drop(&mut self) {
        self.task.abort();
    }
}
