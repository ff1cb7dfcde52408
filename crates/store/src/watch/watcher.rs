//! One watcher's queue and position. The publisher's feed is always locked before a watcher, never after.

use std::collections::VecDeque;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use parking_lot::{Mutex, MutexGuard};

use super::Event;
use crate::publisher::{ChangeFeed, Publisher};
use crate::record::Change;
use crate::{Record, Revision, Scope, WatchError};

/// A number of events and of bytes. Only a single revision ever exceeds one.
struct Limit {
    events: usize,
    bytes: usize,
}

impl Limit {
    fn reached(&self, events: usize, bytes: usize) -> bool {
        events >= self.events || bytes >= self.bytes
    }
}

/// How much may be queued for a watcher. Beyond that, it reads from history instead.
const QUEUE: Limit = Limit { events: 2048, bytes: 8 << 20 };
/// How much a watcher is handed at a time.
const BATCH: Limit = Limit { events: 256, bytes: 256 << 10 };
/// How many changes a watcher looks through before it lets writers have the lock.
const CATCH_UP_STRIDE: usize = 1024;

pub(crate) struct Watcher {
    /// None for every resource.
    pub(super) scope: Option<Scope>,
    after: Revision,
    inbox: Mutex<Inbox>,
}

#[derive(Default)]
struct Inbox {
    queue: VecDeque<Arc<Event>>,
    bytes: usize,
    /// Set while changes after this revision are to be read from history. Those offered meanwhile are ignored.
    behind: Option<Revision>,
    lagged: bool,
    closed: bool,
    waker: Option<Waker>,
}

impl Inbox {
    fn push(&mut self, event: Arc<Event>) {
        self.bytes += event.record().weight();
        self.queue.push_back(event);
    }

    fn first_revision(&self) -> Option<Revision> {
        self.queue.front().map(|event| event.revision)
    }

    /// Lets go of the queue, and remembers where it began.
    fn spill(&mut self) {
        self.behind = self.first_revision().map(Revision::previous).or(self.behind);
        self.queue = VecDeque::new();
        self.bytes = 0;
    }

    fn take_batch(&mut self, published: Revision) -> Vec<Arc<Event>> {
        let mut batch: Vec<Arc<Event>> = Vec::new();
        let mut bytes = 0;
        while let Some(event) = self.queue.pop_front_if(|event| {
            let same_revision = batch.last().is_some_and(|last| last.revision == event.revision);
            same_revision || (event.revision <= published && !BATCH.reached(batch.len(), bytes))
        }) {
            bytes += event.record().weight();
            batch.push(event);
        }
        self.bytes -= bytes;
        batch
    }
}

impl Watcher {
    pub(super) fn new(scope: Option<Scope>, after: Revision) -> Self {
        Self { scope, after, inbox: Mutex::new(Inbox { behind: Some(after), ..Inbox::default() }) }
    }

    fn resource(&self) -> Option<&str> {
        self.scope.as_ref().map(|scope| scope.resource.as_str())
    }

    /// The oldest revision after which history has all that is in scope.
    pub(super) fn floor(&self, feed: &ChangeFeed) -> Revision {
        let namespace = self.scope.as_ref().and_then(|scope| scope.namespace.as_deref());
        feed.history.floor(self.resource(), namespace)
    }

    pub(super) fn wants(&self, change: &Change) -> bool {
        let is_in_scope =
            |record: &Record| self.scope.as_ref().map_or(record.is_indexed(), |scope| scope.matches(record));
        change.revision > self.after && change.records().any(is_in_scope)
    }

    /// Queues an event that is about to be published, and tells whether it is the first one after `published`.
    pub(super) fn offer(&self, event: &Arc<Event>, published: Revision) -> bool {
        let mut inbox = self.inbox.lock();
        if inbox.behind.is_some() {
            return false;
        }
        let last = inbox.queue.back().map(|last| last.revision);
        if last != Some(event.revision) && QUEUE.reached(inbox.queue.len(), inbox.bytes) {
            inbox.spill();
        } else {
            inbox.push(event.clone());
        }
        last.is_none_or(|last| last <= published)
    }

    pub fn wake(&self) {
        let waker = self.inbox.lock().waker.take();
        waker.into_iter().for_each(Waker::wake);
    }

    /// Empties the queue if it has held an event of this revision, or an earlier one, all this time.
    pub(super) fn evict_through(&self, revision: Revision) {
        let mut inbox = self.inbox.lock();
        if inbox.first_revision().is_some_and(|first| first <= revision) {
            inbox.spill();
        }
    }

    pub(super) fn cut_off(&self, published: Revision) {
        let mut inbox = self.inbox.lock();
        inbox.behind.get_or_insert(published);
        inbox.lagged = true;
        drop(inbox);
        self.wake();
    }

    pub(super) fn close(&self) {
        self.inbox.lock().closed = true;
        self.wake();
    }

    /// The watch's answer, or none if it has to catch up first.
    pub(super) fn poll(
        &self,
        publisher: &Publisher,
        cx: &Context<'_>,
    ) -> Option<Poll<Result<Vec<Arc<Event>>, WatchError>>> {
        let mut inbox = self.inbox.lock();
        // Read under the lock: a publisher that swaps the state later is then sure to find the waker.
        let batch = inbox.take_batch(publisher.revision());
        if !batch.is_empty() {
            Some(Poll::Ready(Ok(batch)))
        } else if inbox.lagged {
            Some(Poll::Ready(Err(WatchError::Lagged)))
        } else if inbox.behind.is_some() {
            None
        } else if inbox.closed {
            Some(Poll::Ready(Err(WatchError::Closed)))
        } else {
            inbox.waker = Some(cx.waker().clone());
            Some(Poll::Pending)
        }
    }

    /// Reads from history until the queue is full, the watcher has caught up with the store, or it turns out to have
    /// lagged.
    pub(super) fn catch_up(&self, mut feed: MutexGuard<'_, ChangeFeed>) {
        while self.read_stride(&feed) {
            MutexGuard::bump(&mut feed);
        }
    }

    /// Tells whether to go on.
    fn read_stride(&self, feed: &ChangeFeed) -> bool {
        let mut inbox = self.inbox.lock();
        let Some(mut position) = inbox.behind else { return false };
        if position < self.floor(feed) {
            inbox.lagged = true;
            return false;
        }
        for (seen, change) in feed.history.after(self.resource(), position).enumerate() {
            let full = QUEUE.reached(inbox.queue.len(), inbox.bytes);
            if change.revision > position && (full || seen >= CATCH_UP_STRIDE) {
                inbox.behind = Some(position);
                return !full;
            }
            position = change.revision;
            if self.wants(change) {
                inbox.push(Event::new(change));
            }
        }
        inbox.behind = None;
        false
    }

    pub(super) fn progress(&self, publisher: &Publisher) -> Revision {
        let inbox = self.inbox.lock();
        let published = publisher.revision();
        let unread = inbox.first_revision().map(Revision::previous).or(inbox.behind);
        unread.map_or(published, |unread| unread.min(published)).max(self.after)
    }
}
