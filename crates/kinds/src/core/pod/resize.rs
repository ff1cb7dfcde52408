//! A pod's `resize` subresource, which changes the CPU and memory of a running pod.

use roadstead_model::{Cursor, Gate, Release, Value};

use super::{amounts, is_mirror, is_sidecar, is_windows, parts, restarts, template, validate_any};
use crate::Context;

const RESIZABLE_LISTS: [&str; 2] = ["containers", "initContainers"];

const SIDES: [&str; 2] = ["requests", "limits"];

pub(super) fn prepare(pod: &mut Value, old: &Value, context: &Context<'_>) {
    // Containers that were added, removed or moved are left for validation to refuse.
    if RESIZABLE_LISTS.iter().all(|list| same_names(&pod["spec"][*list], &old["spec"][*list])) {
        let sent = parts::reset(pod, old);
        let spec = pod.entry("spec");
        for list in RESIZABLE_LISTS {
            for (container, sent) in spec.each_mut(list).iter_mut().zip(sent[list].items()) {
                container.copy_from(sent, "resources");
                container.copy_from(sent, "resizePolicy");
            }
        }
        if context.features.is_on(Gate::InPlacePodLevelResourcesVerticalScaling) {
            spec.copy_from(&sent, "resources");
        }
    }
    template::prepare(pod, Some(old), context.features);
}

pub(super) fn validate(pod: Cursor<'_>, old: &Value, context: &Context<'_>) {
    let spec = pod.field("spec");
    let old_spec = &old["spec"];
    let has_pod_level = !spec["resources"].is_zero() || !old_spec["resources"].is_zero();
    let takes_pod_level = context.features.is_on(Gate::InPlacePodLevelResourcesVerticalScaling);
    let unfit = [
        (has_pod_level && !takes_pod_level, "pods with pod-level resources"),
        (is_mirror(old), "static pods"),
        (is_windows(old_spec), "windows pods"),
    ];
    if let Some((_, sort)) = unfit.iter().find(|(applies, _)| *applies) {
        return pod.key("").forbidden(format_args!("{sort} cannot be resized"));
    }

    validate_any(pod, Some(old), context);
    let class = spec.holding(old.at("status.qosClass"));
    let is_kept = *class == amounts::qos_class(&spec, context.features);
    class.check(is_kept, "Pod QOS Class may not change as a result of resizing");
    // A kubelet that can resize reports the resources of its running containers.
    let running = old.at("status.containerStatuses").items().iter().find(|status| status.has("state.running"));
    if running.is_some_and(|status| !status.has("resources")) {
        spec.forbidden("Pod running on node without support for resize");
    }

    if has_pod_level {
        pod_level(spec, &old_spec["resources"]);
    }
    if RESIZABLE_LISTS.map(|list| lines_up(spec.field(list), &old_spec[list])) != [true, true] {
        return;
    }
    for (container, before) in spec.field("containers").each().zip(old_spec["containers"].items()) {
        if !resizes_container(container, before) {
            spec.forbidden("only cpu and memory resources are mutable");
        }
    }
    for (container, before) in spec.field("initContainers").each().zip(old_spec["initContainers"].items()) {
        init_container(container, before, spec);
    }
}

fn pod_level(spec: Cursor<'_>, old: &Value) {
    let resources = spec.field("resources");
    if resources.is_null() {
        resources.forbidden("pod-level resources cannot be removed");
    } else if !resizes_amounts(resources, old, "pod-level resource") {
        spec.forbidden("only cpu and memory resources are mutable at pod-level");
    }
}

fn init_container(container: Cursor<'_>, old: &Value, spec: Cursor<'_>) {
    let features = container.features();
    if !is_sidecar(old) {
        if *container == *old {
            return;
        }
        if !features.is_on(Gate::InPlacePodVerticalScalingInitContainers) {
            return spec.forbidden("resources for non-sidecar init containers are immutable");
        }
        if container["resizePolicy"].items().iter().any(restarts::follows_resize) {
            let rule = "non-sidecar init containers with a resize policy of RestartContainer cannot be resized";
            container.forbidden(rule);
        }
    }

    if resizes_container(container, old) {
        return;
    }
    if features.since(Release::V1_36) {
        container.forbidden("only cpu and memory resources for init or sidecar containers are mutable");
    } else {
        spec.forbidden("only cpu and memory resources are mutable");
    }
}

fn same_names(list: &Value, old: &Value) -> bool {
    list.items().iter().map(|it| &it["name"]).eq(old.items().iter().map(|it| &it["name"]))
}

fn lines_up(containers: Cursor<'_>, old: &Value) -> bool {
    if containers.items().len() != old.items().len() {
        containers.forbidden("containers may not be added or removed on resize");
    } else {
        for (container, _) in containers.each().zip(old.items()).filter(|(now, before)| now["name"] != before["name"]) {
            container.field("name").forbidden("containers may not be renamed or reordered on resize");
        }
    }
    same_names(&containers, old)
}

/// Refuses to remove an amount. Returns whether nothing but CPU and memory changes.
fn resizes_container(container: Cursor<'_>, old: &Value) -> bool {
    let resources = container.field("resources");
    let claims = &resources["claims"];
    // Before 1.37, Kubernetes takes claims for a change even when they stay the same.
    let keeps_claims =
        claims == old.at("resources.claims") && (claims.is_null() || container.features().since(Release::V1_37));
    resizes_amounts(resources, &old["resources"], "resource")
        && keeps_claims
        && container["resizePolicy"] == old["resizePolicy"]
}

/// Refuses to remove an amount, which the message calls `sort`. Returns whether no amount but CPU and memory changes.
fn resizes_amounts(resources: Cursor<'_>, old: &Value, sort: &str) -> bool {
    let mut others_kept = true;
    for side in SIDES {
        let now = resources.field(side);
        let before = &old[side];
        if before.entries().keys().any(|name| now[name].is_null()) {
            now.forbidden(format_args!("{sort} {side} cannot be removed"));
        }
        let mut others = now.entries().keys().chain(before.entries().keys());
        others_kept &= others
            .all(|name| matches!(name, "cpu" | "memory") || now[name].as_quantity() == before[name].as_quantity());
    }
    others_kept
}
