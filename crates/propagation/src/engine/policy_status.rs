//! A policy's status: each cluster's phase, and the totals.

use std::borrow::Cow;

use roadstead_api::stored;
use roadstead_model::time::Timestamp;
use roadstead_model::{Value, value};
use roadstead_store::{Key, Record};
use tokio::time::Instant;

use super::report::{conclude, write_status};
use super::sources::Tracked;
use super::{Engine, Message};
use crate::kind::Kind;
use crate::policy::{Policy, Rule};
use crate::verdict::{Phase, Verdict};

/// What a policy's objects come to on one cluster.
#[derive(Default)]
struct Tally {
    /// The phase of the least advanced, with its message and how many others are not ready either.
    least: Option<(Phase, String)>,
    others: usize,
    ready: usize,
    replicas: i64,
    ready_replicas: i64,
}

impl Tally {
    fn note(&mut self, phase: Phase, message: impl FnOnce() -> String) {
        self.others += usize::from(self.least.is_some());
        if self.least.as_ref().is_none_or(|(least, _)| phase < *least) {
            self.least = Some((phase, message()));
        }
    }

    fn add(&mut self, key: &Key, verdict: &Verdict) {
        match verdict.phase {
            Phase::Ready => self.ready += 1,
            phase => self.note(phase, || format!("{}/{}: {}", key.resource, key.name, verdict.message)),
        }
        if let Some(copy) = &verdict.copy
            && let Some(replicas) = copy.replicas
        {
            self.replicas = self.replicas.saturating_add(replicas);
            self.ready_replicas = self.ready_replicas.saturating_add(copy.status["readyReplicas"].int());
        }
    }
}

impl Engine {
    pub(super) fn report_policies(&mut self) {
        let (began, uids) = (Instant::now(), self.policy_reports.take());
        if uids.is_empty() {
            return;
        }
        let (api, snapshot) = (&self.world.hub.api, self.world.hub.api.store().snapshot());
        for uid in uids {
            let Some(tracked) = self.policies.get(&uid) else { continue };
            let (key, resource) = (tracked.policy.key.clone(), api.builtin(&tracked.policy.key.resource));
            let old = snapshot.get(&key).and_then(|record| stored::decode(&record).ok());
            let Some(old) = old.filter(|old| old.uid() == uid && old.generation() == tracked.policy.generation) else {
                continue;
            };
            let mut new = self.with_status(tracked, &old);
            if new != old {
                resource.form.stamp(&mut new);
                self.policy_reports.begin(uid.clone());
                let api = api.clone();
                self.world.spawn(async move {
                    let is_done = conclude(&key, write_status(&api, resource, new).await).await;
                    Message::PolicyReported { uid, is_done }
                });
            }
        }
        self.policy_reports.rest(began);
    }

    fn with_status(&self, tracked: &Tracked, old: &Value) -> Value {
        let (hub, policy, mut new) = (&self.world.hub, &tracked.policy, old.clone());
        let blame =
            |(at, rule): (usize, &Rule)| Some(format!("spec.resources[{at}]: {}", hub.resolve(policy, rule).err()?));
        let fault = policy.rules.iter().enumerate().find_map(blame);
        let clusters: Vec<_> =
            hub.members().filter_map(|cluster| self.entry(tracked, &cluster, fault.as_deref(), old)).collect();

        let unready = clusters.iter().filter(|entry| entry["phase"] != "Ready");
        let rank = |entry: &&Value| ["Unreachable", "Failed", "Conflict"].iter().all(|it| entry["phase"] != *it);
        let (status, reason, message) = match (fault, unready.min_by_key(rank)) {
            (Some(fault), _) => ("False", "Failed", fault),
            (None, Some(entry)) => {
                ("False", entry["phase"].str(), format!("cluster {}: {}", entry["name"], entry["message"].str()))
            }
            (None, None) if clusters.is_empty() => ("False", "NoClusters", "it selects no cluster".into()),
            (None, None) if tracked.selected.is_empty() => ("True", "NoObjects", "it selects no object".into()),
            (None, None) => ("True", "Ready", String::new()),
        };
        let now = Timestamp::now();
        new.set_condition(value!({"type": "Ready", "status": status, "reason": reason, "message": message, "lastTransitionTime": now}));

        let status = new.entry("status");
        status.set("observedGeneration", policy.generation);
        status.set("objects", tracked.selected.len());
        for total in ["replicas", "readyReplicas"] {
            status.set(total, clusters.iter().map(|entry| entry[total].int()).fold(0, i64::saturating_add));
        }
        let former = policy.former.iter().filter(|rule| self.may_have_copies(policy, rule));
        let former: Vec<_> = former.map(|rule| value!({"apiVersion": &rule.api_version, "kind": &rule.kind})).collect();
        status.set("formerKinds", (!former.is_empty()).then_some(former));
        status.set("clusters", (!clusters.is_empty()).then_some(clusters));
        new
    }

