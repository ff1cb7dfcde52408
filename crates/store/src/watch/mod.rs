//! Following the changes in a scope.
//!
//! A watcher that keeps up is handed shared events through a short queue. One that starts in the past, or whose queue
//! overflows, holds only a position and reads on from history. It has lagged once history has passed that position.

mod registry;
mod watcher;

use std::future::poll_fn;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};
use std::task::{Context, Poll};

use bytes::Bytes;

pub(crate) use self::registry::Watchers;
use self::watcher::Watcher;
use crate::publisher::Publisher;
use crate::record::Change;
use crate::{Key, Record, Revision, RevisionError, Scope, WatchError};

/// What one revision did to one key.
#[derive(Debug)]
pub struct Event {
    /// The revision of the change.
    pub revision: Revision,
    /// The record before it; none if it was created.
    pub previous: Option<Record>,
    /// The record after it; none if it was deleted.
    pub current: Option<Record>,
    encoded: [OnceLock<Bytes>; Self::SLOTS],
    audience: AtomicUsize,
}

impl Event {
    /// How many encodings an event can hold.
    pub const SLOTS: usize = 2;

    fn new(change: &Change) -> Arc<Self> {
        let Change { revision, previous, current, .. } = change.clone();
        Arc::new(Self { revision, previous, current, encoded: Default::default(), audience: AtomicUsize::new(0) })
    }

    /// The key that changed.
    pub fn key(&self) -> &Key {
        self.record().key()
    }

    /// The current record, or the last one if it was deleted.
    pub fn record(&self) -> &Record {
        self.current.as_ref().or(self.previous.as_ref()).expect("an event has a record")
    }

    /// How many watchers it was offered to as it happened; none, if it was read from history.
    pub fn audience(&self) -> usize {
        self.audience.load(Ordering::Relaxed)
    }

    /// Room for an encoding that the watchers who receive this event share. History does not keep it.
    ///
    /// # Panics
    /// If `slot` is not below [`Event::SLOTS`].
    pub fn encoded(&self, slot: usize) -> &OnceLock<Bytes> {
        &self.encoded[slot]
    }
}

/// The changes in a scope, each once and in order.
pub struct Watch {
    publisher: Arc<Publisher>,
    watcher: Arc<Watcher>,
    has_yielded: bool,
}

impl Watch {
    pub(crate) fn start(
        publisher: &Arc<Publisher>,
        scope: Option<Scope>,
        after: Revision,
    ) -> Result<Self, RevisionError> {
        let watcher = Arc::new(Watcher::new(scope, after));
        let mut feed = publisher.feed.lock();
        feed.trim();
        let oldest = watcher.floor(&feed);
        if after < oldest {
            return Err(RevisionError::Gone { oldest });
        }
        feed.watchers.add(&watcher);
        // Done at once, or a watcher with nothing to replay would lag if history moved on before its first read.
        watcher.catch_up(feed);
        Ok(Self { publisher: publisher.clone(), watcher, has_yielded: false })
    }

    /// Waits for the next events: at least one, and all that are in scope of each revision among them.
    ///
    /// Dropping the future loses nothing. When an event arrives, the store's snapshot already shows it.
    pub async fn next(&mut self) -> Result<Vec<Arc<Event>>, WatchError> {
        poll_fn(|cx| self.poll_next(cx)).await
    }

    /// [`next`](Self::next), for hand-written futures and streams.
    pub fn poll_next(&mut self, cx: &mut Context<'_>) -> Poll<Result<Vec<Arc<Event>>, WatchError>> {
        loop {
            match self.watcher.poll(&self.publisher, cx) {
                // A loop that opens watch after watch would otherwise keep its thread, and never learn that it is cancelled.
                Some(Poll::Ready(Err(WatchError::Closed))) if !std::mem::replace(&mut self.has_yielded, true) => {
                    cx.waker().wake_by_ref();
                    return Poll::Pending;
                }
                Some(answer) => return answer,
                None => self.watcher.catch_up(self.publisher.feed.lock()),
            }
        }
    }

    /// A revision up to which every event has been handed over, and from which a new watch could go on.
    ///
    /// It follows the store's revision while there is nothing to read, and is never before the watch's start.
    pub fn progress(&self) -> Revision {
        self.watcher.progress(&self.publisher)
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        self.publisher.feed.lock().watchers.remove(&self.watcher);
    }
}
