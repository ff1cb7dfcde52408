//! Keeps the copies in step, on the replica that leads.
//!
//! One task owns all the state and waits only for its next message and for the authorizer, so a slow member or
//! conversion webhook holds nobody up. Watching members, rendering, writing copies and writing status are tasks of their
//! own that report back to it.

mod audience;
mod changes;
mod implied;
mod informer;
mod placing;
mod policy_status;
mod report;
mod review;
mod rollout;
mod sources;
#[cfg(test)]
mod tests;
mod trace;
mod work_item;
mod worker;
mod workers;

use std::collections::{BTreeSet, HashMap, HashSet};
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use roadstead_api::{Api, Call, FieldValidation};
use roadstead_fleet::{Fleet, Members};
use roadstead_kinds::roadstead::propagation::{CLUSTER_PROPAGATIONS, PROPAGATIONS};
use roadstead_model::Str;
use roadstead_model::time::Timestamp;
use roadstead_store::{Key, Scope, WatchError};
use tokio::sync::{Semaphore, mpsc};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use self::changes::HubChanges;
use self::implied::Implied;
use self::placing::Placer;
use self::report::Reports;
use self::rollout::KeptRevisions;
use self::sources::{Source, Tracked};
use self::worker::{MemberWorker, WorkerEvent};
use self::workers::Workers;
use crate::hub::HubView;
use crate::kind::RemoteKind;
use crate::ledger::{COPIES, Order, PLACEMENTS, REMOVALS};
use crate::marks::MANAGER;
use crate::metrics::PropagationMetrics;
use crate::pause;
use crate::remote::Transport;
use crate::render::RenderedSource;
use crate::rollout::ROLLOUTS;
use crate::timeline::Term;

/// How many messages may wait, and are taken in one go. Beyond that, members' watches are read more slowly.
const MAILBOX: usize = 1024;

/// How many sources are converted to another version at a time, which may call a webhook.
const CONVERSIONS_AT_ONCE: usize = 16;

/// How long a new leader waits for its members to show their copies before it writes to any. One of them may show that
/// the hub has gone back in time.
const INITIAL_SYNC_TIMEOUT: Duration = Duration::from_secs(5);

/// How often the authors' rights are looked at again if they can change with no event, as a webhook's answers do.
const RIGHTS_INTERVAL: Duration = Duration::from_secs(60);

/// What the engine's tasks report to it.
enum EngineMessage {
    Rendered { key: Key, ticket: u64, rendered: Result<RenderedSource, String> },
    FromMember { cluster: Str, worker: u64, event: WorkerEvent },
    SourceReported { key: Key, is_done: bool },
    PolicyReported { uid: Str, is_done: bool },
    RolloutStored { uid: Str, refusal: Option<String> },
    Paused,
}

/// The part of the engine's state that all workers read.
struct EngineWorld {
    hub: HubView,
    fleet: Fleet,
    transport: Arc<dyn Transport>,
    sources: HashMap<Key, Source>,
    /// The sources as the revisions have them that clusters are kept at.
    kept: KeptRevisions,
    /// The orders to remove copies, by the key of their source.
    orders: HashMap<Key, Vec<Arc<Order>>>,
    /// The uids of the policies whose dropped copies may go now.
    cleared: HashSet<Str>,
    /// The resources of which members may have copies.
    kinds: Vec<Arc<RemoteKind>>,
    term: Arc<Term>,
    /// Until when a new leader waits for the members' first lists. `None` once that wait is over.
    initial_sync_ends: Option<Instant>,
    /// Whether the hub has found that it has gone back in time, and is about to pause its Clusters.
    is_pausing: bool,
    metrics: Arc<PropagationMetrics>,
    mailbox: mpsc::Sender<EngineMessage>,
}

impl EngineWorld {
    /// Runs a task for as long as this replica leads, and has its result delivered.
    fn spawn(&self, task: impl Future<Output = EngineMessage> + Send + 'static) {
        let mailbox = self.mailbox.clone();
        self.hub.api.spawn(async move {
            mailbox.send(task.await).await.ok();
        });
    }

    /// Runs a task until `stop` is cancelled, or this replica no longer leads.
    fn spawn_until(&self, stop: &CancellationToken, task: impl Future<Output = ()> + Send + 'static) {
        let task = stop.clone().run_until_cancelled_owned(task);
        self.hub.api.spawn(async move {
            task.await;
        });
    }
}

struct Engine {
    world: EngineWorld,
    /// The policies in force, by uid.
    policies: HashMap<Str, Tracked>,
    implied: Implied,
    workers: Workers,
    /// The resources that the ledger has entries of, or has had since it was last read in full.
    recorded_kinds: Vec<Arc<RemoteKind>>,
    /// When a policy is to be reviewed although nothing has happened.
    review_timers: BTreeSet<(Instant, Str)>,
    placer: Placer,
    source_reports: Reports<Key>,
    policy_reports: Reports<Str>,
    conversions: Arc<Semaphore>,
    /// The last ticket that was issued. A ticket tells a task's messages from those of one that it has replaced.
    tickets: u64,
}

