//! WATCH: what exists, if asked for, and then each change as the selectors see it.

use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use roadstead_model::Status;
use roadstead_store::{Event, Record, Revision, RevisionError, Scan, Watch};
use tokio::time::{Instant, Sleep, sleep_until};
use tokio_util::sync::WaitForCancellationFutureOwned;

use super::{Filter, ListOptions, VersionMatch, too_new, too_old};
use crate::definitions::Term;
use crate::{Api, Result, Settings, Target};

/// The longest that a client may ask a watch to last.
const MAX_TIMEOUT: Duration = Duration::from_secs(7 * 24 * 3600);

const BOOKMARK_INTERVAL: Duration = Duration::from_secs(60);

/// The last bookmark comes this long before the timeout, so that the client's next watch starts from a fresh version.
const LAST_BOOKMARK_LEAD: Duration = Duration::from_secs(2);

/// How many of the objects that exist are handed over at a time.
const INITIAL_BATCH: usize = 32;

/// Sending costs more than what is sent. So after an event that went to many watchers each of them rests, this long for
/// every one, and then sends together what has come meanwhile. No event is held back on a quiet watch.
const REST_PER_WATCHER: Duration = Duration::from_micros(100);
const MAX_REST: Duration = Duration::from_millis(25);
const MANY_WATCHERS: usize = 32;

/// One event of a watch.
#[derive(Debug)]
pub enum Notice {
    /// An object entered, changed within or left the selection.
    Object {
        /// Which of the three.
        kind: NoticeKind,
        /// The object; for one that left, as it last was within the selection.
        record: Record,
        /// The version to show it with.
        revision: Revision,
        /// The change, if `record` is its own, so that watchers can share its encodings.
        shared: Option<Arc<Event>>,
    },
    /// Everything up to this version has been sent.
    Bookmark {
        /// That version.
        revision: Revision,
        /// Whether this follows the objects that existed when the watch began.
        ends_initial_events: bool,
    },
    /// The watch cannot go on. Nothing follows.
    Error(Status),
}

/// What happened to an object, as the selectors see it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum NoticeKind {
    /// It exists, or has come to match.
    Added,
    /// It changed and still matches.
    Modified,
    /// It is gone, or no longer matches.
    Deleted,
}

impl NoticeKind {
    /// The event's `type`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Added => "ADDED",
            Self::Modified => "MODIFIED",
            Self::Deleted => "DELETED",
        }
    }
}

/// An open watch.
pub struct Watcher {
    filter: Filter,
    stage: Stage,
    /// Rings for the next bookmark, or at the deadline.
    alarm: Pin<Box<Sleep>>,
    deadline: Instant,
    bookmarks: bool,
    /// The version at which it began. A bookmark is sent only for a later one.
    origin: Revision,
    rests_until: Option<Instant>,
    retired: Pin<Box<WaitForCancellationFutureOwned>>,
    term: Option<Arc<Term>>,
}

enum Stage {
    Initial { existing: Box<Scan>, closing: Option<Notice>, then: Watch },
    Following(Watch),
    Failed(Status),
    Ended,
}

impl ListOptions {
    /// Refuses what makes no sense for a watch.
    pub fn check_for_watch(&self, settings: &Settings) -> Result<()> {
        let (streaming, matching) = (self.send_initial_events.is_some(), self.version_match.is_some());
        // A watch from no version is a streaming list, even if it does not say so.
        let is_implied = !streaming && self.revision.is_none_or(|revision| revision.0 == 0);
        Self::forbid(&[
            (
                "resourceVersionMatch",
                streaming && self.version_match != Some(VersionMatch::NotOlderThan),
                "sendInitialEvents requires setting resourceVersionMatch to NotOlderThan",
            ),
            (
                "resourceVersionMatch",
                matching && !streaming,
                "resourceVersionMatch is forbidden for watch unless sendInitialEvents is provided",
            ),
            (
                "resourceVersionMatch",
                (matching || is_implied) && self.token.is_some(),
                "resourceVersionMatch is forbidden when continue is provided",
            ),
            (
                "sendInitialEvents",
                streaming && !settings.watch_list,
                "sendInitialEvents is forbidden for watch unless the WatchList feature gate is enabled",
            ),
        ])
    }

