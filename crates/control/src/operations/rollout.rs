//! Restart and Rollback: change a workload's template once, then follow the rollout.
//!
//! The checkpoint says `from` what and `to` what, so the template itself tells whether the change was made before a crash.

use roadstead_api::Patch;
use roadstead_api::operations::{RESTARTED_AT, fingerprint, revisions};
use roadstead_kinds::settled::Goal;
use roadstead_model::{Value, value};

use super::{Action, Halt, Run, Step};
use crate::Write;

const CHANGE_CAUSE: &str = "kubernetes.io/change-cause";

pub(super) struct Restart;

impl Action for Restart {
    fn advance(&self, run: &mut Run<'_>) -> Result<Step, Halt> {
        let workload = run.target()?;
        let (from, to) = (&run.checkpoint["from"], &run.checkpoint["to"]);
        let stamp = &workload.at("spec.template.metadata.annotations")[RESTARTED_AT];
        if stamp == to || run.checkpoint.has("applied") {
            return follow(run, &workload);
        }
        if stamp != from && stamp.time() > to.time() {
            return Err(Halt::superseded("a later restart"));
        }
        let mut patch = value!({"metadata": {"resourceVersion": workload.resource_version()}});
        patch.entry("spec.template").set_annotation(RESTARTED_AT, to.str());
        Ok(Step::write("restarting", [Write::patch(run.key.clone(), Patch::Merge, patch)]))
    }
}

pub(super) struct Rollback;

impl Action for Rollback {
    fn advance(&self, run: &mut Run<'_>) -> Result<Step, Halt> {
        let workload = run.target()?;
        let is = |template: &Value, which: &str| run.checkpoint[which] == fingerprint(template).as_str();
        if is(workload.at("spec.template"), "to") || run.checkpoint.has("applied") {
            return follow(run, &workload);
        }
        if !is(workload.at("spec.template"), "from") {
            return Err(later_template());
        }
        let revision = revisions(&run.world.snapshot, &workload).into_iter().rfind(|it| is(&it["template"], "to"));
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
        Ok(Step::write(message, [Write::patch(run.key.clone(), Patch::Json, patch)]))
    }
}

/// Follows the rollout of the template that the operation has left. Scaling, as an autoscaler does, supersedes nothing.
fn follow(run: &mut Run<'_>, workload: &Value) -> Result<Step, Halt> {
    let template = fingerprint(workload.at("spec.template"));
    run.checkpoint.set_default("applied", template.as_str());
    if run.checkpoint["applied"] != template.as_str() {
        return Err(later_template());
    }
    run.follow(workload, &Goal::Ready)
}

fn later_template() -> Halt {
    Halt::superseded("a later change to the pod template")
}
