//! The subresources that change a running pod: `ephemeralcontainers` and `resize`.

use std::collections::HashMap;

use roadstead_model::{Cursor, Value};

use super::{amounts, is_mirror, is_sidecar, is_windows, prepare, validate_any};
use crate::strategy::keep_metadata;
use crate::{Context, Part};

pub(super) const PARTS: &[Part] = &[
    Part {
        name: "ephemeralcontainers",
        // On both routes Kubernetes tracks owners as if the whole pod were written.
        unowned: &[],
        prepare: prepare_ephemeral,
        validate: validate_ephemeral,
    },
    Part { name: "resize", unowned: &[], prepare: prepare_resize, validate: validate_resize },
];

const RESIZABLE_LISTS: [&str; 2] = ["containers", "initContainers"];

/// Resets the pod to the stored one, and returns the spec that the client sent.
fn reset(pod: &mut Value, old: &Value) -> Value {
    let sent = pod.take("spec");
    keep_metadata(pod, old);
    pod.copy_from(old, "spec");
    pod.copy_from(old, "status");
    sent
}

fn prepare_ephemeral(pod: &mut Value, old: &Value, _: &Context<'_>) {
    let containers = reset(pod, old).take("ephemeralContainers");
    pod.set("spec.ephemeralContainers", containers);
    prepare::drop_gated(pod.entry("spec"));
}

fn validate_ephemeral(pod: Cursor<'_>, old: &Value, context: &Context<'_>) {
    if is_mirror(old) {
        return pod.key("").forbidden("static pods do not support ephemeral containers");
    }
    validate_any(pod, Some(old), context);
    let containers = pod.field("spec.ephemeralContainers");
    let by_name: HashMap<_, _> = containers.items().iter().map(|it| (it["name"].str(), it)).collect();
    for before in old.at("spec.ephemeralContainers").items() {
        let name = &before["name"];
        match by_name.get(name.str()) {
            None => containers.forbidden(format_args!("existing ephemeral containers {name} may not be removed")),
            Some(now) if *now != before => {
                containers.forbidden(format_args!("existing ephemeral containers {name} may not be changed"));
            }
            Some(_) => {}
        }
    }
}

fn same_names(list: &Value, old: &Value) -> bool {
    list.items().iter().map(|it| &it["name"]).eq(old.items().iter().map(|it| &it["name"]))
}

fn prepare_resize(pod: &mut Value, old: &Value, _: &Context<'_>) {
    // Containers that were added, removed or moved are left for validation to refuse.
    if RESIZABLE_LISTS.iter().all(|list| same_names(&pod["spec"][*list], &old["spec"][*list])) {
        let sent = reset(pod, old);
        for list in RESIZABLE_LISTS {
            for (container, sent) in pod.entry("spec").each_mut(list).iter_mut().zip(sent[list].items()) {
                container.copy_from(sent, "resources");
                container.copy_from(sent, "resizePolicy");
            }
        }
    }
    prepare::drop_gated(pod.entry("spec"));
}

fn validate_resize(pod: Cursor<'_>, old: &Value, context: &Context<'_>) {
    let spec = pod.field("spec");
    let old_spec = &old["spec"];
    let unfit = [
        (!spec["resources"].is_zero() || !old_spec["resources"].is_zero(), "pods with pod-level resources"),
        (is_mirror(old), "static pods"),
        (is_windows(old_spec), "windows pods"),
    ];
    if let Some((_, sort)) = unfit.iter().find(|(applies, _)| *applies) {
        return pod.key("").forbidden(format_args!("{sort} cannot be resized"));
    }
    validate_any(pod, Some(old), context);
    let class = spec.holding(old.at("status.qosClass"));
    class.check(*class == amounts::qos_class(&spec), "Pod QOS Class may not change as a result of resizing");
    // A kubelet that can resize reports the resources of its running containers.
    let running = old.at("status.containerStatuses").items().iter().find(|status| status.has("state.running"));
    if running.is_some_and(|status| !status.has("resources")) {
        spec.forbidden("Pod running on node without support for resize");
    }
    let lined_up = RESIZABLE_LISTS.map(|list| lines_up(spec.field(list), &old_spec[list]));
    for list in RESIZABLE_LISTS.into_iter().filter(|_| lined_up == [true, true]) {
        for (container, before) in spec.field(list).each().zip(old_spec[list].items()) {
            if list == "containers" || is_sidecar(before) {
                resized(container, before, spec);
            } else if *container != *before {
                spec.forbidden("resources for non-sidecar init containers are immutable");
            }
        }
    }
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

fn resized(container: Cursor<'_>, old: &Value, spec: Cursor<'_>) {
    let mut others_kept = container["resizePolicy"] == old["resizePolicy"];
    let resources = container.field("resources");
    let old = &old["resources"];
    // Kubernetes 1.34 takes claims for a change even when they stay the same.
    others_kept &= !old.has("claims") && !resources.has("claims");
    for side in ["requests", "limits"] {
        let now = resources.field(side);
        let before = &old[side];
        if before.entries().keys().any(|name| now[name].is_null()) {
            now.forbidden(format_args!("resource {side} cannot be removed"));
        }
        let mut others = now.entries().keys().chain(before.entries().keys());
        others_kept &= others
            .all(|name| matches!(name, "cpu" | "memory") || now[name].as_quantity() == before[name].as_quantity());
    }
    if !others_kept {
        spec.forbidden("only cpu and memory resources are mutable");
    }
}
