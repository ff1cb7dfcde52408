//! The leader's part in [placing](crate::placing): it stores each policy's choice of clusters before that is acted on, and
//! decides when a member is dead.

mod events;
mod liveness;
mod restored;
mod status;

use std::cell::LazyCell;
use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use roadstead_fleet::Members;
use roadstead_model::time::Timestamp;
use roadstead_model::{Str, Value, value};
use roadstead_store::{Event, Txn};
use tokio::time::Instant;

use self::liveness::{Liveness, Verdict};
use super::changes::HubChanges;
use super::report::conclude;
use super::{Engine, EngineMessage};
use crate::hub::PolicyClaim;
use crate::ledger::StoredAssignment;
use crate::placing::{Availability, Move, Obstacle, Placed};
use crate::policy::ParsedPolicy;

/// How often a failover that is due looks whether the other members have answered. That ends with their next probes.
const CONFIRMATION_INTERVAL: Duration = Duration::from_millis(250);

#[derive(Default)]
pub(super) struct Placer {
    liveness: Liveness,
    /// By the uid of the policy.
    policies: HashMap<Str, PolicyPlacing>,
}

#[derive(Default)]
struct PolicyPlacing {
    /// Whether its sources have yet to be given the clusters that were chosen last.
    is_behind: bool,
    /// Its entry in the engine's timers, while a failover is coming.
    alarm: Option<Instant>,
    /// The clusters that it should leave and does not. `None` until this leader has looked.
    blocked: Option<Vec<(Str, Obstacle)>>,
}

impl Placer {
    pub fn observe(&mut self, members: &Members, now: Timestamp) {
        self.liveness.observe(members, now);
    }

    fn of(&mut self, policy: &ParsedPolicy) -> &mut PolicyPlacing {
        self.policies.entry(policy.uid.clone()).or_default()
    }
}

impl Engine {
    /// Whether a source has to wait until the clusters of one of its policies are stored. A copy that was written before
    /// that could end up on a cluster that the next leader does not choose.
    pub(super) fn awaits_placement(&mut self, claims: &[PolicyClaim]) -> bool {
        let mut awaits = false;
        for claim in claims.iter().filter(|claim| !self.world.hub.placed(&claim.policy).is_recorded) {
            self.placer.of(&claim.policy).is_behind = true;
            self.policy_reports.extend([claim.policy.uid.clone()]);
            awaits = true;
        }
        awaits
    }

    /// Has the policies look at their placement for which a Cluster that becomes ready, or stops being so, may matter.
    pub(super) fn note_readiness(&mut self, event: &Event) {
        let (Some(old), Some(new)) = (&event.previous, &event.current) else { return };
        if Availability::of(old).is_down != Availability::of(new).is_down {
            let policies = self.policies.values().map(|tracked| &tracked.policy);
            let swayed = policies.filter(|it| (it.placing.count.is_some() || it.divides) && it.selects_cluster(new));
            self.policy_reports.extend(swayed.map(|policy| policy.uid.clone()));
        }
    }

    /// Brings a policy's placement up to date, as the first step of its report. Returns false if the rest of the report
    /// has to wait for a new choice to be stored. `reported` is the policy with its present status.
    pub(super) fn place(&mut self, policy: &Arc<ParsedPolicy>, reported: &Value) -> bool {
        if self.placer.policies.len() > self.policies.len() {
            self.placer.policies.retain(|uid, _| self.policies.contains_key(uid));
        }
        let mut placed = self.world.hub.placed(policy);
        if placed.is_recorded
            && let Some(moved) = self.catch_up(policy, &placed).or_else(|| self.fail_over(policy, &placed))
        {
            placed = Arc::new(moved);
        }
        if !placed.is_recorded {
            self.record_placement(policy, &placed);
            return false;
        }

        if std::mem::take(&mut self.placer.of(policy).is_behind) {
            let sources = self.policies.get(&policy.uid).map(|tracked| tracked.selected.iter().cloned().collect());
            self.take_in(HubChanges::of_objects(sources.unwrap_or_default()));
        }
        let known = self.placer.of(policy).blocked.replace(placed.blocked.clone());
        let notices = events::of_obstacles(&self.world.hub, policy, &placed.blocked, known.as_deref(), reported);
        if !notices.is_empty() {
            let api = self.world.hub.api.clone();
            self.world.hub.api.spawn(events::publish(api, policy.clone(), notices));
        }
        true
    }

