//! A watch of the mirror, which shows each member's objects for as long as that member and the hub allow it.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::{BoxFuture, join_all};
use roadstead_api::{EventStream, EventType, ListOptions, Result, WatchBatch, WatchEvent};
use roadstead_model::{Status, Str, User};
use roadstead_store::{Event, Record, Revision};
use tokio::time::{Instant, sleep};

use super::bodies::only_metadata;
use super::list::too_old;
use super::reader::{MirrorReader, Visibility, grants_changed, shown_members};
use super::{Bodies, CollectionRequest, FleetKind, FleetRequest};
use crate::access::{AccessDecision, Recency, proxy_attributes};
use crate::mirror::Mirror;
use crate::mirror::entry::{Mirrored, RESOURCE};
use crate::proxy::RECHECK_INTERVAL;

/// How many of the objects that exist are handed over at a time.
const BATCH: usize = 256;
/// A member that has refused is asked again only at every so many checks.
const ROUNDS_AFTER_REFUSAL: u32 = 5;
/// A client that has not read for this long gets nothing more until its grants have been checked.
const MAX_UNCHECKED: Duration = Duration::from_secs(10);

/// An open watch.
pub struct FleetWatcher {
    reader: Arc<MirrorReader>,
    watched_members: HashMap<Str, WatchedMember>,
    /// The version from which the watch started.
    origin: Revision,
    state: WatchState,
    check: BoxFuture<'static, Vec<(Str, AccessDecision)>>,
    checked: Instant,
    rounds: u32,
}

enum WatchState {
    Running(EventStream),
    /// This error is its next and last event.
    Failed(Status),
    Ended,
}

/// What the watch knows of one member.
struct WatchedMember {
    uid: Str,
    /// Whether its objects are shown. It is undecided only if the client holds them from a list.
    visibility: Visibility,
}

impl FleetRequest {
    /// Watches a collection. The selectors in `options` are not used.
    pub async fn watch(
        &self,
        kind: &FleetKind,
        collection: CollectionRequest,
        options: &ListOptions,
    ) -> Result<FleetWatcher> {
        options.check_for_watch(self.fleet.api().features())?;
        if !kind.api_resource.is_mirrored() {
            return Err(Status::method_not_allowed(format_args!("{} cannot be watched", kind.api_resource.plural)));
        }
        let (reader, mut visibilities) = self.read(kind, collection).await?;
        let mirror = &reader.mirror;
        let asked = options.specific_revision();
        let starts_with_state = options.starts_with_state();
        let resumed = asked.filter(|_| !starts_with_state);
        for (member, visibility) in &mut visibilities {
            if matches!(visibility, Visibility::Undecided)
                && !(resumed.is_some() && mirror.views.was_shown(reader.view(), member.name()))
            {
                *visibility = Visibility::Refused;
            }
        }
        let shown: Vec<_> = visibilities
            .iter()
            .map(|(it, visibility)| (it.name(), !matches!(visibility, Visibility::Refused)))
            .collect();
        let (snapshot, same_since) = reader.begin(&shown).await;
        if starts_with_state {
            reader.check_selectable(&snapshot, |cluster| shown.contains(&(cluster, true)))?;
        }

        let revision = resumed.unwrap_or(snapshot.revision());
        reader.await_storage(revision, &shown_members(&visibilities)).await;
        let issued = match asked {
            Some(asked) => mirror.check_issued(asked),
            None => Ok(()),
        };
        let changes = match issued {
            Err(too_old) => Err(too_old),
            Ok(()) if resumed.is_some_and(|resumed| resumed < same_since) => Err(grants_changed()),
            Ok(()) => mirror.store.watch(reader.scope.clone(), revision).map_err(|_| too_old()),
        };
        let watched_members = visibilities
            .into_iter()
            .map(|(it, visibility)| (it.name.clone(), WatchedMember { uid: it.uid.clone(), visibility }));
        let existing = starts_with_state.then(|| snapshot.scan(&reader.scope, None));
        let settings = self.fleet.api().settings();
        let mut watcher = FleetWatcher {
            watched_members: watched_members.collect(),
            origin: revision,
            state: match changes {
                Ok(changes) => WatchState::Running(EventStream::new(existing, changes, revision, options, settings)),
                Err(failure) => WatchState::Failed(failure),
            },
            reader: Arc::new(reader),
            check: Box::pin(std::future::pending()),
            checked: Instant::now(),
            rounds: 0,
        };
        watcher.schedule_check();
        Ok(watcher)
    }
}

