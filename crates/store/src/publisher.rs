//! The part of the store that is the same for every back end: the published state, its history, and the watchers.

use std::sync::Arc;
use std::time::Instant;

use arc_swap::ArcSwap;
use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::guest::Overlays;
use crate::history::{History, weight};
use crate::quota::{BytesByNamespace, Quota};
use crate::record::Change;
use crate::snapshot::State;
use crate::txn::Draft;
use crate::watch::Watchers;
use crate::{Encryption, Options, Revision, RevisionError, Snapshot};

pub(crate) struct Publisher {
    /// Replaced only while `feed` is locked, so that the two agree for whoever holds that lock.
    state: ArcSwap<State>,
    pub feed: Mutex<ChangeFeed>,
    advanced: Notify,
    pub quota: Quota,
    pub encryption: Encryption,
    /// Locked before `feed`, and until a new state shows.
    pub overlays: Mutex<Overlays>,
}

pub(crate) struct ChangeFeed {
    pub history: History,
    pub watchers: Watchers,
}

impl ChangeFeed {
    /// Returns what has left history, which is best freed once the feed is unlocked.
    pub fn trim(&mut self) -> Vec<Change> {
        let dropped = self.history.trim(Instant::now());
        self.watchers.history_moved(dropped.iter().map(weight).sum(), self.history.floor(None, None));
        dropped
    }
}

impl Publisher {
    pub fn new(state: State, options: &Options) -> Arc<Self> {
        let held = BytesByNamespace::of_all(&state);
        Self::measured(state, held, options)
    }

    /// A publisher of a state whose size is known.
    pub fn measured(state: State, held: BytesByNamespace, options: &Options) -> Arc<Self> {
        let feed = ChangeFeed {
            history: History::new(state.revision, options),
            watchers: Watchers::new(state.indexed_fields.clone()),
        };
        let quota = Quota::new(options.quota, held);
        let state = ArcSwap::from_pointee(state);
        let encryption = options.encryption.clone();
        let (feed, overlays) = (Mutex::new(feed), Mutex::default());
        Arc::new(Self { state, feed, advanced: Notify::new(), quota, encryption, overlays })
    }

    /// The state, its size, and how many bytes have been written on the way there.
    pub fn measured_snapshot(&self) -> (Snapshot, BytesByNamespace, u64) {
        let _feed = self.feed.lock();
        let (held, written) = self.quota.measures();
        (self.snapshot(), held, written)
    }

    /// Drops the history that is too old, or beyond `most` bytes. Returns how many bytes are left.
    pub fn trim_history(&self, most: usize) -> usize {
        let mut feed = self.feed.lock();
        let dropped = [feed.trim(), feed.history.trim_to(most)];
        let bytes = feed.history.bytes();
        drop(feed);
        drop(dropped);
        bytes
    }

    pub fn snapshot(&self) -> Snapshot {
        Snapshot(self.state.load_full())
    }

    pub fn revision(&self) -> Revision {
        self.state.load().revision
    }

    /// Starts on the next state. A back end works on one draft at a time, and publishes or drops it.
    pub fn draft(&self) -> Draft {
        Draft { state: State::clone(&self.state.load()), changes: Vec::new() }
    }

    /// Shows a draft, which must be durable, to readers and watchers.
    pub fn publish(&self, Draft { state, changes }: Draft) {
        if state.revision == self.revision() {
            return;
        }
        let mut overlays = self.overlays.lock();
        overlays.pass_on(&changes);
        let mut feed = self.feed.lock();
        self.quota.count(&changes);
        // Watchers take no event that is ahead of the state, so the swap releases whole revisions to them.
        let to_wake = feed.watchers.offer(&changes);
        let replaced = self.state.swap(Arc::new(state));
        feed.history.extend(changes, Instant::now());
        let dropped = feed.trim();
        drop((feed, overlays));
        drop(replaced);
        to_wake.iter().for_each(|watcher| watcher.wake());
        self.advanced.notify_waiters();
        drop(dropped);
    }

    /// Replaces the state without the changes that lead to it. History starts afresh, and every watcher has lagged.
    pub fn start_over(&self, mut state: State) {
        self.quota.recount(&state);
        let mut overlays = self.overlays.lock();
        overlays.discard_all();
        let mut feed = self.feed.lock();
        state.revision = state.revision.max(self.revision());
        feed.watchers.cut_off(self.revision());
        feed.history.start_over(state.revision);
        self.state.store(Arc::new(state));
        drop((feed, overlays));
        self.advanced.notify_waiters();
    }

    pub async fn wait_for(&self, revision: Revision) {
        loop {
            let advanced = self.advanced.notified();
            if self.revision() >= revision {
                return;
            }
            advanced.await;
        }
    }

    /// Rebuilds one resource, or all of them, by undoing the later changes. With a namespace, the result is right only
    /// for that namespace.
    pub fn snapshot_at(
        &self,
        resource: Option<&str>,
        namespace: Option<&str>,
        revision: Revision,
    ) -> Result<Snapshot, RevisionError> {
        let mut feed = self.feed.lock();
        let latest = self.snapshot();
        if revision > latest.revision() {
            return Err(RevisionError::Future { current: latest.revision() });
        }
        feed.trim();
        feed.history.can_rebuild(resource, namespace, revision)?;
        // A snapshot that is right for all namespaces can be kept for other lists.
        let only = namespace.filter(|_| feed.history.can_rebuild(resource, None, revision).is_err());
        let base = feed.history.nearest(resource, revision).unwrap_or(&latest);
        let mut state = resource.map_or_else(|| State::clone(&base.0), |resource| base.0.only(resource));
        let last = resource.map_or(state.revision, |resource| state.changed_at(resource));
        let later: Vec<_> = (feed.history.after(resource, revision))
            .take_while(|change| change.revision <= last)
            .filter(|change| only.is_none_or(|namespace| change.key().namespace == namespace))
            .cloned()
            .collect();
        drop(feed);

        later.iter().rev().for_each(|change| state.undo(change));
        state.revision = revision;
        let snapshot = Snapshot(Arc::new(state));
        if !later.is_empty() && only.is_none() {
            self.feed.lock().history.remember(resource, snapshot.clone());
        }
        Ok(snapshot)
    }

    /// Ends the watches, once nothing more will be published.
    pub fn close(&self) {
        self.feed.lock().watchers.close();
    }
}
