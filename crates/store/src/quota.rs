//! The bound on what the store holds.
//!
//! Each [`Priority`] has a limit, and a namespace may hold at most nine times what stays free below that limit. So a lone
//! namespace stops at nine tenths, the next one gets nine tenths of the rest, and none takes the last of it.
//!
//! A transaction is judged before its back end sees it. Replicas therefore pass a limit by what the others have under way.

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

/// The margin beyond the quota is this part of it, and no less than the minimum.
const MARGIN_DIVISOR: u64 = 8;
const MIN_MARGIN: u64 = 1 << 20;

/// What a record with this payload counts for.
pub(crate) fn footprint(payload: &Payload) -> u64 {
    RECORD_OVERHEAD + payload.as_bytes().len() as u64
}

/// Counts what the store holds, and refuses what would not fit.
pub(crate) struct Quota {
    pub limit: Option<u64>,
    ledger: Mutex<Ledger>,
}

#[derive(Default)]
struct Ledger {
    used: u64,
    /// Cluster-scoped records count as one more namespace.
    by_namespace: HashMap<CompactString, u64>,
    /// What the transactions under way will add.
    promised: u64,
    /// The least that was used since the store was opened. One that opens beyond its quota has its margin above this.
    low_water: u64,
}

/// Room that is set aside for a transaction until this is dropped.
pub(crate) struct Promise<'a> {
    quota: &'a Quota,
    bytes: u64,
}

impl Drop for Promise<'_> {
    fn drop(&mut self) {
        self.quota.ledger.lock().promised -= self.bytes;
    }
}

impl Quota {
    pub fn new(limit: Option<u64>, state: &State) -> Self {
        let quota = Self { limit, ledger: Mutex::default() };
        quota.recount(state);
        quota
    }

    pub fn used(&self) -> u64 {
        self.ledger.lock().used
    }

    /// Forgets the count, and takes that of a state.
    pub fn recount(&self, state: &State) {
        let mut counted = Ledger::default();
        for record in state.records() {
            counted.replace(&record.key().namespace, 0, footprint(record));
        }

        let mut ledger = self.ledger.lock();
        *ledger = Ledger { promised: ledger.promised, low_water: counted.used, ..counted };
    }

    /// Takes the present count for the one that the store was opened with.
    pub fn note_opening(&self) {
        let mut ledger = self.ledger.lock();
        ledger.low_water = ledger.used;
    }

    pub fn count(&self, changes: &[Change]) {
        let mut ledger = self.ledger.lock();
        for change in changes {
            let [old, new] = [&change.previous, &change.current].map(|record| record.as_deref().map_or(0, footprint));
            ledger.replace(&change.key().namespace, old, new);
        }
        ledger.low_water = ledger.low_water.min(ledger.used);
    }

    /// Sets aside the room that a transaction needs in `state`, if it needs any.
    pub fn admit(&self, txn: &Txn, state: &State) -> Result<Option<Promise<'_>>, QuotaError> {
        let Some(quota) = self.limit else { return Ok(None) };
        let growth = txn.growth(state).try_into().unwrap_or(0);
        if growth == 0 {
            return Ok(None);
        }

        let mut ledger = self.ledger.lock();
        let base = quota.max(ledger.low_water);
        let margin = (base / MARGIN_DIVISOR).max(MIN_MARGIN);
        let limit = match txn.priority() {
            Priority::Ordinary => quota,
            Priority::Progress => base.saturating_add(margin / 2),
            Priority::Vital => base.saturating_add(margin),
            Priority::Bookkeeping | Priority::Deletion => return Ok(None),
        };

        let Some(free) = limit.checked_sub(ledger.used + ledger.promised + growth) else {
            return Err(QuotaError::Exceeded { used: ledger.used, quota });
        };
        let namespace = txn.namespace();
        let held = ledger.by_namespace.get(namespace).copied().unwrap_or(0);
        if held + growth > free.saturating_mul(HELD_PER_FREE) {
            return Err(QuotaError::ShareExceeded { namespace: namespace.to_owned(), held, quota });
        }

        ledger.promised += growth;
        Ok(Some(Promise { quota: self, bytes: growth }))
    }
}

impl Ledger {
    fn replace(&mut self, namespace: &CompactString, old: u64, new: u64) {
        self.used = self.used + new - old;
        match self.by_namespace.get_mut(namespace) {
            Some(held) if *held + new == old => drop(self.by_namespace.remove(namespace)),
            Some(held) => *held = *held + new - old,
            None => drop(self.by_namespace.insert(namespace.clone(), new)),
        }
    }
}
