//! One list of a member's objects and the watches that follow it, until something breaks.

use std::collections::{HashMap, HashSet};
use std::convert::Infallible;
use std::sync::atomic::Ordering;
use std::time::Duration;

use futures_util::FutureExt;
use roadstead_model::{Status, Value};
use roadstead_outbound::{ApiClient, ApiError, Event, EventKind, Events, escape};
use tokio::time::{Instant, sleep_until, timeout_at};

use super::{MirrorReflector, RELOAD_TIMEOUT, ReflectorTarget, SOUND_WATCH, WatchEnd};
use crate::mirror::SyncState;
use crate::mirror::entry::Mirrored;
use crate::mirror::sync_status::Correction;

/// The least time between two rounds of sending thin records to watchers again.
const RESEND_INTERVAL: Duration = Duration::from_secs(5);
/// How many objects may be ahead of the watch.
const MAX_AHEAD: usize = 10_000;
/// How many seconds a watch lasts. Its timely end is the only sign that a quiet watch still works, since members differ
/// in the bookmarks that they send.
const WATCH_SECONDS: std::ops::Range<u64> = 30..45;
/// How many seconds the first watch after a stall lasts. Callers are warned until it has brought an event or ended on
/// time.
const TRIAL_SECONDS: u64 = 2;
/// How long after its timeout a watch may end before it counts as stalled.
const GRACE: Duration = Duration::from_secs(15);

impl MirrorReflector {
    /// Lists, and then watches until something breaks. Sets `current_since` once the first watch is open.
    pub(super) async fn list_and_watch(
        &mut self,
        client: &ApiClient,
        target: &ReflectorTarget,
        current_since: &mut Option<Instant>,
    ) -> Result<Infallible, WatchEnd> {
        let mut version = self.list(client, target).await?;
        let path = target.source.api_resource.path("", "");
        loop {
            let seconds = if self.stalled_since.is_some() { TRIAL_SECONDS } else { fastrand::u64(WATCH_SECONDS) };
            let began = Instant::now();
            let overdue = began + Duration::from_secs(seconds) + GRACE;
            let query = format!("watch=true&allowWatchBookmarks=true&timeoutSeconds={seconds}");
            let url = format!("{path}?{query}&resourceVersion={}", escape(&version));
            let events = timeout_at(overdue, client.watch(&url)).await.map_err(|_| WatchEnd::Stall)??;
            current_since.get_or_insert_with(Instant::now);
            self.announce_watching(target);
            self.take_in(events, target, &mut version, overdue).await?;
            if began.elapsed() < SOUND_WATCH {
                return Err(Status::unavailable("its watch ends at once").into());
            }
            self.stalled_since = None;
        }
    }

    /// Replaces the partition's objects with those of a new list, and returns the list's version.
    async fn list(&mut self, client: &ApiClient, target: &ReflectorTarget) -> Result<String, ApiError> {
        // The member's versions may have started afresh.
        while self.corrections.try_recv().is_ok() {}
        self.ahead = HashMap::new();
        self.ahead_until = 0;
        // This list answers a stall that was reported meanwhile.
        self.handle.stall.notified().now_or_never();
        self.partition.encoder = self.partition.mirror.encoder();

        let mut pages = target.source.pages(client, "", "");
        let mut present = HashSet::new();
        while let Some(objects) = pages.next().await? {
            // The page is stored without yielding. Otherwise every member's page would be held as a tree at once, at
            // several times its size.
            let take_in = async {
                for object in objects {
                    present.insert(self.partition.key(&object));
                    self.put(target, object).await;
                }
            };
            tokio::task::coop::unconstrained(take_in).await;
        }
        self.partition.remove_all_but(&present).await;
        self.handle.position.store(pages.version().parse().unwrap_or(0), Ordering::Release);
        self.has_loaded = true;
        self.announce_complete(SyncState::Loading { until: Instant::now() + RELOAD_TIMEOUT });
        Ok(pages.version().into())
    }

