//! Restart and Rollback: change a workload's template once, then follow the rollout.
//!
//! The checkpoint says `from` what and `to` what, so the template itself tells whether the change was made before a crash.

use roadstead_api::Patch;
use roadstead_control::Write;
use roadstead_kinds::settled::Goal;
use roadstead_model::{Str, Value, time, value};

use super::{ClusterView, Halt, NextStep, OperationRun, Procedure};
use crate::kind::Checkpoint;
use crate::requests::{RESTARTED_AT, fingerprint};

const CHANGE_CAUSE: &str = "kubernetes.io/change-cause";

pub(super) struct Restart;

impl Procedure for Restart {
    fn advance(&self, run: &mut OperationRun<'_>) -> Result<NextStep, Halt> {
        restart(run)
    }
}

pub(super) fn restart(run: &mut OperationRun<'_, impl ClusterView>) -> Result<NextStep, Halt> {
    let workload = run.target()?;
    let (from, to) = (run.checkpoint.from.as_deref(), run.checkpoint.to.as_deref().unwrap_or_default());
    let stamp = workload.at("spec.template").annotation(RESTARTED_AT);
    if stamp == Some(to) || run.checkpoint.applied.is_some() {
        return follow(run, &workload);
    }
    if stamp != from && stamp.and_then(time::parse) > time::parse(to) {
        return Err(Halt::superseded("a later restart"));
    }
    let mut patch = value!({"metadata": {"resourceVersion": workload.resource_version()}});
    patch.entry("spec.template").set_annotation(RESTARTED_AT, to);
    Ok(NextStep::write("restarting", [Write::patch(run.key.clone(), Patch::Merge, patch)]))
}

pub(super) struct Rollback;

impl Procedure for Rollback {
    fn advance(&self, run: &mut OperationRun<'_>) -> Result<NextStep, Halt> {
        roll_back(run)
    }
}

pub(super) fn roll_back(run: &mut OperationRun<'_, impl ClusterView>) -> Result<NextStep, Halt> {
    let workload = run.target()?;
    let Checkpoint { from, to, applied, .. } = &run.checkpoint;
    let is = |template: &Value, noted: &Option<Str>| noted.as_deref() == Some(&fingerprint(template));
    if is(workload.at("spec.template"), to) || applied.is_some() {
        return follow(run, &workload);
    }
    if !is(workload.at("spec.template"), from) {
        return Err(later_template());
    }
    let revision = run.world.revisions(&workload).into_iter().rfind(|it| is(&it["template"], to));
    let revision = revision.ok_or_else(|| Halt::new("NotFound", "the revision has left the target's history"))?;
    let mut annotations = workload.at("metadata.annotations").entries().clone();
    annotations.remove(CHANGE_CAUSE);
    annotations.insert_unless_null(CHANGE_CAUSE, &revision["annotations"][CHANGE_CAUSE]);
    let patch = value!([
        {"op": "replace", "path": "/metadata/resourceVersion", "value": workload.resource_version()},
        {"op": "add", "path": "/metadata/annotations", "value": annotations},
        {"op": "replace", "path": "/spec/template", "value": &revision["template"]},
    ]);
    let message = format!("rolling back to revision {}", revision["number"]);
    Ok(NextStep::write(message, [Write::patch(run.key.clone(), Patch::Json, patch)]))
}

/// Follows the rollout of the template that the operation has left. Scaling, as an autoscaler does, supersedes nothing.
fn follow(run: &mut OperationRun<'_, impl ClusterView>, workload: &Value) -> Result<NextStep, Halt> {
    let template = fingerprint(workload.at("spec.template"));
    if *run.checkpoint.applied.get_or_insert_with(|| template.as_str().into()) != template {
        return Err(later_template());
    }
    run.follow(workload, &Goal::Ready)
}

fn later_template() -> Halt {
    Halt::superseded("a later change to the pod template")
}
