//! Many records, in transactions that etcd takes and that the quota may refuse.

use roadstead_api::{Api, Result};
use roadstead_store::{Expect, Key, Payload, Priority, Txn};

use super::is_over;

/// One transaction ends at either limit.
const MAX_RECORDS: usize = 512;
const MAX_BYTES: usize = 512 << 10;

pub(super) struct Writer<'a> {
    api: &'a Api,
    /// A condition on the host, for every transaction.
    fence: &'a (Key, Expect),
    txn: Txn,
    records: usize,
    bytes: usize,
}

impl<'a> Writer<'a> {
    pub fn new(api: &'a Api, fence: &'a (Key, Expect)) -> Self {
        Self { api, fence, txn: Txn::new(), records: 0, bytes: 0 }
    }

    /// Creates or replaces a record, by the next [`flush`](Self::flush) at the latest.
    pub async fn put(&mut self, key: Key, payload: Payload) -> Result<()> {
        let size = payload.as_bytes().len();
        if self.records == MAX_RECORDS || self.bytes + size > MAX_BYTES {
            self.flush().await?;
        }
        self.txn.put(key, payload);
        self.records += 1;
        self.bytes += size;
        Ok(())
    }

    pub async fn flush(&mut self) -> Result<()> {
        let mut txn = std::mem::take(&mut self.txn);
        (self.records, self.bytes) = (0, 0);
        if txn.is_empty() {
            return Ok(());
        }
        txn.require_of_host(self.fence.0.clone(), self.fence.1).set_priority(Priority::Ordinary);
        self.api.commit(txn).await?.map(drop).ok_or_else(is_over)
    }
}
