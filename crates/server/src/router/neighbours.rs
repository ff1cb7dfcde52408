//! Keeps a busy virtual cluster from delaying the others, and the host.
//!
//! The runtime serves tasks in the order in which they become ready, so a request would wait behind all that a flood has
//! sent. While more than one cluster is in use, each virtual one therefore begins only a few requests before the threads
//! look at their sockets again, and works on one long list at a time. A cluster that is alone pays nothing.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use tokio::sync::Semaphore;

use crate::fairness::BulkQueue;

/// For how long after its last request a cluster counts as in use.
const IN_USE_FOR: Duration = Duration::from_secs(2);

/// How many requests of one cluster begin between two looks at the sockets.
const AT_ONCE: usize = 2;

/// Notices when requests come for more than one cluster.
pub(super) struct Neighbourhood {
    began: Instant,
    /// The number of the cluster that the last request was for. The host has 0.
    last: AtomicU64,
    /// Until how many milliseconds after `began` several clusters count as in use.
    crowded_until: AtomicU64,
    numbered: AtomicU64,
}

/// One virtual cluster's turns.
pub(super) struct Turns {
    number: u64,
    beginning: Semaphore,
    bulk_queue: BulkQueue,
}

impl Neighbourhood {
    pub fn new() -> Self {
        Self { began: Instant::now(), last: 0.into(), crowded_until: 0.into(), numbered: 0.into() }
    }

    pub fn add(&self) -> Turns {
        let number = self.numbered.fetch_add(1, Ordering::Relaxed) + 1;
        Turns { number, beginning: Semaphore::new(AT_ONCE), bulk_queue: BulkQueue::new() }
    }

    pub fn note_request_for_host(&self) {
        self.note_request(0);
    }

    fn note_request(&self, number: u64) {
        if self.last.load(Ordering::Relaxed) != number {
            self.last.store(number, Ordering::Relaxed);
            self.crowded_until.store(milliseconds(self.began.elapsed() + IN_USE_FOR), Ordering::Relaxed);
        }
    }

    /// Waits until a cluster's request may begin. If other clusters are in use, returns the queue for its bulk work.
    pub async fn take_turn(&self, turns: &Turns) -> Option<BulkQueue> {
        self.note_request(turns.number);
        if milliseconds(self.began.elapsed()) >= self.crowded_until.load(Ordering::Relaxed) {
            return None;
        }
        let _turn = turns.beginning.acquire().await;
        tokio::task::yield_now().await;
        Some(turns.bulk_queue.clone())
    }
}

fn milliseconds(time: Duration) -> u64 {
    time.as_millis().try_into().unwrap_or(u64::MAX)
}
