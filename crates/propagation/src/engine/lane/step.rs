//! From what a member needs to the writes that are under way.

use std::sync::Arc;
use std::time::Duration;

use roadstead_store::{Key, Txn};
use tokio::time::Instant;

use super::need::Need;
use super::task::{Task, Work};
use super::{Lane, News};
use crate::engine::World;
use crate::engine::slot::{Outcome, Turn, rank};
use crate::kind::DEFINITIONS;
use crate::pause;
use crate::remote::Remote;
use crate::verdict::{Phase, Verdict};

/// How many writes one member is sent at a time.
pub(super) const WRITES_AT_ONCE: usize = 32;

/// How long to wait when the store refuses a write to the ledger.
const RETRY: Duration = Duration::from_secs(1);

/// What is due for a source.
enum Due {
    Record(Txn),
    Work(Box<Work>),
}

impl Lane {
    /// Looks at one source, and queues whatever it needs.
    pub fn step(&mut self, world: &World, key: &Key) {
        if self.look(world, key).is_some()
            && let Some(slot) = self.slots.get_mut(key)
            && slot.enqueue()
        {
            self.queues[rank(key)].push_back(key.clone());
        }
        if key.resource == DEFINITIONS {
            self.nudge(&key.name);
        }
        for waiting in self.blocked.remove(key).unwrap_or_default() {
            self.step(world, &waiting);
        }
    }

    /// Starts as many of the queued writes as there is room for. Each is decided afresh, as it may have waited.
    pub fn advance(&mut self, world: &World) {
        let now = Instant::now();
        while self.alarms.first().is_some_and(|(at, _)| *at <= now)
            && let Some((_, key)) = self.alarms.pop_first()
        {
            self.step(world, &key);
        }
        while self.running < WRITES_AT_ONCE
            && let Some(key) = self.queues.iter_mut().find_map(|queue| queue.pop_front())
        {
            if let Some(slot) = self.slots.get_mut(&key) {
                slot.dequeue();
            }
            match self.look(world, &key) {
                Some(Due::Record(txn)) => self.record(world, key, txn),
                Some(Due::Work(work)) => self.start(world, key, work),
                None => {}
            }
        }
    }

    /// Brings a source's verdict up to date, and returns what is due.
    fn look(&mut self, world: &World, key: &Key) -> Option<Due> {
        if self.member.outage().is_some() {
            // What was last seen is kept for the sources' counters.
            if !world.sources.contains_key(key) && self.slots.get(key).is_some_and(|slot| !slot.is_running()) {
                self.slots.remove(key);
            }
            return None;
        }
        let (need, leaving) = self.need(world, key);
        self.touched_policies.extend(self.leaving.remove(key));
        if let Some(leaving) = leaving {
            self.touched_policies.push(leaving.policy_uid.clone());
            self.leaving.insert(key.clone(), leaving.policy_uid);
            self.ordered.extend(leaving.ordered);
        }
        if matches!(need, Need::Nothing) && !self.slots.contains_key(key) {
            self.touched.extend(world.orders.contains_key(key).then(|| key.clone()));
            return None;
        }
        self.touched.push(key.clone());

        let reached = self.reached(&key.resource);
        let slot = self.slots.entry(key.clone()).or_default();
        let echo = slot.awaits_echo(reached.unwrap_or(u64::MAX));
        self.alarms.extend(echo.map(|end| (end, key.clone())));
        match need {
            Need::Work(work) => return self.look_at_work(world, key, work),
            Need::Record(txn) => return slot.is_at_rest().then_some(Due::Record(txn)),
            Need::Nothing if slot.is_at_rest() => drop(self.slots.remove(key)),
            Need::Nothing => {}
            Need::Patience(verdict) => slot.verdict = verdict,
            Need::Prerequisite(first, verdict) => {
                slot.verdict = verdict;
                self.blocked.entry(first).or_default().insert(key.clone());
            }
        }
        None
    }

    fn look_at_work(&mut self, world: &World, key: &Key, work: Box<Work>) -> Option<Due> {
        let slot = self.slots.get_mut(key)?;
        slot.aim_at(work.aim.clone());
        if let (Some(copy), Task::Deliver(delivery)) = (&work.copy, &work.task)
            && slot.is_at_rest()
            && slot.is_satisfied_by(copy, &delivery.content)
        {
            self.slots.get_mut(key)?.verdict = self.verdict_on(copy);
            return None;
        }
        slot.verdict = Verdict { copy: work.copy.clone(), ..slot.unfinished() };
        if !slot.is_at_rest() || work.copy.as_ref().is_some_and(|copy| copy.is_deleting) {
            return None;
        }
        if work.task.writer().is_some() {
            let policy = work.task.policy().map(|policy| &policy.key);
            if let Some(why) = pause::reason(&world.hub.snapshot, self.member.name(), policy) {
                slot.verdict = Verdict { copy: work.copy, ..Verdict::new(Phase::Paused, why) };
                return None;
            }
            if world.survey_ends.is_some() || world.is_pausing || self.newer_write.is_some() {
                return None;
            }
        }
        match slot.turn() {
            Turn::Now => Some(Due::Work(work)),
            Turn::At(due) => {
                self.alarms.insert((due, key.clone()));
                None
            }
        }
    }

    fn record(&mut self, world: &World, key: Key, txn: Txn) {
        let Some(slot) = self.slots.get_mut(&key) else { return };
        slot.begin_ledger_write();
        self.running += 1;
        let (api, wrap) = (world.hub.api.clone(), self.wrap(|key| News::Recorded { key }));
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

    fn start(&mut self, world: &World, key: Key, work: Box<Work>) {
        let Some(slot) = self.slots.get_mut(&key) else { return };
        slot.begin_call();
        self.running += 1;
        let user = work.task.writer().cloned().unwrap_or_default();
        let mut remote = Remote::new(&world.hub, &world.fleet, &self.member, &user, &work.kind, &key);
        remote.transport = world.transport.clone();
        let marked = work.copy.as_ref().map(|copy| &copy.marks.policy);
        remote.policy = work.task.policy().map(|policy| &policy.key.name).or(marked).cloned().unwrap_or_default();
        let (term, census) = (Arc::clone(&world.term), Arc::clone(&world.census));
        let wrap = self.wrap(|(key, aim, outcome)| News::Finished { key, aim, outcome });
        world.spawn(async move {
            let outcome = tokio::select! {
                outcome = work.run(&remote, &term, &census) => outcome,
                lost = remote.fleet.lost(&remote.member) => Err(Verdict::pending(lost)),
            };
            wrap((key, work.aim, outcome.unwrap_or_else(Outcome::Refused)))
        });
    }
}
