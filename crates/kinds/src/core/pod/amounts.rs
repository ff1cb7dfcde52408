//! What a pod's containers ask for together, and its class of service.

use std::collections::BTreeMap;

use roadstead_model::{Features, Quantity, Release, Value};

use super::is_sidecar;
use crate::core::resources::HUGE_PAGES;

/// Amounts by the name of their resource.
pub type Amounts<'a> = BTreeMap<&'a str, Quantity>;

/// The most that a spec's containers need at any one time. `side` is `requests` or `limits`.
///
/// Init containers run one by one, each beside the sidecars that started before it.
pub fn container_total<'a>(spec: &'a Value, side: &str) -> Amounts<'a> {
    let mut running = Amounts::new();
    let mut peak = Amounts::new();
    let starting = spec["initContainers"].items().iter().map(|container| (container, is_sidecar(container)));
    for (container, stays) in starting.chain(spec["containers"].items().iter().map(|container| (container, true))) {
        for (name, amount) in container["resources"][side].entries().iter() {
            let together = running.get(name).copied().unwrap_or_default() + amount.quantity();
            if stays {
                running.insert(name, together);
            }
            peak.entry(name).and_modify(|peak| *peak = together.max(*peak)).or_insert(together);
        }
    }
    peak
}

/// A spec's `requests` or `limits`: those of the pod as a whole where it has them, and else those of its containers.
pub fn pod_total<'a>(spec: &'a Value, side: &str) -> Amounts<'a> {
    let mut total = container_total(spec, side);
    let own = spec["resources"][side].entries().iter().filter(|(name, _)| is_pod_level(name));
    total.extend(own.map(|(name, amount)| (name, amount.quantity())));
    total
}

/// Whether `spec.resources` may name the resource.
pub fn is_pod_level(name: &str) -> bool {
    matches!(name, "cpu" | "memory") || name.starts_with(HUGE_PAGES)
}

/// Whether a spec has requests or limits for the pod as a whole.
pub fn has_pod_level(spec: &Value) -> bool {
    !spec.at("resources.limits").is_zero() || !spec.at("resources.requests").is_zero()
}

/// Whether a pod's class of service is `BestEffort`. It keeps the class that it was given when it was created.
pub fn is_best_effort(pod: &Value) -> bool {
    let given = pod.at("status.qosClass").as_str();
    given.unwrap_or_else(|| qos_class(&pod["spec"], Features::default())) == "BestEffort"
}

/// `Guaranteed`, `Burstable` or `BestEffort`.
pub fn qos_class(spec: &Value, features: Features) -> &'static str {
    let mut totals = [(Quantity::ZERO, Quantity::ZERO); 2];
    let mut all_limited = true;
    let mut count = |resources: &Value| {
        for (name, (requested, limited)) in ["cpu", "memory"].into_iter().zip(&mut totals) {
            let amount = |side: &str| resources[side][name].quantity().max(Quantity::ZERO);
            let limit = amount("limits");
            (*requested, *limited) = (*requested + amount("requests"), *limited + limit);
            all_limited &= !limit.is_zero();
        }
    };
    // Before 1.37, even an empty `resources` hides those of the containers.
    if has_pod_level(spec) || spec.has("resources") && !features.since(Release::V1_37) {
        count(&spec["resources"]);
    } else {
        let containers = spec["containers"].items().iter().chain(spec["initContainers"].items());
        containers.for_each(|container| count(&container["resources"]));
    }
    if totals.iter().all(|(requested, limited)| requested.is_zero() && limited.is_zero()) {
        "BestEffort"
    } else if all_limited && totals.iter().all(|(requested, limited)| requested == limited) {
        "Guaranteed"
    } else {
        "Burstable"
    }
}

/// Spells the amounts of a spec's containers in one notation, so that `1Ki` and `1024` compare equal.
pub(super) fn normalize(spec: &mut Value) {
    let respell = |resources: &mut Value| {
        for side in ["limits", "requests"] {
            for (_, amount) in resources.get_mut(side).into_iter().flat_map(super::defaults::fields) {
                *amount = amount.quantity().millis().into();
            }
        }
    };
    spec.at_mut("resources").into_iter().for_each(respell);
    for list in ["containers", "initContainers"] {
        spec.each_mut(list).iter_mut().filter_map(|container| container.at_mut("resources")).for_each(respell);
    }
}
