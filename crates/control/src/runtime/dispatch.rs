//! One watch for all controllers: from the store's changes to the keys in their queues.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use roadstead_api::Api;
use roadstead_store::{Event, Key, Watch, WatchError};
use tokio::sync::{Notify, mpsc};
use tokio::time::Instant;

use super::events::Recorder;
use super::outlook::{Outlook, Question, Questions};
use super::pool::Panicked;
use super::resync::ResyncTriggers;
use super::worker::Worker;
use super::{ControllerContext, Trigger, World};

/// How long after a change an index that nobody asks may still hold the records that it replaced.
const REFRESH_DELAY: Duration = Duration::from_secs(1);

/// How long to wait after a panic, before every key is looked at again.
const PAUSE_AFTER_PANIC: Duration = Duration::from_secs(1);

struct Dispatcher {
    api: Api,
    shared: Arc<ControllerContext>,
    workers: Vec<Arc<Worker>>,
    recorder: Recorder,
    triggers: HashMap<&'static str, Vec<(Arc<Worker>, Trigger)>>,
}

/// Why a watch has ended.
enum DispatchEnd {
    Lagged,
    /// Something besides the store has changed.
    Resync,
    Panicked,
    Closed,
}

pub(super) async fn run(api: Api, shared: Arc<ControllerContext>, workers: Vec<Arc<Worker>>, recorder: Recorder) {
    let mut triggers: HashMap<_, Vec<_>> = HashMap::new();
    for worker in &workers {
        for trigger in worker.controller.triggers() {
            triggers.entry(trigger.resource).or_default().push((worker.clone(), trigger));
        }
    }
    let resync = ResyncTriggers::follow(&api, &shared.root_ca);
    let questions = api.extension::<Questions>().map_or_else(|| Questions::default().waiting, |it| it.waiting.clone());
    let mut questions = questions.lock().await;
    let dispatcher = Arc::new(Dispatcher { api, shared, workers, recorder, triggers });
    // Decisions rest on the state alone, so looking at everything again makes up for what was missed.
    loop {
        match dispatcher.follow(&resync, &mut questions).await {
            DispatchEnd::Lagged | DispatchEnd::Resync => {}
            DispatchEnd::Panicked => tokio::time::sleep(PAUSE_AFTER_PANIC).await,
            DispatchEnd::Closed => return,
        }
    }
}

/// Waits for a time, or without one for ever.
async fn reach(time: Option<Instant>) {
    match time {
        Some(time) => tokio::time::sleep_until(time).await,
        None => std::future::pending().await,
    }
}

impl Dispatcher {
    async fn follow(self: &Arc<Self>, resync: &Notify, questions: &mut mpsc::Receiver<Question>) -> DispatchEnd {
        let Ok(mut watch) = self.api.store().watch_all(self.api.store().revision()) else { return DispatchEnd::Lagged };
        let mut outcome = self.compute(Self::queue_all).await;
        let mut refresh_at: Option<Instant> = None;
        while outcome.is_ok() {
            let next = tokio::select! {
                biased;
                () = resync.notified() => return DispatchEnd::Resync,
                () = reach(refresh_at) => None,
                next = watch.next() => Some(next),
                Some(question) = questions.recv() => {
                    question.send(self.outlook(&watch)).ok();
                    continue;
                }
            };
            outcome = match next {
                Some(Ok(events)) => {
                    if !self.shared.indexes.is_empty() {
                        refresh_at.get_or_insert_with(|| Instant::now() + REFRESH_DELAY);
                    }
                    self.compute(move |own, world| own.queue_concerned(world, &events)).await
                }
                Some(Err(WatchError::Lagged)) => return DispatchEnd::Lagged,
                Some(Err(WatchError::Closed)) => return DispatchEnd::Closed,
                None => {
                    refresh_at = None;
                    self.compute(|own, world| own.shared.indexes.refresh(&world.snapshot)).await
                }
            };
        }
        DispatchEnd::Panicked
    }

    fn outlook(&self, watch: &Watch) -> Outlook {
        let of_queues =
            self.workers.iter().map(|worker| worker.queue.outlook()).fold(Outlook::Idle(None), Outlook::and);
        // A worker may have written since the watch was last found empty.
        let is_caught_up = self.recorder.is_idle() && watch.progress() >= self.api.store().revision();
        if is_caught_up { of_queues } else { Outlook::Busy }
    }

    async fn compute(self: &Arc<Self>, work: impl FnOnce(&Self, &World) + Send + 'static) -> Result<(), Panicked> {
        let own = self.clone();
        self.shared.pool.run(move || work(&own, &World::now(&own.api, &own.shared))).await
    }

    fn queue_all(&self, world: &World) {
        for worker in &self.workers {
            worker.queue.add(&mut worker.controller.all_keys(world));
        }
    }

    fn queue_concerned(&self, world: &World, events: &[Arc<Event>]) {
        let (mut keys, mut affected) = (Vec::new(), HashSet::new());
        let elsewhere = self.shared.managed_elsewhere.as_ref();
        for event in events {
            if elsewhere.is_some_and(|it| it.is_swayed_by(&self.api, &world.snapshot, event)) {
                affected.insert(event.key().namespace.clone());
            }
            let triggers = [&*event.key().resource, Trigger::ANY].map(|resource| self.triggers.get(resource));
            for (worker, trigger) in triggers.into_iter().flatten().flatten() {
                (trigger.concerns)(world, event, &mut keys);
                worker.queue.add(&mut keys);
            }
        }
        if affected.is_empty() {
            return;
        }
        let is_affected =
            |key: &Key| key.namespace.is_empty() || affected.contains("") || affected.contains(&key.namespace);
        for worker in self.workers.iter().filter(|worker| worker.controller.yields_to_others()) {
            keys.extend(worker.controller.all_keys(world).into_iter().filter(is_affected));
            worker.queue.add(&mut keys);
        }
    }
}