    /// A cluster's entry in `status.clusters`, if it has one.
    fn entry(&self, tracked: &Tracked, cluster: &Record, fault: Option<&str>, old: &Value) -> Option<Value> {
        let (policy, name, mut tally) = (&tracked.policy, &cluster.key().name, Tally::default());
        let lane = self.lanes.get(name);
        let absence = lane.map_or_else(|| Some(Verdict::unknown()), |lane| lane.absence());
        if let Some(lane) = lane.filter(|_| absence.is_none()) {
            let mut leaving: Vec<_> =
                lane.leaving.iter().filter(|(_, maker)| **maker == policy.uid).map(|(key, _)| key).collect();
            leaving.retain(|key| !(tracked.selected.contains(key) && policy.selects_cluster(cluster)));
            leaving.sort_unstable();
            leaving.into_iter().for_each(|key| tally.add(key, &lane.verdict(key)));
        }
        if policy.selects_cluster(cluster) {
            fault.inspect(|fault| tally.note(Phase::Failed, || (*fault).into()));
            tracked.selected.iter().for_each(|key| tally.add(key, &self.verdict_for(policy, key, name)));
        } else if tally.least.is_none() {
            return None;
        }

        let outage = lane
            .and_then(|lane| lane.member.outage())
            .filter(|_| absence.as_ref().is_some_and(|it| it.phase == Phase::Unreachable));
        let (phase, message) = match (outage, tally.least) {
            (Some(outage), _) => (Phase::Unreachable, Some(outage.message.clone())),
            (None, Some((phase, message))) if tally.others > 0 => {
                (phase, Some(format!("{message}; and {} more", tally.others)))
            }
            (None, Some((phase, message))) => (phase, Some(message)),
            (None, None) => absence.map_or((Phase::Ready, None), |absence| (absence.phase, Some(absence.message))),
        };
        let is_same_question = old.at("status.observedGeneration").int() == policy.generation
            && old.at("status.objects").as_int() == tracked.selected.len().try_into().ok();
        let reported = old.at("status.clusters").items().iter().find(|entry| entry["name"] == name.as_str());
        Some(reported.filter(|_| phase == Phase::Unknown && is_same_question).cloned().unwrap_or_else(|| {
            value!({
                "name": name, "phase": phase.as_str(), "message": message, "lastSeen": outage.map(|outage| outage.since),
                "readyObjects": tally.ready, "replicas": tally.replicas, "readyReplicas": tally.ready_replicas,
            })
        }))
    }

    fn verdict_for(&self, policy: &Policy, key: &Key, cluster: &str) -> Cow<'_, Verdict> {
        match self.world.sources.get(key).map(|source| &source.claim().policy).filter(|first| first.uid != policy.uid) {
            Some(first) => {
                let why =
                    format_args!("it follows the policy {:?}, which selects it too and comes first", first.key.name);
                Cow::Owned(Verdict::new(Phase::Conflict, why))
            }
            None => self.verdict(key, cluster),
        }
    }

    fn may_have_copies(&self, policy: &Policy, former: &Rule) -> bool {
        let hub = &self.world.hub;
        let Ok(kind) = hub.resource_of(former).map(|resource| Kind::of(&resource)) else { return false };
        // Another version of the same kind shows the same copies.
        let is_listed = |rule: &Rule| {
            (&rule.group, &rule.kind) == (&former.group, &former.kind) && hub.resolve(policy, rule).is_ok()
        };
        let is_clear =
            |cluster: Record| self.lanes.get(&cluster.key().name).is_some_and(|lane| lane.has_none(&kind, &policy.uid));
        !policy.rules.iter().any(is_listed) && !hub.members().all(is_clear)
    }
}
