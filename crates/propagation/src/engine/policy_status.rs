//! A policy's status: each cluster's phase, and the totals.

use std::borrow::Cow;
use std::collections::HashMap;

use roadstead_api::{Api, Result};
use roadstead_model::{Str, Value, value};
use roadstead_store::{Key, Record, Txn, stored};
use tokio::time::Instant;

use super::report::{ENTRIES_AT_ONCE, conclude, write_status};
use super::review::Hold;
use super::sources::Tracked;
use super::{Engine, EngineMessage};
use crate::copy_status::{CopyStatus, Phase};
use crate::ledger::Entry;
use crate::metrics::Counts;
use crate::policy::{ParsedPolicy, ResourceRule};

/// What a policy's objects come to on one cluster.
#[derive(Default)]
struct ClusterTotals {
    /// The phase and message of the least advanced copy that is not ready.
    least: Option<(Phase, String)>,
    /// How many other copies are not ready either.
    others: usize,
    counts: Counts,
    replicas: i64,
    ready_replicas: i64,
}

impl ClusterTotals {
    fn note(&mut self, phase: Phase, message: impl FnOnce() -> String) {
        self.others += usize::from(self.least.is_some());
        if self.least.as_ref().is_none_or(|(least, _)| phase < *least) {
            self.least = Some((phase, message()));
        }
    }

    fn add(&mut self, key: &Key, copy_status: &CopyStatus) {
        *self.counts.entry(copy_status.phase).or_default() += 1;
        if copy_status.phase != Phase::Ready {
            self.note(copy_status.phase, || format!("{}/{}: {}", key.resource, key.name, copy_status.message));
        }
        if let Some(copy) = &copy_status.copy
            && let Some(replicas) = copy.replicas
        {
            self.replicas = self.replicas.saturating_add(replicas);
            self.ready_replicas = self.ready_replicas.saturating_add(copy.status["readyReplicas"].int());
        }
    }
}

/// What is wrong with a policy on every cluster.
struct PolicyProblem {
    phase: Phase,
    reason: &'static str,
    message: String,
}

impl Engine {
    pub(super) fn report_policies(&mut self) {
        let began = Instant::now();
        let uids = self.policy_reports.take();
        if uids.is_empty() {
            return;
        }
        let api = self.world.hub.api.clone();
        let snapshot = api.store().snapshot();
        for uid in uids {
            let Some(policy) = self.policies.get(&uid).map(|tracked| tracked.policy.clone()) else { continue };
            let old = snapshot.get(&policy.key).and_then(|record| stored::decode(&record).ok());
            let Some(old) = old.filter(|old| old.uid() == uid && old.generation() == policy.generation) else {
                continue;
            };
            if !self.place(&policy, &old) {
                continue;
            }
            self.follow_state(&policy);
            let entries = self.review(&uid, old.at("status.held.id").str());
            self.conduct(&uid);
            let new = Some(self.with_status(&self.policies[&uid], &old)).filter(|new| *new != old);
            if new.is_some() || !entries.is_empty() {
                self.policy_reports.begin(uid.clone());
                let api = api.clone();
                self.world.spawn(async move {
                    let is_done = conclude(&policy.key, write(&api, &policy.key, &entries, new).await).await;
                    EngineMessage::PolicyReported { uid, is_done }
                });
            }
        }
        self.policy_reports.rest(began);
    }

