//! A worker's loop: reconciles sources, queues their writes, and starts those.

use std::sync::Arc;
use std::time::Duration;

use roadstead_store::{Key, Txn};
use tokio::time::Instant;

use super::next_action::NextAction;
use super::task::{CopyTask, Work};
use super::{MemberWorker, WorkerEvent};
use crate::copy_status::{CopyStatus, Phase};
use crate::engine::EngineWorld;
use crate::engine::work_item::{Outcome, Turn, rank};
use crate::kind::CRDS;
use crate::pause;
use crate::remote::Remote;

/// How many writes one member is sent at a time.
pub(super) const WRITES_AT_ONCE: usize = 32;

/// How long to wait when the store refuses a write to the ledger.
const RETRY: Duration = Duration::from_secs(1);

/// What is due for a source.
enum Due {
    Record(Txn),
    Work(Box<Work>),
}

impl MemberWorker {
    /// Looks at one source, and queues whatever it needs.
    pub fn step(&mut self, world: &EngineWorld, key: &Key) {
        if self.reconcile(world, key).is_some()
            && let Some(work_item) = self.work_items.get_mut(key)
            && work_item.enqueue()
        {
            self.queues[rank(key)].push_back(key.clone());
        }
        if key.resource == CRDS {
            self.wake(&key.name);
        }
        for waiting in self.blocked.remove(key).unwrap_or_default() {
            self.step(world, &waiting);
        }
    }

    /// Starts as many of the queued writes as there is room for. Each is decided afresh, as it may have waited.
    pub fn advance(&mut self, world: &EngineWorld) {
        let now = Instant::now();
        while self.timers.first().is_some_and(|(at, _)| *at <= now)
            && let Some((_, key)) = self.timers.pop_first()
        {
            self.step(world, &key);
        }
        while self.running < WRITES_AT_ONCE
            && let Some(key) = self.queues.iter_mut().find_map(|queue| queue.pop_front())
        {
            if let Some(work_item) = self.work_items.get_mut(&key) {
                work_item.dequeue();
            }
            match self.reconcile(world, &key) {
                Some(Due::Record(txn)) => self.record(world, key, txn),
                Some(Due::Work(work)) => self.start(world, key, work),
                None => {}
            }
        }
    }

    /// Brings the status of a source's copy up to date, and returns the write that is due.
    fn reconcile(&mut self, world: &EngineWorld, key: &Key) -> Option<Due> {
        if self.member.outage().is_some() {
            // What was last seen is kept for the sources' counters.
            if !world.sources.contains_key(key)
                && self.work_items.get(key).is_some_and(|work_item| !work_item.is_running())
            {
                self.work_items.remove(key);
            }
            return None;
        }
        let (next_action, leaving) = self.next_action(world, key);
        self.touched_policies.extend(self.leaving.remove(key));
        if let Some(leaving) = leaving {
            self.touched_policies.push(leaving.policy_uid.clone());
            self.leaving.insert(key.clone(), leaving.policy_uid);
            self.ordered.extend(leaving.ordered);
        }
        if matches!(next_action, NextAction::Nothing) && !self.work_items.contains_key(key) {
            if world.orders.contains_key(key) {
                self.touched.push(key.clone());
            }
            return None;
        }
        self.touched.push(key.clone());

        let reached = self.reached(&key.resource);
        let work_item = self.work_items.entry(key.clone()).or_default();
        if let Some(deadline) = work_item.awaits_echo(reached.unwrap_or(u64::MAX)) {
            self.timers.insert((deadline, key.clone()));
        }
        match next_action {
            NextAction::Work(work) => return self.reconcile_work(world, key, work),
            NextAction::Record(txn) => return work_item.is_at_rest().then_some(Due::Record(txn)),
            NextAction::Nothing if work_item.is_at_rest() => {
                self.work_items.remove(key);
            }
            NextAction::Nothing => {}
            NextAction::Wait(copy_status) => work_item.copy_status = copy_status,
            NextAction::Prerequisite(first, copy_status) => {
                work_item.copy_status = copy_status;
                self.blocked.entry(first).or_default().insert(key.clone());
            }
        }
        None
    }

    fn reconcile_work(&mut self, world: &EngineWorld, key: &Key, work: Box<Work>) -> Option<Due> {
        let work_item = self.work_items.get_mut(key)?;
        work_item.set_goal(work.goal.clone());
        if let (Some(copy), CopyTask::Deliver(delivery)) = (&work.copy, &work.task)
            && work_item.is_at_rest()
            && work_item.is_satisfied_by(copy, &delivery.content)
        {
            self.work_items.get_mut(key)?.copy_status = self.status_of_current(copy);
            return None;
        }
        work_item.copy_status = CopyStatus { copy: work.copy.clone(), ..work_item.unfinished() };
        if !work_item.is_at_rest() || work.copy.as_ref().is_some_and(|copy| copy.is_deleting) {
            return None;
        }
        if work.task.writer().is_some() {
            let policy = work.task.policy().map(|policy| &policy.key);
            if let Some(why) = pause::reason(&world.hub.snapshot, self.member.name(), policy) {
                work_item.copy_status = CopyStatus { copy: work.copy, ..CopyStatus::new(Phase::Paused, why) };
                return None;
            }
            if world.initial_sync_ends.is_some() || world.is_pausing || self.newer_write.is_some() {
                return None;
            }
        }
        match work_item.turn() {
            Turn::Now => Some(Due::Work(work)),
            Turn::At(due) => {
                self.timers.insert((due, key.clone()));
                None
            }
        }
    }

    fn record(&mut self, world: &EngineWorld, key: Key, txn: Txn) {
        let Some(work_item) = self.work_items.get_mut(&key) else { return };
        work_item.begin_ledger_write();
        self.running += 1;
        let api = world.hub.api.clone();
        let wrap = self.wrap(|key| WorkerEvent::Recorded { key });
        world.spawn(async move {
            if let Err(error) = api.commit_bookkeeping(txn).await
                && !error.is_conflict()
            {
                tracing::warn!(object = ?key.to_string(), error = ?error.message, "cannot record its copy");
                tokio::time::sleep(RETRY).await;
            }
            wrap(key)
        });
    }

    fn start(&mut self, world: &EngineWorld, key: Key, work: Box<Work>) {
        let Some(work_item) = self.work_items.get_mut(&key) else { return };
        work_item.begin_call();
        self.running += 1;
        let user = work.task.writer().cloned().unwrap_or_default();
        let mut remote = Remote::new(&world.hub, &world.fleet, &self.member, &user, &work.kind, &key);
        remote.transport = world.transport.clone();
        let marked = work.copy.as_ref().map(|copy| &copy.marks.policy);
        remote.policy = work.task.policy().map(|policy| &policy.key.name).or(marked).cloned().unwrap_or_default();
        let term = Arc::clone(&world.term);
        let metrics = Arc::clone(&world.metrics);
        let wrap = self.wrap(|(key, goal, outcome)| WorkerEvent::Finished { key, goal, outcome });
        world.spawn(async move {
            let outcome = tokio::select! {
                outcome = work.run(&remote, &term, &metrics) => outcome,
                lost = remote.fleet.lost(&remote.member) => Err(CopyStatus::pending(lost)),
            };
            wrap((key, work.goal, outcome.unwrap_or_else(Outcome::Refused)))
        });
    }
}