/// Runs the engine for as long as this replica leads. After a panic it starts a new one, which finds all that it needs
/// on the hub and the members.
pub(crate) async fn run(api: Api, fleet: Fleet, transport: Arc<dyn Transport>, metrics: Arc<PropagationMetrics>) {
    until_needed(&api).await;
    let term = persist("begin", || Term::begin(&api)).await;
    let _metrics_guard = MetricsGuard(&metrics);
    while AssertUnwindSafe(Engine::run(&api, &fleet, &transport, &term, &metrics)).catch_unwind().await.is_err() {
        tracing::error!("propagation has panicked, and starts over");
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
}

/// Empties the metrics when this replica stops leading.
struct MetricsGuard<'a>(&'a PropagationMetrics);

impl Drop for MetricsGuard<'_> {
    fn drop(&mut self) {
        self.0.retain(|_| false);
    }
}

/// Tries a write to the store until it succeeds.
async fn persist<T, Write>(what: &str, write: impl Fn() -> Write) -> T
where
    Write: Future<Output = roadstead_api::Result<T>>,
{
    let mut tries = 0;
    loop {
        match write().await {
            Ok(outcome) => return outcome,
            Err(error) => tracing::warn!(error = ?error.message, "propagation cannot {what} yet"),
        }
        tries += 1;
        tokio::time::sleep(backoff(tries)).await;
    }
}

/// A call by which propagation writes to the hub.
fn own_call() -> Call {
    let mut call = Call::new(roadstead_control::own_account(crate::CONTROLLER.name), MANAGER);
    call.field_validation = FieldValidation::Ignore;
    call
}

/// Waits until the hub has a policy or a record of copies. That spares other servers a watch on all their writes.
async fn until_needed(api: &Api) {
    loop {
        let snapshot = api.store().snapshot();
        let signs = [PROPAGATIONS, CLUSTER_PROPAGATIONS, PLACEMENTS, REMOVALS, COPIES, ROLLOUTS].map(Scope::resource);
        if signs.iter().any(|scope| snapshot.count(scope, None) > 0) {
            return;
        }
        let watch = |resource| api.store().watch(Scope::resource(resource), snapshot.revision());
        if let (Ok(mut namespaced), Ok(mut others)) = (watch(PROPAGATIONS), watch(CLUSTER_PROPAGATIONS)) {
            drop(snapshot);
            tokio::select! {
                _ = namespaced.next() => return,
                _ = others.next() => return,
            }
        }
    }
}

impl Engine {
    /// The engine's loop. It returns when the store closes.
    async fn run(
        api: &Api,
        fleet: &Fleet,
        transport: &Arc<dyn Transport>,
        term: &Arc<Term>,
        metrics: &Arc<PropagationMetrics>,
    ) {
        let (mailbox, mut inbox) = mpsc::channel(MAILBOX);
        let world = EngineWorld {
            hub: HubView::now(api),
            fleet: fleet.clone(),
            transport: transport.clone(),
            sources: HashMap::new(),
            kept: KeptRevisions::default(),
            orders: HashMap::new(),
            cleared: HashSet::new(),
            kinds: Vec::new(),
            term: term.clone(),
            initial_sync_ends: Some(Instant::now() + INITIAL_SYNC_TIMEOUT),
            is_pausing: false,
            metrics: metrics.clone(),
            mailbox,
        };
        let mut engine = Self {
            world,
            policies: HashMap::new(),
            implied: Implied::default(),
            workers: Workers::default(),
            recorded_kinds: Vec::new(),
            review_timers: BTreeSet::new(),
            placer: Placer::default(),
            source_reports: Reports::new(Duration::from_millis(10)),
            policy_reports: Reports::new(Duration::from_millis(50)),
            conversions: Arc::new(Semaphore::new(CONVERSIONS_AT_ONCE)),
            tickets: 0,
        };
        let mut members = fleet.changes();
        let mut messages = Vec::new();
        let mut rights_due = Instant::now() + RIGHTS_INTERVAL;
        if pause::is_decided(&engine.world.hub.snapshot) {
            engine.pause(None);
        }
        loop {
            engine.world.hub = HubView::now(api);
            let Ok(mut watch) = api.store().watch_all(engine.world.hub.snapshot.revision()) else { continue };
            engine.take_in(HubChanges::everything());
            engine.update_members(&members.borrow_and_update().clone());
            loop {
                engine.advance();
                tokio::select! {
                    events = watch.next() => match events {
                        Ok(events) => {
                            engine.world.hub = HubView::now(api);
                            let changes = engine.sort(&events);
                            engine.take_in(changes);
                        }
                        Err(WatchError::Lagged) => break,
                        Err(WatchError::Closed) => return,
                    },
                    Ok(()) = members.changed() => {
                        engine.world.hub = HubView::now(api);
                        let members = members.borrow_and_update().clone();
                        engine.update_members(&members);
                    }
                    _ = inbox.recv_many(&mut messages, MAILBOX) => {
                        // The snapshot must show what the reporting tasks have written to the ledger.
                        engine.world.hub = HubView::now(api);
                        for it in messages.drain(..) { engine.receive(it); }
                    }
                    () = tokio::time::sleep_until(rights_due), if api.authorizer().may_have_webhooks() => {
                        if engine.depends_on_rights() {
                            engine.world.hub = HubView::now(api);
                            engine.take_in(HubChanges::everything());
                        }
                        rights_due = Instant::now() + RIGHTS_INTERVAL;
                    }
                    () = sleep_until(engine.next_deadline()) => {}
                }
                tokio::task::consume_budget().await;
            }
        }
    }

