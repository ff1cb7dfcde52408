//! Keeps a busy virtual cluster from delaying the others, and the host.
//!
//! The runtime serves tasks in the order in which they become ready, so a request would wait behind all that a flood has
//! sent. While more than one cluster is in use, each virtual one therefore begins only a few requests before the threads
//! look at their sockets again, and works on one long list at a time. A cluster that is alone pays nothing.
//!
//! With every core taken, the kernel too makes others wait for milliseconds. So while another cluster is being used at the
//! same moment, a cluster's requests keep to a rate that leaves the cores room, and only a few of its writes are under way.

use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use roadstead_api::pace;
use tokio::runtime::Handle;
use tokio::sync::Semaphore;

use crate::fairness::BulkQueue;

/// For how long after its last request a cluster counts as in use, and as being used at this moment.
const IN_USE_FOR: Duration = Duration::from_secs(2);
const MOMENT: Duration = Duration::from_millis(100);

/// How many requests of one cluster begin between two looks at the sockets.
const AT_ONCE: usize = 2;

/// How many requests one cluster begins in a second, for each core.
const READS_PER_CORE: u32 = 4000;
const WRITES_PER_CORE: u32 = 1000;

/// A cluster that has been quiet may at once begin the requests of this much time.
const BURST: Duration = Duration::from_millis(25);

/// How many writes of one cluster are under way. After one that has computed for `HEAVY`, the next takes all the places.
const WRITE_PLACES: u32 = 4;
const HEAVY: Duration = Duration::from_millis(2);

/// The pause between two heavy writes. Without it the first still has its core when the second hands its sockets to another
/// thread, which then waits behind one of the two.
const REST: Duration = Duration::from_millis(2);

/// A write gives up its place once it has waited this long, as for a webhook or a slow disk, which takes no core.
const PLACE_KEPT_FOR: Duration = Duration::from_millis(2);

/// Notices when requests come for more than one cluster.
pub(super) struct Neighbourhood {
    began: Instant,
    /// The number of the cluster that the last request was for. The host has 0.
    last: AtomicU64,
    /// When a request was last for another cluster than the one before it, in milliseconds after `began`.
    switched_at: AtomicU64,
    numbered: AtomicU64,
}

/// One virtual cluster's turns.
pub(super) struct Turns {
    number: u64,
    beginning: Semaphore,
    /// When the rate lets the next request begin.
    due: Mutex<Instant>,
    writing: Semaphore,
    was_heavy: AtomicBool,
    bulk_queue: BulkQueue,
}

impl Neighbourhood {
    pub fn new() -> Self {
        Self { began: Instant::now(), last: 0.into(), switched_at: 0.into(), numbered: 0.into() }
    }

    pub fn add(&self) -> Turns {
        Turns {
            number: self.numbered.fetch_add(1, Ordering::Relaxed) + 1,
            beginning: Semaphore::new(AT_ONCE),
            due: Mutex::new(self.began),
            writing: Semaphore::new(WRITE_PLACES as usize),
            was_heavy: false.into(),
            bulk_queue: BulkQueue::new(),
        }
    }

    pub fn note_request_for_host(&self) {
        self.note_request(0);
    }

    fn note_request(&self, number: u64) {
        if self.last.load(Ordering::Relaxed) != number {
            self.last.store(number, Ordering::Relaxed);
            self.switched_at.store(self.began.elapsed().as_millis().try_into().unwrap_or(u64::MAX), Ordering::Relaxed);
        }
    }

    fn has_switched_within(&self, time: Duration) -> bool {
        self.began.elapsed() < Duration::from_millis(self.switched_at.load(Ordering::Relaxed)) + time
    }

    /// Waits until a cluster's request may begin. If other clusters are in use, returns the queue for its bulk work.
    pub async fn take_turn(&self, turns: &Turns, is_write: bool) -> Option<BulkQueue> {
        self.note_request(turns.number);
        if !self.has_switched_within(IN_USE_FOR) {
            return None;
        }
        let _turn = turns.beginning.acquire().await;
        if self.has_switched_within(MOMENT) {
            turns.keep_to_rate(if is_write { WRITES_PER_CORE } else { READS_PER_CORE }).await;
        }
        tokio::task::yield_now().await;
        Some(turns.bulk_queue.clone())
    }

    /// Runs a cluster's write.
    pub async fn write<F: Future>(&self, turns: &Turns, mut write: Pin<&mut F>) -> F::Output {
        if !self.has_switched_within(MOMENT) {
            return write.await;
        }
        let was_heavy = || turns.was_heavy.load(Ordering::Relaxed);
        let wanted = if was_heavy() { WRITE_PLACES } else { 1 };
        let mut places = turns.writing.acquire_many(wanted).await.ok();
        if was_heavy() {
            tokio::time::sleep(REST).await;
        }
        let (mut has_waited, mut computed_for) = (pin!(tokio::time::sleep(PLACE_KEPT_FOR)), Duration::ZERO);
        let outcome = poll_fn(|cx| {
            let mut poll = || {
                let began = Instant::now();
                let polled = write.as_mut().poll(cx);
                computed_for += began.elapsed();
                polled
            };
            let polled = if was_heavy() { pace::giving_way(poll) } else { poll() };
            places.take_if(|_| polled.is_pending() && has_waited.as_mut().poll(cx).is_ready());
            polled
        })
        .await;
        turns.was_heavy.store(computed_for >= HEAVY, Ordering::Relaxed);
        outcome
    }
}

impl Turns {
    async fn keep_to_rate(&self, per_core: u32) {
        let cores = u32::try_from(Handle::current().metrics().num_workers()).unwrap_or(1);
        let now = Instant::now();
        let begins = self.book(now, Duration::from_secs(1) / per_core / cores);
        if begins > now {
            tokio::time::sleep_until(begins.into()).await;
        }
    }

    /// Takes the next `interval` of the cluster's time, and returns when the request that it is for may begin.
    fn book(&self, now: Instant, interval: Duration) -> Instant {
        let mut due = self.due.lock();
        let begins = now.checked_sub(BURST).unwrap_or(now).max(*due);
        *due = begins + interval;
        begins
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_quiet_cluster_has_one_burst_and_then_keeps_to_the_rate() {
        let (turns, interval) = (Neighbourhood::new().add(), BURST / 5);
        let now = Instant::now() + Duration::from_secs(60);
        let waits: Vec<_> = (0..8).map(|_| turns.book(now, interval).saturating_duration_since(now)).collect();
        assert_eq!(waits[..6], [Duration::ZERO; 6]);
        assert_eq!(waits[6..], [interval, 2 * interval]);
    }
}
