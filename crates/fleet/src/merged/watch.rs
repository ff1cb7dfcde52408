//! A watch of the mirror, which shows each member's objects for as long as that member and the hub allow it.

use std::collections::{HashMap, HashSet};
use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::{BoxFuture, join_all};
use roadstead_api::{ListOptions, Notice, NoticeKind, Result, next_alarm};
use roadstead_model::{Status, Str, User};
use roadstead_store::{Event, Record, Scan, Watch};
use tokio::time::{Instant, Sleep, sleep, sleep_until};

use super::list::too_old;
use super::reading::Reading;
use super::{Collection, Kind, Visit};
use crate::access::passage;
use crate::mirror::Mirror;
use crate::mirror::entry::{Mirrored, RESOURCE};
use crate::proxy::RECHECK_INTERVAL;
use crate::selection::Local;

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
    /// Objects to announce before any further change, and what follows them.
    existing: Vec<Scan>,
    closing: Option<Notice>,
    /// `Err(None)` once it has ended.
    changes: Result<Watch, Option<Status>>,
    check: BoxFuture<'static, Vec<(Str, bool)>>,
    checked: Instant,
    rounds: u32,
    /// Rings for the next bookmark, or at the deadline.
    alarm: Pin<Box<Sleep>>,
    deadline: Instant,
    bookmarks: bool,
}

/// What the watch knows of one member.
struct Admission {
    uid: Str,
    /// Its selectors, if its objects may be shown.
    local: Option<Local>,
}

impl Visit {
    /// Watches a collection. The selectors in `options` are not used.
    pub async fn watch(&self, kind: &Kind, collection: Collection, options: &ListOptions) -> Result<Watcher> {
        options.check_for_watch()?;
        if !kind.is_mirrored() {
            return Err(Status::method_not_allowed(format_args!("{} cannot be watched", kind.offered.plural)));
        }
        let (reading, members) = self.read(kind, collection).await?;
        // Those that the hub refuses are noted too, so that a later grant brings all their objects.
        let chosen = self.members.values().filter(|it| reading.collection.selection.for_member(it).is_some());
        let members: Vec<_> = chosen.map(|it| (it.clone(), None)).chain(members).collect();
        let admissions =
            members.into_iter().map(|(it, local)| (it.name.clone(), Admission { uid: it.uid.clone(), local }));
        let (store, asked) = (&reading.mirror.store, options.revision.filter(|revision| revision.0 > 0));
        let (snapshot, starts_with_state) = (store.snapshot(), options.send_initial_events.unwrap_or(asked.is_none()));
        let revision = asked.filter(|_| !starts_with_state).unwrap_or(snapshot.revision());
        let is_issued = asked.map_or(Ok(()), |asked| reading.mirror.check_issued(asked));
        let changes = is_issued.and_then(|()| store.watch(reading.scope.clone(), revision).map_err(|_| too_old()));
        let is_marked = options.send_initial_events == Some(true) && options.bookmarks;
        let deadline = options.deadline();
        let mut watcher = Watcher {
            admissions: admissions.collect(),
            existing: starts_with_state.then(|| snapshot.scan(&reading.scope, None)).into_iter().collect(),
            closing: is_marked.then_some(Notice::Bookmark { revision, ends_initial_events: true }),
            changes: changes.map_err(Some),
            reading: Arc::new(reading),
            check: Box::pin(std::future::pending()),
            checked: Instant::now(),
            rounds: 0,
            alarm: Box::pin(sleep_until(next_alarm(deadline, options.bookmarks))),
            deadline,
            bookmarks: options.bookmarks,
        };
        watcher.schedule_check();
        Ok(watcher)
    }
}

impl Watcher {
    /// The next events, or `None` once the watch has ended.
    pub async fn next(&mut self) -> Option<Vec<Notice>> {
        loop {
            let notices = match self.step().await? {
                Ok(notices) => with_bodies(&self.reading, notices).await,
                failure => failure,
            };
            match notices {
                Ok(notices) if notices.is_empty() => {}
                Ok(notices) => return Some(notices),
                Err(failure) => {
                    self.changes = Err(None);
                    return Some(vec![Notice::Error(failure)]);
                }
            }
        }
    }

    async fn step(&mut self) -> Option<Result<Vec<Notice>>> {
        let watch = match &mut self.changes {
            Ok(watch) => watch,
            Err(failure) => return failure.take().map(Err),
        };
        if let Some(existing) = self.existing.last_mut() {
            let is_shown = |record: &Record| shows(&self.reading, &self.admissions, record);
            let added = |record: Record| Notice::Object {
                kind: NoticeKind::Added,
                revision: record.revision(),
                record,
                shared: None,
            };
            let batch: Vec<_> = existing.by_ref().filter(is_shown).take(BATCH).map(added).collect();
            self.existing.pop_if(|_| batch.is_empty());
            return Some(Ok(batch));
        }
        if let Some(closing) = self.closing.take() {
            return Some(Ok(vec![closing]));
        }
        let is_checked = self.checked.elapsed() < MAX_UNCHECKED || self.reading.user.is_in(User::MASTERS);
        tokio::select! {
            biased;
            () = self.reading.fleet.0.stopping.cancelled() => None,
            verdicts = &mut self.check => Some(self.take_verdicts(verdicts).map(|()| Vec::new())),
            () = &mut self.alarm => {
                (self.alarm.deadline() < self.deadline).then_some(())?;
                self.alarm.as_mut().reset(next_alarm(self.deadline, self.bookmarks));
                Some(Ok(vec![Notice::Bookmark { revision: watch.progress(), ends_initial_events: false }]))
            }
            events = watch.next(), if is_checked => Some(self.take_events(events.ok()?).await),
        }
    }

