//! Keeps the copies in step, on the replica that leads.
//!
//! One task owns all the state and never waits for anything but its next message, so a slow member or webhook holds nobody
//! up. Watching members, rendering, writing copies and writing status are tasks of their own that report back to it.

mod audience;
mod changes;
mod feed;
mod lane;
mod policy_status;
mod report;
mod review;
mod slot;
mod sources;
#[cfg(test)]
mod tests;
mod trace;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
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

use self::changes::Changes;
use self::lane::{Lane, News};
use self::report::Reports;
use self::sources::{Source, Tracked};
use crate::census::Census;
use crate::hub::Hub;
use crate::kind::Kind;
use crate::ledger::{COPIES, Order, PLACEMENTS, REMOVALS};
use crate::marks::MANAGER;
use crate::pause;
use crate::remote::Transport;
use crate::render::Intent;
use crate::timeline::Term;

/// How many messages may wait, and are taken in one go. Beyond that, members' watches are read more slowly.
const MAILBOX: usize = 1024;

/// How many sources are converted to another version at a time, which may call a webhook.
const CONVERSIONS_AT_ONCE: usize = 16;

/// How long a new leader waits for its members to show their copies before it writes to any. One of them may show that the
/// hub has gone back in time.
const SURVEY: Duration = Duration::from_secs(5);

enum Message {
    Rendered { key: Key, ticket: u64, intent: Result<Intent, String> },
    FromMember { cluster: Str, lane: u64, news: News },
    SourceReported { key: Key, is_done: bool },
    PolicyReported { uid: Str, is_done: bool },
    Paused,
}

/// What is the same for every member.
struct World {
    hub: Hub,
    fleet: Fleet,
    transport: Arc<dyn Transport>,
    sources: HashMap<Key, Source>,
    /// By the key of their source.
    orders: HashMap<Key, Vec<Arc<Order>>>,
    /// The uids of the policies whose dropped copies may go now.
    cleared: HashSet<Str>,
    /// The resources of which members may have copies.
    kinds: Vec<Arc<Kind>>,
    term: Arc<Term>,
    /// When the first look at the members is given up, for as long as it lasts.
    survey_ends: Option<Instant>,
    /// Whether the hub has found that it has gone back in time, and is about to pause its Clusters.
    is_pausing: bool,
    census: Arc<Census>,
    mailbox: mpsc::Sender<Message>,
}

