//! One virtual cluster that is open, from its creation or last reset on.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use roadstead_store::Revision;
use roadstead_store::guest::{Guest, Image};
use tokio::time::Instant;

use super::waking::Awake;
use crate::stored::{Idle, Progress};

pub(crate) struct Instance {
    pub guest: Arc<Guest>,
    pub(super) presence: Mutex<Presence>,
    /// Held while an API is being built for it.
    pub(super) waking: tokio::sync::Mutex<()>,
    pub(super) progress: Mutex<Progress>,
}

/// Whether a cluster is awake, and in use.
pub(super) struct Presence {
    pub awake: Option<Arc<Awake>>,
    /// How many requests are open, the server's own among them.
    pub visits: usize,
    /// How many of those are clients'.
    pub uses: usize,
    /// When the last request ended, and the last of a client.
    pub last_visit: Instant,
    pub last_use: Option<Instant>,
    pub fell_asleep: Option<Instant>,
}

impl Instance {
    pub(super) fn new(guest: Guest, progress: Progress) -> Arc<Self> {
        let presence =
            Presence { awake: None, visits: 0, uses: 0, last_visit: Instant::now(), last_use: None, fell_asleep: None };
        Arc::new(Self {
            guest: Arc::new(guest),
            presence: Mutex::new(presence),
            waking: Default::default(),
            progress: Mutex::new(progress),
        })
    }

    /// Counts something other than a request as a use, for the time to live.
    pub fn note_use(&self) {
        let (mut presence, now) = (self.presence.lock(), Instant::now());
        (presence.last_visit, presence.last_use) = (now, Some(now));
    }

    /// How long ago a client last used it, if one has since it was opened.
    pub(super) fn unused_for(&self) -> Option<Duration> {
        let presence = self.presence.lock();
        if presence.uses > 0 { Some(Duration::ZERO) } else { presence.last_use.map(|last| last.elapsed()) }
    }

    /// Its contents, and what a cluster that starts from them need not do again.
    pub fn capture(&self) -> (Arc<Image>, Progress) {
        let image = self.guest.capture();
        let (Progress { established_by, idle }, last_write) = (self.progress.lock().clone(), self.guest.last_write());
        let is_unchanged = self.guest.store().revision() == image.snapshot().revision();
        let idle = idle.filter(|idle| is_unchanged && idle.last_write == last_write);
        (image, Progress { established_by, idle: idle.map(|idle| Idle { last_write: Revision::default(), ..idle }) })
    }
}
