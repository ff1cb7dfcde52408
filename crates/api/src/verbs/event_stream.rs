//! What every watch does, whichever store it reads: the objects that exist, then each change, bookmarks, and a deadline.

use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use roadstead_model::Status;
use roadstead_store::{Event, Record, Revision, Scan, Watch};
use tokio::time::{Instant, Sleep, sleep_until};

use super::ListOptions;
use crate::Settings;

const BOOKMARK_INTERVAL: Duration = Duration::from_secs(60);

/// The last bookmark comes this long before the timeout, so that the client's next watch starts from a fresh version.
const LAST_BOOKMARK_LEAD: Duration = Duration::from_secs(2);

/// One event of a watch.
#[derive(Debug)]
pub enum WatchEvent {
    /// An object entered, changed within or left the selection.
    Object {
        /// Whether the object was added, modified or deleted.
        kind: EventType,
        /// The object; for one that left, as it last was within the selection.
        record: Record,
        /// The `resourceVersion` to send the object with.
        revision: Revision,
        /// The store's event, if `record` is its record, so that watchers can share its encodings.
        shared: Option<Arc<Event>>,
    },
    /// Everything up to this version has been sent.
    Bookmark {
        /// The `resourceVersion` of the bookmark.
        revision: Revision,
        /// Whether this follows the objects that existed when the watch began.
        ends_initial_events: bool,
    },
    /// The watch cannot go on. Nothing follows.
    Error(Status),
}

/// What happened to an object, as the selectors see it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum EventType {
    /// The object exists, or has come to match the selectors.
    Added,
    /// The object changed and still matches the selectors.
    Modified,
    /// The object is gone, or no longer matches the selectors.
    Deleted,
}

impl EventType {
    /// The event's `type`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Added => "ADDED",
            Self::Modified => "MODIFIED",
            Self::Deleted => "DELETED",
        }
    }
}

impl WatchEvent {
    /// The event for an object that exists when the watch begins.
    pub fn existing(record: Record) -> Self {
        Self::Object { kind: EventType::Added, revision: record.revision(), record, shared: None }
    }

    /// The event for a change, unless the object is outside the selection both before and after it.
    pub fn of_change(change: Arc<Event>, is_selected: impl Fn(&Record) -> bool) -> Option<Self> {
        let selected = |record: &Option<Record>| record.as_ref().filter(|record| is_selected(record)).cloned();
        let (kind, record, is_own) = match (selected(&change.previous), selected(&change.current)) {
            (None, None) => return None,
            (None, Some(current)) => (EventType::Added, current, true),
            (Some(_), Some(current)) => (EventType::Modified, current, true),
            (Some(previous), None) => (EventType::Deleted, previous, change.current.is_none()),
        };
        Some(Self::Object { kind, record, revision: change.revision, shared: is_own.then_some(change) })
    }

    /// Keeps this watcher's encoding of the event to itself.
    #[must_use]
    pub fn unshared(mut self) -> Self {
        if let Self::Object { shared, .. } = &mut self {
            *shared = None;
        }
        self
    }
}

/// What a watch has next, before any selector has seen it.
pub enum WatchBatch {
    /// Some of the objects that existed when the watch began.
    Existing(Vec<Record>),
    /// Changes, in order.
    Changes(Vec<Arc<Event>>),
    /// A bookmark that is due.
    Bookmark(WatchEvent),
}

/// The state of one watch: its initial events, then changes and bookmarks, until its deadline.
pub struct EventStream {
    phase: WatchPhase,
    changes: Watch,
    /// The revision at which the watch began. A bookmark is sent only for a later one.
    origin: Revision,
    bookmarks: bool,
    /// The timer for the next bookmark, or for the deadline.
    alarm: Pin<Box<Sleep>>,
    deadline: Instant,
}

enum WatchPhase {
    /// These objects have yet to be announced.
    Existing(Box<Scan>),
    /// Changes are passed on as they come.
    Following,
}

impl EventStream {
    /// A watch that announces `existing`, which is the state at `origin`, and then follows the `changes` since.
    pub fn new(
        existing: Option<Scan>,
        changes: Watch,
        origin: Revision,
        options: &ListOptions,
        settings: &Settings,
    ) -> Self {
        let deadline = options.deadline(settings);
        Self {
            phase: existing.map_or(WatchPhase::Following, |scan| WatchPhase::Existing(Box::new(scan))),
            changes,
            origin,
            bookmarks: options.bookmarks,
            alarm: Box::pin(sleep_until(next_alarm(deadline, options.bookmarks))),
            deadline,
        }
    }

    /// The revision up to which the stream has handed over every change.
    pub fn progress(&self) -> Revision {
        self.changes.progress()
    }

    /// The next part of the initial state, which needs no waiting. `None` once all of that has been handed over.
    pub fn next_existing(&mut self, most: usize, is_selected: impl Fn(&Record) -> bool) -> Option<WatchBatch> {
        let WatchPhase::Existing(scan) = &mut self.phase else { return None };
        let records: Vec<_> = scan.by_ref().filter(is_selected).take(most).collect();
        if !records.is_empty() {
            return Some(WatchBatch::Existing(records));
        }
        self.phase = WatchPhase::Following;
        let end = WatchEvent::Bookmark { revision: self.origin, ends_initial_events: true };
        self.bookmarks.then_some(WatchBatch::Bookmark(end))
    }

    /// Waits for changes or a bookmark. It may be cancelled, and loses nothing then.
    ///
    /// `None` at the deadline, and for a watch that has fallen too far behind. Its client resumes from the last version
    /// that it saw, and learns then whether history still reaches that far.
    pub async fn next_change(&mut self) -> Option<WatchBatch> {
        loop {
            tokio::select! {
                biased;
                () = &mut self.alarm => {}
                changes = self.changes.next() => return changes.ok().map(WatchBatch::Changes),
            }
            if self.alarm.deadline() >= self.deadline {
                return None;
            }
            self.alarm.as_mut().reset(next_alarm(self.deadline, self.bookmarks));
            let revision = self.changes.progress();
            if revision > self.origin {
                return Some(WatchBatch::Bookmark(WatchEvent::Bookmark { revision, ends_initial_events: false }));
            }
        }
    }

    /// The changes up to `end` that have arrived already, for a watch that is about to end.
    pub(super) fn drain(&mut self, end: Revision) -> Option<WatchBatch> {
        let mut changes = self.changes.next().now_or_never()?.ok()?;
        changes.retain(|change| change.revision <= end);
        (!changes.is_empty()).then_some(WatchBatch::Changes(changes))
    }
}

/// When a watch next sends a bookmark, or else its deadline.
fn next_alarm(deadline: Instant, bookmarks: bool) -> Instant {
    let now = Instant::now();
    let last_bookmark = deadline.checked_sub(LAST_BOOKMARK_LEAD).filter(|at| bookmarks && *at > now);
    last_bookmark.map_or(deadline, |last| last.min(now + BOOKMARK_INTERVAL))
}