    /// The placement with what the members' outages make of it, unless they make no difference.
    fn fail_over(&mut self, policy: &ParsedPolicy, placed: &Placed) -> Option<Placed> {
        let patience = policy.placing.failover_after.filter(|_| policy.placing.count.is_some() || policy.divides)?;
        let hub = &self.world.hub;
        let liveness = &self.placer.liveness;
        let now = hub.api.now();
        let confirmed_until = LazyCell::new(|| liveness.confirmed_until());

        let mut dead = Vec::new();
        let mut blocked = placed.blocked.clone();
        let mut delays = Vec::new();
        for name in placed.clusters.iter() {
            let Some(verdict) = liveness.verdict(name, patience, now, || *confirmed_until) else { continue };
            // A drain has tried all that a failover would.
            if hub.cluster(name).is_some_and(|cluster| Availability::of(cluster).is_draining) {
                continue;
            }
            match verdict {
                Verdict::Dead => dead.push(name.clone()),
                Verdict::HubCutOff => blocked.push((name.clone(), Obstacle::HubCutOff)),
                Verdict::Waiting(due) | Verdict::Unconfirmed(due) => {
                    delays.push(due.duration_since(now).try_into().unwrap_or(CONFIRMATION_INTERVAL));
                    blocked.push((name.clone(), Obstacle::Waiting(due)));
                }
            }
        }
        let is_news = !dead.is_empty() || blocked.len() > placed.blocked.len() || placed.awaited().next().is_some();
        let outcome = is_news.then(|| {
            let mut outcome = hub.failed_over(policy, dead, &|name| liveness.answers(name));
            outcome.blocked.extend(blocked);
            outcome.blocked.sort_by(|(a, _), (b, _)| a.cmp(b));
            outcome
        });
        self.set_alarm(policy, delays.into_iter().min());
        outcome
    }

    /// Replaces the policy's timer, so that there is one however often it is reported on.
    fn set_alarm(&mut self, policy: &ParsedPolicy, delay: Option<Duration>) {
        let alarm = delay.map(|delay| Instant::now() + delay);
        if let Some(former) = std::mem::replace(&mut self.placer.of(policy).alarm, alarm) {
            self.review_timers.remove(&(former, policy.uid.clone()));
        }
        self.review_timers.extend(alarm.map(|at| (at, policy.uid.clone())));
    }

    /// Stores a new choice, and has the policy reported on again afterwards.
    fn record_placement(&mut self, policy: &Arc<ParsedPolicy>, placed: &Placed) {
        let hub = &self.world.hub;
        let now = hub.api.now();
        let shown =
            |it: &Move| value!({"from": &it.from, "to": it.to.as_ref(), "reason": it.cause.as_str(), "time": now});
        let mut txn = Txn::new();
        placed.assignment.stage(&hub.snapshot, policy, placed.moves.iter().map(shown).collect(), &mut txn);
        let stored = StoredAssignment::find(&hub.snapshot, policy).map(|stored| &stored.assignment);
        let notices = events::of_choice(hub, policy, stored, placed);
        let api = hub.api.clone();

        // What was cleared for removal may have a new replacement to wait for.
        self.world.cleared.remove(&policy.uid);
        self.placer.of(policy).is_behind = true;
        self.policy_reports.begin(policy.uid.clone());
        let policy = policy.clone();
        self.world.spawn(async move {
            let outcome = api.commit_bookkeeping(txn).await;
            if outcome.is_ok() {
                api.spawn(events::publish(api.clone(), policy.clone(), notices));
            }
            conclude(&policy.key, outcome).await;
            EngineMessage::PolicyReported { uid: policy.uid.clone(), is_done: false }
        });
    }
}
