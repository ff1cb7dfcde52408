//! A journal as a whole, with its limits, and one store's part of it.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use compact_str::CompactString;
use roadstead_model::Clock;
use tokio::sync::Semaphore;

use super::mark::marks_under;
use super::name::{HOST, all_lanes};
use super::row::second_of;
use super::walk::Walk;
use super::{Mark, Packed, Row, Shelf};
use crate::{Encryption, Options, Revision, StoreError};

/// A journal may hold the quota divided by this, beside the quota.
const QUOTA_DIVISOR: u64 = 8;

/// How many pages are read at once. That bounds their memory, and how long a commit waits behind them.
const READERS: usize = 4;

/// What a journal keeps, and how. A back end needs it to write rows.
pub(crate) struct Policy {
    pub retention: Duration,
    /// How much the rows may weigh.
    pub(super) budget: u64,
    pub(super) encryption: Encryption,
    clock: Clock,
    /// The weight of the rows that this process has written since it last began to trim.
    pub(super) written: AtomicU64,
}

impl Policy {
    /// `most` is the budget that the back end can bear, whatever the quota.
    pub fn new(options: &Options, most: u64) -> Arc<Self> {
        Arc::new(Self {
            retention: options.journal_retention,
            budget: options.quota.map_or(most, |quota| most.min(quota / QUOTA_DIVISOR)),
            encryption: options.encryption.clone(),
            clock: options.clock.clone(),
            written: AtomicU64::new(0),
        })
    }

    /// The default options, with this retention and clock.
    pub fn options(&self) -> Options {
        Options { journal_retention: self.retention, clock: self.clock.clone(), ..Options::default() }
    }

    pub fn is_on(&self) -> bool {
        !self.retention.is_zero()
    }

    /// Notes rows that have been written.
    pub fn count(&self, rows: &[Packed]) {
        self.written.fetch_add(rows.iter().map(|row| row.name.weight).sum(), Ordering::Relaxed);
    }

    pub(super) fn second(&self) -> u64 {
        second_of(self.clock.now().as_microsecond())
    }

    /// The time in microseconds before which entries have expired.
    pub(super) fn horizon(&self) -> i64 {
        if !self.is_on() {
            return i64::MAX;
        }
        let retention = self.retention.as_micros().try_into().unwrap_or(i64::MAX);
        self.clock.now().as_microsecond().saturating_sub(retention)
    }
}

/// The rows on one shelf: those of a host and of its guests.
pub(crate) struct Log {
    pub policy: Arc<Policy>,
    pub shelf: Arc<dyn Shelf>,
    /// When it is next due to be trimmed. It is locked while that goes on.
    pub(super) trim_at: Arc<tokio::sync::Mutex<Instant>>,
    pub(super) readers: Semaphore,
}

impl Log {
    /// Returns the host's section.
    pub fn open(policy: Arc<Policy>, shelf: Arc<dyn Shelf>) -> Section {
        let trim_at = Arc::new(Instant::now().into());
        let log = Arc::new(Self { policy, shelf, trim_at, readers: Semaphore::new(READERS) });
        Section { log, owner: HOST.into() }
    }

    /// The rows for a backup of a revision, in a form that any shelf can take.
    pub async fn export(&self, revision: Revision) -> Result<Vec<Row>, StoreError> {
        let oldest = second_of(self.policy.horizon());
        let mut rows = Vec::new();
        let mut walk = Walk::over(self, all_lanes());
        while let Some(batch) = walk.next(|name| name.second >= oldest).await? {
            for mut row in batch.into_iter().filter(|row| row.revision <= revision) {
                (row.name.id.order, row.name.edition) = (row.revision, 1);
                rows.push(Packed { name: row.name, value: row.value }.to_row());
            }
        }
        if rows.is_empty() {
            return Ok(rows);
        }

        rows.extend(self.marks(marks_under("")).await?.into_iter().filter(|row| Mark::read(row).is_some()));
        let unmarked = self.shelf.unmarked_gap().await?;
        if unmarked > Revision::default() {
            rows.push(Mark::new(unmarked, &self.policy).until_written(unmarked.0));
        }
        Ok(rows)
    }
}

/// The lanes of one owner.
#[derive(Clone)]
pub(crate) struct Section {
    pub log: Arc<Log>,
    pub owner: CompactString,
}

impl Section {
    pub fn of_guest(&self, id: &str) -> Self {
        Self { log: self.log.clone(), owner: id.into() }
    }

    /// What the names of its lanes start with.
    pub(super) fn prefix(&self) -> String {
        format!("{}/", self.owner)
    }
}