    fn with_status(&self, tracked: &Tracked, old: &Value) -> Value {
        let hub = &self.world.hub;
        let policy = &tracked.policy;
        let problem = self.problem(&tracked.policy);
        let mut totals_by_cluster: HashMap<Str, ClusterTotals> = HashMap::new();
        for (entry, copy_status) in &tracked.review.remarks {
            totals_by_cluster.entry(entry.cluster.clone()).or_default().add(&entry.source, copy_status);
        }
        let mut clusters = Vec::new();
        let mut counts = Counts::new();
        let mut has_closed = false;
        for cluster in self.clusters_to_report(tracked) {
            let mut totals = totals_by_cluster.remove(&cluster.key().name).unwrap_or_default();
            self.add_copies(tracked, &cluster, problem.as_ref(), &mut totals);
            for (phase, count) in &totals.counts {
                *counts.entry(*phase).or_default() += count;
            }
            if totals.least.is_none() && !hub.places(policy, &cluster) {
                continue;
            }
            match hub.shows(&policy.author, &cluster.key().name) {
                true => clusters.push(self.entry(tracked, &cluster.key().name, totals, old)),
                false => has_closed = true,
            }
        }
        self.world.metrics.set(&policy.uid, counts);

        let now = hub.api.now();
        let mut new = old.clone();
        self.add_stages(tracked, &mut clusters);
        let of_clusters = readiness(tracked, problem, &clusters, has_closed);
        let (status, reason, message) = self.readiness_of_rollout(tracked, &clusters, of_clusters);
        new.set_condition(value!({"type": "Ready", "status": status, "reason": reason, "message": message, "lastTransitionTime": now}));
        let paused = match hub.went_back() {
            Some(why) => Some(("HubWentBack", why)),
            None => policy.is_paused.then(|| ("Paused", "spec.paused is set".into())),
        };
        match paused {
            Some((reason, message)) => new.set_condition(
                value!({"type": "Paused", "status": "True", "reason": reason, "message": message, "lastTransitionTime": now}),
            ),
            None => new.entry("status.conditions").make_array().retain(|condition| condition["type"] != "Paused"),
        }

        let status = new.entry("status");
        status.make_object().retain(|name, _| matches!(name, "author" | "conditions"));
        status.set("observedGeneration", policy.generation);
        status.set("objects", tracked.selected.len());
        for total in ["replicas", "readyReplicas"] {
            status.set(total, clusters.iter().map(|entry| entry[total].int()).fold(0, i64::saturating_add));
        }
        let hold = tracked.review.hold.as_ref();
        status.set("held", hold.map(|it| value!({"id": &it.id, "copies": it.copies, "remaining": it.remaining})));
        status.set("clusters", (!clusters.is_empty()).then_some(clusters));
        self.describe_placement(policy, &mut new);
        self.describe_rollout(tracked, &mut new);
        new
    }

    /// Why one of a policy's entries cannot be followed, if that is so.
    pub(super) fn refusal_of_rules(&self, policy: &ParsedPolicy) -> Option<String> {
        self.problem(policy).filter(|problem| problem.phase == Phase::Failed).map(|problem| problem.message)
    }

    fn problem(&self, policy: &ParsedPolicy) -> Option<PolicyProblem> {
        let hub = &self.world.hub;
        let blame = |rule: &ResourceRule| {
            Some(format!("spec.resources[{}]: {}", rule.position, hub.resolve(policy, rule).err()?))
        };
        let withheld = || hub.withheld_from_release(policy).or_else(|| hub.withheld_dependency(policy));
        if let Some(message) = policy.rules.iter().find_map(blame).or_else(withheld) {
            return Some(PolicyProblem { phase: Phase::Failed, reason: "Failed", message });
        }
        // The clusters of a policy that is rolled back have a whole revision, whatever the hub lacks.
        if hub.governing(policy).is_some_and(|state| state.is_rolled_back) {
            return None;
        }
        hub.missing_source(policy).map(|message| PolicyProblem {
            phase: Phase::Pending,
            reason: "SourceMissing",
            message,
        })
    }

    /// Adds the copies that a policy has on a cluster, or is removing from it.
    fn add_copies(
        &self,
        tracked: &Tracked,
        cluster: &Record,
        problem: Option<&PolicyProblem>,
        totals: &mut ClusterTotals,
    ) {
        let policy = &tracked.policy;
        let name = &cluster.key().name;
        let is_placed = self.world.hub.places(policy, cluster);
        if let Some(worker) = self.workers.get(name).filter(|worker| worker.absence().is_none()) {
            let mut leaving: Vec<_> =
                worker.leaving.iter().filter(|(_, maker)| **maker == policy.uid).map(|(key, _)| key).collect();
            leaving.retain(|key| !(tracked.selected.contains(key) && is_placed));
            leaving.sort_unstable();
            for key in leaving {
                totals.add(key, &worker.copy_status(key));
            }
        }
        if is_placed {
            for key in self.keys_on(tracked, name) {
                totals.add(key, &self.status_for(policy, key, name));
            }
            if let Some(problem) = problem {
                totals.note(problem.phase, || problem.message.clone());
            }
        }
    }

