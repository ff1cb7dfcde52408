//! A Deployment's counts and conditions, as `kubectl rollout status`, Helm and Argo CD read them.

use roadstead_model::time::{SignedDuration, Timestamp};
use roadstead_model::{Value, value};

use super::rollout::{OwnedReplicaSet, REVISION, Rollout};
use crate::workloads::replica_set::REPLICA_FAILURE;
use crate::workloads::workload::remove_condition;

const PROGRESSING: &str = "Progressing";

const COMPLETE: &str = "NewReplicaSetAvailable";
const ADVANCED: &str = "ReplicaSetUpdated";
const PAUSED: &str = "DeploymentPaused";
const TIMED_OUT: &str = "ProgressDeadlineExceeded";

/// A condition's status, reason and message.
type ConditionText = (&'static str, &'static str, String);

/// The Deployment with the status and revision that its ReplicaSets give it.
pub(super) fn with_status(rollout: &Rollout) -> Value {
    let (deployment, now) = (rollout.deployment, rollout.deployment.world.now);
    let total = |field| rollout.total(|member| member.status(field));
    let available = total("availableReplicas");
    let mut object = deployment.with_counts([
        ("replicas", total("replicas")),
        ("updatedReplicas", rollout.current.as_ref().map_or(0, |current| current.status("replicas"))),
        ("readyReplicas", total("readyReplicas")),
        ("availableReplicas", available),
        ("unavailableReplicas", (rollout.total(OwnedReplicaSet::size) - available).clamp(0, i32::MAX.into())),
    ]);
    let terminating: Option<i64> = rollout.members().map(OwnedReplicaSet::terminating).sum();
    deployment.set_terminating(&mut object, terminating.map(|count| count.min(i32::MAX.into())));
    if let Some(revision) = rollout.current.as_ref().and_then(|current| current.object.annotation(REVISION)) {
        object.set_annotation(REVISION, revision);
    }

    let availability = match available >= rollout.limits.least_available {
        true => ("True", "MinimumReplicasAvailable", "Deployment has minimum availability.".into()),
        false => ("False", "MinimumReplicasUnavailable", "Deployment does not have minimum availability.".into()),
    };
    set_condition(&mut object, "Available", availability, now);

    if patience(&object).is_none() {
        remove_condition(&mut object, PROGRESSING);
    } else if let Some(condition_text) = progress(rollout, &object) {
        set_condition(&mut object, PROGRESSING, condition_text, now);
    }

    match rollout.members().filter_map(|member| member.object.condition(REPLICA_FAILURE)).last() {
        Some(failure) => {
            let mut failure = failure.clone();
            failure.set("lastUpdateTime", failure["lastTransitionTime"].clone());
            object.set_condition(failure);
        }
        None => remove_condition(&mut object, REPLICA_FAILURE),
    }
    object
}

/// The Deployment saying that its new ReplicaSet was refused, if it was.
pub(super) fn with_refusal(rollout: &Rollout) -> Option<Value> {
    let deployment = rollout.deployment;
    let (refusal, set) = (deployment.refusal()?, rollout.current.as_ref().filter(|current| current.is_new())?);
    let mut object = deployment.object.clone();
    // A webhook may word each refusal differently, and writing each would wake the controller ahead of its back-off.
    if patience(&object).is_some() && progress_reason(&object) != "ReplicaSetCreateError" {
        let message = format!("Failed to create new replica set {:?}: {refusal}", set.object.name());
        set_condition(&mut object, PROGRESSING, ("False", "ReplicaSetCreateError", message), deployment.world.now);
    }
    Some(object)
}

/// Whether all pods are current and available, and there are as many as wanted.
pub(super) fn is_complete(deployment: &Value) -> bool {
    let counts = ["replicas", "updatedReplicas", "availableReplicas"].map(|field| deployment["status"][field].int());
    counts == [deployment.at("spec.replicas").int(); 3]
}