impl FleetWatcher {
    /// The next events, or `None` once the watch has ended.
    pub async fn next(&mut self) -> Option<Vec<WatchEvent>> {
        loop {
            let events = match self.step().await? {
                Ok(events) => with_bodies(&self.reader, events).await,
                failure => failure,
            };
            match events {
                Ok(events) if events.is_empty() => {}
                Ok(events) => return Some(events),
                Err(failure) => {
                    self.state = WatchState::Ended;
                    return Some(vec![WatchEvent::Error(failure)]);
                }
            }
        }
    }

    async fn step(&mut self) -> Option<Result<Vec<WatchEvent>>> {
        let stream = match &mut self.state {
            WatchState::Running(stream) => stream,
            WatchState::Failed(failure) => return Some(Err(failure.clone())),
            WatchState::Ended => return None,
        };
        let is_checked = self.checked.elapsed() < MAX_UNCHECKED || self.reader.user.is_in(User::MASTERS);
        let batch = match stream.next_existing(BATCH, |record| shows(&self.reader, &self.watched_members, record)) {
            Some(batch) => batch,
            None => tokio::select! {
                biased;
                () = self.reader.tenure.ended.cancelled() => return None,
                decisions = &mut self.check => return Some(self.apply_decisions(decisions).map(|()| Vec::new())),
                batch = stream.next_change(), if is_checked => batch?,
            },
        };
        Some(match batch {
            WatchBatch::Existing(records) => Ok(records.into_iter().map(WatchEvent::existing).collect()),
            WatchBatch::Changes(changes) => self.take_events(changes).await,
            WatchBatch::Bookmark(bookmark) => Ok(vec![bookmark]),
        })
    }

    async fn take_events(&mut self, events: Vec<Arc<Event>>) -> Result<Vec<WatchEvent>> {
        let reader = self.reader.clone();
        let records: Vec<_> = events.iter().flat_map(|event| event.previous.iter().chain(&event.current)).collect();
        let clusters: HashSet<_> =
            records.iter().filter(|record| reader.chooses(record)).map(|record| record.place().1).collect();
        for cluster in clusters {
            self.admit(cluster).await?;
        }
        let is_shown = |record: &&Record| {
            self.watched_members.get(record.place().1).is_some_and(|it| it.visibility.selectors().is_some())
        };
        if records.iter().any(|record| reader.lacks_field(record) && is_shown(record)) {
            return Err(too_old());
        }
        if let Some(last) = events.last() {
            reader.await_storage(last.revision, &[]).await;
        }
        let is_shown = |record: &Record| shows(&reader, &self.watched_members, record);
        let shown = events.into_iter().filter_map(|event| WatchEvent::of_change(event, is_shown));
        // A record that has only metadata is given its body for each watcher, so its encoding cannot be shared.
        Ok(shown.map(WatchEvent::unshared).collect())
    }

    /// Decides about a member that has joined, has come to be chosen, or has returned since the watch began.
    async fn admit(&mut self, cluster: &str) -> Result<()> {
        let reader = self.reader.clone();
        let MirrorReader { fleet, user, verb, collection, .. } = &*reader;
        let member = fleet.member(cluster);
        let known = self.watched_members.get(cluster);
        let is_known = known.is_some_and(|known| member.as_ref().is_none_or(|member| member.uid == known.uid));
        if is_known && !known.is_some_and(|known| matches!(known.visibility, Visibility::Undecided)) {
            return Ok(());
        }
        let selectors = collection
            .selection
            .in_cluster(cluster)
            .filter(|_| fleet.api().allows(user, &proxy_attributes(verb, cluster)));
        let is_allowed = match &member {
            _ if selectors.is_none() || user.is_in(User::MASTERS) => true,
            Some(member) if known.is_none() || is_known => {
                fleet.check_access(member, user, &collection.attributes(verb), Recency::Recent).await.require().is_ok()
            }
            // Some of the events may be of a member that can no longer be asked.
            _ => return Err(Status::expired(format_args!("cluster {cluster:?} has left the fleet; list again"))),
        };
        let selectors = selectors.filter(|_| is_allowed);
        if reader.note(cluster, selectors.is_some()) > self.origin {
            return Err(grants_changed());
        }
        let uid = member.map(|member| member.uid.clone()).unwrap_or_default();
        self.watched_members.insert(
            cluster.into(),
            WatchedMember { uid, visibility: selectors.map_or(Visibility::Refused, Visibility::Shown) },
        );
        Ok(())
    }

