//! Keeps one member's part of a mirror up to date: a list, then watches.
//!
//! After any break it lists again and writes the differences. A member may have been restored from a backup meanwhile, and
//! would accept a version that it has never issued.

mod reflect;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use roadstead_model::time::Timestamp;
use roadstead_model::{GroupVersion, Status, Str};
use roadstead_outbound::{ApiClient, ApiError};
use roadstead_store::Key;
use tokio::sync::{mpsc, watch};
use tokio::time::{Instant, sleep, timeout};

use super::part::Part;
use super::source::Source;
use super::standing::{Correction, Feed, LOAD_PATIENCE, Standing};
use super::{Knowledge, Mirror, State};
use crate::{Fleet, Member, Members, Offered};

/// How long requests wait for objects that they could also be given as last seen.
const RELOAD_PATIENCE: Duration = Duration::from_secs(2);
const FIRST_RETRY: Duration = Duration::from_millis(250);
const LAST_RETRY: Duration = Duration::from_secs(8);
/// A watch that ends sooner than this is not simply started again.
const SOUND_WATCH: Duration = Duration::from_secs(1);
/// How many corrections may wait.
const MAX_WAITING: usize = 64;

struct Follower {
    fleet: Fleet,
    part: Part,
    changes: watch::Receiver<Members>,
    knowledge: Knowledge,
    has_loaded: bool,
    /// Set from when a watch is found to be behind until one has shown that it works.
    stalled_since: Option<Timestamp>,
    feed: Arc<Feed>,
    corrections: mpsc::Receiver<Correction>,
    /// The objects that were corrected, each with the member's version up to which its events are old news.
    ahead: HashMap<Key, u64>,
    /// The highest of those versions.
    ahead_until: u64,
}

/// What is read from the member.
struct Task {
    source: Source,
    /// Set if the member has dropped the mirrored version, and this is another. The objects then stay as last seen, and the
    /// other version only tells which of them are deleted.
    stranded_since: Option<Timestamp>,
}

/// Why a list and its watches have ended.
enum Break {
    Failure(ApiError),
    /// The records are to hold a further field.
    NewField,
    /// The watch has not brought what it should have.
    Stall,
}

impl<E: Into<ApiError>> From<E> for Break {
    fn from(error: E) -> Self {
        Self::Failure(error.into())
    }
}

/// Returns when the member has left and its objects are gone.
pub(super) async fn run(fleet: Fleet, mirror: Arc<Mirror>, name: Str) {
    let Some(member) = fleet.member(&name) else { return };
    let (mut follower, mut changes) = (Follower::start(&fleet, &mirror, member).await, fleet.changes());
    while follower.refresh().await {
        let member = follower.part.member.clone();
        let (Ok(client), Some(task)) = (member.client(), follower.task()) else {
            match member.outage() {
                Some(_) => follower.announce(State::Unreachable),
                None => follower.announce_lack(),
            }
            follower.changes.changed().await.ok();
            continue;
        };
        let served = served_version(&fleet, &member, &mirror.offered);
        let is_outdated = |members: &Members| {
            members.get(&name).is_none_or(|now| {
                (&now.uid, now.epoch) != (&member.uid, member.epoch)
                    || now.outage().is_some()
                    || served_version(&fleet, now, &mirror.offered) != served
            })
        };
        let outdated = async { drop(changes.wait_for(is_outdated).await) };
        tokio::select! {
            biased;
            () = outdated => {}
            () = follower.follow(client, &task) => {}
        }
    }
    mirror.standings.send_modify(|standings| drop(standings.remove(&name)));
    follower.part.remove_all_but(&HashSet::new()).await;
}

/// The version in which a member's objects would be read.
fn served_version(fleet: &Fleet, member: &Member, wanted: &Offered) -> Option<GroupVersion> {
    let source = fleet.source(member, wanted).map(|source| source.offered.version);
    source.or_else(|| member.offer().other_version(wanted).map(|other| other.version.clone()))
}

impl Follower {
    async fn start(fleet: &Fleet, mirror: &Arc<Mirror>, member: Arc<Member>) -> Self {
        let cache_bytes = fleet.0.settings.cache_bytes;
        let part = Part { mirror: mirror.clone(), member, encoder: mirror.encoder(), cache_bytes };
        let (sender, corrections) = mpsc::channel(MAX_WAITING);
        Self {
            fleet: fleet.clone(),
            changes: fleet.changes(),
            knowledge: part.recall(fleet).await,
            part,
            has_loaded: false,
            stalled_since: None,
            feed: Arc::new(Feed { position: 0.into(), corrections: sender, stall: Default::default() }),
            corrections,
            ahead: HashMap::new(),
            ahead_until: 0,
        }
    }

