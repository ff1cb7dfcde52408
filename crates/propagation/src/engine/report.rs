//! Telling the hub how far each source's copies are.

use std::borrow::Cow;
use std::collections::HashSet;
use std::hash::Hash;
use std::sync::Arc;
use std::time::Duration;

use roadstead_api::in_process::WriteVerb;
use roadstead_api::{Api, Resource, Result, Target};
use roadstead_kinds::settled::Standing;
use roadstead_model::{Status, Str, Value};
use roadstead_store::{Expect, Key, Snapshot, Txn};
use tokio::time::Instant;

use super::sources::Source;
use super::{Engine, EngineMessage, own_call};
use crate::copy_status::{CopyStatus, Phase};
use crate::hub::HubView;
use crate::ledger::{Order, Placement, placement_key};
use crate::summary::{self, ClusterPart, StatusSummary};

/// How many reports of one sort are written at a time. They share the disk's flushes.
const REPORTS_AT_ONCE: usize = 128;

/// After a round of reports, the next waits this many times as long as that took, which bounds their share of a core.
const REST_FACTOR: u32 = 4;

/// How many entries of the ledger one transaction writes.
pub(super) const ENTRIES_AT_ONCE: usize = 64;

const RETRY: Duration = Duration::from_secs(1);

/// A work queue for status writes. It holds each subject once, never runs one twice at a time, and works in rounds that
/// gather changes.
pub(super) struct Reports<Subject> {
    due: HashSet<Subject>,
    running: HashSet<Subject>,
    interval: Duration,
    not_before: Instant,
}

impl<Subject: Clone + Eq + Hash> Reports<Subject> {
    pub fn new(interval: Duration) -> Self {
        Self { due: HashSet::new(), running: HashSet::new(), interval, not_before: Instant::now() }
    }

    pub fn extend(&mut self, subjects: impl IntoIterator<Item = Subject>) {
        self.due.extend(subjects);
    }

    pub fn next_deadline(&self) -> Option<Instant> {
        (self.running.len() < REPORTS_AT_ONCE && !self.due.is_subset(&self.running)).then_some(self.not_before)
    }

    /// The subjects of the round that is due, if one is. Those that have something to write [begin](Self::begin).
    pub fn take(&mut self) -> Vec<Subject> {
        if self.not_before > Instant::now() {
            return Vec::new();
        }
        let room = REPORTS_AT_ONCE.saturating_sub(self.running.len());
        self.due.extract_if(|subject| !self.running.contains(subject)).take(room).collect()
    }

    pub fn begin(&mut self, subject: Subject) {
        self.running.insert(subject);
    }

    pub fn rest(&mut self, began: Instant) {
        self.not_before = Instant::now() + self.interval.max(began.elapsed() * REST_FACTOR);
    }

    pub fn finish(&mut self, subject: Subject, is_done: bool) {
        self.running.remove(&subject);
        if !is_done {
            self.due.insert(subject);
        }
    }
}

/// Whether a report is done with. If it is to be made again, this returns when that is worth it.
pub(super) async fn conclude(about: &Key, outcome: Result<()>) -> bool {
    match outcome {
        Err(error) if error.is_conflict() => false,
        Err(error) if !error.is_not_found() => {
            tracing::warn!(object = ?about.to_string(), error = ?error.message, "cannot report on its copies");
            // The same status would be refused again.
            let is_final = matches!(error.code, 400 | 413 | 422);
            tokio::time::sleep(RETRY).await;
            is_final
        }
        _ => true,
    }
}

/// Writes an object's status, unless the object has changed since it was read.
pub(super) async fn write_status(api: &Api, resource: Arc<Resource>, object: Value) -> Result<()> {
    let target = Target::new(resource, object.namespace(), object.name()).subresource("status");
    api.submit(own_call(), &target.ok_or_else(Status::no_route)?, WriteVerb::Update(object)).await.map(drop)
}

/// What is to be written about one key.
#[derive(Default)]
struct SourceReport {
    bookkeeping: Txn,
    status: Option<(Str, Standing, Vec<ClusterPart>)>,
    /// Whether its status is the hub's own again.
    is_released: bool,
}

