//! What a gate that is off takes out of a pod's spec, besides the fields that the type table marks.

use std::collections::HashSet;

use roadstead_model::{Features, Gate, Str, Value};

use super::{CONTAINER_LISTS, containers, restarts};

/// `old` is the stored spec, or null. A feature that it uses is kept.
pub(super) fn drop_disabled(spec: &mut Value, old: &Value, features: Features) {
    if !features.is_on(Gate::ImageVolume) && !old["volumes"].items().iter().any(is_image) {
        drop_image_volumes(spec);
    }
    if !features.is_on(Gate::ContainerRestartRules) && !restarts::has_own_policies(old) {
        drop_restart_policies(spec);
    }
    if !containers(old).any(|container| container.has("lifecycle.stopSignal")) {
        each_container(spec, drop_stop_signal);
    }
}

fn is_image(volume: &Value) -> bool {
    volume.has("image")
}

fn each_container(spec: &mut Value, mut change: impl FnMut(&mut Value)) {
    for list in CONTAINER_LISTS {
        spec.each_mut(list).iter_mut().for_each(&mut change);
    }
}

/// An image volume goes whole, with its mounts.
fn drop_image_volumes(spec: &mut Value) {
    let Some(Value::Array(volumes)) = spec.get_mut("volumes") else { return };
    let dropped = volumes.extract_if(.., |volume| is_image(volume));
    let names: HashSet<Str> = dropped.map(|volume| volume["name"].str().into()).collect();
    if names.is_empty() {
        return;
    }
    each_container(spec, |container| {
        if let Some(Value::Array(mounts)) = container.get_mut("volumeMounts") {
            mounts.retain(|mount| !names.contains(mount["name"].str()));
        }
    });
}

fn drop_restart_policies(spec: &mut Value) {
    for list in CONTAINER_LISTS {
        for container in spec.each_mut(list) {
            if restarts::needs_gate(list, container) {
                container.take("restartPolicy");
            }
        }
    }
}

/// ContainerStopSignals is always off. A lifecycle that had nothing but the signal goes with it.
fn drop_stop_signal(container: &mut Value) {
    if let Some(lifecycle) = container.get_mut("lifecycle")
        && lifecycle.take("stopSignal").is_set()
        && lifecycle.is_zero()
    {
        container.take("lifecycle");
    }
}
