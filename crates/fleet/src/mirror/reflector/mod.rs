//! The reflector, which keeps one member's partition of a mirror up to date by a list and then watches.
//!
//! After any break it lists again and writes the differences. A member may have been restored from a backup meanwhile,
//! and would accept a version that it has never issued.

mod list_watch;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use roadstead_model::time::Timestamp;
use roadstead_model::{GroupVersion, Status, Str};
use roadstead_outbound::{ApiClient, ApiError};
use roadstead_store::Key;
use tokio::sync::{mpsc, watch};
use tokio::time::{Instant, sleep, timeout};

use super::partition::Partition;
use super::source::ListSource;
use super::sync_status::{Correction, LOAD_TIMEOUT, ReflectorHandle, SyncStatus};
use super::{Knowledge, Mirror, SyncState};
use crate::{ApiResource, Fleet, Member, Members};

/// How long requests wait for objects that they could also be given as last seen.
const RELOAD_TIMEOUT: Duration = Duration::from_secs(2);
const FIRST_RETRY: Duration = Duration::from_millis(250);
const LAST_RETRY: Duration = Duration::from_secs(8);
/// A watch that ends sooner than this counts as a failure, and is retried with backoff.
const SOUND_WATCH: Duration = Duration::from_secs(1);
/// How many corrections may wait.
const MAX_WAITING: usize = 64;

struct MirrorReflector {
    fleet: Fleet,
    partition: Partition,
    changes: watch::Receiver<Members>,
    knowledge: Knowledge,
    has_loaded: bool,
    /// Set from when a watch is found to be behind until one has shown that it works.
    stalled_since: Option<Timestamp>,
    handle: Arc<ReflectorHandle>,
    corrections: mpsc::Receiver<Correction>,
    /// The objects that were corrected, each with the member's version up to which its events are old news.
    ahead: HashMap<Key, u64>,
    /// The highest version in `ahead`.
    ahead_until: u64,
}

/// The resource that a reflector lists and watches.
struct ReflectorTarget {
    source: ListSource,
    /// Set if the member has dropped the mirrored version, and this is another. The objects then stay as last seen, and
    /// the other version only tells which of them are deleted.
    stranded_since: Option<Timestamp>,
}

/// Why a list and its watches have ended.
enum WatchEnd {
    Failure(ApiError),
    /// The records are to hold a further field.
    NewField,
    /// The watch has not brought what it should have.
    Stall,
}

impl<E: Into<ApiError>> From<E> for WatchEnd {
    fn from(error: E) -> Self {
        Self::Failure(error.into())
    }
}

/// Runs the reflector of one member. Returns when the member has left and its objects are gone.
pub(super) async fn run(fleet: Fleet, mirror: Arc<Mirror>, name: Str) {
    let Some(member) = fleet.member(&name) else { return };
    let mut reflector = MirrorReflector::start(&fleet, &mirror, member).await;
    let mut changes = fleet.changes();
    while reflector.refresh().await {
        let member = reflector.partition.member.clone();
        let (Ok(client), Some(target)) = (member.client(), reflector.target()) else {
            match member.outage() {
                Some(_) => reflector.announce(SyncState::Unreachable),
                None => reflector.announce_lack(),
            }
            reflector.changes.changed().await.ok();
            continue;
        };
        let served = served_version(&fleet, &member, &mirror.api_resource);
        let is_outdated = |members: &Members| {
            members.get(&name).is_none_or(|now| {
                (&now.uid, now.epoch) != (&member.uid, member.epoch)
                    || now.outage().is_some()
                    || served_version(&fleet, now, &mirror.api_resource) != served
            })
        };
        let outdated = async {
            changes.wait_for(is_outdated).await.ok();
        };
        tokio::select! {
            biased;
            () = outdated => {}
            () = reflector.follow(client, &target) => {}
        }
    }
    mirror.sync_statuses.send_modify(|sync_statuses| {
        sync_statuses.remove(&name);
    });
    reflector.partition.remove_all_but(&HashSet::new()).await;
}

/// The version in which a member's objects would be read.
fn served_version(fleet: &Fleet, member: &Member, wanted: &ApiResource) -> Option<GroupVersion> {
    let source = fleet.source(member, wanted).map(|source| source.api_resource.version);
    source.or_else(|| member.discovery().other_version(wanted).map(|other| other.version.clone()))
}

impl MirrorReflector {
    async fn start(fleet: &Fleet, mirror: &Arc<Mirror>, member: Arc<Member>) -> Self {
        let cache_bytes = fleet.0.settings.cache_bytes;
        let partition = Partition { mirror: mirror.clone(), member, encoder: mirror.encoder(), cache_bytes };
        let (sender, corrections) = mpsc::channel(MAX_WAITING);
        Self {
            fleet: fleet.clone(),
            changes: fleet.changes(),
            knowledge: partition.recall(fleet).await,
            partition,
            has_loaded: false,
            stalled_since: None,
            handle: Arc::new(ReflectorHandle { position: 0.into(), corrections: sender, stall: Default::default() }),
            corrections,
            ahead: HashMap::new(),
            ahead_until: 0,
        }
    }

