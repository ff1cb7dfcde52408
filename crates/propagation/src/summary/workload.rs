//! The status of a Deployment, StatefulSet, DaemonSet, ReplicaSet or ReplicationController.

use roadstead_kinds::settled::Standing;
use roadstead_model::{Gate, Value, value};

use super::{ClusterPart, StatusSummary};
use crate::rollout::{HALTED, ROLLED_BACK};

/// Helm and Flux wait for as long as an object has this condition, whatever its counters say.
const RECONCILING: &str = "Reconciling";
const REASON: &str = "Propagating";
const STALLED: &str = "Stalled";

fn counters(kind: &str) -> &'static [&'static str] {
    match kind {
        "Deployment" => &["replicas", "updatedReplicas", "readyReplicas", "availableReplicas"],
        "StatefulSet" => &["replicas", "updatedReplicas", "currentReplicas", "readyReplicas", "availableReplicas"],
        "DaemonSet" => &[],
        _ => &["replicas", "fullyLabeledReplicas", "readyReplicas", "availableReplicas"],
    }
}

/// A copy's counter in terms of the source. An override or an autoscaler may have given the copy other replicas than
/// the `nominal` ones, and clients compare with those of the source, so what carries over is how far the copy is off
/// its own.
fn count(part: &ClusterPart, counter: &str, nominal: i64) -> i64 {
    let own = part
        .copy_status
        .copy
        .as_ref()
        .filter(|copy| part.copy_status.is_current && copy.is_observed())
        .and_then(|it| it.replicas);
    let shift = own.map_or(0, |own| part.share.unwrap_or(nominal).saturating_sub(own));
    part.status()[counter].int().saturating_add(shift).clamp(0, i32::MAX.into())
}

pub(super) fn status(summary: &StatusSummary<'_>) -> Option<Value> {
    let StatusSummary { source, parts, standing, now, features } = *summary;
    let kind = source["kind"].str();
    let replicas = source.at("spec.replicas").int();
    let least = summary.least(|part| {
        let status = part.status();
        let nominal = part.share.unwrap_or(replicas);
        let lacks = |counter| count(part, counter, replicas) - nominal;
        let nodes = status["numberAvailable"].int().saturating_sub(status["desiredNumberScheduled"].int());
        (
            lacks("availableReplicas"),
            lacks("updatedReplicas"),
            nodes,
            status["currentRevision"] == status["updateRevision"],
        )
    });

    let mut status = least.map(|least| least.status().clone()).unwrap_or_default();
    status.set("conditions", least.map(|least| summary.conditions(least)).filter(|conditions| !conditions.is_empty()));
    status.copy_from(&source["status"], "collisionCount");
    let counted: Vec<_> = if summary.is_divided() { parts.iter().collect() } else { least.into_iter().collect() };
    for counter in counters(kind) {
        status
            .set(counter, counted.iter().map(|part| count(part, counter, replicas)).sum::<i64>().min(i32::MAX.into()));
    }
    // A copy that does not count its terminating pods leaves the sum unknown.
    let terminating: Option<Vec<_>> = counted.iter().map(|it| it.status()["terminatingReplicas"].as_int()).collect();
    let is_counted = features.is_on(Gate::DeploymentReplicaSetTerminatingReplicas) && !counted.is_empty();
    let sum = |counts: Vec<i64>| counts.into_iter().fold(0, i64::saturating_add).clamp(0, i32::MAX.into());
    status.set("terminatingReplicas", terminating.filter(|_| is_counted).map(sum));
    if kind == "Deployment" {
        status.set("unavailableReplicas", (replicas - status["availableReplicas"].int()).max(0));
    }

    status.set("observedGeneration", source.generation());
    let is_observed = |part: &ClusterPart| {
        part.copy_status.is_current && part.copy_status.copy.as_ref().is_some_and(|it| it.is_observed())
    };
    let why = match standing {
        Standing::Settled => {
            // Each copy of a StatefulSet keeps back a partition of its own.
            if kind == "StatefulSet" && !summary.looks_settled(&status) {
                status.set("updatedReplicas", replicas);
            }
            return Some(status);
        }
        Standing::Failed { reason, message } if is_of_rollout(reason) => {
            return Some(stalled(summary, status, reason, message));
        }
        Standing::Failed { .. } if least.is_some_and(is_observed) => return Some(status),
        Standing::Pending(why) | Standing::Failed { message: why, .. } => why,
    };
    // One copy's surplus can hide another's lack, and counters say nothing of a copy that is outdated or out of reach.
    // kubectl does not ask whether a StatefulSet's pods are available, or whether there are too many.
    let mut as_kubectl_sees = status.clone();
    if kind == "StatefulSet" {
        as_kubectl_sees.set("replicas", replicas);
        as_kubectl_sees.set("availableReplicas", &status["readyReplicas"]);
    }
    let is_described = parts.iter().all(is_observed) && !parts.is_empty() && !summary.looks_settled(&as_kubectl_sees);
    status.set("observedGeneration", summary.generation(is_described));
    let since = source.condition(RECONCILING).and_then(|it| it["lastTransitionTime"].time()).unwrap_or(now);
    status.entry("conditions").make_array().retain(|condition| condition["type"] != RECONCILING);
    let condition =
        value!({"type": RECONCILING, "status": "True", "reason": REASON, "message": why, "lastTransitionTime": since});
    status.push("conditions", condition);
    Some(status)
}