    fn ticket(&mut self) -> u64 {
        self.tickets += 1;
        self.tickets
    }

    /// Follows the members as they join, leave, fail and return.
    fn update_members(&mut self, members: &Members) {
        self.placer.observe(members, self.world.hub.api.now());
        let stays = |it: &MemberWorker| members.get(it.member.name()).is_some_and(|new| new.uid() == it.member.uid());
        let mut is_news = self.workers.retain(stays);
        for (name, member) in members.iter() {
            if self.workers.get(name).is_some_and(|worker| Arc::ptr_eq(&worker.member, member)) {
                continue;
            }
            let id = self.ticket();
            match self.workers.get_mut(name) {
                Some(worker) => is_news |= worker.update_member(&self.world, member),
                None => {
                    self.workers.insert(name.clone(), MemberWorker::new(&self.world, id, member));
                    is_news = true;
                }
            }
        }
        if is_news {
            self.report_everything();
        }
    }

    fn receive(&mut self, message: EngineMessage) {
        match message {
            EngineMessage::Rendered { key, ticket, rendered } => self.accept(&key, ticket, rendered),
            EngineMessage::FromMember { cluster, worker, event } => {
                if let Some(worker) = self.workers.get_mut(&cluster).filter(|it| it.id == worker) {
                    worker.receive(&self.world, event);
                }
            }
            EngineMessage::SourceReported { key, is_done } => self.source_reports.finish(key, is_done),
            EngineMessage::PolicyReported { uid, is_done } => self.policy_reports.finish(uid, is_done),
            EngineMessage::RolloutStored { uid, refusal } => self.finish_storing(uid, refusal),
            EngineMessage::Paused => {
                self.world.is_pausing = false;
                self.take_in(HubChanges::everything());
            }
        }
    }

    /// Pauses all Clusters. `newer_write` is when another state of the hub wrote a copy; `None` carries out a decision
    /// that is already stored.
    fn pause(&mut self, newer_write: Option<Timestamp>) {
        self.world.is_pausing = true;
        let api = self.world.hub.api.clone();
        self.world.spawn(async move {
            if let Some(written) = newer_write {
                persist("pause", || pause::decide(&api, written)).await;
            }
            persist("pause", || pause::carry_out(&api)).await;
            EngineMessage::Paused
        });
    }

    /// Pauses the hub if a member has a copy from its future, and lets writes begin once the initial sync is over.
    fn guard(&mut self) {
        let newer_write = self.workers.take_newer_write();
        if newer_write.is_some() && !self.world.is_pausing {
            self.pause(newer_write);
        }
        let is_over = |end: Instant| end <= Instant::now() || self.workers.iter().all(|(_, it)| it.has_synced());
        if self.world.initial_sync_ends.is_some_and(is_over) {
            self.world.initial_sync_ends = None;
            for worker in self.workers.all() {
                worker.reconsider(&self.world);
            }
        }
    }

    /// Starts whatever is due.
    fn advance(&mut self) {
        self.guard();
        while self.review_timers.first().is_some_and(|(at, _)| *at <= Instant::now()) {
            self.policy_reports.extend(self.review_timers.pop_first().map(|(_, uid)| uid));
        }
        let touched = self.workers.advance(&self.world);
        self.policy_reports.extend(touched.policies);
        for key in touched.sources {
            self.touch(key);
        }
        self.report_sources();
        self.report_policies();
    }

    fn next_deadline(&self) -> Option<Instant> {
        let reports = [self.source_reports.next_deadline(), self.policy_reports.next_deadline()];
        let others = [self.review_timers.first().map(|(at, _)| *at), self.world.initial_sync_ends];
        reports.into_iter().chain(others).chain([self.workers.next_deadline()]).flatten().min()
    }
}

async fn sleep_until(deadline: Option<Instant>) {
    match deadline {
        Some(deadline) => tokio::time::sleep_until(deadline).await,
        None => std::future::pending().await,
    }
}

/// How long to wait after this many tries in a row.
fn backoff(tries: u32) -> Duration {
    Duration::from_millis(100).mul_f64(1.5f64.powi(tries.clamp(1, 14) as i32 - 1)).min(Duration::from_secs(15))
}
