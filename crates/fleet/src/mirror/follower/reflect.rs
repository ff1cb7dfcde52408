//! One list of a member's objects and the watches that follow it, until something breaks.

use std::collections::{HashMap, HashSet};
use std::convert::Infallible;
use std::sync::atomic::Ordering;
use std::time::Duration;

use futures_util::FutureExt;
use roadstead_model::{Status, Value};
use roadstead_outbound::{ApiClient, ApiError, Event, EventKind, Events, escape};
use tokio::time::{Instant, sleep_until, timeout_at};

use super::{Break, Follower, RELOAD_PATIENCE, SOUND_WATCH, Task};
use crate::mirror::State;
use crate::mirror::entry::Mirrored;
use crate::mirror::standing::Correction;

/// The least time between two rounds of announcing thin records again.
const DEBT_INTERVAL: Duration = Duration::from_secs(5);
/// How many objects may be ahead of the watch.
const MAX_AHEAD: usize = 10_000;
/// How many seconds a watch lasts. Its timely end is the only sign that a quiet watch still works, since members differ
/// in the bookmarks that they send.
const WATCH_SECONDS: std::ops::Range<u64> = 30..45;
/// The same after a stall, when callers are warned until that sign.
const TRIAL_SECONDS: u64 = 2;
/// How late that end may come.
const GRACE: Duration = Duration::from_secs(15);

impl Follower {
    /// Sets `current_since` once the first watch is open.
    pub(super) async fn list_and_watch(
        &mut self,
        client: &ApiClient,
        task: &Task,
        current_since: &mut Option<Instant>,
    ) -> Result<Infallible, Break> {
        let mut version = self.list(client, task).await?;
        let path = task.source.offered.path("", "");
        loop {
            let seconds = if self.stalled_since.is_some() { TRIAL_SECONDS } else { fastrand::u64(WATCH_SECONDS) };
            let began = Instant::now();
            let overdue = began + Duration::from_secs(seconds) + GRACE;
            let query = format!("watch=true&allowWatchBookmarks=true&timeoutSeconds={seconds}");
            let url = format!("{path}?{query}&resourceVersion={}", escape(&version));
            let events = timeout_at(overdue, client.watch(&url)).await.map_err(|_| Break::Stall)??;
            current_since.get_or_insert_with(Instant::now);
            self.announce_watching(task);
            self.take_in(events, task, &mut version, overdue).await?;
            if began.elapsed() < SOUND_WATCH {
                return Err(Status::unavailable("its watch ends at once").into());
            }
            self.stalled_since = None;
        }
    }

    /// Returns the list's version.
    async fn list(&mut self, client: &ApiClient, task: &Task) -> Result<String, ApiError> {
        // The member's versions may have started afresh.
        while self.corrections.try_recv().is_ok() {}
        (self.ahead, self.ahead_until) = Default::default();
        // This list answers a stall that was reported meanwhile.
        self.feed.stall.notified().now_or_never();
        self.part.encoder = self.part.mirror.encoder();

        let (mut pages, mut present) = (task.source.pages(client, "", ""), HashSet::new());
        while let Some(objects) = pages.next().await? {
            // In one go, or every member's page would be held as a tree at the same time, at several times its size.
            let take_in = async {
                for object in objects {
                    present.insert(self.part.key(&object));
                    self.put(task, object).await;
                }
            };
            tokio::task::coop::unconstrained(take_in).await;
        }
        self.part.remove_all_but(&present).await;
        self.feed.position.store(pages.version.parse().unwrap_or(0), Ordering::Release);
        self.has_loaded = true;
        self.announce_complete(State::Loading { until: Instant::now() + RELOAD_PATIENCE });
        Ok(pages.version)
    }

    async fn take_in(
        &mut self,
        mut events: Events,
        task: &Task,
        version: &mut String,
        overdue: Instant,
    ) -> Result<(), Break> {
        let (name, mirror) = (self.part.member.name.clone(), self.part.mirror.clone());
        let (mut debts, mut fields) = (mirror.debts.subscribe(), mirror.fields.subscribe());
        let (mut overdue, mut payday) = (std::pin::pin!(sleep_until(overdue)), Instant::now());
        let (kept_fields, feed) = (self.part.encoder.custom.len(), self.feed.clone());
        loop {
            let owed = async {
                drop(debts.wait_for(|debts| debts.contains(&name)).await);
                sleep_until(payday).await;
            };
            let has_new_field = async { drop(fields.wait_for(|fields| fields.len() > kept_fields).await) };
            tokio::select! {
                event = events.next() => {
                    let Some(event) = event? else { return Ok(()) };
                    event.object.resource_version().clone_into(version);
                    self.take_event(task, event).await?;
                    if self.stalled_since.take().is_some() {
                        self.announce_watching(task);
                    }
                }
                Some(correction) = self.corrections.recv() => self.correct(correction).await,
                _ = self.changes.changed() => {
                    let seen = self.part.member.clone();
                    if self.refresh().await && self.part.member != seen && self.part.member.epoch == seen.epoch {
                        self.announce_watching(task);
                    }
                }
                () = owed, if task.stranded_since.is_none() => {
                    mirror.debts.send_if_modified(|debts| debts.remove(&name));
                    payday = Instant::now() + DEBT_INTERVAL;
                    self.part.reissue(&self.part.member, self.part.records().filter(Mirrored::is_thin)).await;
                }
                () = has_new_field => return Err(Break::NewField),
                () = feed.stall.notified() => return Err(Break::Stall),
                () = &mut overdue => return Err(Break::Stall),
            }
        }
    }

    async fn take_event(&mut self, task: &Task, Event { kind, object }: Event) -> Result<(), Status> {
        let (key, version) = (self.part.key(&object), object.resource_version().parse().unwrap_or(0));
        match kind {
            EventKind::Bookmark => {}
            _ if self.ahead.get(&key).is_some_and(|corrected| version <= *corrected) => {}
            EventKind::Added | EventKind::Modified => self.put(task, task.source.convert(object).await?).await,
            EventKind::Deleted => self.part.remove(key).await,
        }
        self.feed.position.store(version, Ordering::Release);
        if version >= self.ahead_until {
            self.ahead = HashMap::new();
        }
        if task.stranded_since.is_some() && kind == EventKind::Deleted {
            self.announce_watching(task);
        }
        Ok(())
    }

    async fn put(&self, task: &Task, object: Value) {
        match task.stranded_since {
            None => self.part.put(object).await,
            Some(_) => drop(self.part.remove_namesake(&object).await),
        }
    }

    async fn correct(&mut self, Correction { key, object, version, done }: Correction) {
        let position = self.feed.position.load(Ordering::Acquire);
        let known = self.ahead.get(&key).copied().unwrap_or(position);
        if position > 0 && version > known.max(position) && self.ahead.len() < MAX_AHEAD {
            self.ahead.insert(key.clone(), version);
            self.ahead_until = self.ahead_until.max(version);
            match object {
                Some(object) => self.part.put(object).await,
                None => self.part.remove(key).await,
            }
        }
        done.send(()).ok();
    }
}
