//! A watch of the mirror, which shows each member's objects for as long as that member and the hub allow it.

use std::collections::{HashMap, HashSet};
use std::slice;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::{BoxFuture, join_all};
use roadstead_api::query::ObjectQuery;
use roadstead_api::{EventStream, EventType, ListOptions, Result, WatchBatch, WatchEvent};
use roadstead_model::{Status, Str, User};
use roadstead_store::{Event, Record, Revision};
use tokio::time::{Instant, sleep};

use super::bodies::only_metadata;
use super::list::too_old;
use super::permitted::{NamespaceGrants, view_name};
use super::reader::{MirrorReader, Visibility, grants_changed, may_allow_some, shown_members};
use super::{Bodies, CollectionRequest, FleetKind, FleetRequest};
use crate::access::{AccessDecision, Recency, proxy_attributes};
use crate::mirror::Mirror;
use crate::mirror::entry::{Mirrored, RESOURCE};
use crate::proxy::RECHECK_INTERVAL;

/// How many of the objects that exist are handed over at a time.
const BATCH: usize = 256;
/// A member that has refused is asked again only at every so many checks.
const ROUNDS_AFTER_REFUSAL: usize = 5;
/// How many of the namespaces that a member has refused are asked about again in one check.
const REFUSALS_PER_ROUND: usize = 50;
/// A client that has not read for this long gets nothing more until its grants have been checked.
const MAX_UNCHECKED: Duration = Duration::from_secs(10);

