//! One controller at work: take a key, decide, carry out the plan, and say when to look again.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use roadstead_model::Status;
use roadstead_store::Key;
use tokio::sync::Semaphore;
use tokio::task::JoinSet;
use tokio::time::Instant;

use super::events::Recorder;
use super::metrics::{ControllerMetrics, QueueMetrics};
use super::pool::Panicked;
use super::queue::Queue;
use super::refusal::RefusalWarning;
use super::{Controller, ControllerClient, ControllerContext, Plan, World, Write, WriteVerb};

/// How many keys of one controller are worked on at a time. Mostly they wait for the disk, and share its flushes.
const MAX_KEYS_AT_ONCE: usize = 128;

/// How many decisions of one controller are under way at a time. Each long one has a thread to itself.
const MAX_DECISIONS_AT_ONCE: usize = 4;

/// How many writes of one plan are under way at first, and at most. Starting small keeps a plan whose writes are all
/// refused, as by a quota, from trying every one.
const FIRST_WRITES_AT_ONCE: usize = 4;
const MAX_WRITES_AT_ONCE: usize = 256;

const FIRST_RETRY: Duration = Duration::from_millis(5);
const LAST_RETRY: Duration = Duration::from_secs(60);
/// The longest back-off after a 503 or a full store, since no change announces that the store is usable again.
const LAST_RETRY_FOR_ROOM: Duration = Duration::from_secs(5);
const STORE_RETRY: Duration = Duration::from_millis(500);

/// A key that keeps changing rests this many times as long as its decision took. However large its objects, it then takes a
/// fixed share of a core.
const REST_FACTOR: u32 = 2;
const MIN_REST: Duration = Duration::from_millis(2);

/// The rest factor for a controller that [summarizes](Controller::summarizes). Its rest lasts [`MAX_SUMMARY_REST`] at
/// most.
const SUMMARY_REST_FACTOR: u32 = 40;
const MAX_SUMMARY_REST: Duration = Duration::from_secs(1);

pub(super) struct Worker {
    name: &'static str,
    pub controller: Arc<dyn Controller>,
    pub queue: Queue,
    client: ControllerClient,
    recorder: Recorder,
    shared: Arc<ControllerContext>,
    deciding: Semaphore,
    metrics: Arc<QueueMetrics>,
    /// For each key whose last plan failed: how many have in a row, and why.
    failures: Mutex<HashMap<Key, (u32, Status)>>,
}

impl Worker {
    pub fn new(
        name: &'static str,
        controller: Arc<dyn Controller>,
        client: ControllerClient,
        recorder: Recorder,
        shared: Arc<ControllerContext>,
    ) -> Self {
        let metrics =
            Arc::new(client.api().extension::<ControllerMetrics>().map(|all| all.of(name)).unwrap_or_default());
        let (queue, deciding) = (Queue::new(metrics.clone()), Semaphore::new(MAX_DECISIONS_AT_ONCE));
        Self { name, controller, queue, client, recorder, shared, deciding, metrics, failures: Mutex::default() }
    }

    pub async fn run(self: Arc<Self>) {
        let turns = Arc::new(Semaphore::new(MAX_KEYS_AT_ONCE));
        while let Ok(turn) = turns.clone().acquire_owned().await {
            let (key, worker) = (self.queue.next().await, self.clone());
            self.client.api().spawn(async move {
                let again_at = worker.reconcile(&key).await;
                worker.queue.done(key, again_at);
                drop(turn);
            });
        }
    }

