//! What a pod uses of a quota.

use roadstead_kinds::core::pod::amounts;
use roadstead_kinds::core::pod::has_finished;
use roadstead_kinds::core::resources::{HUGE_PAGES, is_extended, is_native};
use roadstead_model::time::SignedDuration;
use roadstead_model::{Features, Value};

use super::extended::CLASS_RESOURCE;
use super::resizing::Footprint;
use super::usage::{ONE, PODS, Usage};

/// The resources whose limits a quota can cap, and not just their requests.
const LIMITED: [&str; 3] = ["cpu", "memory", "ephemeral-storage"];

/// Whether an entry of a quota is about pods.
pub(super) fn is_entry(entry: &str) -> bool {
    let is_compute = |name: &str| LIMITED.contains(&name) || name.starts_with(HUGE_PAGES);
    match entry.split_once('.') {
        Some(("limits", name)) => LIMITED.contains(&name),
        Some(("requests", name)) => is_compute(name) || !is_native(name),
        _ => entry == PODS || is_compute(entry),
    }
}

/// The containers that leave open what a quota's entry caps. Only CPU and memory have to be stated.
pub(crate) fn unspecified<'a>(spec: &'a Value, entry: &str) -> Vec<&'a str> {
    let (side, name) = entry.split_once('.').unwrap_or(("requests", entry));
    let has_own = |side: &str| spec["resources"][side].entries().keys().any(amounts::is_pod_level);
    if !matches!(name, "cpu" | "memory") || has_own("requests") || has_own("limits") {
        return Vec::new();
    }
    let containers = spec["containers"].items().iter().chain(spec["initContainers"].items());
    let mut names: Vec<_> =
        containers.filter(|it| it["resources"][side][name].is_null()).map(|it| it["name"].str()).collect();
    names.sort_unstable();
    names
}

pub(super) fn measure(pod: &Value, features: Features, usage: &mut Usage) {
    add_scopes(pod, usage);
    if has_finished(pod) {
        return;
    }
    let grace = pod.at("metadata.deletionGracePeriodSeconds").as_int().map(SignedDuration::from_secs);
    let deletion = pod.at("metadata.deletionTimestamp").time().zip(grace);
    usage.lapses_at = deletion.and_then(|(time, grace)| time.checked_add(grace).ok());
    usage.add(PODS, ONE);

    let footprint = Footprint::of(pod, features);
    let (mut requests, mut limits) = (footprint.peak("requests"), footprint.peak("limits"));
    for (name, overhead) in pod.at("spec.overhead").entries().iter() {
        let request = requests.entry(name).or_default();
        *request = *request + overhead.quantity();
        if let Some(limit) = limits.get_mut(name).filter(|limit| !limit.is_zero()) {
            *limit = *limit + overhead.quantity();
        }
    }
    for (name, amount) in requests {
        let is_compute = LIMITED.contains(&name) || name.starts_with(HUGE_PAGES);
        if is_compute {
            usage.add(name, amount);
        }
        if is_compute || is_extended(name) || name.starts_with(CLASS_RESOURCE) {
            usage.add(["requests.", name].concat(), amount);
        }
    }
    for (name, amount) in limits.into_iter().filter(|(name, _)| LIMITED.contains(name)) {
        usage.add(["limits.", name].concat(), amount);
    }
}

fn add_scopes(pod: &Value, usage: &mut Usage) {
    let spec = &pod["spec"];
    let (has_deadline, is_best_effort) = (spec.has("activeDeadlineSeconds"), amounts::is_best_effort(pod));
    for (scope, holds) in [
        ("Terminating", has_deadline),
        ("NotTerminating", !has_deadline),
        ("BestEffort", is_best_effort),
        ("NotBestEffort", !is_best_effort),
        ("CrossNamespacePodAffinity", looks_across_namespaces(&spec["affinity"])),
    ] {
        usage.add_scope(scope, holds.then_some(scope));
    }
    usage.add_scope("PriorityClass", [spec["priorityClassName"].str()]);
}

fn looks_across_namespaces(affinity: &Value) -> bool {
    [&affinity["podAffinity"], &affinity["podAntiAffinity"]].into_iter().any(|terms| {
        let preferred = terms["preferredDuringSchedulingIgnoredDuringExecution"].items().iter();
        (terms["requiredDuringSchedulingIgnoredDuringExecution"].items().iter())
            .chain(preferred.map(|weighted| &weighted["podAffinityTerm"]))
            .any(|term| !term["namespaces"].is_zero() || term.has("namespaceSelector"))
    })
}
