//! What the server decides about a pod before it is validated.

use std::collections::{HashMap, HashSet, VecDeque};

use roadstead_model::time::Timestamp;
use roadstead_model::{Str, Value, value};

use super::defaults::{fields, items};
use super::{CONTAINER_LISTS, STATUS_LISTS, amounts, app_armor, is_sidecar};

/// The length to which a label's value is cut when it is copied into a selector. Labels are not yet validated then, and
/// one of this length is still too long.
const MAX_COPIED_LABEL: usize = 70;

/// Drops the fields of a spec whose features are off in 1.34. An image volume goes whole, with its mounts.
pub(super) fn drop_gated(spec: &mut Value) {
    spec.take("hostnameOverride");
    let mut images = HashSet::new();
    if let Some(Value::Array(volumes)) = spec.get_mut("volumes") {
        images
            .extend(volumes.extract_if(.., |volume| volume.has("image")).map(|volume| Str::from(volume["name"].str())));
        for projection in volumes.iter_mut().flat_map(|volume| volume.each_mut("projected.sources")) {
            projection.take("clusterTrustBundle");
            projection.take("podCertificate");
        }
    }
    for (list, containers) in fields(spec).filter(|(name, _)| CONTAINER_LISTS.contains(name)) {
        for container in items(containers) {
            if list != "initContainers" || !is_sidecar(container) {
                container.take("restartPolicy");
            }
            if let Some(Value::Array(mounts)) = container.get_mut("volumeMounts").filter(|_| !images.is_empty()) {
                mounts.retain(|mount| !images.contains(mount["name"].str()));
            }
            drop_gated_in_container(container);
        }
    }
}

fn drop_gated_in_container(container: &mut Value) {
    container.take("restartPolicyRules");
    for source in container.each_mut("env").iter_mut().filter_map(|variable| variable.get_mut("valueFrom")) {
        source.take("fileKeyRef");
    }
    if let Some(lifecycle) = container.get_mut("lifecycle")
        && lifecycle.take("stopSignal").is_set()
        && lifecycle.is_zero()
    {
        container.take("lifecycle");
    }
}

pub(super) fn create(pod: &mut Value, now: Timestamp) {
    let status = value!({"phase": "Pending", "qosClass": amounts::qos_class(&pod["spec"])});
    pod.set("status", status);
    drop_gated(pod.entry("spec"));
    if !pod.at("spec.schedulingGates").is_zero() {
        pod.set_condition(value!({
            "type": "PodScheduled",
            "status": "False",
            "reason": "SchedulingGated",
            "message": "Scheduling is blocked due to non-empty scheduling gates",
            "lastTransitionTime": now,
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

pub(super) fn status(pod: &mut Value, old: &Value) {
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
    status.take("extendedResourceClaimStatus");
    for list in STATUS_LISTS {
        for container in status.each_mut(list) {
            container.take("allocatedResourcesStatus");
        }
    }
}