    /// A cluster's entry in `status.clusters`.
    fn entry(&self, tracked: &Tracked, name: &str, totals: ClusterTotals, old: &Value) -> Value {
        let worker = self.workers.get(name);
        let absence = worker.map_or_else(|| Some(CopyStatus::unknown()), |worker| worker.absence());
        let is_unreachable = absence.as_ref().is_some_and(|it| it.phase == Phase::Unreachable);
        let outage = worker.and_then(|worker| worker.member.outage()).filter(|_| is_unreachable);
        let (phase, message) = match (outage, totals.least) {
            (Some(outage), _) => (Phase::Unreachable, Some(outage.message.clone())),
            (None, Some((phase, message))) if totals.others > 0 => {
                (phase, Some(format!("{message}; and {} more", totals.others)))
            }
            (None, Some((phase, message))) => (phase, Some(message)),
            (None, None) => absence.map_or((Phase::Ready, None), |absence| (absence.phase, Some(absence.message))),
        };
        let is_same_question = old.at("status.observedGeneration").int() == tracked.policy.generation
            && old.at("status.objects").as_int() == tracked.selected.len().try_into().ok();
        let reported = old.at("status.clusters").items().iter().find(|entry| entry["name"] == name);
        match reported {
            Some(reported) if phase == Phase::Unknown && is_same_question => reported.clone(),
            _ => value!({
                "name": name,
                "phase": phase.as_str(),
                "message": message,
                "lastSeen": outage.map(|outage| outage.since),
                "readyObjects": totals.counts.get(&Phase::Ready).copied().unwrap_or(0),
                "replicas": totals.replicas,
                "readyReplicas": totals.ready_replicas,
            }),
        }
    }

    fn status_for(&self, policy: &ParsedPolicy, key: &Key, cluster: &str) -> Cow<'_, CopyStatus> {
        let first = self.world.sources.get(key).map(|source| source.claim());
        let Some(first) = first.filter(|first| !first.has_keeper(&policy.uid)).map(|first| &first.policy) else {
            return self.copy_status(key, cluster);
        };
        let rival = match self.world.hub.allows(&policy.author, "get", &first.key) {
            true => format!("the policy {:?}", first.key.name),
            false => "another policy".into(),
        };
        Cow::Owned(CopyStatus::new(
            Phase::Conflict,
            format_args!("it follows {rival}, which selects it too and comes first"),
        ))
    }
}

/// The status, reason and message of the `Ready` condition.
fn readiness<'a>(
    tracked: &Tracked,
    problem: Option<PolicyProblem>,
    clusters: &'a [Value],
    has_closed: bool,
) -> (&'a str, &'a str, String) {
    if let Some(Hold { copies, remaining, .. }) = &tracked.review.hold {
        let why = format!("it no longer selects {copies} copies, and would be left with {remaining}");
        return ("False", "Held", format!("{why}; undo the edit, or run `{}`", tracked.policy.command("approve")));
    }
    let unready = clusters.iter().filter(|entry| entry["phase"] != "Ready");
    let least = unready.min_by_key(|entry| Phase::ALL.iter().position(|phase| entry["phase"] == phase.as_str()));
    match (problem, least) {
        (Some(problem), _) => ("False", problem.reason, problem.message),
        // Whether a selector matches any closed cluster would tell of its labels.
        _ if clusters.is_empty() => ("False", "NoClusters", "it selects no cluster that its author may reach".into()),
        _ if has_closed => ("False", "Failed", CopyStatus::closed().message),
        (None, Some(entry)) => {
            ("False", entry["phase"].str(), format!("cluster {}: {}", entry["name"], entry["message"].str()))
        }
        (None, None) if tracked.selected.is_empty() => ("True", "NoObjects", "it selects no object".into()),
        (None, None) => ("True", "Ready", String::new()),
    }
}

async fn write(api: &Api, key: &Key, entries: &[Entry], policy: Option<Value>) -> Result<()> {
    for batch in entries.chunks(ENTRIES_AT_ONCE) {
        let mut txn = Txn::new();
        batch.iter().for_each(|entry| entry.stage(&mut txn));
        api.commit_bookkeeping(txn).await?;
    }
    let Some(mut policy) = policy else { return Ok(()) };
    let resource = api.builtin(&key.resource);
    resource.form.stamp(&mut policy);
    write_status(api, resource, policy).await
}