/// When the rollout fails unless it advances, if one is under way.
pub(super) fn deadline(deployment: &Value) -> Option<Timestamp> {
    let condition = deployment.condition(PROGRESSING)?;
    if matches!(condition["reason"].str(), COMPLETE | PAUSED | TIMED_OUT) {
        return None;
    }
    // The stored time has lost its fraction of a second.
    condition["lastUpdateTime"].time()?.checked_add(SignedDuration::from_secs(patience(deployment)? + 1)).ok()
}

/// `progressDeadlineSeconds`, whose highest value means none.
fn patience(deployment: &Value) -> Option<i64> {
    deployment.at("spec.progressDeadlineSeconds").as_int().filter(|seconds| *seconds < i32::MAX.into())
}

fn progress_reason(deployment: &Value) -> &str {
    deployment.condition(PROGRESSING).map_or("", |condition| condition["reason"].str())
}

/// What `Progressing` is to say now that the Deployment is `new`, if anything else.
fn progress(rollout: &Rollout, new: &Value) -> Option<ConditionText> {
    let (old, current) = (&rollout.deployment.object, rollout.current.as_ref());
    let reason = progress_reason(old);
    let name = current.map_or(old.name(), |current| current.object.name());
    let subject = format!("{} {name:?}", if current.is_some() { "ReplicaSet" } else { "Deployment" });
    let advanced = || Some(("True", ADVANCED, format!("{subject} is progressing.")));

    if rollout.is_paused() {
        (reason != TIMED_OUT).then(|| ("Unknown", PAUSED, "Deployment is paused".into()))
    } else if current.is_some() && is_complete(new) {
        Some(("True", COMPLETE, format!("{subject} has successfully progressed.")))
    } else if current.is_some_and(OwnedReplicaSet::is_new) {
        Some(("True", "NewReplicaSetCreated", format!("Created new replica set {name:?}")))
    } else if current.is_some() && (reason.is_empty() || old.annotation(REVISION) != new.annotation(REVISION)) {
        Some(("True", "FoundNewReplicaSet", format!("Found new replica set {name:?}")))
    } else if reason == PAUSED {
        Some(("Unknown", "DeploymentResumed", "Deployment is resumed".into()))
    } else if reason == COMPLETE {
        // Scaling, or losing pods, after a rollout starts no other.
        if current.is_some() && outdated(new) == 0 { None } else { advanced() }
    } else if has_advanced(old, new) || (current.is_none() && old.generation() > observed_generation(old)) {
        advanced()
    } else {
        let is_late = deadline(old).is_some_and(|deadline| deadline <= rollout.deployment.world.now);
        is_late.then(|| ("False", TIMED_OUT, format!("{subject} has timed out progressing.")))
    }
}

fn observed_generation(deployment: &Value) -> i64 {
    deployment.at("status.observedGeneration").int()
}

fn outdated(deployment: &Value) -> i64 {
    deployment.at("status.replicas").int() - deployment.at("status.updatedReplicas").int()
}

fn has_advanced(old: &Value, new: &Value) -> bool {
    let has_grown = |field: &str| new["status"][field].int() > old["status"][field].int();
    outdated(new) < outdated(old)
        || ["updatedReplicas", "readyReplicas", "availableReplicas"].into_iter().any(has_grown)
}

/// A condition that says the same as before keeps its times, except that each advance moves the deadline.
fn set_condition(deployment: &mut Value, kind: &str, (status, reason, message): ConditionText, now: Timestamp) {
    let is_same = |old: &Value| old["reason"] == reason && old["message"] == message.as_str();
    if reason == ADVANCED || !deployment.condition(kind).is_some_and(is_same) {
        deployment.set_condition(value!({
            "type": kind,
            "status": status,
            "reason": reason,
            "message": message,
            "lastUpdateTime": now,
            "lastTransitionTime": now,
        }));
    }
}
