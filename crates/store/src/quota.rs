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
const RECORD_OVERHEAD: u64 = 512;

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
    pub limit: Option<u64>,
    ledger: Mutex<QuotaUsage>,
}

#[derive(Default)]
struct QuotaUsage {
    held: BytesByNamespace,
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
    pub fn new(limit: Option<u64>, state: &State) -> Self {
        let quota = Self { limit, ledger: Mutex::default() };
        quota.recount(state);
        quota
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
        let mut held = BytesByNamespace::default();
        for record in state.records() {
            held.add(&record.key().namespace, footprint(record));
        }

        let mut ledger = self.ledger.lock();
        *ledger =
            QuotaUsage { peak: held.total, held, overdrawn: BytesByNamespace::default(), promised: ledger.promised };
    }

    pub fn count(&self, changes: &[Change]) {
        let mut ledger = self.ledger.lock();
        for change in changes {
            let ([old, new], namespace) = (change.footprints(), &change.key().namespace);
            if new > old {
                ledger.held.add(namespace, new - old);
            } else {
                ledger.held.subtract(namespace, old - new);
                ledger.overdrawn.subtract(namespace, old - new);
            }
        }
        ledger.peak = ledger.peak.max(ledger.held.total);
    }

    /// Sets aside the room that a transaction needs in `state`, if it needs any.
    pub fn admit(&self, txn: &Txn, state: &State) -> Result<Option<Promise<'_>>, QuotaError> {
        let Some(quota) = self.limit else { return Ok(None) };
        let whole_margin = (quota / MARGIN_DIVISOR).max(MIN_MARGIN);
        let margin = match txn.priority() {
            Priority::Ordinary => 0,
            Priority::Progress => whole_margin / PROGRESS_DIVISOR,
            Priority::Vital => whole_margin,
            Priority::Bookkeeping | Priority::Deletion => return Ok(None),
        };
        let bytes = txn.growth(state).try_into().unwrap_or(0);
        if bytes == 0 {
            return Ok(None);
        }

        let namespace = txn.namespace();
        let mut ledger = self.ledger.lock();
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
#[derive(Default)]
struct BytesByNamespace {
    total: u64,
    by_namespace: HashMap<CompactString, u64>,
}

impl BytesByNamespace {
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
