//! What an update may change in a Job's template: nothing, unless the Job is suspended.

use roadstead_model::{Cursor, Gate, Value};

use super::status;
use crate::equality;
use crate::workload::TEMPLATE;

/// What a queueing system may change about the pods of a Job that it holds back.
const SCHEDULING_DIRECTIVES: [&str; 6] = [
    "metadata.annotations",
    "metadata.labels",
    "spec.affinity.nodeAffinity",
    "spec.nodeSelector",
    "spec.schedulingGates",
    "spec.tolerations",
];

/// `old` is the stored Job.
pub(super) fn validate(template: Cursor<'_>, old: &Value) {
    let features = template.features();
    let is_suspended = old.at("spec.suspend").is_true();
    let never_started = !old.has("status.startTime");
    // A Job that has run is at rest once its controller has seen the suspension and stopped its pods.
    let is_at_rest =
        is_suspended && (never_started || status::holds(old, "Suspended")) && old.at("status.active").int() == 0;
    let may_redirect = if features.is_on(Gate::MutableSchedulingDirectivesForSuspendedJobs) {
        is_at_rest
    } else {
        is_suspended && never_started
    };
    let may_resize = is_at_rest && features.is_on(Gate::MutablePodResourcesForSuspendedJobs);

    let [now, before] = [template.value(), old.at(TEMPLATE)].map(|template| {
        let mut fixed = template.clone();
        if may_redirect {
            remove_directives(&mut fixed);
        }
        if may_resize {
            remove_resources(&mut fixed);
        }
        fixed
    });
    if may_resize && !equality::same(&now["spec"], &before["spec"]) {
        template.field("spec").invalid("field is immutable");
    } else {
        template.check(equality::same(&now, &before), "field is immutable");
    }
}

fn remove_directives(template: &mut Value) {
    for path in SCHEDULING_DIRECTIVES {
        template.take(path);
    }
    if template.at("spec.affinity").is_zero() {
        template.take("spec.affinity");
    }
}

fn remove_resources(template: &mut Value) {
    for list in ["spec.containers", "spec.initContainers"] {
        for container in template.each_mut(list) {
            container.take("resources");
        }
    }
}
