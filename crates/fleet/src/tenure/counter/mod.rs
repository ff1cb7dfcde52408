//! The one counter from which every `resourceVersion` under `/fleet` comes.
//!
//! Versions must only rise, and three things see to that. The hub's store holds a ceiling, which is raised before the
//! counter reaches it, and the next tenure starts there: that covers restarts, other replicas and a clock that goes
//! back. A store that has gone back has an old ceiling, so a tenure also starts no lower than the clock and the store's
//! revision say, of which a restore moves the second far ahead.
//!
//! That clock is the machine's, and not the cluster's. It serves as a number that rises between two runs, and is never
//! shown as a time. A cluster's clock may stand still, or start at the same time in each run.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::SystemTime;

use roadstead_store::{Envelope, Expect, Key, Revision, Snapshot, Txn};
use tokio::sync::{Notify, watch};

/// Every version of a hub is at least this, and those of an ordinary member are far below it.
pub(crate) const LOWEST_OF_A_HUB: u64 = 1 << 60;
/// Clients may hold versions from release 0.1, which are below this.
const BASE: u64 = 1 << 62;
/// The most that the clock can add, in the year 2400 or so. What is left up to `i64::MAX` is for counting.
const MAX_LEAD: u64 = 3 << 60;
/// No hub issues that many versions in a microsecond, so the clock stays ahead of the counter.
const PER_MICROSECOND: u64 = 256;
/// How far above the counter the ceiling is set. It is a quarter of a second to the clock.
const RESERVE: u64 = 1 << 26;
/// The versions that are kept free for callers that have passed [`Counter::room`] and have yet to take theirs.
const MARGIN: u64 = 1 << 20;
/// The distance between two versions. It leaves a number free for [`just_before`].
const STEP: u64 = 2;

fn ceiling_key() -> Key {
    Key::new("roadstead:fleet-versions", "", "ceiling")
}

pub(crate) struct Counter {
    last: AtomicU64,
    ceiling: watch::Sender<u64>,
    running_low: Notify,
    /// Whether the clock alone puts it above all earlier versions.
    pub(super) is_set_by_clock: bool,
}

impl Counter {
    /// Starts above every earlier version, provided that `txn` is committed.
    pub fn start(snapshot: &Snapshot, now: SystemTime, txn: &mut Txn) -> Self {
        let record = snapshot.get(&ceiling_key());
        let stored = record.as_ref().and_then(|it| {
            let number = String::from_utf8_lossy(it.body()).parse();
            match number {
                Ok(number) => Some(number),
                Err(error) => {
                    roadstead_store::unreadable::report(it, error);
                    None
                }
            }
        });
        let stored = stored.unwrap_or(0);
        let micros = now.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_micros();
        let lead = (micros + u128::from(snapshot.revision().0)) * u128::from(PER_MICROSECOND);
        let by_clock = BASE + lead.min(MAX_LEAD.into()) as u64;

        let first = by_clock.max(stored);
        txn.require(ceiling_key(), record.map_or(Expect::Absent, |it| Expect::At(it.revision())));
        stage_ceiling(first + RESERVE, txn);
        Self {
            last: first.into(),
            ceiling: watch::Sender::new(first + RESERVE),
            running_low: Notify::new(),
            is_set_by_clock: by_clock > stored,
        }
    }

    /// A version above all others. Call [`room`](Self::room) first.
    pub fn next(&self) -> Revision {
        Revision(self.last.fetch_add(STEP, Ordering::Relaxed) + STEP)
    }

    /// Waits while the ceiling is near, which it only is if the hub's store has refused writes for a long time.
    pub async fn room(&self) {
        if self.left() < RESERVE / 2 {
            self.running_low.notify_one();
            let has_room = |ceiling: &u64| *ceiling > self.last.load(Ordering::Relaxed) + MARGIN;
            self.ceiling.subscribe().wait_for(has_room).await.ok();
        }
    }

    /// Waits until the ceiling should be raised, and returns the new one with its write.
    pub(super) async fn next_ceiling(&self) -> (u64, Txn) {
        while self.left() >= RESERVE / 2 {
            self.running_low.notified().await;
        }
        let ceiling = self.last.load(Ordering::Relaxed) + RESERVE;
        let mut txn = Txn::new();
        stage_ceiling(ceiling, &mut txn);
        (ceiling, txn)
    }

    /// Takes in that the write of [`next_ceiling`](Self::next_ceiling) is committed.
    pub(super) fn raise_ceiling(&self, ceiling: u64) {
        self.ceiling.send_replace(ceiling);
    }

    fn left(&self) -> u64 {
        self.ceiling.borrow().saturating_sub(self.last.load(Ordering::Relaxed))
    }
}

/// A version that nothing else has, above all that came before `version` and below that.
pub(crate) fn just_before(version: Revision) -> Revision {
    Revision(version.0 - 1)
}

fn stage_ceiling(ceiling: u64, txn: &mut Txn) {
    txn.put(ceiling_key(), Envelope { body: ceiling.to_string().as_bytes(), ..Envelope::default() }.encode());
}

#[cfg(test)]
mod tests;