/// An open watch.
pub struct FleetWatcher {
    reader: Arc<MirrorReader>,
    query: Option<Arc<ObjectQuery>>,
    watched_members: HashMap<Str, WatchedMember>,
    /// The version from which the watch started.
    origin: Revision,
    state: WatchState,
    check: BoxFuture<'static, Vec<(Str, AccessDecision)>>,
    checked: Instant,
    /// How many checks have been scheduled.
    rounds: usize,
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
        let is_shown = |visibility: &Visibility| !matches!(visibility, Visibility::Refused);
        let (snapshot, same_since) = reader.begin(&mut visibilities, is_shown, starts_with_state).await;
        if starts_with_state {
            let shows = |cluster: &str| visibilities.iter().any(|(it, shown)| it.name() == cluster && is_shown(shown));
            reader.check_selectable(&snapshot, shows)?;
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
            query: options.query.clone(),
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
            WatchBatch::Existing(records) => {
                let chosen = match &self.query {
                    Some(query) => Box::pin(self.reader.matching(query, records)).await,
                    None => Ok(records),
                };
                chosen.map(|records| records.into_iter().map(WatchEvent::existing).collect())
            }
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
        if reader.collection.only_permitted {
            for record in &records {
                Box::pin(self.admit_namespace(record)).await?;
            }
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
        let (watched_members, mut shown) = (&self.watched_members, Vec::new());
        let is_shown = |record: &Record| shows(&reader, watched_members, record);
        for change in events {
            let event = match &self.query {
                Some(query) => Box::pin(reader.event_for(query, change, &is_shown)).await?,
                None => WatchEvent::of_change(change, is_shown),
            };
            // A record that has only metadata is given its body for each watcher, so its encoding cannot be shared.
            shown.extend(event.map(WatchEvent::unshared));
        }
        Ok(shown)
    }

    /// Decides about the record's namespace, if its member is shown by namespace and has not been asked about this one.
    async fn admit_namespace(&mut self, record: &Record) -> Result<()> {
        let (reader, cluster, namespace) = (&*self.reader, record.place().1, &record.key().namespace);
        let grants = self.watched_members.get_mut(cluster).and_then(|watched| match &mut watched.visibility {
            Visibility::Shown(selectors) => selectors.namespaces.as_mut(),
            Visibility::Refused | Visibility::Undecided => None,
        });
        let Some(grants) = grants.filter(|grants| !grants.contains_key(namespace)) else { return Ok(()) };

        let MirrorReader { fleet, user, verb, collection, .. } = reader;
        let (member, asked) = (fleet.member(cluster).ok_or_else(grants_changed)?, collection.attributes(verb));
        let decided = fleet.check_namespaces(&member, user, &asked, slice::from_ref(namespace), Recency::Recent).await;
        let is_allowed = decided.map_err(|_| grants_changed())?.into_values().all(|is_allowed| is_allowed);
        grants.insert(namespace.clone(), is_allowed);
        if reader.note(&view_name(cluster, namespace), is_allowed) > self.origin {
            return Err(grants_changed());
        }
        Ok(())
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
        let mut selectors = collection
            .selection
            .in_cluster(cluster)
            .filter(|_| fleet.api().allows(user, &proxy_attributes(verb, cluster)));
        let is_allowed = match &member {
            _ if selectors.is_none() || user.is_in(User::MASTERS) => true,
            Some(member) if known.is_none() || is_known => {
                match fleet.check_access(member, user, &collection.attributes(verb), Recency::Recent).await {
                    AccessDecision::Refused(_) if collection.only_permitted && known.is_none() => {
                        selectors.iter_mut().for_each(|it| it.namespaces = Some(NamespaceGrants::new()));
                        true
                    }
                    decision => decision.require().is_ok(),
                }
            }
            // Some of the events may be of a member that can no longer be asked.
            _ => return Err(Status::expired(format_args!("cluster {cluster:?} has left the fleet; list again"))),
        };
        let selectors = selectors.filter(|_| is_allowed);
        let of_namespaces = selectors.as_ref().map(|selectors| reader.note_namespaces(cluster, selectors));
        if reader.note(cluster, selectors.is_some()).max(of_namespaces.unwrap_or_default()) > self.origin {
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
        self.rounds += 1;
        let mut due = Vec::new();
        for (name, WatchedMember { visibility, .. }) in &self.watched_members {
            if !matches!(visibility, Visibility::Refused) || self.rounds.is_multiple_of(ROUNDS_AFTER_REFUSAL) {
                let grants = visibility.selectors().and_then(|selectors| selectors.namespaces.as_ref());
                due.push((name.clone(), grants.map(|grants| due_namespaces(grants, self.rounds))));
            }
        }
        let reader = self.reader.clone();
        let pause = sleep(RECHECK_INTERVAL);
        self.check = Box::pin(async move {
            pause.await;
            let checks: Vec<_> = due.into_iter().map(|(cluster, grants)| check(&reader, cluster, grants)).collect();
            join_all(checks).await.into_iter().flatten().collect()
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
                | (Visibility::Refused | Visibility::Undecided, AccessDecision::Undecided { .. }) => {}
                // Unless the hub is what refuses, the member has yet to be asked about each namespace.
                (Visibility::Refused, AccessDecision::Refused(_)) if !reader.may_ask_by_namespace(&cluster) => {}
                _ if reader.collection.only_permitted => return Err(grants_changed()),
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
                _ => {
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
            let Some(selectors) = watched.visibility.selectors().filter(|_| view.only_permitted) else { continue };
            mirror.views.close(view, &view_name(cluster, ""), selectors.namespaces.is_none(), &mirror.counter);
            for (namespace, is_shown) in selectors.namespaces.iter().flatten() {
                mirror.views.close(view, &view_name(cluster, namespace), *is_shown, &mirror.counter);
            }
        }
    }
}

/// Asks a member again. One that is shown by namespace counts as allowed for as long as these `grants` stay as they are.
async fn check(reader: &MirrorReader, cluster: Str, grants: Option<NamespaceGrants>) -> Option<(Str, AccessDecision)> {
    let MirrorReader { fleet, user, verb, collection, .. } = reader;
    let (member, asked) = (fleet.member(&cluster)?, collection.attributes(verb));
    let access = fleet.check_access(&member, user, &asked, Recency::Recent).await;
    let Some(grants) = grants else { return Some((cluster, access)) };

    let namespaces: Vec<_> = grants.keys().cloned().collect();
    let is_same = may_allow_some(&member, &access)
        && reader.may_ask_by_namespace(&cluster)
        && fleet
            .check_namespaces(&member, user, &asked, &namespaces, Recency::Recent)
            .await
            .is_ok_and(|it| it == grants);
    Some((cluster, if is_same { AccessDecision::Allowed } else { AccessDecision::Refused(grants_changed()) }))
}

/// The namespaces to ask about in one check: all that are shown, and the others in turn.
fn due_namespaces(grants: &NamespaceGrants, round: usize) -> NamespaceGrants {
    let period = ROUNDS_AFTER_REFUSAL.max(grants.len() / REFUSALS_PER_ROUND);
    let due = grants.iter().enumerate().filter(|(index, (_, is_shown))| **is_shown || index % period == round % period);
    due.map(|(_, (namespace, is_shown))| (namespace.clone(), *is_shown)).collect()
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
