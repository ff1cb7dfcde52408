//! What a pod uses of a quota.

use std::borrow::Cow;
use std::collections::HashMap;

use roadstead_kinds::core::pod::amounts::{self, Amounts};
use roadstead_kinds::core::pod::{has_finished, is_sidecar};
use roadstead_kinds::core::resources::{HUGE_PAGES, is_extended, is_native};
use roadstead_model::time::SignedDuration;
use roadstead_model::{Map, Value, value};

use super::extended::CLASS_RESOURCE;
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

/// A spec's `requests` or `limits`: those of the pod as a whole where it has them, and else those of its containers.
pub(crate) fn total<'a>(spec: &'a Value, side: &str) -> Amounts<'a> {
    let mut total = amounts::container_total(spec, side);
    let own = spec["resources"][side].entries().iter().filter(|(name, _)| amounts::is_pod_level(name));
    total.extend(own.map(|(name, amount)| (name, amount.quantity())));
    total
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

pub(super) fn measure(pod: &Value, usage: &mut Usage) {
    add_scopes(&pod["spec"], usage);
    if has_finished(pod) {
        return;
    }
    let grace = pod.at("metadata.deletionGracePeriodSeconds").as_int().map(SignedDuration::from_secs);
    let deletion = pod.at("metadata.deletionTimestamp").time().zip(grace);
    usage.lapses_at = deletion.and_then(|(time, grace)| time.checked_add(grace).ok());
    usage.add(PODS, ONE);

    let spec = as_running(pod);
    let (mut requests, mut limits) = (total(&spec, "requests"), total(&spec, "limits"));
    for (name, overhead) in spec["overhead"].entries().iter() {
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

fn add_scopes(spec: &Value, usage: &mut Usage) {
    let (has_deadline, is_best_effort) = (spec.has("activeDeadlineSeconds"), amounts::qos_class(spec) == "BestEffort");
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

/// The spec with what containers hold during a resize: the larger of the wanted and the actual amounts, or only the actual
/// ones if the node cannot give more.
fn as_running(pod: &Value) -> Cow<'_, Value> {
    let statuses =
        pod.at("status.containerStatuses").items().iter().chain(pod.at("status.initContainerStatuses").items());
    let statuses: HashMap<_, _> = statuses.filter(|it| it.has("resources")).map(|it| (it["name"].str(), it)).collect();
    let mut spec = Cow::Borrowed(&pod["spec"]);
    if statuses.is_empty() {
        return spec;
    }
    let is_infeasible = pod.condition("PodResizePending").is_some_and(|it| it["reason"] == "Infeasible");
    for list in ["containers", "initContainers"] {
        for container in spec.to_mut().each_mut(list).iter_mut().filter(|it| list == "containers" || is_sidecar(it)) {
            let Some(status) = statuses.get(container["name"].str()) else { continue };
            let (wanted, actual) =
                (if is_infeasible { &Value::Null } else { &container["resources"] }, &status["resources"]);
            let requests = largest(&[&wanted["requests"], &actual["requests"], &status["allocatedResources"]]);
            let limits = largest(&[&wanted["limits"], &actual["limits"]]);
            container.set("resources", value!({"requests": requests, "limits": limits}));
        }
    }
    spec
}

fn largest(lists: &[&Value]) -> Map {
    let mut largest = Amounts::new();
    for (name, amount) in lists.iter().flat_map(|list| list.entries().iter()) {
        let most = largest.entry(name).or_default();
        *most = amount.quantity().max(*most);
    }
    largest.into_iter().collect()
}
