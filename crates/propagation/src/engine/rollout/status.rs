//! What a policy's status, its Events and its sources' statuses say about a rollout.

use std::borrow::Cow;

use roadstead_api::Api;
use roadstead_kinds::settled::Standing;
use roadstead_model::{Value, time, value};
use roadstead_store::Key;

use super::{Change, Report};
use crate::copy_status::{CopyStatus, Phase};
use crate::engine::Engine;
use crate::engine::sources::{Source, Tracked};
use crate::engine::trace::{self, Notice};
use crate::policy::ParsedPolicy;
use crate::rollout::{
    DRAFTING, HALTED, PolicyRevision, Progress, ROLLED_BACK, RolloutState, Step, Waiting, content_of, edition_of,
    is_in_revisions,
};

/// The condition by which Helm and Flux stop waiting.
const STALLED: &str = "Stalled";

impl Report {
    fn phase(&self) -> &'static str {
        match (&self.change, &self.state.progress) {
            (Change::Drafting | Change::Blocked(_), _) => "Progressing",
            (_, Progress::Halted { .. }) => HALTED,
            (_, Progress::Over) if self.state.is_rolled_back => ROLLED_BACK,
            (_, Progress::Over) => "Complete",
            _ if self.step.as_ref().is_some_and(|step| step.waiting == Waiting::Approval) => "AwaitingApproval",
            _ => "Progressing",
        }
    }

    pub(super) fn standing(&self) -> Standing {
        match (&self.change, self.state.standing(), &self.step) {
            (Change::Drafting, ..) => Standing::Pending(DRAFTING.into()),
            (Change::Blocked(why), ..) => Standing::Pending(format!("the sources cannot become a revision: {why}")),
            (_, Standing::Pending(_), Some(step)) => Standing::Pending(format!(
                "revision {} is in stage {}, which {}",
                self.state.target,
                step.stage,
                self.wait(step)
            )),
            (_, standing, _) => standing,
        }
    }

    fn wait(&self, step: &Step) -> String {
        match step.waiting {
            Waiting::Approval => "waits for approval".into(),
            Waiting::Stillness => "starts once the sources have stayed unchanged for a few seconds".into(),
            Waiting::Clusters => "waits for its clusters to settle".into(),
            Waiting::Unreachable => "waits for more unreachable clusters than maxUnreachable allows".into(),
            Waiting::EarlierStage => "waits for a cluster of an earlier stage to settle".into(),
            Waiting::Soak { .. } => format!("soaks until {}", self.soak_ends.map(time::format).unwrap_or_default()),
            Waiting::Resumption => "is paused".into(),
        }
    }

    fn to_value(&self) -> Value {
        let state = &self.state;
        let revisions = state.revisions.iter();
        let revisions =
            revisions.map(|it| value!({"number": it.number, "created": it.created, "outcome": it.outcome.as_str()}));
        let step = self.step.as_ref().filter(|_| self.change == Change::None);
        let awaited = step.filter(|step| step.waiting == Waiting::Approval);
        let message = match self.standing() {
            Standing::Settled => None,
            Standing::Pending(message) | Standing::Failed { message, .. } => Some(message),
        };
        value!({
            "revision": Some(state.target).filter(|number| *number > 0),
            "phase": self.phase(),
            "stage": step.map(|step| &step.stage),
            "message": message,
            "approval": awaited.map(|step| state.approval_of(&step.stage)),
            "id": Some(&state.id).filter(|id| !id.is_empty() && self.change != Change::Drafting),
            "previous": state.previous(),
            "revisions": (!state.revisions.is_empty()).then(|| revisions.collect::<Value>()),
        })
    }
}

