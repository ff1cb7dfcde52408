//! The storage quota.
//!
//! A namespace may hold at most nine times what stays free. So a lone namespace stops at nine tenths of the quota, the
//! next one gets nine tenths of the rest, and none takes the last of it.
//!
//! A write that does not fit may be an *overdraft* if its [`Priority`] allows. Overdrafts come out of a margin beyond
//! the quota, which is shared by the same rule, so they take nothing from other namespaces. A namespace pays them back
//! as it shrinks.
//!
//! A transaction is checked before its back end sees it. Replicas can therefore exceed a limit by what the others have
//! under way.

use std::collections::HashMap;

use compact_str::CompactString;
use parking_lot::Mutex;

use crate::record::Change;
use crate::snapshot::State;
use crate::{Payload, Priority, QuotaError, Txn};

/// What a record costs in memory beside its payload: its key, its places in the indexes, and what controllers note on it.
pub(crate) const RECORD_OVERHEAD: u64 = 512;

/// A namespace may hold this many times what is free.
const HELD_PER_FREE: u64 = 9;

/// The margin is the quota divided by this, and no less than the minimum.
const MARGIN_DIVISOR: u64 = 8;
const MIN_MARGIN: u64 = 256 << 10;

/// [`Priority::Progress`] may use the margin divided by this.
const PROGRESS_DIVISOR: u64 = 4;

/// What a record with this payload counts for.
pub(crate) fn footprint(payload: &Payload) -> u64 {
    RECORD_OVERHEAD + payload.as_bytes().len() as u64
}

/// Counts what the store holds, and refuses what would not fit.
pub(crate) struct Quota {
    ledger: Mutex<QuotaUsage>,
}

#[derive(Default)]
struct QuotaUsage {
    limit: Option<u64>,
    held: BytesByNamespace,
    /// The part of `held` that is for guests in memory, whose records the store does not have.
    elsewhere: BytesByNamespace,
    /// How many bytes have been put, whatever has become of them.
    written: u64,
    /// The part of `held` that this process has let in as overdrafts.
    overdrawn: BytesByNamespace,
    /// What the transactions under way will add within the quota.
    promised: u64,
    peak: u64,
}

/// Room that is set aside for a transaction.
pub(crate) struct Promise<'a> {
    quota: &'a Quota,
    bytes: u64,
    /// The namespace that is charged, if it is an overdraft.
    debtor: Option<CompactString>,
}

impl Promise<'_> {
    /// Takes back an overdraft whose transaction has failed. Dropping the promise does not, since a commit goes on when
    /// its future is dropped.
    pub fn revoke(self) {
        if let Some(namespace) = &self.debtor {
            self.quota.ledger.lock().overdrawn.subtract(namespace, self.bytes);
        }
    }
}

impl Drop for Promise<'_> {
    fn drop(&mut self) {
        if self.debtor.is_none() {
            self.quota.ledger.lock().promised -= self.bytes;
        }
    }
}

impl Quota {
    pub fn new(limit: Option<u64>, held: BytesByNamespace) -> Self {
        Self { ledger: Mutex::new(QuotaUsage { limit, peak: held.total, held, ..QuotaUsage::default() }) }
    }

    pub fn limit(&self) -> Option<u64> {
        self.ledger.lock().limit
    }

    pub fn set_limit(&self, limit: Option<u64>) {
        self.ledger.lock().limit = limit;
    }

    /// What is held, and how many bytes have been written.
    pub fn measures(&self) -> (BytesByNamespace, u64) {
        let ledger = self.ledger.lock();
        (ledger.held.clone(), ledger.written)
    }

    /// Counts what was written before the store was opened.
    pub fn count_as_written(&self, bytes: u64) {
        self.ledger.lock().written += bytes;
    }

    /// Counts room that is taken, or given back, outside the store's records.
    pub fn count_elsewhere(&self, namespace: &str, growth: i64) {
        let mut ledger = self.ledger.lock();
        ledger.elsewhere.adjust(namespace, growth);
        ledger.held.adjust(namespace, growth);
        ledger.overdrawn.adjust(namespace, growth.min(0));
    }

    pub fn used(&self) -> u64 {
        self.ledger.lock().held.total
    }

    /// The most that was used since the last call.
    pub fn take_peak(&self) -> u64 {
        let mut ledger = self.ledger.lock();
        let used = ledger.held.total;
        std::mem::replace(&mut ledger.peak, used)
    }