    /// Catches up with the member's labels. False if it has left, or another cluster has taken its name.
    async fn refresh(&mut self) -> bool {
        let known = self.partition.member.clone();
        let is_same = |now: &&Arc<Member>| now.uid == known.uid && (now.id == known.id || known.id.is_empty());
        let Some(member) = self.changes.borrow_and_update().get(known.name()).filter(is_same).cloned() else {
            return false;
        };
        if member.labels != known.labels {
            self.partition.reissue(&member, self.partition.records()).await;
        }
        self.partition.member = member;
        true
    }

    /// What to list and watch. `None` if the member lacks the resource and the mirror has none of its objects.
    fn target(&self) -> Option<ReflectorTarget> {
        let member = &self.partition.member;
        let wanted = &self.partition.mirror.api_resource;
        if let Some(source) = self.fleet.source(member, wanted) {
            return Some(ReflectorTarget { source, stranded_since: None });
        }
        self.partition.records().next()?;
        Some(match member.discovery().other_version(wanted) {
            Some(other) => {
                ReflectorTarget { source: ListSource::exact(other), stranded_since: Some(self.fleet.api().now()) }
            }
            // Discovery can lag, so it takes the member's own 404 to remove objects.
            None => ReflectorTarget { source: ListSource::exact(wanted), stranded_since: None },
        })
    }

    /// Publishes the reflector's state to the requests that wait for it.
    fn announce(&self, state: SyncState) {
        let state = match (self.stalled_since, state) {
            (Some(since), SyncState::Loading { .. } | SyncState::Current) => {
                SyncState::Failing { since, why: "the hub's watch of it is behind".into() }
            }
            (_, state) => state,
        };
        let Partition { mirror, member, encoder, .. } = &self.partition;
        let knowledge = self.knowledge;
        let fields = encoder.custom.len();
        let handle = self.handle.clone();
        let sync_status = SyncStatus { member: member.clone(), state, knowledge, fields, handle };
        mirror.sync_statuses.send_modify(|sync_statuses| {
            sync_statuses.insert(member.name.clone(), sync_status);
        });
    }

    fn announce_loading(&self) {
        let time_limit = if self.has_loaded { RELOAD_TIMEOUT } else { LOAD_TIMEOUT };
        self.announce(SyncState::Loading { until: Instant::now() + time_limit });
    }

    fn announce_lack(&mut self) {
        match self.knowledge {
            Knowledge::Lost => self.announce_complete(SyncState::Lacking),
            _ => self.announce(SyncState::Lacking),
        }
    }

    fn announce_complete(&mut self, state: SyncState) {
        let former = std::mem::replace(&mut self.knowledge, Knowledge::Complete);
        self.announce(state);
        if former != Knowledge::Complete {
            self.partition.mirror.unsaved.note_everything(self.partition.member.name());
        }
    }

    fn announce_watching(&mut self, target: &ReflectorTarget) {
        let ApiResource { plural, version, .. } = &self.partition.mirror.api_resource;
        self.announce_complete(match target.stranded_since {
            None => SyncState::Current,
            Some(_) if self.partition.records().next().is_none() => SyncState::Lacking,
            Some(since) => {
                let why =
                    format!("it serves {plural} in {}, and no longer in {version}", target.source.api_resource.version);
                SyncState::Failing { since, why }
            }
        });
    }

    /// Lists and watches, with backoff after failures. Returns when the member has left or turns out to lack the
    /// resource.
    async fn follow(&mut self, client: &ApiClient, target: &ReflectorTarget) {
        let mut pause = FIRST_RETRY;
        let mut failing_since = None;
        self.stalled_since = None;
        self.announce_loading();
        loop {
            let mut current_since = None;
            let Err(end) = self.list_and_watch(client, target, &mut current_since).await;
            if matches!(end, WatchEnd::Stall) {
                self.stalled_since.get_or_insert_with(|| self.fleet.api().now());
            }
            let was_sound = current_since.is_some_and(|since: Instant| since.elapsed() >= SOUND_WATCH);
            let mut error = match end {
                WatchEnd::Failure(error) if !was_sound => error,
                _ => {
                    pause = FIRST_RETRY;
                    failing_since = None;
                    self.announce_loading();
                    continue;
                }
            };
            if error.code() == Some(404) {
                match self.confirm_absence().await {
                    Ok(()) => {
                        self.partition.remove_all_but(&HashSet::new()).await;
                        self.announce_lack();
                        timeout(LAST_RETRY, self.changes.changed()).await.ok();
                        return;
                    }
                    Err(doubt) => error = doubt.into(),
                }
            }
            let since = *failing_since.get_or_insert_with(|| self.fleet.api().now());
            let why = format!("its {} cannot be read: {error}", target.source.api_resource.plural);
            self.announce(SyncState::Failing { since, why });
            sleep(pause).await;
            pause = LAST_RETRY.min(pause * 2);
            if !self.refresh().await {
                return;
            }
        }
    }

    async fn confirm_absence(&self) -> Result<(), Status> {
        match self.partition.records().next() {
            Some(_) => self.fleet.confirm_absence(&self.partition.member, &self.partition.mirror.api_resource).await,
            None => Ok(()),
        }
    }
}