    async fn take_events(&mut self, events: Vec<Arc<Event>>) -> Result<Vec<Notice>> {
        let reading = self.reading.clone();
        let records = events.iter().flat_map(|event| event.previous.iter().chain(&event.current));
        let clusters: HashSet<_> =
            records.filter(|record| reading.chooses(record)).map(|record| record.place().1).collect();
        for cluster in clusters {
            self.admit(cluster).await?;
        }
        let notice = |event: Arc<Event>| {
            let shown = |record: &Option<Record>| record.clone().filter(|it| shows(&reading, &self.admissions, it));
            let (kind, record) = match (shown(&event.previous), shown(&event.current)) {
                (None, None) => return None,
                (None, Some(current)) => (NoticeKind::Added, current),
                (Some(_), Some(current)) => (NoticeKind::Modified, current),
                (Some(previous), None) => (NoticeKind::Deleted, previous),
            };
            Some(Notice::Object { kind, record, revision: event.revision, shared: None })
        };
        Ok(events.into_iter().filter_map(notice).collect())
    }

    /// Decides about a member that has joined, or has come to be chosen, since the watch began.
    async fn admit(&mut self, cluster: &str) -> Result<()> {
        let Reading { fleet, user, verb, collection, .. } = &*self.reading;
        let (member, known) = (fleet.member(cluster), self.admissions.get(cluster));
        if known.is_some_and(|known| member.as_ref().is_none_or(|member| member.uid == known.uid)) {
            return Ok(());
        }
        let local =
            collection.selection.in_cluster(cluster).filter(|_| fleet.api().allows(user, &passage(verb, cluster)));
        let is_allowed = match &member {
            _ if local.is_none() || user.is_in(User::MASTERS) => true,
            Some(member) if known.is_none() => fleet.may(member, user, &collection.attributes(verb)).await.is_ok(),
            // Some of the events may be of a member that can no longer be asked.
            _ => return Err(Status::expired(format_args!("cluster {cluster:?} has left the fleet; list again"))),
        };
        let uid = member.map(|member| member.uid.clone()).unwrap_or_default();
        self.admissions.insert(cluster.into(), Admission { uid, local: local.filter(|_| is_allowed) });
        Ok(())
    }

    fn schedule_check(&mut self) {
        if self.reading.user.is_in(User::MASTERS) {
            return;
        }
        self.rounds = (self.rounds + 1) % ROUNDS_AFTER_REFUSAL;
        let due = self.admissions.iter().filter(|(_, it)| it.local.is_some() || self.rounds == 0);
        let (clusters, reading): (Vec<_>, _) = (due.map(|(name, _)| name.clone()).collect(), self.reading.clone());
        let pause = sleep(RECHECK_INTERVAL);
        self.check = Box::pin(async move {
            pause.await;
            let (fleet, asked) = (&reading.fleet, reading.collection.attributes(&reading.verb));
            let members: Vec<_> = clusters.iter().filter_map(|name| fleet.member(name)).collect();
            let verdicts = join_all(members.iter().map(|member| fleet.may(member, &reading.user, &asked))).await;
            members.iter().zip(verdicts).map(|(member, verdict)| (member.name.clone(), verdict.is_ok())).collect()
        });
    }

    /// A revocation ends the watch: deletions would be lies, and silence would leave an informer with frozen objects.
    fn take_verdicts(&mut self, verdicts: Vec<(Str, bool)>) -> Result<()> {
        let Reading { mirror, collection, .. } = &*self.reading;
        for (cluster, is_allowed) in verdicts {
            let (Some(admission), Ok(watch)) = (self.admissions.get_mut(&cluster), &self.changes) else { continue };
            match (admission.local.is_some(), is_allowed) {
                (true, false) => {
                    return Err(Status::expired(format_args!(
                        "cluster {cluster:?} may no longer be watched; list again"
                    )));
                }
                (false, true) => {
                    admission.local = collection.selection.in_cluster(&cluster);
                    let snapshot = mirror.store.snapshot_of(RESOURCE, watch.progress()).map_err(|_| too_old())?;
                    self.existing
                        .extend(admission.local.is_some().then(|| snapshot.scan(&Mirror::scope_of(&cluster), None)));
                }
                _ => {}
            }
        }
        self.checked = Instant::now();
        self.schedule_check();
        Ok(())
    }
}

/// A deletion goes without: its object can no longer be had.
async fn with_bodies(reading: &Reading, mut notices: Vec<Notice>) -> Result<Vec<Notice>> {
    let lacks_body = |notice: &Notice| match notice {
        Notice::Object { kind, record, .. } if *kind != NoticeKind::Deleted && record.is_thin() => Some(record.clone()),
        _ => None,
    };
    let thin: Vec<_> = notices.iter().filter_map(lacks_body).collect();
    if thin.is_empty() || reading.collection.is_metadata_only {
        return Ok(notices);
    }
    let mut whole = reading.complete(thin).await?.0.into_iter();
    notices.retain_mut(|notice| match (lacks_body(notice).and_then(|_| whole.next()), notice) {
        (Some(found), Notice::Object { record, .. }) => found.map(|found| *record = found).is_some(),
        _ => true,
    });
    Ok(notices)
}

fn shows(reading: &Reading, admissions: &HashMap<Str, Admission>, record: &Record) -> bool {
    let local = admissions.get(record.place().1).and_then(|admission| admission.local.as_ref());
    local.is_some_and(|local| reading.selects(local, record))
}