    /// Catches up with the member's labels. False if it has left, or another cluster has taken its name.
    async fn refresh(&mut self) -> bool {
        let known = self.part.member.clone();
        let is_same = |now: &&Arc<Member>| now.uid == known.uid && (now.id == known.id || known.id.is_empty());
        let Some(member) = self.changes.borrow_and_update().get(known.name()).filter(is_same).cloned() else {
            return false;
        };
        if member.labels != known.labels {
            self.part.reissue(&member, self.part.records()).await;
        }
        self.part.member = member;
        true
    }

    /// `None` if there is nothing to read.
    fn task(&self) -> Option<Task> {
        let (member, wanted) = (&self.part.member, &self.part.mirror.offered);
        if let Some(source) = self.fleet.source(member, wanted) {
            return Some(Task { source, stranded_since: None });
        }
        self.part.records().next()?;
        Some(match member.offer().other_version(wanted) {
            Some(other) => Task { source: Source::exact(other), stranded_since: Some(self.fleet.api().now()) },
            // Discovery can lag, so it takes the member's own 404 to remove objects.
            None => Task { source: Source::exact(wanted), stranded_since: None },
        })
    }

    fn announce(&self, state: State) {
        let state = match (self.stalled_since, state) {
            (Some(since), State::Loading { .. } | State::Current) => {
                State::Failing { since, why: "the hub's watch of it is behind".into() }
            }
            (_, state) => state,
        };
        let Part { mirror, member, encoder, .. } = &self.part;
        let (knowledge, fields, feed) = (self.knowledge, encoder.custom.len(), self.feed.clone());
        let standing = Standing { member: member.clone(), state, knowledge, fields, feed };
        mirror.standings.send_modify(|standings| drop(standings.insert(member.name.clone(), standing)));
    }

    fn announce_loading(&self) {
        let patience = if self.has_loaded { RELOAD_PATIENCE } else { LOAD_PATIENCE };
        self.announce(State::Loading { until: Instant::now() + patience });
    }

    fn announce_lack(&mut self) {
        match self.knowledge {
            Knowledge::Lost => self.announce_complete(State::Lacking),
            _ => self.announce(State::Lacking),
        }
    }

    fn announce_complete(&mut self, state: State) {
        let former = std::mem::replace(&mut self.knowledge, Knowledge::Complete);
        self.announce(state);
        if former != Knowledge::Complete {
            self.part.mirror.unsaved.note_everything(self.part.member.name());
        }
    }

    fn announce_watching(&mut self, task: &Task) {
        let Offered { plural, version, .. } = &self.part.mirror.offered;
        self.announce_complete(match task.stranded_since {
            None => State::Current,
            Some(_) if self.part.records().next().is_none() => State::Lacking,
            Some(since) => {
                let why = format!("it serves {plural} in {}, and no longer in {version}", task.source.offered.version);
                State::Failing { since, why }
            }
        });
    }

    /// Returns when the member's description is worth another look.
    async fn follow(&mut self, client: &ApiClient, task: &Task) {
        let (mut pause, mut failing_since) = (FIRST_RETRY, None);
        self.stalled_since = None;
        self.announce_loading();
        loop {
            let mut current_since = None;
            let Err(end) = self.list_and_watch(client, task, &mut current_since).await;
            if matches!(end, Break::Stall) {
                self.stalled_since.get_or_insert_with(|| self.fleet.api().now());
            }
            let was_sound = current_since.is_some_and(|since: Instant| since.elapsed() >= SOUND_WATCH);
            let mut error = match end {
                Break::Failure(error) if !was_sound => error,
                _ => {
                    (pause, failing_since) = (FIRST_RETRY, None);
                    self.announce_loading();
                    continue;
                }
            };
            if error.code() == Some(404) {
                match self.confirm_absence().await {
                    Ok(()) => {
                        self.part.remove_all_but(&HashSet::new()).await;
                        self.announce_lack();
                        timeout(LAST_RETRY, self.changes.changed()).await.ok();
                        return;
                    }
                    Err(doubt) => error = doubt.into(),
                }
            }
            let since = *failing_since.get_or_insert_with(|| self.fleet.api().now());
            let why = format!("its {} cannot be read: {error}", task.source.offered.plural);
            self.announce(State::Failing { since, why });
            sleep(pause).await;
            pause = LAST_RETRY.min(pause * 2);
            if !self.refresh().await {
                return;
            }
        }
    }

    async fn confirm_absence(&self) -> Result<(), Status> {
        match self.part.records().next() {
            Some(_) => self.fleet.confirm_absence(&self.part.member, &self.part.mirror.offered).await,
            None => Ok(()),
        }
    }
}