    /// Applies the events of one watch, and the corrections that requests send meanwhile, until the watch ends.
    async fn take_in(
        &mut self,
        mut events: Events,
        target: &ReflectorTarget,
        version: &mut String,
        overdue: Instant,
    ) -> Result<(), WatchEnd> {
        let name = self.partition.member.name.clone();
        let mirror = self.partition.mirror.clone();
        let mut missing_bodies = mirror.missing_bodies.subscribe();
        let mut fields = mirror.fields.subscribe();
        let mut overdue = std::pin::pin!(sleep_until(overdue));
        let mut next_resend = Instant::now();
        let kept_fields = self.partition.encoder.custom.len();
        let handle = self.handle.clone();
        loop {
            let resend_is_due = async {
                missing_bodies.wait_for(|clusters| clusters.contains(&name)).await.ok();
                sleep_until(next_resend).await;
            };
            let has_new_field = async {
                fields.wait_for(|fields| fields.len() > kept_fields).await.ok();
            };
            tokio::select! {
                event = events.next() => {
                    let Some(event) = event? else { return Ok(()) };
                    event.object.resource_version().clone_into(version);
                    self.take_event(target, event).await?;
                    if self.stalled_since.take().is_some() {
                        self.announce_watching(target);
                    }
                }
                Some(correction) = self.corrections.recv() => self.correct(correction).await,
                _ = self.changes.changed() => {
                    let seen = self.partition.member.clone();
                    if self.refresh().await && self.partition.member != seen && self.partition.member.epoch == seen.epoch {
                        self.announce_watching(target);
                    }
                }
                () = resend_is_due, if target.stranded_since.is_none() => {
                    mirror.missing_bodies.send_if_modified(|clusters| clusters.remove(&name));
                    next_resend = Instant::now() + RESEND_INTERVAL;
                    self.partition.reissue(&self.partition.member, self.partition.records().filter(Mirrored::is_thin)).await;
                }
                () = has_new_field => return Err(WatchEnd::NewField),
                () = handle.stall.notified() => return Err(WatchEnd::Stall),
                () = &mut overdue => return Err(WatchEnd::Stall),
            }
        }
    }

    async fn take_event(&mut self, target: &ReflectorTarget, Event { kind, object }: Event) -> Result<(), Status> {
        let key = self.partition.key(&object);
        let version = object.resource_version().parse().unwrap_or(0);
        match kind {
            EventKind::Bookmark => {}
            _ if self.ahead.get(&key).is_some_and(|corrected| version <= *corrected) => {}
            EventKind::Added | EventKind::Modified => self.put(target, target.source.convert(object).await?).await,
            EventKind::Deleted => self.partition.remove(key).await,
        }
        self.handle.position.store(version, Ordering::Release);
        if version >= self.ahead_until {
            self.ahead = HashMap::new();
        }
        if target.stranded_since.is_some() && kind == EventKind::Deleted {
            self.announce_watching(target);
        }
        Ok(())
    }

    async fn put(&self, target: &ReflectorTarget, object: Value) {
        match target.stranded_since {
            None => self.partition.put(object).await,
            Some(_) => {
                self.partition.remove_namesake(&object).await;
            }
        }
    }

    /// Stores an object that a request has read from the member, if the watch has yet to bring that version.
    async fn correct(&mut self, Correction { key, object, version, done }: Correction) {
        let position = self.handle.position.load(Ordering::Acquire);
        let known = self.ahead.get(&key).copied().unwrap_or(position);
        if position > 0 && version > known.max(position) && self.ahead.len() < MAX_AHEAD {
            self.ahead.insert(key.clone(), version);
            self.ahead_until = self.ahead_until.max(version);
            match object {
                Some(object) => self.partition.put(object).await,
                None => self.partition.remove(key).await,
            }
        }
        done.send(()).ok();
    }
}
