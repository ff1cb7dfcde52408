//! Gathers the writes of one round into few transactions, which are committed in order.

use futures_util::future::BoxFuture;
use roadstead_store::{CommitError, Key, Payload, Record, Revision, Snapshot, Store, Txn};

/// A transaction is sent once it has this much, which leaves room for one more record below etcd's 1.5 MiB.
const TXN_BYTES: usize = 256 << 10;
const TXN_WRITES: usize = 512;
/// The size of all journals. They must never be what fills the hub's disk or etcd's quota.
const MAX_BYTES: usize = 256 << 20;

pub(super) type Commit<'a> = &'a (dyn Fn(Txn) -> BoxFuture<'a, Result<Revision, CommitError>> + Sync);

pub(super) struct Batch<'a> {
    store: &'a Store,
    commit: Commit<'a>,
    txn: Txn,
    writes: usize,
    bytes: usize,
    /// The size of all journals once this is committed.
    pub stored_bytes: usize,
}

pub(super) fn size(key: &Key, payload: &Payload) -> usize {
    key.name.len() + payload.as_bytes().len()
}

impl<'a> Batch<'a> {
    pub fn new(store: &'a Store, commit: Commit<'a>, stored_bytes: usize) -> Self {
        Self { store, commit, txn: Txn::new(), writes: 0, bytes: 0, stored_bytes }
    }

    pub fn snapshot(&self) -> Snapshot {
        self.store.snapshot()
    }

    pub fn has_room_for(&self, bytes: usize) -> bool {
        self.stored_bytes + bytes <= MAX_BYTES
    }

    pub async fn put(&mut self, key: Key, payload: Payload) -> Result<(), CommitError> {
        let bytes = size(&key, &payload);
        self.stored_bytes += bytes;
        self.txn.put(key, payload);
        self.count(bytes).await
    }

    pub async fn delete(&mut self, records: impl Iterator<Item = Record>) -> Result<(), CommitError> {
        for record in records {
            self.stored_bytes = self.stored_bytes.saturating_sub(size(record.key(), &record));
            self.txn.delete(record.key().clone());
            self.count(record.key().name.len()).await?;
        }
        Ok(())
    }

    /// Commits what has been gathered.
    pub async fn flush(&mut self) -> Result<(), CommitError> {
        self.writes = 0;
        self.bytes = 0;
        if !self.txn.is_empty() {
            (self.commit)(std::mem::take(&mut self.txn)).await?;
        }
        Ok(())
    }

    async fn count(&mut self, bytes: usize) -> Result<(), CommitError> {
        self.writes += 1;
        self.bytes += bytes;
        if self.writes >= TXN_WRITES || self.bytes >= TXN_BYTES { self.flush().await } else { Ok(()) }
    }
}
