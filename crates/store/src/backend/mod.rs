//! Where writes are ordered and kept.

pub(crate) mod embedded;
pub(crate) mod etcd;
mod memory;
mod value;

use futures_util::future::BoxFuture;
use tokio_util::sync::CancellationToken;

pub(crate) use self::memory::Memory;
use crate::journal::Section;
use crate::{CommitError, Revision, StoreError, Txn};

/// Decides transactions and assigns their revisions.
///
/// A back end is the only writer of its [`Publisher`](crate::publisher::Publisher). It publishes every durable revision
/// there, whole and in order, whether it came from this process or from another replica. Revisions may skip numbers.
pub(crate) trait Backend: Send + Sync {
    /// Starts a transaction, which goes on if the future is dropped.
    ///
    /// The future resolves only after the publisher shows the transaction, or the write that it lost to.
    fn commit(&self, txn: Txn) -> BoxFuture<'_, Result<Revision, CommitError>>;

    /// Resolves once the publisher shows every write that any replica acknowledged before the call.
    fn sync(&self) -> BoxFuture<'_, Result<(), StoreError>>;

    /// Where it keeps the entries of its transactions.
    fn journal(&self) -> &Section;

    /// Whether the disk or etcd is in working order. Does not block.
    fn health(&self) -> Result<(), StoreError>;

    /// Whether it serves reads, and will take writes again without a restart.
    fn is_alive(&self) -> bool {
        self.health().is_ok()
    }

    /// Whether it can tell that a resource had no change from `after` until history `began`, which is later.
    fn was_quiet<'a>(&'a self, _resource: &'a str, _after: Revision, _began: Revision) -> BoxFuture<'a, bool> {
        Box::pin(std::future::ready(false))
    }

    /// Whether other servers may write to it too.
    fn is_shared(&self) -> bool {
        false
    }

    /// Whether writes that take room are refused for a full disk. Does not block.
    fn is_disk_full(&self) -> bool {
        false
    }

    /// The problems of etcd, if that is the back end. Does not block.
    fn etcd_status(&self) -> Option<etcd::EtcdStatus> {
        None
    }

    /// For a guest, the token that is cancelled when it is discarded.
    fn discarded(&self) -> Option<&CancellationToken> {
        None
    }

    /// Finishes the transactions that have started, refuses later ones, and releases what the back end holds.
    fn close(&self) -> BoxFuture<'_, ()>;
}

/// The answer to a commit that needed no wait. A loop of those still lets the other tasks of its thread run.
pub(crate) fn committed(outcome: Result<Revision, CommitError>) -> BoxFuture<'static, Result<Revision, CommitError>> {
    Box::pin(async {
        tokio::task::coop::consume_budget().await;
        outcome
    })
}
