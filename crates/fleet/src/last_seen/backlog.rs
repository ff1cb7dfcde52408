//! Lets an answer wait until what it shows is stored.
//!
//! If the hub and a member fail together, the next list is made from the store. An informer would take each object that
//! it was shown, and that is missing there, for deleted.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use roadstead_store::Revision;
use tokio::sync::{Notify, watch};
use tokio::time::timeout;

/// How long an answer waits for the store.
const TIMEOUT: Duration = Duration::from_secs(1);

/// The changes of one mirror, or of one member's grants, that the store does not have yet.
#[derive(Default)]
pub(crate) struct Backlog(watch::Sender<Oldest>);

/// The version of the oldest change at each stage.
#[derive(Default)]
struct Oldest {
    waiting: Option<Revision>,
    being_written: Option<Revision>,
}

impl Oldest {
    fn is_after(&self, version: Revision) -> bool {
        [self.waiting, self.being_written].into_iter().flatten().all(|oldest| oldest > version)
    }
}

impl Backlog {
    /// Notes a change that answers show from this version on.
    pub fn note(&self, version: Revision) {
        self.0.send_if_modified(|oldest| {
            oldest.waiting = Some(oldest.waiting.map_or(version, |waiting| waiting.min(version)));
            false
        });
    }

    /// Notes a change that bears on answers of any version.
    pub fn note_for_all(&self) {
        self.note(Revision(0));
    }

    /// Says that the noted changes are about to be written. False if there are none.
    pub(super) fn begin_write(&self) -> bool {
        self.0.send_if_modified(|oldest| {
            oldest.being_written = oldest.waiting.take();
            oldest.being_written.is_some()
        })
    }

    pub(super) fn end_write(&self) {
        self.0.send_if_modified(|oldest| oldest.being_written.take().is_some());
    }
}

/// Lets answers ask the journal writer for a round at once, and tells them when waiting for it is useless.
#[derive(Default)]
pub(crate) struct FlushSignal {
    pub(super) is_waiting: Notify,
    /// Set while the store refuses writes or is slow. Reads then go on without it.
    pub(super) is_store_failing: AtomicBool,
}

impl FlushSignal {
    /// Waits a moment for the store to have all that an answer with this version shows.
    pub async fn store_through(&self, version: Revision, mut behind: Vec<&Backlog>) {
        behind.retain(|backlog| !backlog.0.borrow().is_after(version));
        if behind.is_empty() || self.is_store_failing.load(Ordering::Relaxed) {
            return;
        }
        self.is_waiting.notify_one();
        let stored = async {
            for backlog in behind {
                backlog.0.subscribe().wait_for(|oldest| oldest.is_after(version)).await.ok();
            }
        };
        if timeout(TIMEOUT, stored).await.is_err() {
            self.is_store_failing.store(true, Ordering::Relaxed);
        }
    }
}
