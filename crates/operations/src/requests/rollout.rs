//! What a Restart or a Rollback is going to change, decided when it is created.

use aws_lc_rs::digest::{SHA256, digest};
use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use roadstead_model::time::{self, Timestamp};
use roadstead_model::{Fault, FaultReason, Value, json};
use roadstead_store::{Record, Snapshot, stored};

use crate::kind::Checkpoint;

/// The annotation by which `kubectl rollout restart` changes a template.
pub const RESTARTED_AT: &str = "kubectl.kubernetes.io/restartedAt";

const REPLICA_SETS: &str = "replicasets.apps";

/// The resource that holds the revisions of this kind.
pub fn history_of(kind: &str) -> &'static str {
    if kind == "Deployment" { REPLICA_SETS } else { "controllerrevisions.apps" }
}

/// A workload's revisions, oldest first: `number`, `template` and `annotations`.
pub fn revisions(snapshot: &Snapshot, workload: &Value) -> Vec<Value> {
    let resource = history_of(workload["kind"].str());
    let is_own = |it: &Record| it.key().resource == resource && it.key().namespace == workload.namespace();
    let owned = snapshot.dependents(workload.uid()).filter(is_own);
    revisions_among(workload, owned.filter_map(|record| stored::decode(&record).ok()))
}

/// A workload's [revisions], given the ReplicaSets or ControllerRevisions that it owns.
pub fn revisions_among(workload: &Value, owned: impl Iterator<Item = Value>) -> Vec<Value> {
    let revision = |mut object: Value| {
        let mut revision = Value::Null;
        if history_of(workload["kind"].str()) == REPLICA_SETS {
            revision.set("number", object.annotation("deployment.kubernetes.io/revision")?.parse::<i64>().ok()?);
            revision.set("template", object.take("spec.template"));
            revision.take("template.metadata.labels.pod-template-hash");
        } else {
            revision.set("number", object.take("revision"));
            revision.set("template", object.take("data.spec.template"));
            revision.take("template.$patch");
        }
        revision.set("annotations", object.take("metadata.annotations"));
        Some(revision)
    };
    let mut revisions: Vec<_> = owned.filter_map(revision).collect();
    revisions.sort_by_key(|revision| revision["number"].int());
    revisions
}

/// Tells pod templates apart without showing them.
pub fn fingerprint(template: &Value) -> String {
    let mut template = template.clone();
    template.take("metadata.creationTimestamp");
    STANDARD_NO_PAD.encode(&digest(&SHA256, &json::to_vec(&template)).as_ref()[..18])
}

/// Notes the time that the template is to get, and the one that it has.
pub fn plan_restart(workload: &Value, now: Timestamp, checkpoint: &mut Checkpoint) -> Result<(), Fault> {
    refuse_paused(workload)?;
    if *workload.at("spec.updateStrategy.type") == "OnDelete" {
        return Err(unfit("its update strategy is OnDelete, under which a restart replaces no pod"));
    }
    checkpoint.from = workload.at("spec.template").annotation(RESTARTED_AT).map(Into::into);
    // With fractions, so that two restarts within a second are two.
    checkpoint.to = Some(time::format_micro(now));
    Ok(())
}

/// Notes the template that the workload is to get, and the one that it has.
pub fn plan_rollback(
    revisions: &[Value],
    workload: &Value,
    asked: i64,
    checkpoint: &mut Checkpoint,
) -> Result<(), Fault> {
    refuse_paused(workload)?;
    let present = fingerprint(workload.at("spec.template"));
    // The newest revision is not the present template's until its controller has caught up.
    let chosen = revisions.iter().rev().find(|revision| match asked {
        0 => fingerprint(&revision["template"]) != present,
        _ => revision["number"].int() == asked,
    });
    let Some(chosen) = chosen else {
        let numbers: Vec<_> = revisions.iter().map(|revision| revision["number"].int()).collect();
        let which = if asked == 0 { "earlier" } else { "such" };
        let why = format!("the target has no {which} revision; it has {numbers:?}");
        return Err(Fault::new(FaultReason::Invalid, "spec.toRevision", why).showing(&asked.into()));
    };
    checkpoint.from = Some(present.into());
    checkpoint.to = Some(fingerprint(&chosen["template"]).into());
    Ok(())
}

fn refuse_paused(workload: &Value) -> Result<(), Fault> {
    if workload.at("spec.paused").is_true() { Err(unfit("its rollout is paused: resume it first")) } else { Ok(()) }
}

/// The fault of a target that the action cannot be taken on.
pub fn unfit(why: &str) -> Fault {
    Fault::new(FaultReason::Forbidden, "spec.target", why)
}