    /// Decides about a key and carries out the plan. Returns when to look at the key again if nothing changes.
    async fn reconcile(self: &Arc<Self>, key: &Key) -> Option<Instant> {
        let (failed_before, last_failure) = self.failures.lock().remove(key).unzip();
        if last_failure.is_some() {
            // A write whose outcome was unknown may have been made, and must not be made twice.
            while self.client.api().latest().await.is_err() {
                tokio::time::sleep(STORE_RETRY).await;
            }
        }
        let began = Instant::now();
        let (wanted_at, rested_at, outcome) = match self.decide(key, last_failure).await {
            Ok((plan, took)) => {
                let rested_at = self.rest_after(took).map(|rest| Instant::now() + rest);
                (plan.again_at, rested_at, carry_out(&self.client, &self.recorder, self.name, plan).await)
            }
            Err(error) => (None, None, Err(error)),
        };
        self.metrics.finished(began.elapsed(), failed_before.unwrap_or(0), outcome.is_err());
        if let Some(rested_at) = rested_at {
            tokio::time::sleep_until(rested_at).await;
        }
        let wanted_in =
            wanted_at.map(|at| self.client.api().now().duration_until(at).try_into().unwrap_or(Duration::ZERO));
        let retry_in = outcome.err().map(|error| {
            let count = failed_before.unwrap_or(0);
            if count == 3 {
                tracing::warn!(controller = self.name, key = ?key.to_string(), error = ?error.message, "still failing");
            }
            let longest = if matches!(error.code, 503 | 507) { LAST_RETRY_FOR_ROOM } else { LAST_RETRY };
            self.failures.lock().insert(key.clone(), (count.saturating_add(1), error));
            FIRST_RETRY.saturating_mul(2u32.saturating_pow(count)).min(longest)
        });
        Instant::now().checked_add(wanted_in.into_iter().chain(retry_in).min()?)
    }

    /// The plan for a key, and how long it took to make.
    async fn decide(self: &Arc<Self>, key: &Key, last_failure: Option<Status>) -> Result<(Plan, Duration), Status> {
        let _turn = self.deciding.acquire().await;
        let (worker, key) = (self.clone(), key.clone());
        let decide = move || {
            let began = std::time::Instant::now();
            let mut world = World::now(worker.client.api(), &worker.shared);
            world.last_failure = last_failure;
            let plan = worker.controller.decide(&world, &key);
            if let Err(error) = world.require_readable() {
                world.forget(&key);
                return Err(error);
            }
            Ok((plan, began.elapsed()))
        };
        self.shared.pool.run(decide).await.unwrap_or_else(|Panicked| Err(Status::internal("the controller panicked")))
    }

    fn rest_after(&self, took: Duration) -> Option<Duration> {
        let mut rest = took * REST_FACTOR;
        if self.controller.summarizes() {
            rest = rest.max((took * SUMMARY_REST_FACTOR).min(MAX_SUMMARY_REST));
        }
        (rest >= MIN_REST).then_some(rest)
    }
}

/// Makes the writes of each stage together, and stops after a stage in which one fails.
pub(super) async fn carry_out(
    client: &ControllerClient,
    recorder: &Recorder,
    source: &'static str,
    plan: Plan,
) -> Result<(), Status> {
    for event in plan.events {
        recorder.record(source, event);
    }
    for stage in plan.stages {
        let (mut waiting, mut running, mut outcome) = (stage.into_iter(), JoinSet::new(), Ok(()));
        if waiting.len() == 1
            && let Some(only) = waiting.next()
        {
            perform(client, recorder, source, only).await?;
        }
        let mut width = FIRST_WRITES_AT_ONCE;
        loop {
            let room = if outcome.is_ok() || plan.carries_on { width - running.len() } else { 0 };
            for write in waiting.by_ref().take(room) {
                let (client, recorder) = (client.clone(), recorder.clone());
                running.spawn(async move { perform(&client, &recorder, source, write).await });
            }
            let Some(finished) = running.join_next().await else { break };
            outcome = outcome.and(finished.unwrap_or_else(|error| Err(Status::internal(error))));
            width = (width + 3).min(MAX_WRITES_AT_ONCE);
        }
        outcome?;
    }
    match plan.task {
        Some(task) => task.0.await,
        None => Ok(()),
    }
}

async fn perform(
    client: &ControllerClient,
    recorder: &Recorder,
    source: &'static str,
    mut write: Write,
) -> Result<(), Status> {
    client.await_turn().await;

    let (subject, announcement) = (RefusalWarning::of(&write), write.announcement.take());
    let (method, success) = match write.verb {
        WriteVerb::Create(_) => ("POST", 201),
        WriteVerb::Patch(..) => ("PATCH", 200),
        WriteVerb::Delete(_) => ("DELETE", 200),
        _ => ("PUT", 200),
    };
    let outcome = client.perform(write).await;
    if let Some(metrics) = client.api().extension::<ControllerMetrics>() {
        metrics.count_write(method, outcome.as_ref().map_or_else(|error| error.code, |_| success));
    }
    let event = match announcement {
        Some(announcement) => announcement.event(&outcome),
        None => subject.and_then(|subject| subject.warning(client.api(), outcome.as_ref().err()?)),
    };
    if let Some(event) = event {
        recorder.record(source, event);
    }
    outcome.map(drop)
}