fn is_of_rollout(reason: &str) -> bool {
    [HALTED, ROLLED_BACK].contains(&reason)
}

/// The status of a workload whose policy's rollout has stopped, whichever source is to blame. Helm and Flux fail on
/// `Stalled`. kubectl fails only on a Deployment's deadline, so to it any other kind has to look unfinished.
fn stalled(summary: &StatusSummary<'_>, mut status: Value, reason: &str, message: &str) -> Value {
    let source = summary.source;
    let since = source.condition(STALLED).and_then(|it| it["lastTransitionTime"].time()).unwrap_or(summary.now);
    let condition = |kind: &str, status: &str, reason: &str| value!({"type": kind, "status": status, "reason": reason, "message": message, "lastTransitionTime": since});
    let is_replaced = |condition: &Value| matches!(condition["type"].str(), RECONCILING | STALLED | "Progressing");
    status.entry("conditions").make_array().retain(|condition| !is_replaced(condition));
    match source["kind"].str() {
        "Deployment" => status.push("conditions", condition("Progressing", "False", "ProgressDeadlineExceeded")),
        "DaemonSet" => status.set("updatedNumberScheduled", 0),
        "StatefulSet" => {
            status.set("updatedReplicas", 0);
            status.set("updateRevision", reason.to_lowercase());
        }
        _ => {}
    }
    // With no pod to update, as under a partition, only an outdated status holds kubectl up.
    let rolls = matches!(source["kind"].str(), "DaemonSet" | "StatefulSet");
    let has_partition = source.at("spec.updateStrategy.rollingUpdate.partition").int() > 0;
    let is_described = !(rolls && (has_partition || summary.looks_settled(&status)));
    status.set("observedGeneration", summary.generation(is_described));
    status.push("conditions", condition(STALLED, "True", reason));
    status
}

/// Takes our conditions off an object that is no longer propagated, and tells whether it had any. The hub's controllers
/// keep conditions that they do not know.
pub(crate) fn withdraw(object: &mut Value) -> bool {
    let is_ours = |condition: &Value| match condition["type"].str() {
        RECONCILING => condition["reason"] == REASON,
        STALLED => is_of_rollout(condition["reason"].str()),
        _ => false,
    };
    let has_it = object.at("status.conditions").items().iter().any(is_ours);
    if has_it {
        object.entry("status.conditions").make_array().retain(|condition| !is_ours(condition));
    }
    has_it
}