impl World {
    /// Runs a task for as long as this replica leads, and has its result delivered.
    fn spawn(&self, task: impl Future<Output = Message> + Send + 'static) {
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
    world: World,
    /// By uid.
    policies: HashMap<Str, Tracked>,
    /// By the name of the cluster.
    lanes: BTreeMap<Str, Lane>,
    /// The resources that the ledger has entries of, or has had since it was last read in full.
    recorded_kinds: Vec<Arc<Kind>>,
    /// When a policy is to be reviewed although nothing has happened.
    review_alarms: BTreeSet<(Instant, Str)>,
    source_reports: Reports<Key>,
    policy_reports: Reports<Str>,
    conversions: Arc<Semaphore>,
    /// Tells a task's messages from those of one that it has replaced.
    tickets: u64,
}

/// A new engine finds all that it needs on the hub and the members, so that is also how a fault of ours is survived.
pub(crate) async fn run(api: Api, fleet: Fleet, transport: Arc<dyn Transport>, census: Arc<Census>) {
    until_needed(&api).await;
    let term = persist("begin", || Term::begin(&api)).await;
    let _counting = Counting(&census);
    while AssertUnwindSafe(Engine::run(&api, &fleet, &transport, &term, &census)).catch_unwind().await.is_err() {
        tracing::error!("propagation has panicked, and starts over");
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
}

/// Empties the census when this replica stops leading.
struct Counting<'a>(&'a Census);

impl Drop for Counting<'_> {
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

/// A server that has never had a policy is spared the watch on all its writes.
async fn until_needed(api: &Api) {
    loop {
        let snapshot = api.store().snapshot();
        let signs = [PROPAGATIONS, CLUSTER_PROPAGATIONS, PLACEMENTS, REMOVALS, COPIES].map(Scope::resource);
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
    /// Returns when the store closes.
    async fn run(api: &Api, fleet: &Fleet, transport: &Arc<dyn Transport>, term: &Arc<Term>, census: &Arc<Census>) {
        let (mailbox, mut inbox) = mpsc::channel(MAILBOX);
        let world = World {
            hub: Hub::now(api),
            fleet: fleet.clone(),
            transport: transport.clone(),
            sources: HashMap::new(),
            orders: HashMap::new(),
            cleared: HashSet::new(),
            kinds: Vec::new(),
            term: term.clone(),
            survey_ends: Some(Instant::now() + SURVEY),
            is_pausing: false,
            census: census.clone(),
            mailbox,
        };
        let mut engine = Self {
            world,
            policies: HashMap::new(),
            lanes: BTreeMap::new(),
            recorded_kinds: Vec::new(),
            review_alarms: BTreeSet::new(),
            source_reports: Reports::new(Duration::from_millis(10)),
            policy_reports: Reports::new(Duration::from_millis(50)),
            conversions: Arc::new(Semaphore::new(CONVERSIONS_AT_ONCE)),
            tickets: 0,
        };
        let (mut members, mut messages) = (fleet.changes(), Vec::new());
        if pause::is_decided(&engine.world.hub.snapshot) {
            engine.pause(None);
        }
        loop {
            engine.world.hub = Hub::now(api);
            let Ok(mut watch) = api.store().watch_all(engine.world.hub.snapshot.revision()) else { continue };
            engine.take_in(Changes::everything());
            engine.meet(&members.borrow_and_update().clone());
            loop {
                engine.advance();
                tokio::select! {
                    events = watch.next() => match events {
                        Ok(events) => {
                            engine.world.hub = Hub::now(api);
                            let changes = engine.sort(&events);
                            engine.take_in(changes);
                        }
                        Err(WatchError::Lagged) => break,
                        Err(WatchError::Closed) => return,
                    },
                    Ok(()) = members.changed() => {
                        engine.world.hub = Hub::now(api);
                        let members = members.borrow_and_update().clone();
                        engine.meet(&members);
                    }
                    _ = inbox.recv_many(&mut messages, MAILBOX) => {
                        // It must show what the tasks that are reporting have written to the ledger.
                        engine.world.hub = Hub::now(api);
                        messages.drain(..).for_each(|it| engine.receive(it));
                    }
                    () = sleep_until(engine.next_alarm()) => {}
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
    fn meet(&mut self, members: &Members) {
        let count = self.lanes.len();
        self.lanes.retain(|name, lane| members.get(name).is_some_and(|member| member.uid() == lane.member.uid()));
        let mut is_news = self.lanes.len() < count;
        for (name, member) in members.iter() {
            let id = self.ticket();
            match self.lanes.get_mut(name) {
                Some(lane) => is_news |= lane.meet(&self.world, member),
                None => {
                    self.lanes.insert(name.clone(), Lane::new(&self.world, id, member));
                    is_news = true;
                }
            }
        }
        if is_news {
            self.report_everything();
        }
    }

    fn receive(&mut self, message: Message) {
        match message {
            Message::Rendered { key, ticket, intent } => self.accept(&key, ticket, intent),
            Message::FromMember { cluster, lane, news } => {
                if let Some(lane) = self.lanes.get_mut(&cluster).filter(|it| it.id == lane) {
                    lane.receive(&self.world, news);
                }
            }
            Message::SourceReported { key, is_done } => self.source_reports.finish(key, is_done),
            Message::PolicyReported { uid, is_done } => self.policy_reports.finish(uid, is_done),
            Message::Paused => {
                self.world.is_pausing = false;
                self.take_in(Changes::everything());
            }
        }
    }

    /// Pauses the Clusters, for a copy that another state of the hub has written at this time or as was decided before.
    fn pause(&mut self, newer_write: Option<Timestamp>) {
        self.world.is_pausing = true;
        let api = self.world.hub.api.clone();
        self.world.spawn(async move {
            if let Some(written) = newer_write {
                persist("pause", || pause::decide(&api, written)).await;
            }
            persist("pause", || pause::carry_out(&api)).await;
            Message::Paused
        });
    }

    /// Lets writes begin, unless a member has shown a reason not to.
    fn guard(&mut self) {
        let newer_write = self.lanes.values_mut().filter_map(|lane| lane.newer_write.take()).max();
        if newer_write.is_some() && !self.world.is_pausing {
            self.pause(newer_write);
        }
        let is_over = |end: Instant| end <= Instant::now() || self.lanes.values().all(Lane::is_surveyed);
        if self.world.survey_ends.is_some_and(is_over) {
            self.world.survey_ends = None;
            self.lanes.values_mut().for_each(|lane| lane.reconsider(&self.world));
        }
    }

    /// Starts whatever is due.
    fn advance(&mut self) {
        self.guard();
        while self.review_alarms.first().is_some_and(|(at, _)| *at <= Instant::now()) {
            self.policy_reports.extend(self.review_alarms.pop_first().map(|(_, uid)| uid));
        }
        let mut touched = Vec::new();
        for lane in self.lanes.values_mut() {
            lane.advance(&self.world);
            touched.append(&mut lane.touched);
            self.policy_reports.extend(lane.touched_policies.drain(..));
        }
        touched.into_iter().for_each(|key| self.touch(key));
        self.report_sources();
        self.report_policies();
    }

    fn next_alarm(&self) -> Option<Instant> {
        let reports = [self.source_reports.next_alarm(), self.policy_reports.next_alarm()];
        let others = [self.review_alarms.first().map(|(at, _)| *at), self.world.survey_ends];
        self.lanes.values().map(Lane::next_alarm).chain(reports).chain(others).flatten().min()
    }
}

async fn sleep_until(alarm: Option<Instant>) {
    match alarm {
        Some(alarm) => tokio::time::sleep_until(alarm).await,
        None => std::future::pending().await,
    }
}

/// How long to wait after this many tries in a row.
fn backoff(tries: u32) -> Duration {
    Duration::from_millis(100).mul_f64(1.5f64.powi(tries.clamp(1, 14) as i32 - 1)).min(Duration::from_secs(15))
}
