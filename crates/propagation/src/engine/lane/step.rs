//! From what a member needs to the writes that are under way.

use roadstead_outbound::ApiError;
use roadstead_store::Key;
use tokio::time::Instant;

use super::need::{Need, Work};
use super::{Lane, News};
use crate::copy::Copy;
use crate::engine::World;
use crate::engine::feed::{Feed, version_of};
use crate::engine::slot::{Outcome, Turn, rank};
use crate::kind::DEFINITIONS;
use crate::remote::Remote;
use crate::verdict::{Phase, Verdict};

/// How many writes one member is sent at a time.
const WRITES_AT_ONCE: usize = 32;

impl Lane {
    /// Looks at one source, and queues whatever it needs.
    pub fn step(&mut self, world: &World, key: &Key) {
        if self.look(world, key).is_some()
            && let Some(slot) = self.slots.get_mut(key)
            && !std::mem::replace(&mut slot.is_queued, true)
        {
            self.queues[rank(key)].push_back(key.clone());
        }
        if rank(key) == 0 {
            if key.resource == DEFINITIONS {
                self.feeds.iter().filter(|feed| feed.kind.stored_as == key.name).for_each(Feed::nudge);
            }
            let waiting: Vec<_> =
                self.blocked.extract_if(|it| it.namespace == key.name || it.resource == key.name).collect();
            waiting.iter().for_each(|key| self.step(world, key));
        }
    }

    /// Starts as many of the queued writes as there is room for. Each is decided afresh, as it may have waited.
    pub fn advance(&mut self, world: &World) {
        let now = Instant::now();
        while self.next_alarm().is_some_and(|at| at <= now)
            && let Some((_, key)) = self.alarms.pop_first()
        {
            self.step(world, &key);
        }
        while self.running < WRITES_AT_ONCE
            && let Some(key) = self.queues.iter_mut().find_map(|queue| queue.pop_front())
        {
            if let Some(slot) = self.slots.get_mut(&key) {
                slot.is_queued = false;
            }
            if let Some(work) = self.look(world, &key) {
                self.start(world, key, work);
            }
        }
    }

    /// Brings a source's verdict up to date, and returns the work that is due.
    fn look(&mut self, world: &World, key: &Key) -> Option<Work> {
        if self.member.outage().is_some() {
            // What was last seen is kept for the sources' counters.
            if !world.sources.contains_key(key) && self.slots.get(key).is_some_and(|slot| !slot.is_running) {
                self.slots.remove(key);
            }
            return None;
        }
        let need = self.need(world, key);
        let leaving = match &need {
            Need::Work(Work { delivery: None, copy: Some(copy), .. }) => Some(copy.marks.policy_uid.clone()),
            _ => None,
        };
        self.touched_policies.extend(self.leaving.remove(key).into_iter().chain(leaving.clone()));
        self.leaving.extend(leaving.map(|policy| (key.clone(), policy)));
        if matches!(need, Need::Nothing) && !self.slots.contains_key(key) {
            self.touched.extend(world.removals.contains_key(key).then(|| key.clone()));
            return None;
        }
        self.touched.push(key.clone());

        let reached =
            self.feeds.iter().filter(|feed| feed.kind.stored_as == key.resource).map(|feed| feed.reached).max();
        let slot = self.slots.entry(key.clone()).or_default();
        let echo = slot.awaits_echo(reached.unwrap_or(u64::MAX));
        self.alarms.extend(echo.map(|end| (end, key.clone())));
        let work = match need {
            Need::Work(work) => work,
            Need::Nothing => {
                if slot.is_at_rest() {
                    self.slots.remove(key);
                }
                return None;
            }
            Need::Patience(verdict) => {
                slot.verdict = verdict;
                return None;
            }
            Need::Prerequisite(verdict) => {
                slot.verdict = verdict;
                self.blocked.insert(key.clone());
                return None;
            }
        };

        slot.aim_at(work.aim.clone());
        if let (Some(copy), Some(delivery)) = (&work.copy, &work.delivery) {
            slot.known = Some(copy.uid.clone());
            if slot.is_at_rest() && slot.is_satisfied_by(copy, delivery) {
                slot.verdict = Verdict::current(copy.clone());
                return None;
            }
        }
        slot.verdict = Verdict { copy: work.copy.clone(), ..slot.unfinished() };
        if !slot.is_at_rest() || work.copy.as_ref().is_some_and(|copy| copy.is_deleting) {
            return None;
        }
        match slot.turn() {
            Turn::Now => Some(work),
            Turn::At(due) => {
                self.alarms.insert((due, key.clone()));
                None
            }
        }
    }

    fn start(&mut self, world: &World, key: Key, work: Work) {
        let Some(slot) = self.slots.get_mut(&key) else { return };
        slot.begin();
        self.running += 1;
        let Work { aim, kind, user, copy, delivery } = work;
        let (api, fleet, member) = (world.hub.api.clone(), world.fleet.clone(), self.member.clone());
        let remote = Remote { fleet, member, user, hub: world.hub.id().into(), kind, key, dry_run: false };
        let wrap = self.wrap(|(key, aim, outcome)| News::Finished { key, aim, outcome });
        world.spawn(async move {
            let attempt = async {
                // No fence reaches a member, so a leader that has been replaced must find out before it writes.
                api.latest().await.map_err(ApiError::from)?;
                match &delivery {
                    Some(delivery) => {
                        let stored = remote.deliver(delivery, copy.is_some()).await?;
                        let (version, copy) = (version_of(&stored), Copy::read(&remote.kind, &remote.hub, stored));
                        let unmarked = || Verdict::new(Phase::Failed, "the cluster does not keep the marks of a copy");
                        Ok(Outcome::Written(Box::new(copy.ok_or_else(unmarked)?), version))
                    }
                    None => {
                        if let Some(copy) = &copy {
                            remote.remove(&copy.uid).await?;
                        }
                        Ok(Outcome::Removed)
                    }
                }
            };
            let outcome: Result<_, Verdict> = tokio::select! {
                outcome = attempt => outcome,
                lost = remote.fleet.lost(&remote.member) => Err(Verdict::pending(lost)),
            };
            wrap((remote.key, aim, outcome.unwrap_or_else(Outcome::Refused)))
        });
    }
}
