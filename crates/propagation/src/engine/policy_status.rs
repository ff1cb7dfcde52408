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
use super::{Engine, Message};
use crate::census::Counts;
use crate::ledger::Entry;
use crate::pause;
use crate::policy::{Policy, Rule};
use crate::verdict::{Phase, Verdict};

/// What a policy's objects come to on one cluster.
#[derive(Default)]
struct Tally {
    /// The phase of the least advanced, with its message and how many others are not ready either.
    least: Option<(Phase, String)>,
    others: usize,
    counts: Counts,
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
        *self.counts.entry(verdict.phase).or_default() += 1;
        if verdict.phase != Phase::Ready {
            self.note(verdict.phase, || format!("{}/{}: {}", key.resource, key.name, verdict.message));
        }
        if let Some(copy) = &verdict.copy
            && let Some(replicas) = copy.replicas
        {
            self.replicas = self.replicas.saturating_add(replicas);
            self.ready_replicas = self.ready_replicas.saturating_add(copy.status["readyReplicas"].int());
        }
    }
}

/// What is wrong with a policy on every cluster.
struct Flaw {
    phase: Phase,
    reason: &'static str,
    message: String,
}

impl Engine {
    pub(super) fn report_policies(&mut self) {
        let (began, uids) = (Instant::now(), self.policy_reports.take());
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
            let entries = self.review(&uid, old.at("status.held.id").str());
            let new = Some(self.with_status(&self.policies[&uid], &old)).filter(|new| *new != old);
            if new.is_some() || !entries.is_empty() {
                self.policy_reports.begin(uid.clone());
                let api = api.clone();
                self.world.spawn(async move {
                    let is_done = conclude(&policy.key, write(&api, &policy.key, &entries, new).await).await;
                    Message::PolicyReported { uid, is_done }
                });
            }
        }
        self.policy_reports.rest(began);
    }

    fn with_status(&self, tracked: &Tracked, old: &Value) -> Value {
        let (hub, policy, flaw) = (&self.world.hub, &tracked.policy, self.flaw(&tracked.policy));
        let mut tallies: HashMap<Str, Tally> = HashMap::new();
        for (entry, verdict) in &tracked.review.remarks {
            tallies.entry(entry.cluster.clone()).or_default().add(&entry.source, verdict);
        }
        let (mut clusters, mut counts, mut has_closed) = (Vec::new(), Counts::new(), false);
        for cluster in hub.members() {
            let mut tally = tallies.remove(&cluster.key().name).unwrap_or_default();
            self.tally(tracked, &cluster, flaw.as_ref(), &mut tally);
            for (phase, count) in &tally.counts {
                *counts.entry(*phase).or_default() += count;
            }
            if tally.least.is_none() && !policy.selects_cluster(&cluster) {
                continue;
            }
            match hub.shows(&policy.author, &cluster.key().name) {
                true => clusters.push(self.entry(tracked, &cluster.key().name, tally, old)),
                false => has_closed = true,
            }
        }
        self.world.census.set(&policy.uid, counts);

        let now = hub.api.now();
        let mut new = old.clone();
        let (status, reason, message) = readiness(tracked, flaw, &clusters, has_closed);
        new.set_condition(value!({"type": "Ready", "status": status, "reason": reason, "message": message, "lastTransitionTime": now}));
        let paused = match pause::of_hub(&hub.snapshot) {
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
        new
    }

    fn flaw(&self, policy: &Policy) -> Option<Flaw> {
        let hub = &self.world.hub;
        let blame =
            |(at, rule): (usize, &Rule)| Some(format!("spec.resources[{at}]: {}", hub.resolve(policy, rule).err()?));
        if let Some(message) = policy.rules.iter().enumerate().find_map(blame) {
            return Some(Flaw { phase: Phase::Failed, reason: "Failed", message });
        }
        hub.missing_source(policy).map(|message| Flaw { phase: Phase::Pending, reason: "SourceMissing", message })
    }

    /// Adds the copies that a policy has on a cluster, or is removing from it.
    fn tally(&self, tracked: &Tracked, cluster: &Record, flaw: Option<&Flaw>, tally: &mut Tally) {
        let (policy, name) = (&tracked.policy, &cluster.key().name);
        if let Some(lane) = self.lanes.get(name).filter(|lane| lane.absence().is_none()) {
            let mut leaving: Vec<_> =
                lane.leaving.iter().filter(|(_, maker)| **maker == policy.uid).map(|(key, _)| key).collect();
            leaving.retain(|key| !(tracked.selected.contains(key) && policy.selects_cluster(cluster)));
            leaving.sort_unstable();
            leaving.into_iter().for_each(|key| tally.add(key, &lane.verdict(key)));
        }
        if policy.selects_cluster(cluster) {
            tracked.selected.iter().for_each(|key| tally.add(key, &self.verdict_for(policy, key, name)));
            if let Some(flaw) = flaw {
                tally.note(flaw.phase, || flaw.message.clone());
            }
        }
    }

    /// A cluster's entry in `status.clusters`.
    fn entry(&self, tracked: &Tracked, name: &str, tally: Tally, old: &Value) -> Value {
        let lane = self.lanes.get(name);
        let absence = lane.map_or_else(|| Some(Verdict::unknown()), |lane| lane.absence());
        let is_unreachable = absence.as_ref().is_some_and(|it| it.phase == Phase::Unreachable);
        let outage = lane.and_then(|lane| lane.member.outage()).filter(|_| is_unreachable);
        let (phase, message) = match (outage, tally.least) {
            (Some(outage), _) => (Phase::Unreachable, Some(outage.message.clone())),
            (None, Some((phase, message))) if tally.others > 0 => {
                (phase, Some(format!("{message}; and {} more", tally.others)))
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
                "readyObjects": tally.counts.get(&Phase::Ready).copied().unwrap_or(0),
                "replicas": tally.replicas,
                "readyReplicas": tally.ready_replicas,
            }),
        }
    }

    fn verdict_for(&self, policy: &Policy, key: &Key, cluster: &str) -> Cow<'_, Verdict> {
        let first = self.world.sources.get(key).map(|source| &source.claim().policy);
        let Some(first) = first.filter(|first| first.uid != policy.uid) else { return self.verdict(key, cluster) };
        let rival = match self.world.hub.allows(&policy.author, "get", &first.key) {
            true => format!("the policy {:?}", first.key.name),
            false => "another policy".into(),
        };
        Cow::Owned(Verdict::new(
            Phase::Conflict,
            format_args!("it follows {rival}, which selects it too and comes first"),
        ))
    }
}

/// The status, reason and message of the `Ready` condition.
fn readiness<'a>(
    tracked: &Tracked,
    flaw: Option<Flaw>,
    clusters: &'a [Value],
    has_closed: bool,
) -> (&'a str, &'a str, String) {
    if let Some(Hold { copies, remaining, .. }) = &tracked.review.hold {
        let why = format!("it no longer selects {copies} copies, and would be left with {remaining}");
        return ("False", "Held", format!("{why}; undo the edit, or run `{}`", tracked.policy.command("approve")));
    }
    let unready = clusters.iter().filter(|entry| entry["phase"] != "Ready");
    let least = unready.min_by_key(|entry| Phase::ALL.iter().position(|phase| entry["phase"] == phase.as_str()));
    match (flaw, least) {
        (Some(flaw), _) => ("False", flaw.reason, flaw.message),
        // Whether a selector matches any closed cluster would tell of its labels.
        _ if clusters.is_empty() => ("False", "NoClusters", "it selects no cluster that its author may reach".into()),
        _ if has_closed => ("False", "Failed", Verdict::closed().message),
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