    fn schedule_check(&mut self) {
        if self.reader.user.is_in(User::MASTERS) {
            return;
        }
        self.rounds = (self.rounds + 1) % ROUNDS_AFTER_REFUSAL;
        let due = self
            .watched_members
            .iter()
            .filter(|(_, it)| !matches!(it.visibility, Visibility::Refused) || self.rounds == 0);
        let (clusters, reader): (Vec<_>, _) = (due.map(|(name, _)| name.clone()).collect(), self.reader.clone());
        let pause = sleep(RECHECK_INTERVAL);
        self.check = Box::pin(async move {
            pause.await;
            let fleet = &reader.fleet;
            let asked = reader.collection.attributes(&reader.verb);
            let members: Vec<_> = clusters.iter().filter_map(|name| fleet.member(name)).collect();
            let decisions = join_all(
                members.iter().map(|member| fleet.check_access(member, &reader.user, &asked, Recency::Recent)),
            )
            .await;
            members.iter().zip(decisions).map(|(member, access)| (member.name.clone(), access)).collect()
        });
    }

    /// Applies a periodic check of the user's grants. A change ends the watch: after a revocation, deletion events
    /// would be untrue and silence would freeze an informer's objects; after a grant, the objects would arrive with
    /// versions that the watch has passed.
    fn apply_decisions(&mut self, decisions: Vec<(Str, AccessDecision)>) -> Result<()> {
        let reader = &*self.reader;
        for (cluster, access) in decisions {
            let (Some(watched), WatchState::Running(stream)) = (self.watched_members.get_mut(&cluster), &self.state)
            else {
                continue;
            };
            let Some(selectors) = reader.collection.selection.in_cluster(&cluster) else { continue };
            match (&watched.visibility, access) {
                (Visibility::Shown(_), AccessDecision::Allowed)
                | (Visibility::Refused | Visibility::Undecided, AccessDecision::Undecided { .. })
                | (Visibility::Refused, AccessDecision::Refused(_)) => {}
                (Visibility::Undecided, AccessDecision::Allowed) => watched.visibility = Visibility::Shown(selectors),
                (Visibility::Refused, AccessDecision::Allowed) => {
                    let passed = reader.mirror.store.snapshot_of(RESOURCE, stream.progress());
                    let passed = passed.map_err(|_| too_old())?;
                    let is_missed = |record: Record| reader.selects(&selectors, &record) || reader.lacks_field(&record);
                    if passed.scan(&Mirror::scope_of(&cluster), None).any(is_missed) {
                        return Err(Status::expired(format_args!(
                            "cluster {cluster:?} may now be watched; list again"
                        )));
                    }
                    reader.note(&cluster, true);
                    watched.visibility = Visibility::Shown(selectors);
                }
                (Visibility::Shown(_) | Visibility::Undecided, _) => {
                    return Err(Status::expired(format_args!(
                        "cluster {cluster:?} may no longer be watched; list again"
                    )));
                }
            }
        }
        self.checked = Instant::now();
        self.schedule_check();
        Ok(())
    }
}

impl Drop for FleetWatcher {
    fn drop(&mut self) {
        let view = self.reader.view();
        let mirror = &self.reader.mirror;
        // One that has ended with an error is not resumed.
        if !matches!(self.state, WatchState::Running(_)) {
            return;
        }
        for (cluster, watched) in &self.watched_members {
            mirror.views.close(view, cluster, !matches!(watched.visibility, Visibility::Refused), &mirror.counter);
        }
    }
}

/// Fetches the whole objects for events that have only metadata. A deletion stays as it is, since its object is gone.
async fn with_bodies(reader: &MirrorReader, mut events: Vec<WatchEvent>) -> Result<Vec<WatchEvent>> {
    let lacks_body = |event: &WatchEvent| match event {
        WatchEvent::Object { kind, record, .. } if *kind != EventType::Deleted && record.is_thin() => {
            Some(record.clone())
        }
        _ => None,
    };
    let thin: Vec<_> = events.iter().filter_map(lacks_body).collect();
    if thin.is_empty() || reader.collection.bodies == Bodies::Unwanted {
        return Ok(events);
    }
    let (whole, failures) = reader.complete(thin).await?;
    if let Some((_, failure)) = failures.first().filter(|_| reader.collection.bodies == Bodies::Required) {
        return Err(only_metadata(failure));
    }
    let mut whole = whole.into_iter();
    events.retain_mut(|event| {
        if lacks_body(event).is_none() {
            return true;
        }
        match (whole.next(), event) {
            (Some(Some(found)), WatchEvent::Object { record, .. }) => {
                *record = found;
                true
            }
            // The object has gone meanwhile.
            (Some(None), _) => false,
            _ => true,
        }
    });
    Ok(events)
}

fn shows(reader: &MirrorReader, watched_members: &HashMap<Str, WatchedMember>, record: &Record) -> bool {
    let selectors = watched_members.get(record.place().1).and_then(|watched| watched.visibility.selectors());
    selectors.is_some_and(|selectors| reader.selects(selectors, record))
}
