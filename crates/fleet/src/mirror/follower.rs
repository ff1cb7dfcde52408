//! Keeps one member's part of a mirror up to date: a list, then watches.
//!
//! After any break it lists again and writes the differences. A member may have been restored from a backup meanwhile, and
//! would accept a version that it has never issued.

use std::collections::HashSet;
use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use roadstead_model::time::Timestamp;
use roadstead_model::{Status, Str, Value};
use roadstead_outbound::{ApiClient, ApiError, EventKind, Events, escape};
use roadstead_store::Key;
use tokio::sync::watch;
use tokio::time::{Instant, sleep, sleep_until};

use super::entry::{self, Mirrored};
use super::source::Source;
use super::{LOAD_PATIENCE, Mirror, Standing, State};
use crate::{Fleet, Member, Members};

/// How long requests wait for objects that they could also be given as last seen.
const RELOAD_PATIENCE: Duration = Duration::from_secs(2);
const FIRST_RETRY: Duration = Duration::from_millis(250);
const LAST_RETRY: Duration = Duration::from_secs(8);
/// A watch that ends sooner than this is not simply started again.
const SOUND_WATCH: Duration = Duration::from_secs(1);
/// The least time between two rounds of announcing thin records again.
const DEBT_INTERVAL: Duration = Duration::from_secs(5);

struct Follower {
    fleet: Fleet,
    mirror: Arc<Mirror>,
    /// As the records reflect it.
    member: Arc<Member>,
    changes: watch::Receiver<Members>,
    has_loaded: bool,
}

/// Returns when the member has left and its objects are gone.
pub(super) async fn run(fleet: Fleet, mirror: Arc<Mirror>, name: Str) {
    let Some(member) = fleet.member(&name) else { return };
    let mut follower = Follower { changes: fleet.changes(), fleet: fleet.clone(), mirror, member, has_loaded: false };
    let mut changes = fleet.changes();
    while follower.refresh().await {
        let member = follower.member.clone();
        let has_records = follower.mirror.records_of(&name).next().is_some();
        // Discovery can lag, so it takes the member's own 404 to remove objects.
        let offered = fleet.source(&member, &follower.mirror.offered);
        let source = offered.clone().or_else(|| has_records.then(|| Source::exact(&follower.mirror.offered)));
        let (Ok(client), Some(source)) = (member.client(), source) else {
            if member.outage().is_none() {
                follower.announce(State::Lacking);
            }
            follower.changes.changed().await.ok();
            continue;
        };
        let version = |source: Option<Source>| source.map(|it| it.offered.version);
        let (wanted, followed) = (follower.mirror.offered.clone(), version(offered));
        let is_outdated = |members: &Members| {
            members.get(&name).is_none_or(|now| {
                (&now.uid, now.epoch) != (&member.uid, member.epoch)
                    || now.outage().is_some()
                    || version(fleet.source(now, &wanted)) != followed
            })
        };
        let outdated = async { drop(changes.wait_for(is_outdated).await) };
        tokio::select! {
            () = follower.follow(client, &source) => {}
            () = outdated => {}
        }
    }
    follower.remove_all_but(&HashSet::new()).await;
    follower.mirror.standings.send_modify(|standings| drop(standings.remove(&name)));
}

impl Follower {
    /// Catches up with the member's labels. False if it has left, or another cluster has taken its name.
    async fn refresh(&mut self) -> bool {
        let known = self.member.clone();
        let is_same = |now: &&Arc<Member>| now.uid == known.uid && (now.id == known.id || known.id.is_empty());
        let Some(member) = self.changes.borrow_and_update().get(known.name()).filter(is_same).cloned() else {
            return false;
        };
        if member.labels != known.labels {
            for record in self.mirror.records_of(member.name()) {
                self.mirror.write(record.key().clone(), Some(&record), Some(record.reissued(&member))).await;
            }
        }
        self.member = member;
        true
    }

    fn announce(&self, state: State) {
        let standing = Standing { member: self.member.clone(), state };
        self.mirror.standings.send_modify(|standings| drop(standings.insert(self.member.name.clone(), standing)));
    }

    fn announce_loading(&self) {
        let patience = if self.has_loaded { RELOAD_PATIENCE } else { LOAD_PATIENCE };
        self.announce(State::Loading { until: Instant::now() + patience });
    }

    /// Returns when the member's description is worth another look.
    async fn follow(&mut self, client: &ApiClient, source: &Source) {
        let (mut pause, mut failing_since) = (FIRST_RETRY, None);
        self.announce_loading();
        loop {
            let mut current_since = None;
            let Err(error) = self.list_and_watch(client, source, &mut current_since).await;
            if current_since.is_some_and(|since: Instant| since.elapsed() >= SOUND_WATCH) {
                (pause, failing_since) = (FIRST_RETRY, None);
                self.announce_loading();
                continue;
            }
            if error.code() == Some(404) {
                self.remove_all_but(&HashSet::new()).await;
                self.announce(State::Lacking);
                tokio::time::timeout(LAST_RETRY, self.changes.changed()).await.ok();
                return;
            }
            let since = *failing_since.get_or_insert_with(Timestamp::now);
            self.announce(State::Failing {
                since,
                why: format!("its {} cannot be read: {error}", source.offered.plural),
            });
            sleep(pause).await;
            pause = LAST_RETRY.min(pause * 2);
            if !self.refresh().await {
                return;
            }
        }
    }