    /// Counts afresh from a state.
    pub fn recount(&self, state: &State) {
        let mut held = BytesByNamespace::of_all(state);
        let mut ledger = self.ledger.lock();
        for (namespace, bytes) in &ledger.elsewhere.by_namespace {
            held.add(namespace, *bytes);
        }
        (ledger.peak, ledger.held, ledger.overdrawn) = (held.total, held, BytesByNamespace::default());
    }

    pub fn count(&self, changes: &[Change]) {
        let mut ledger = self.ledger.lock();
        for change in changes {
            let [old, new] = change.footprints();
            ledger.written += new;
            ledger.held.count(change);
            if old > new {
                ledger.overdrawn.subtract(&change.key().namespace, old - new);
            }
        }
        ledger.peak = ledger.peak.max(ledger.held.total);
    }

    /// Sets aside the room that a transaction needs in `state`, if it needs any.
    pub fn admit(&self, txn: &Txn, state: &State) -> Result<Option<Promise<'_>>, QuotaError> {
        if matches!(txn.priority(), Priority::Bookkeeping | Priority::Deletion) {
            return Ok(None);
        }
        self.admit_bytes(txn.growth(state), txn.namespace(), txn.priority())
    }

    /// Sets aside the room for a namespace to grow by this much, if it grows.
    pub fn admit_bytes(
        &self,
        growth: i64,
        namespace: &str,
        priority: Priority,
    ) -> Result<Option<Promise<'_>>, QuotaError> {
        let mut ledger = self.ledger.lock();
        let (Some(quota), Ok(bytes @ 1..)) = (ledger.limit, u64::try_from(growth)) else { return Ok(None) };
        let whole_margin = (quota / MARGIN_DIVISOR).max(MIN_MARGIN);
        let margin = match priority {
            Priority::Ordinary => 0,
            Priority::Progress => whole_margin / PROGRESS_DIVISOR,
            Priority::Vital => whole_margin,
            Priority::Bookkeeping | Priority::Deletion => return Ok(None),
        };

        let held = ledger.held.of(namespace);
        let within_quota = ledger.held.total.saturating_sub(ledger.overdrawn.total) + ledger.promised;
        let free = quota.saturating_sub(within_quota);
        if fits(bytes, held, free) {
            ledger.promised += bytes;
            return Ok(Some(Promise { quota: self, bytes, debtor: None }));
        }
        if fits(bytes, ledger.overdrawn.of(namespace), margin.saturating_sub(ledger.overdrawn.total)) {
            ledger.overdrawn.add(namespace, bytes);
            return Ok(Some(Promise { quota: self, bytes, debtor: Some(namespace.into()) }));
        }

        if bytes > free {
            Err(QuotaError::Exceeded { used: ledger.held.total, quota })
        } else {
            Err(QuotaError::ShareExceeded { namespace: namespace.to_owned(), held, quota })
        }
    }
}

/// Whether a namespace that has `held` bytes may add `bytes`, when `free` bytes are left.
fn fits(bytes: u64, held: u64, free: u64) -> bool {
    held + bytes <= free.saturating_sub(bytes).saturating_mul(HELD_PER_FREE)
}

/// Bytes by namespace. Cluster-scoped records count as one more namespace.
#[derive(Clone, Default)]
pub(crate) struct BytesByNamespace {
    total: u64,
    by_namespace: HashMap<CompactString, u64>,
}

impl BytesByNamespace {
    pub fn of_all(state: &State) -> Self {
        let mut held = Self::default();
        state.records().for_each(|record| held.add(&record.key().namespace, footprint(record)));
        held
    }

    pub fn total(&self) -> u64 {
        self.total
    }

    pub fn count(&mut self, change: &Change) {
        let [old, new] = change.footprints();
        self.adjust(&change.key().namespace, new.cast_signed() - old.cast_signed());
    }

    fn adjust(&mut self, namespace: &str, growth: i64) {
        if growth > 0 {
            self.add(namespace, growth.unsigned_abs())
        } else {
            self.subtract(namespace, growth.unsigned_abs())
        }
    }

    fn of(&self, namespace: &str) -> u64 {
        self.by_namespace.get(namespace).copied().unwrap_or(0)
    }

    fn add(&mut self, namespace: &str, bytes: u64) {
        self.total += bytes;
        match self.by_namespace.get_mut(namespace) {
            Some(share) => *share += bytes,
            None => drop(self.by_namespace.insert(namespace.into(), bytes)),
        }
    }

    /// Takes away no more than the namespace has.
    fn subtract(&mut self, namespace: &str, bytes: u64) {
        let Some(share) = self.by_namespace.get_mut(namespace) else { return };
        let bytes = bytes.min(*share);
        self.total -= bytes;
        *share -= bytes;
        if *share == 0 {
            self.by_namespace.remove(namespace);
        }
    }
}