impl Engine {
    /// The keys of the sources that a policy has on a cluster. Under stages they are those of the cluster's revision.
    pub(in crate::engine) fn keys_on<'a>(&'a self, tracked: &'a Tracked, cluster: &str) -> Vec<&'a Key> {
        let uid = &tracked.policy.uid;
        let Some(kept) = self.world.kept.sources_on(uid, cluster) else { return tracked.selected.iter().collect() };
        let is_leaving = |key: &Key| self.workers.get(cluster).is_some_and(|worker| worker.leaving.contains_key(key));
        let is_beside =
            |key: &&Key| !kept.contains_key(*key) && (!self.world.does_without(uid, key, cluster) || is_leaving(key));
        // A rollback is not judged by the hooks of the release that it has left.
        let is_rolled_back = self.world.kept.of(uid).is_some_and(|governed| governed.state.is_rolled_back);
        let is_hook = |key: &Key| self.world.sources.get(key).is_some_and(|source| !is_in_revisions(source.claim()));
        let beside = tracked.selected.iter().filter(is_beside).filter(|key| !(is_rolled_back && is_hook(key)));
        kept.keys().chain(beside).collect()
    }

    /// Gives the entries of `status.clusters` their stages and revisions.
    pub(in crate::engine) fn add_stages(&self, tracked: &Tracked, entries: &mut [Value]) {
        let Some(governed) = self.world.kept.of(&tracked.policy.uid) else { return };
        for entry in entries {
            let name = entry["name"].str();
            let Ok(at) = governed.clusters.binary_search_by(|it| it.key().name.as_str().cmp(name)) else { continue };
            let number = governed.number_on(name);
            let stages = tracked.policy.stages.as_ref();
            entry.set("stage", stages.map(|stages| &stages.list[stages.position_of(&governed.clusters[at])].name));
            entry.set("revision", number);
            if number != Some(governed.state.target) && governed.state.target > 0 && entry["phase"] == "Ready" {
                entry.set("phase", Phase::Pending.as_str());
                entry.set("message", unreached(number));
            }
        }
    }

