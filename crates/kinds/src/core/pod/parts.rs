//! The subresources that change a running pod: `ephemeralcontainers` and `resize`.

use std::collections::HashMap;

use roadstead_model::{Cursor, Value};

use super::{is_mirror, resize, template, validate_any};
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
    Part { name: "resize", unowned: &[], prepare: resize::prepare, validate: resize::validate },
];

/// Resets the pod to the stored one, and returns the spec that the client sent.
pub(super) fn reset(pod: &mut Value, old: &Value) -> Value {
    let sent = pod.take("spec");
    keep_metadata(pod, old);
    pod.copy_from(old, "spec");
    pod.copy_from(old, "status");
    sent
}

fn prepare_ephemeral(pod: &mut Value, old: &Value, context: &Context<'_>) {
    let containers = reset(pod, old).take("ephemeralContainers");
    pod.set("spec.ephemeralContainers", containers);
    template::prepare(pod, Some(old), context.features);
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