impl Engine {
    /// Queues a source and its policies for a status write.
    pub(super) fn touch(&mut self, key: Key) {
        let claims = self.world.sources.get(&key).into_iter().flat_map(|source| &source.claims);
        self.policy_reports.extend(claims.map(|claim| claim.policy.uid.clone()));
        self.policy_reports.extend(self.world.kept.policies_with(&key).iter().cloned());
        self.source_reports.extend([key]);
    }

    pub(super) fn report_everything(&mut self) {
        self.source_reports.extend(self.world.sources.keys().chain(self.world.orders.keys()).cloned());
        self.policy_reports.extend(self.policies.keys().cloned());
    }

    pub(super) fn copy_status(&self, key: &Key, cluster: &str) -> Cow<'_, CopyStatus> {
        self.workers.get(cluster).map_or_else(|| Cow::Owned(CopyStatus::unknown()), |worker| worker.copy_status(key))
    }

    /// A source on each of its clusters, as its policy's author may be told. A cluster that is closed to them has no
    /// name.
    fn statuses<'a>(&'a self, key: &Key, source: &'a Source) -> Vec<(&'a str, Cow<'a, CopyStatus>)> {
        let on = |cluster: &'a Str| match source.closed.binary_search(cluster) {
            Ok(_) => ("", Cow::Owned(CopyStatus::closed())),
            Err(_) => (cluster.as_str(), self.copy_status(key, cluster)),
        };
        source.clusters.iter().map(on).collect()
    }

    pub(super) fn report_sources(&mut self) {
        let began = Instant::now();
        let keys = self.source_reports.take();
        if keys.is_empty() {
            return;
        }
        for key in keys {
            if self.measure_shortfall(&key) {
                self.workers.step(&self.world, &key);
            }
            let report = self.report(&key);
            if !report.bookkeeping.is_empty() || report.status.is_some() || report.is_released {
                self.source_reports.begin(key.clone());
                let api = self.world.hub.api.clone();
                self.world.spawn(async move {
                    let is_done = conclude(&key, report.write(&api, &key).await).await;
                    EngineMessage::SourceReported { key, is_done }
                });
            }
        }
        self.source_reports.rest(began);
    }

    fn report(&self, key: &Key) -> SourceReport {
        let mut report = SourceReport::default();
        // The engine's snapshot may not show its own last report yet.
        let snapshot = self.world.hub.api.store().snapshot();
        let orders = self.world.orders.get(key).into_iter().flatten();
        for order in orders.filter_map(|order| Order::find(&snapshot, key, &order.source_uid)) {
            self.report_on_order(&order, &snapshot, &mut report.bookkeeping);
        }
        let stored = Placement::find(&snapshot, key);
        match self.world.sources.get(key) {
            Some(source) if source.rendered.is_some() => self.report_on(key, source, stored, &mut report),
            None if stored.is_some() => {
                report.bookkeeping.delete(placement_key(key));
                report.is_released = true;
            }
            _ => {}
        }
        report
    }

    /// Takes the clusters that are done off an order, so that it removes nothing that is restored there later.
    fn report_on_order(&self, order: &Order, snapshot: &Snapshot, bookkeeping: &mut Txn) {
        if !order.is_due {
            // The source went while propagation was switched off.
            if snapshot.get(&order.source).is_none_or(|source| source.uid() != order.source_uid) {
                bookkeeping.delete(order.key());
            }
            return;
        }
        // The workers read the engine's snapshot. Until the order is due there too, they would all seem to be done.
        if !Order::find(&self.world.hub.snapshot, &order.source, &order.source_uid).is_some_and(|it| it.is_due) {
            return;
        }
        let listed: HashSet<_> = order.clusters.iter().map(Str::as_str).collect();
        let is_done = |name: &str| self.workers.get(name).is_some_and(|worker| worker.is_rid_of(&self.world, order));
        let members = self.world.hub.members().filter(|it| listed.contains(it.uid()) && !is_done(&it.key().name));
        let clusters: Vec<_> = members.map(|cluster| Str::from(cluster.uid())).collect();
        if clusters.is_empty() {
            bookkeeping.delete(order.key());
        } else if clusters.len() < order.clusters.len() {
            Order { clusters, ..order.clone() }.stage(bookkeeping.require(order.key(), Expect::Exists));
        }
    }

    fn report_on(&self, key: &Key, source: &Source, stored: Option<&Placement>, report: &mut SourceReport) {
        let (names, mut statuses): (Vec<_>, Vec<_>) = self.statuses(key, source).into_iter().unzip();
        let rollout = self.standing_of_rollout(key, source);
        if let Some(rollout) = &rollout {
            self.measure_against_hub(key, source, rollout, &mut statuses);
        }
        let is_counted = |cluster: &str| rollout.is_none() || !self.is_excused(source, cluster);
        let counted = names.into_iter().zip(statuses.iter().map(|it| &**it)).filter(|(name, _)| is_counted(name));
        let standing = match &rollout {
            None | Some(Standing::Settled) => CopyStatus::standing(counted),
            Some(of_rollout) => of_rollout.clone(),
        };
        let has = |phase| statuses.iter().any(|copy_status| copy_status.phase == phase);
        let current = stored.filter(|stored| stored.inputs == source.inputs).map(|stored| &stored.standing);
        let has_bad_news =
            statuses.iter().any(|copy_status| !matches!(copy_status.phase, Phase::Ready | Phase::Unknown));
        if has(Phase::Unknown) && current.is_some_and(|standing| *standing != Standing::Settled || !has_bad_news) {
            return;
        }

        // A placement that is not current reads as pending, so copies that are merely on their way need no write. Its
        // presence is what has a status taken back.
        let has_summary = summary::has_summary(&source.claim().resource);
        let is_under_way = !matches!(standing, Standing::Failed { .. })
            && statuses.iter().map(|it| it.phase).min().is_some_and(|it| matches!(it, Phase::Pending | Phase::Unknown));
        let says_as_much = current.is_none() && stored.map_or(!has_summary, |stored| stored.shares == source.shares);
        let placement =
            Placement { inputs: source.inputs.clone(), standing: standing.clone(), shares: source.shares.clone() };
        if stored != Some(&placement) && !(is_under_way && says_as_much) {
            placement.stage(key, &mut report.bookkeeping);
        }
        let part = |(cluster, copy_status): (&Str, Cow<'_, CopyStatus>)| ClusterPart {
            copy_status: copy_status.into_owned(),
            share: source.shares.get(cluster).copied(),
        };
        if has_summary && self.world.hub.runs_elsewhere(key, source.claim()) {
            let parts = source.clusters.iter().zip(statuses).filter(|(cluster, _)| is_counted(cluster));
            report.status = Some((placement.inputs, standing, parts.map(part).collect()));
        } else {
            report.is_released = has_summary;
        }
    }
}

