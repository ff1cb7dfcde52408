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
use super::reading::{Reading, Sight, grants_changed, shown_members};
use super::{Bodies, Collection, Kind, Visit};
use crate::access::{Recency, Verdict, passage};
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
pub struct Watcher {
    reading: Arc<Reading>,
    admissions: HashMap<Str, Admission>,
    /// The version from which it goes on.
    origin: Revision,
    state: WatchState,
    check: BoxFuture<'static, Vec<(Str, Verdict)>>,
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
struct Admission {
    uid: Str,
    /// Undecided only if the client holds its objects from a list.
    sight: Sight,
}

impl Visit {
    /// Watches a collection. The selectors in `options` are not used.
    pub async fn watch(&self, kind: &Kind, collection: Collection, options: &ListOptions) -> Result<Watcher> {
        options.check_for_watch(self.fleet.api().settings())?;
        if !kind.offered.is_mirrored() {
            return Err(Status::method_not_allowed(format_args!("{} cannot be watched", kind.offered.plural)));
        }
        let (reading, mut sights) = self.read(kind, collection).await?;
        let (mirror, asked) = (&reading.mirror, options.specific_revision());
        let starts_with_state = options.starts_with_state();
        let resumed = asked.filter(|_| !starts_with_state);
        for (member, sight) in &mut sights {
            if matches!(sight, Sight::Undecided)
                && !(resumed.is_some() && mirror.views.was_shown(reading.view(), member.name()))
            {
                *sight = Sight::Refused;
            }
        }
        let shown: Vec<_> = sights.iter().map(|(it, sight)| (it.name(), !matches!(sight, Sight::Refused))).collect();
        let (snapshot, same_since) = reading.begin(&shown).await;
        if starts_with_state {
            reading.check_selectable(&snapshot, |cluster| shown.contains(&(cluster, true)))?;
        }

        let revision = resumed.unwrap_or(snapshot.revision());
        reading.await_storage(revision, &shown_members(&sights)).await;
        let changes = match asked.map_or(Ok(()), |asked| mirror.check_issued(asked)) {
            Err(too_old) => Err(too_old),
            Ok(()) if resumed.is_some_and(|resumed| resumed < same_since) => Err(grants_changed()),
            Ok(()) => mirror.store.watch(reading.scope.clone(), revision).map_err(|_| too_old()),
        };
        let admissions =
            sights.into_iter().map(|(it, sight)| (it.name.clone(), Admission { uid: it.uid.clone(), sight }));
        let existing = starts_with_state.then(|| snapshot.scan(&reading.scope, None));
        let settings = self.fleet.api().settings();
        let mut watcher = Watcher {
            admissions: admissions.collect(),
            origin: revision,
            state: match changes {
                Ok(changes) => WatchState::Running(EventStream::new(existing, changes, revision, options, settings)),
                Err(failure) => WatchState::Failed(failure),
            },
            reading: Arc::new(reading),
            check: Box::pin(std::future::pending()),
            checked: Instant::now(),
            rounds: 0,
        };
        watcher.schedule_check();
        Ok(watcher)
    }
}

impl Watcher {
    /// The next events, or `None` once the watch has ended.
    pub async fn next(&mut self) -> Option<Vec<WatchEvent>> {
        loop {
            let notices = match self.step().await? {
                Ok(notices) => with_bodies(&self.reading, notices).await,
                failure => failure,
            };
            match notices {
                Ok(notices) if notices.is_empty() => {}
                Ok(notices) => return Some(notices),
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
        let is_checked = self.checked.elapsed() < MAX_UNCHECKED || self.reading.user.is_in(User::MASTERS);
        let batch = match stream.next_existing(BATCH, |record| shows(&self.reading, &self.admissions, record)) {
            Some(batch) => batch,
            None => tokio::select! {
                biased;
                () = self.reading.tenure.ended.cancelled() => return None,
                verdicts = &mut self.check => return Some(self.take_verdicts(verdicts).map(|()| Vec::new())),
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
        let reading = self.reading.clone();
        let records: Vec<_> = events.iter().flat_map(|event| event.previous.iter().chain(&event.current)).collect();
        let clusters: HashSet<_> =
            records.iter().filter(|record| reading.chooses(record)).map(|record| record.place().1).collect();
        for cluster in clusters {
            self.admit(cluster).await?;
        }
        let is_shown =
            |record: &&Record| self.admissions.get(record.place().1).is_some_and(|it| it.sight.selectors().is_some());
        if records.iter().any(|record| reading.lacks_field(record) && is_shown(record)) {
            return Err(too_old());
        }
        if let Some(last) = events.last() {
            reading.await_storage(last.revision, &[]).await;
        }
        let is_shown = |record: &Record| shows(&reading, &self.admissions, record);
        let shown = events.into_iter().filter_map(|event| WatchEvent::of_change(event, is_shown));
        // A record that has only metadata is given its body for each watcher, so its encoding cannot be shared.
        Ok(shown.map(WatchEvent::unshared).collect())
    }

    /// Decides about a member that has joined, has come to be chosen, or has returned since the watch began.
    async fn admit(&mut self, cluster: &str) -> Result<()> {
        let reading = self.reading.clone();
        let Reading { fleet, user, verb, collection, .. } = &*reading;
        let (member, known) = (fleet.member(cluster), self.admissions.get(cluster));
        let is_known = known.is_some_and(|known| member.as_ref().is_none_or(|member| member.uid == known.uid));
        if is_known && !known.is_some_and(|known| matches!(known.sight, Sight::Undecided)) {
            return Ok(());
        }
        let local =
            collection.selection.in_cluster(cluster).filter(|_| fleet.api().allows(user, &passage(verb, cluster)));
        let is_allowed = match &member {
            _ if local.is_none() || user.is_in(User::MASTERS) => true,
            Some(member) if known.is_none() || is_known => {
                fleet.may(member, user, &collection.attributes(verb), Recency::Recent).await.require().is_ok()
            }
            // Some of the events may be of a member that can no longer be asked.
            _ => return Err(Status::expired(format_args!("cluster {cluster:?} has left the fleet; list again"))),
        };
        let local = local.filter(|_| is_allowed);
        if reading.note(cluster, local.is_some()) > self.origin {
            return Err(grants_changed());
        }
        let uid = member.map(|member| member.uid.clone()).unwrap_or_default();
        self.admissions.insert(cluster.into(), Admission { uid, sight: local.map_or(Sight::Refused, Sight::Shown) });
        Ok(())
    }

    fn schedule_check(&mut self) {
        if self.reading.user.is_in(User::MASTERS) {
            return;
        }
        self.rounds = (self.rounds + 1) % ROUNDS_AFTER_REFUSAL;
        let due = self.admissions.iter().filter(|(_, it)| !matches!(it.sight, Sight::Refused) || self.rounds == 0);
        let (clusters, reading): (Vec<_>, _) = (due.map(|(name, _)| name.clone()).collect(), self.reading.clone());
        let pause = sleep(RECHECK_INTERVAL);
        self.check = Box::pin(async move {
            pause.await;
            let (fleet, asked) = (&reading.fleet, reading.collection.attributes(&reading.verb));
            let members: Vec<_> = clusters.iter().filter_map(|name| fleet.member(name)).collect();
            let verdicts =
                join_all(members.iter().map(|member| fleet.may(member, &reading.user, &asked, Recency::Recent))).await;
            members.iter().zip(verdicts).map(|(member, verdict)| (member.name.clone(), verdict)).collect()
        });
    }

    /// A change of grants ends the watch. After a revocation deletions would be lies, and silence would leave an informer
    /// with frozen objects. After a grant the objects would arrive with versions that the watch has passed.
    fn take_verdicts(&mut self, verdicts: Vec<(Str, Verdict)>) -> Result<()> {
        let reading = &*self.reading;
        for (cluster, verdict) in verdicts {
            let (Some(admission), WatchState::Running(stream)) = (self.admissions.get_mut(&cluster), &self.state)
            else {
                continue;
            };
            let Some(local) = reading.collection.selection.in_cluster(&cluster) else { continue };
            match (&admission.sight, verdict) {
                (Sight::Shown(_), Verdict::Allowed)
                | (Sight::Refused | Sight::Undecided, Verdict::Undecided { .. })
                | (Sight::Refused, Verdict::Refused(_)) => {}
                (Sight::Undecided, Verdict::Allowed) => admission.sight = Sight::Shown(local),
                (Sight::Refused, Verdict::Allowed) => {
                    let passed = reading.mirror.store.snapshot_of(RESOURCE, stream.progress());
                    let passed = passed.map_err(|_| too_old())?;
                    let is_missed = |record: Record| reading.selects(&local, &record) || reading.lacks_field(&record);
                    if passed.scan(&Mirror::scope_of(&cluster), None).any(is_missed) {
                        return Err(Status::expired(format_args!(
                            "cluster {cluster:?} may now be watched; list again"
                        )));
                    }
                    reading.note(&cluster, true);
                    admission.sight = Sight::Shown(local);
                }
                (Sight::Shown(_) | Sight::Undecided, _) => {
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

impl Drop for Watcher {
    fn drop(&mut self) {
        let (view, mirror) = (self.reading.view(), &self.reading.mirror);
        // One that has ended with an error is not resumed.
        for (cluster, admission) in self.admissions.iter().filter(|_| matches!(self.state, WatchState::Running(_))) {
            mirror.views.close(view, cluster, !matches!(admission.sight, Sight::Refused), &mirror.counter);
        }
    }
}

/// A deletion goes without: its object can no longer be had.
async fn with_bodies(reading: &Reading, mut notices: Vec<WatchEvent>) -> Result<Vec<WatchEvent>> {
    let lacks_body = |notice: &WatchEvent| match notice {
        WatchEvent::Object { kind, record, .. } if *kind != EventType::Deleted && record.is_thin() => {
            Some(record.clone())
        }
        _ => None,
    };
    let thin: Vec<_> = notices.iter().filter_map(lacks_body).collect();
    if thin.is_empty() || reading.collection.bodies == Bodies::Unwanted {
        return Ok(notices);
    }
    let (whole, failures) = reading.complete(thin).await?;
    if let Some((_, failure)) = failures.first().filter(|_| reading.collection.bodies == Bodies::Required) {
        return Err(only_metadata(failure));
    }
    let mut whole = whole.into_iter();
    notices.retain_mut(|notice| match (lacks_body(notice).and_then(|_| whole.next()), notice) {
        (Some(found), WatchEvent::Object { record, .. }) => found.map(|found| *record = found).is_some(),
        _ => true,
    });
    Ok(notices)
}

fn shows(reading: &Reading, admissions: &HashMap<Str, Admission>, record: &Record) -> bool {
    let local = admissions.get(record.place().1).and_then(|admission| admission.sight.selectors());
    local.is_some_and(|local| reading.selects(local, record))
}