    /// When a watch that starts now ends by itself. The default is random, so that clients spread over replicas.
    pub fn deadline(&self, settings: &Settings) -> Instant {
        let timeout = self.timeout.unwrap_or_else(|| settings.min_request_timeout.mul_f64(1.0 + fastrand::f64()));
        Instant::now() + timeout.min(MAX_TIMEOUT)
    }
}

impl Api {
    /// Watches a collection, or the one object that the target names.
    pub async fn watch(&self, target: &Target, options: &ListOptions) -> Result<Watcher> {
        let filter = Filter::new(target, &options.labels, &options.fields)?;
        options.check_for_watch(self.settings())?;
        self.store().note_reader(&target.resource.stored_as);
        let (stage, origin) = match self.first_stage(&filter, options).await {
            Ok(beginning) => beginning,
            Err(failure) => (Stage::Failed(failure), Revision(0)),
        };
        let deadline = options.deadline(self.settings());
        let retired = Box::pin(target.resource.retired.clone().cancelled_owned());
        let alarm = Box::pin(sleep_until(next_alarm(deadline, options.bookmarks)));
        let term = target.resource.defined.as_ref().map(|defined| defined.family.term.clone());
        Ok(Watcher {
            filter,
            stage,
            alarm,
            deadline,
            bookmarks: options.bookmarks,
            origin,
            rests_until: None,
            retired,
            term,
        })
    }

    /// How a watch begins, and at which version.
    async fn first_stage(&self, filter: &Filter, options: &ListOptions) -> Result<(Stage, Revision)> {
        let from = options.revision.filter(|revision| revision.0 > 0);
        let follow = |after| {
            self.store().watch(filter.scope().clone(), after).map_err(|error| match error {
                RevisionError::Gone { oldest } => too_old(after, oldest),
                RevisionError::Future { current } => too_new(after, current),
            })
        };
        match (options.send_initial_events, from) {
            (None | Some(false), Some(after)) => {
                self.store().reach_back(&filter.scope().resource, after).await;
                Ok((Stage::Following(follow(after)?), after))
            }
            (Some(false), None) => {
                let revision = self.reach(options.revision).await?.revision();
                Ok((Stage::Following(follow(revision)?), revision))
            }
            (Some(true), _) | (None, None) => {
                let snapshot = self.reach(options.revision).await?;
                let revision = snapshot.revision();
                let closing = options.bookmarks.then_some(Notice::Bookmark { revision, ends_initial_events: true });
                let existing = Box::new(snapshot.scan(filter.scope(), None));
                Ok((Stage::Initial { existing, closing, then: follow(revision)? }, revision))
            }
        }
    }
}

impl Watcher {
    /// The next events, or `None` once the watch has ended. A watcher that falls too far behind is ended too: its client
    /// resumes from the last version it saw, and learns then whether history still reaches that far.
    pub async fn next(&mut self) -> Option<Vec<Notice>> {
        if let Some(end) = self.rests_until.take() {
            sleep_until(end).await;
        }
        loop {
            let notices = match &mut self.stage {
                Stage::Following(watch) => {
                    let events = tokio::select! {
                        biased;
                        () = &mut self.retired => {
                            // The deletions that came before a definition's end are still owed.
                            let end = self.term.as_ref()?.ended_at()?;
                            let mut events = watch.next().now_or_never()?.ok()?;
                            events.retain(|event| event.revision <= end);
                            Some(events).filter(|events| !events.is_empty())?
                        }
                        () = &mut self.alarm => {
                            if self.alarm.deadline() >= self.deadline {
                                return None;
                            }
                            self.alarm.as_mut().reset(next_alarm(self.deadline, self.bookmarks));
                            let revision = watch.progress();
                            if revision <= self.origin {
                                continue;
                            }
                            return Some(vec![Notice::Bookmark { revision, ends_initial_events: false }]);
                        }
                        events = watch.next() => events.ok()?,
                    };
                    let audience = events.last().map_or(0, |event| event.audience());
                    self.rests_until = rest(audience).map(|rest| Instant::now() + rest);
                    if self.filter.needs_objects() {
                        Box::pin(sifted_events(&self.filter, events)).await
                    } else {
                        Ok(events.into_iter().filter_map(|event| notice(&self.filter, event, &[])).collect())
                    }
                }
                _ => match self.leave_stage()? {
                    notices if self.filter.needs_objects() => Box::pin(sifted_notices(&self.filter, notices)).await,
                    notices => Ok(notices),
                },
            };
            match notices {
                Ok(notices) if notices.is_empty() => {}
                Ok(notices) => return Some(notices),
                Err(status) => self.stage = Stage::Failed(status),
            }
        }
    }