    async fn list_and_watch(
        &mut self,
        client: &ApiClient,
        source: &Source,
        current_since: &mut Option<Instant>,
    ) -> Result<Infallible, ApiError> {
        let (mut pages, mut present) = (source.pages(client, "", ""), HashSet::new());
        while let Some(objects) = pages.next().await? {
            // In one go, or every member's page would be held as a tree at the same time, at several times its size.
            let take_in = async {
                for object in objects {
                    present.insert(self.put(object).await);
                }
            };
            tokio::task::coop::unconstrained(take_in).await;
        }
        self.remove_all_but(&present).await;
        drop(present);
        self.has_loaded = true;

        let (mut version, path) = (pages.version, source.offered.path("", ""));
        loop {
            let (began, seconds) = (Instant::now(), fastrand::u64(300..600));
            let query = format!("watch=true&allowWatchBookmarks=true&timeoutSeconds={seconds}");
            let events = client.watch(&format!("{path}?{query}&resourceVersion={}", escape(&version))).await?;
            current_since.get_or_insert_with(Instant::now);
            self.announce(State::Current);
            let overdue = began + Duration::from_secs(seconds + 30);
            self.take_in(events, source, &mut version, overdue).await?;
            if began.elapsed() < SOUND_WATCH {
                return Err(Status::unavailable("its watch ends at once").into());
            }
        }
    }

    async fn take_in(
        &mut self,
        mut events: Events,
        source: &Source,
        version: &mut String,
        overdue: Instant,
    ) -> Result<(), ApiError> {
        let (name, mut debts) = (self.member.name.clone(), self.mirror.debts.subscribe());
        let (mut overdue, mut payday) = (std::pin::pin!(sleep_until(overdue)), Instant::now());
        loop {
            let owed = async {
                drop(debts.wait_for(|debts| debts.contains(&name)).await);
                sleep_until(payday).await;
            };
            tokio::select! {
                event = events.next() => {
                    let Some(event) = event? else { return Ok(()) };
                    event.object.resource_version().clone_into(version);
                    match event.kind {
                        EventKind::Added | EventKind::Modified => drop(self.put(source.convert(event.object).await?).await),
                        EventKind::Deleted => self.remove(self.key(&event.object)).await,
                        EventKind::Bookmark => {}
                    }
                }
                _ = self.changes.changed() => {
                    let labels = self.member.labels.clone();
                    if self.refresh().await && self.member.labels != labels {
                        self.announce(State::Current);
                    }
                }
                () = owed => {
                    self.mirror.debts.send_if_modified(|debts| debts.remove(&name));
                    payday = Instant::now() + DEBT_INTERVAL;
                    for record in self.mirror.records_of(&name).filter(Mirrored::is_thin) {
                        self.mirror.write(record.key().clone(), Some(&record), Some(record.reissued(&self.member))).await;
                    }
                }
                () = &mut overdue => return Err(Status::timeout("its watch has gone silent").into()),
            }
        }
    }

    fn key(&self, object: &Value) -> Key {
        entry::key(self.member.name(), object.namespace(), object.name())
    }

    async fn put(&self, object: Value) -> Key {
        let (mirror, key) = (&self.mirror, self.key(&object));
        let mut old = mirror.store.snapshot().get(&key);
        // Watchers must learn that it is another object, although the list does not show the deletion between.
        if let Some(former) = old.take_if(|old| old.uid() != object.uid()) {
            mirror.write(key.clone(), Some(&former), None).await;
        }
        let same = old.as_ref().filter(|old| old.member_version() == object.resource_version());
        let is_full = mirror.all_bytes.load(Ordering::Relaxed) >= self.fleet.0.settings.cache_bytes;
        let is_thin = same.map_or(is_full || mirror.encoder.is_secret(), Mirrored::is_thin);
        let payload = mirror.encoder.encode(object, &self.member, is_thin);
        if same.is_none_or(|same| same.body() != payload.body() || same.fields().ne(payload.fields())) {
            mirror.write(key.clone(), old.as_ref(), Some(payload)).await;
        }
        key
    }

    async fn remove(&self, key: Key) {
        let old = self.mirror.store.snapshot().get(&key);
        if let Some(old) = old {
            self.mirror.write(key, Some(&old), None).await;
        }
    }

    async fn remove_all_but(&self, present: &HashSet<Key>) {
        for record in self.mirror.records_of(self.member.name()).filter(|record| !present.contains(record.key())) {
            self.mirror.write(record.key().clone(), Some(&record), None).await;
        }
    }
}