impl SourceReport {
    /// Writes the placement and the source's status, in an order that keeps the placement stored for as long as the
    /// source may have a status from propagation.
    async fn write(self, api: &Api, key: &Key) -> Result<()> {
        if self.is_released {
            release(api, key).await?;
        }
        if !self.bookkeeping.is_empty() {
            api.commit_bookkeeping(self.bookkeeping).await?;
        }
        let hub = HubView::now(api);
        let Some((inputs, standing, parts)) = self.status else { return Ok(()) };
        let Some(record) = hub.snapshot.get(key) else { return Ok(()) };
        // If the source has changed meanwhile, the engine is about to hear of it.
        let Some(claim) = hub.claim(&record).filter(|claim| hub.inputs(&record, claim) == inputs) else {
            return Ok(());
        };
        drop(hub);
        let mut source = claim.resource.read(&record).await?;
        let (now, features) = (api.now(), api.features());
        let status = StatusSummary { source: &source, parts: &parts, standing: &standing, now, features }
            .status(&claim.resource);
        let Some(status) = status.filter(|status| *status != source["status"]) else { return Ok(()) };
        source.set("status", status);
        write_status(api, claim.resource, source).await
    }
}

/// Takes propagation's condition off an object that is no longer propagated.
async fn release(api: &Api, key: &Key) -> Result<()> {
    let found = api.store().snapshot().get(key).zip(api.catalog().stored_as(&key.resource).cloned());
    let Some((record, resource)) = found.filter(|(_, resource)| resource.edition().is_none()) else { return Ok(()) };
    let mut object = resource.read(&record).await?;
    if !summary::withdraw(&mut object) {
        return Ok(());
    }
    match write_status(api, resource, object).await {
        Err(error) if error.is_not_found() => Ok(()),
        outcome => outcome,
    }
}