    /// The events that need no waiting.
    fn leave_stage(&mut self) -> Option<Vec<Notice>> {
        match std::mem::replace(&mut self.stage, Stage::Ended) {
            Stage::Initial { mut existing, closing, then } => {
                let added = |record: Record| Notice::Object {
                    kind: NoticeKind::Added,
                    revision: record.revision(),
                    record,
                    shared: None,
                };
                let batch: Vec<_> =
                    existing.by_ref().filter(|it| self.filter.matches(it)).take(INITIAL_BATCH).map(added).collect();
                if batch.is_empty() {
                    self.stage = Stage::Following(then);
                    return Some(closing.into_iter().collect());
                }
                self.stage = Stage::Initial { existing, closing, then };
                Some(batch)
            }
            Stage::Failed(status) => Some(vec![Notice::Error(status)]),
            Stage::Following(_) | Stage::Ended => None,
        }
    }
}

fn rest(audience: usize) -> Option<Duration> {
    (audience >= MANY_WATCHERS).then(|| REST_PER_WATCHER.mul_f64(audience as f64).min(MAX_REST))
}

/// When a watch next sends a bookmark, or else its deadline.
pub fn next_alarm(deadline: Instant, bookmarks: bool) -> Instant {
    let now = Instant::now();
    let last_bookmark = deadline.checked_sub(LAST_BOOKMARK_LEAD).filter(|at| bookmarks && *at > now);
    last_bookmark.map_or(deadline, |last| last.min(now + BOOKMARK_INTERVAL))
}

async fn sifted_events(filter: &Filter, events: Vec<Arc<Event>>) -> Result<Vec<Notice>> {
    let mut notices = Vec::new();
    for event in events {
        let mut refused: Vec<_> = event.previous.iter().chain(&event.current).cloned().collect();
        let chosen = filter.sift(refused.clone()).await?;
        refused.retain(|record| !chosen.contains(record));
        notices.extend(notice(filter, event, &refused));
    }
    Ok(notices)
}

async fn sifted_notices(filter: &Filter, mut notices: Vec<Notice>) -> Result<Vec<Notice>> {
    let record = |notice: &Notice| if let Notice::Object { record, .. } = notice { Some(record.clone()) } else { None };
    let chosen = filter.sift(notices.iter().filter_map(record).collect()).await?;
    notices.retain(|notice| record(notice).is_none_or(|record| chosen.contains(&record)));
    Ok(notices)
}

/// `refused` are the event's records that did not pass the filter's sieve.
fn notice(filter: &Filter, event: Arc<Event>, refused: &[Record]) -> Option<Notice> {
    let selected = |record: &Option<Record>| {
        record.clone().filter(|it| filter.scope().matches(it) && filter.matches(it) && !refused.contains(it))
    };
    let (kind, record, is_own) = match (selected(&event.previous), selected(&event.current)) {
        (None, None) => return None,
        (None, Some(current)) => (NoticeKind::Added, current, true),
        (Some(_), Some(current)) => (NoticeKind::Modified, current, true),
        (Some(previous), None) => (NoticeKind::Deleted, previous, event.current.is_none()),
    };
    Some(Notice::Object { kind, record, revision: event.revision, shared: is_own.then_some(event) })
}
