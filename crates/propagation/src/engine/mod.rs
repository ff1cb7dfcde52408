//! Keeps the copies in step, on the replica that leads.
//!
//! One task owns all the state and never waits for anything but its next message, so a slow member or webhook holds nobody
//! up. Watching members, rendering, writing copies and writing status are tasks of their own that report back to it.

mod feed;
mod lane;
mod policy_status;
mod report;
mod slot;
mod sources;

use std::collections::{BTreeMap, HashMap};
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use roadstead_api::Api;
use roadstead_api::copies::PLACEMENTS;
use roadstead_fleet::{Fleet, Members};
use roadstead_kinds::roadstead::propagation::{CLUSTER_PROPAGATIONS, PROPAGATIONS};
use roadstead_model::Str;
use roadstead_store::{Key, Scope, WatchError};
use tokio::sync::{Semaphore, mpsc};
use tokio::time::Instant;

use self::lane::{Lane, News};
use self::report::Reports;
use self::sources::{Changes, Source, Tracked};
use crate::hub::Hub;
use crate::kind::Kind;
use crate::ledger::{REMOVALS, Removal};
use crate::render::Intent;

/// How many messages may wait, and are taken in one go. Beyond that, members' watches are read more slowly.
const MAILBOX: usize = 1024;

/// How many sources are converted to another version at a time, which may call a webhook.
const CONVERSIONS_AT_ONCE: usize = 16;

enum Message {
    Rendered { key: Key, ticket: u64, intent: Result<Intent, String> },
    FromMember { cluster: Str, lane: u64, news: News },
    SourceReported { key: Key, is_done: bool },
    PolicyReported { uid: Str, is_done: bool },
}

/// What is the same for every member.
struct World {
    hub: Hub,
    fleet: Fleet,
    sources: HashMap<Key, Source>,
    /// By the key of their source.
    removals: HashMap<Key, Vec<Arc<Removal>>>,
    /// The resources of which members may have copies.
    kinds: Vec<Arc<Kind>>,
    mailbox: mpsc::Sender<Message>,
}

impl World {
    /// Runs a task for as long as this replica leads, and has its result delivered.
    fn spawn(&self, task: impl Future<Output = Message> + Send + 'static) {
        let mailbox = self.mailbox.clone();
        self.hub.api.spawn(async move { _ = mailbox.send(task.await).await });
    }
}

struct Engine {
    world: World,
    /// By uid.
    policies: HashMap<Str, Tracked>,
    /// By the name of the cluster.
    lanes: BTreeMap<Str, Lane>,
    source_reports: Reports<Key>,
    policy_reports: Reports<Str>,
    conversions: Arc<Semaphore>,
    /// Tells a task's messages from those of one that it has replaced.
    tickets: u64,
}

/// A new engine finds all that it needs on the hub and the members, so that is also how a fault of ours is survived.
pub(crate) async fn run(api: Api, fleet: Fleet) {
    until_needed(&api).await;
    while AssertUnwindSafe(Engine::run(&api, &fleet)).catch_unwind().await.is_err() {
        tracing::error!("propagation has panicked, and starts over");
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
}

/// A server that has never had a policy is spared the watch on all its writes.
async fn until_needed(api: &Api) {
    loop {
        let snapshot = api.store().snapshot();
        let signs = [PROPAGATIONS, CLUSTER_PROPAGATIONS, PLACEMENTS, REMOVALS].map(Scope::resource);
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
    async fn run(api: &Api, fleet: &Fleet) {
        let (mailbox, mut inbox) = mpsc::channel(MAILBOX);
        let (sources, removals, kinds) = Default::default();
        let mut engine = Self {
            world: World { hub: Hub::now(api), fleet: fleet.clone(), sources, removals, kinds, mailbox },
            policies: HashMap::new(),
            lanes: BTreeMap::new(),
            source_reports: Reports::new(Duration::from_millis(10)),
            policy_reports: Reports::new(Duration::from_millis(50)),
            conversions: Arc::new(Semaphore::new(CONVERSIONS_AT_ONCE)),
            tickets: 0,
        };
        let (mut members, mut messages) = (fleet.changes(), Vec::new());
        members.mark_changed();
        loop {
            engine.world.hub = Hub::now(api);
            let Ok(mut watch) = api.store().watch_all(engine.world.hub.snapshot.revision()) else { continue };
            engine.take_in(Changes::everything());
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
                        let members = members.borrow_and_update().clone();
                        engine.meet(&members);
                    }
                    _ = inbox.recv_many(&mut messages, MAILBOX) => messages.drain(..).for_each(|it| engine.receive(it)),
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
        }
    }

    /// Starts whatever is due.
    fn advance(&mut self) {
        let mut touched = Vec::new();
        for lane in self.lanes.values_mut() {
            lane.advance(&self.world);
            touched.append(&mut lane.touched);
            self.policy_reports.extend(lane.touched_policies.drain(..));
            if std::mem::take(&mut lane.has_listed) {
                self.policy_reports.extend(self.policies.keys().cloned());
            }
        }
        touched.into_iter().for_each(|key| self.touch(key));
        self.report_sources();
        self.report_policies();
    }

    fn next_alarm(&self) -> Option<Instant> {
        let reports = [self.source_reports.next_alarm(), self.policy_reports.next_alarm()];
        self.lanes.values().map(Lane::next_alarm).chain(reports).flatten().min()
    }
}

async fn sleep_until(alarm: Option<Instant>) {
    match alarm {
        Some(alarm) => tokio::time::sleep_until(alarm).await,
        None => std::future::pending().await,
    }
}

/// How long to wait after this many tries in a row.
fn pause(tries: u32) -> Duration {
    Duration::from_millis(100).mul_f64(1.5f64.powi(tries.clamp(1, 14) as i32 - 1)).min(Duration::from_secs(15))
}
