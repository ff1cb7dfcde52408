//! What the server decides about a pod before it is validated.

use std::collections::{HashMap, VecDeque};

use roadstead_model::{Features, Release, Value, value};

use super::{amounts, app_armor, gated};
use crate::Context;

/// The length to which a label's value is cut when it is copied into a selector. Labels are not yet validated then, and
/// one of this length is still too long.
const MAX_COPIED_LABEL: usize = 200;

pub(super) fn create(pod: &mut Value, context: &Context<'_>) {
    let status = value!({"phase": "Pending", "qosClass": amounts::qos_class(&pod["spec"], context.features)});
    pod.set("status", status);
    gated::drop_disabled(pod.entry("spec"), &Value::Null, context.features);
    if !pod.at("spec.schedulingGates").is_zero() {
        pod.set_condition(value!({
            "type": "PodScheduled",
            "status": "False",
            "reason": "SchedulingGated",
            "message": "Scheduling is blocked due to non-empty scheduling gates",
            "lastTransitionTime": context.now,
        }));
    }
    merge_label_keys(pod);
    app_armor::copy_annotations_to_fields(pod);
}

/// Turns `matchLabelKeys` and `mismatchLabelKeys` into requirements on the pod's own values of those labels.
fn merge_label_keys(pod: &mut Value) {
    if !pod.has("spec.affinity") && !pod.has("spec.topologySpreadConstraints") {
        return;
    }
    let labels = pod.labels().clone();
    let merge = |term: &mut Value| {
        if !term.has("labelSelector") {
            return;
        }
        for (list, operator) in [("matchLabelKeys", "In"), ("mismatchLabelKeys", "NotIn")] {
            for key in term[list].clone().strs().filter(|key| labels[*key].is_set()) {
                let own = labels[key].str();
                let own = &own[..own.floor_char_boundary(MAX_COPIED_LABEL)];
                let requirement = value!({"key": key, "operator": operator, "values": [own]});
                term.push("labelSelector.matchExpressions", requirement);
            }
        }
    };
    pod.each_mut("spec.topologySpreadConstraints").iter_mut().for_each(merge);
    for side in ["spec.affinity.podAffinity", "spec.affinity.podAntiAffinity"] {
        let Some(side) = pod.at_mut(side) else { continue };
        side.each_mut(super::REQUIRED).iter_mut().for_each(merge);
        side.each_mut(super::PREFERRED).iter_mut().filter_map(|term| term.at_mut("podAffinityTerm")).for_each(merge);
    }
}

pub(super) fn status(pod: &mut Value, old: &Value, features: Features) {
    let status = pod.entry("status");
    let old = &old["status"];
    if status["qosClass"].is_zero() {
        status.copy_from(old, "qosClass");
    }
    // A client that predates these fields sends them back empty.
    if status["observedGeneration"].is_zero() {
        status.copy_from(old, "observedGeneration");
    }
    let mut observed = HashMap::<_, VecDeque<_>>::new();
    for condition in old["conditions"].items() {
        observed.entry(condition["type"].str()).or_default().push_back(&condition["observedGeneration"]);
    }
    for condition in status.each_mut("conditions") {
        let before = observed.get_mut(condition["type"].str()).and_then(|generations| generations.pop_front());
        if condition["observedGeneration"].is_zero() {
            condition.set("observedGeneration", before);
        }
    }
    // A client that does not know these leaves them out, and the pod would lose its claims.
    if features.since(Release::V1_37) {
        for field in ["extendedResourceClaimStatus", "resourceClaimStatuses"] {
            if status[field].is_null() {
                status.copy_from(old, field);
            }
        }
    }
}