    /// The status, reason and message of a policy's `Ready` condition, given what its clusters alone make of it.
    pub(in crate::engine) fn readiness_of_rollout<'a>(
        &self,
        tracked: &Tracked,
        clusters: &[Value],
        of_clusters: (&'a str, &'a str, String),
    ) -> (&'a str, &'a str, String) {
        let report = &tracked.conductor.report;
        let is_excused = |entry: &Value| entry["phase"] == "Ready" || report.excused.contains(entry["name"].str());
        match (report.standing(), of_clusters.1) {
            _ if self.world.kept.of(&tracked.policy.uid).is_none() => of_clusters,
            (Standing::Failed { message, .. }, reason) if reason != "Held" => ("False", report.phase(), message),
            (Standing::Pending(message), "Ready" | "NoObjects" | "Applied" | "Pending") => {
                ("False", report.phase(), message)
            }
            (Standing::Settled, "Unreachable") if clusters.iter().all(is_excused) => {
                ("True", "Ready", "some clusters are unreachable, as maxUnreachable allows".into())
            }
            _ => of_clusters,
        }
    }

    /// Sets a policy's `status.rollout`, and the condition that fails a wait for it.
    pub(in crate::engine) fn describe_rollout(&self, tracked: &Tracked, policy: &mut Value) {
        let report = &tracked.conductor.report;
        let has_any = !report.state.revisions.is_empty() || report.change != Change::None;
        policy.set("status.rollout", has_any.then(|| report.to_value()));
        match report.standing() {
            Standing::Failed { reason, message } => {
                let now = self.world.hub.api.now();
                policy.set_condition(
                    value!({"type": STALLED, "status": "True", "reason": reason, "message": message, "lastTransitionTime": now}),
                );
            }
            _ => policy.entry("status.conditions").make_array().retain(|condition| condition["type"] != STALLED),
        }
    }

    /// How far the rollout that a source is part of is. `None` if it goes to its clusters directly.
    pub(in crate::engine) fn standing_of_rollout(&self, key: &Key, source: &Source) -> Option<Standing> {
        let claim = Some(source.claim()).filter(|claim| self.world.kept.governs(claim))?;
        let policy = &claim.policy;
        let Some((governed, tracked)) = self.world.kept.of(&policy.uid).zip(self.policies.get(&policy.uid)) else {
            return Some(Standing::Pending(DRAFTING.into()));
        };
        // The policy's turn may be yet to come, and what it found before says nothing about a source that has changed.
        let report = &tracked.conductor.report;
        let newest = PolicyRevision::find(&self.world.hub.snapshot, policy, governed.state.newest());
        let is_stored = newest.is_some_and(|newest| has_same(&newest, key, source, &edition_of(policy)));
        Some(match report.change {
            Change::None if !is_stored => Standing::Pending(DRAFTING.into()),
            Change::None if report.state.stored_at != governed.state.stored_at => governed.state.standing(),
            _ => report.standing(),
        })
    }

    /// Makes the statuses of a source's copies say how far the source as it is on the hub has come, and not the revisions
    /// that their clusters are kept at. While a rollout is under way, only a halt fails it.
    pub(in crate::engine) fn measure_against_hub(
        &self,
        key: &Key,
        source: &Source,
        rollout: &Standing,
        statuses: &mut [Cow<'_, CopyStatus>],
    ) {
        let policy = &source.claim().policy;
        let Some(governed) = self.world.kept.of(&policy.uid) else { return };
        let edition = edition_of(policy);
        let current = governed.revisions.iter().filter(|(_, kept)| has_same(&kept.revision, key, source, &edition));
        let current: Vec<_> = current.map(|(number, _)| *number).collect();
        for (cluster, status) in source.clusters.iter().zip(statuses) {
            let number = governed.number_on(cluster);
            let is_outdated = governed.numbers.contains_key(cluster) && number.is_none_or(|it| !current.contains(&it));
            if is_outdated || (status.failure.is_some() && matches!(rollout, Standing::Pending(_))) {
                let phase = if status.phase == Phase::Unknown { Phase::Unknown } else { Phase::Pending };
                *status =
                    Cow::Owned(CopyStatus { copy: status.copy.clone(), ..CopyStatus::new(phase, unreached(number)) });
            }
        }
    }

    /// Whether waits for a source go on without a cluster, as its complete rollout has.
    pub(in crate::engine) fn is_excused(&self, source: &Source, cluster: &str) -> bool {
        let tracked = self.policies.get(&source.claim().policy.uid);
        tracked.is_some_and(|tracked| tracked.conductor.report.excused.contains(cluster))
    }
}

/// Whether a revision has a source as the hub has it now.
fn has_same(revision: &PolicyRevision, key: &Key, source: &Source, edition: &str) -> bool {
    let content = content_of(&source.record, source.claim());
    revision.edition == edition && revision.parts.get(key).is_some_and(|part| part.content == *content)
}

fn unreached(number: Option<i64>) -> String {
    match number {
        Some(number) => format!("it is kept at revision {number} until the rollout reaches it"),
        None => "the rollout has yet to reach it".into(),
    }
}

/// Leaves an Event and a line in the log if a state that has just been stored halts, rolls back or ends a staged rollout.
pub(super) async fn announce(api: &Api, policy: &ParsedPolicy, before: &RolloutState, state: &RolloutState) {
    if before.id == state.id && before.progress == state.progress {
        return;
    }
    let notice = match state.standing() {
        Standing::Failed { reason, message } => {
            tracing::warn!(policy = ?policy.key.to_string(), why = ?message, "a rollout has stopped");
            let reason = if reason == HALTED { "RolloutHalted" } else { ROLLED_BACK };
            Notice { is_warning: true, reason, message }
        }
        Standing::Settled if state.is_staged && state.progress == Progress::Over => {
            let message = format!("Revision {} has been through all stages", state.target);
            Notice { is_warning: false, reason: "RolloutComplete", message }
        }
        _ => return,
    };
    trace::event(api, &policy.key.namespace, &policy.key.name, &policy.uid, notice).await;
}
