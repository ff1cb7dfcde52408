//! What containers and whole pods ask of a node.

use std::collections::{BTreeSet, HashSet};
use std::fmt::{self, Display};

use roadstead_model::validation::format::DNS_LABEL;
use roadstead_model::{Cursor, FaultReason, Quantity, Report, Value};

use super::PodScope;
use crate::core::pod::amounts::{container_total, is_pod_level};
use crate::core::pod::is_windows;
use crate::core::pod::seen::Seen;
use crate::core::resources::{self, HUGE_PAGES};

pub(super) fn container(requirements: Cursor<'_>, scope: &PodScope<'_>) {
    amounts(requirements, resources::validate_container_name);
    requirements.field("claims").present().into_iter().for_each(|list| claims(list, scope));
}

/// Validates `overhead`, which Kubernetes checks as if it were the limits of a container.
pub(crate) fn overhead(overhead: Cursor<'_>) {
    let as_limits = roadstead_model::value!({"limits": overhead.value()});
    amounts(overhead.holding(&as_limits), resources::validate_container_name);
}

pub(super) fn pod_level(spec: Cursor<'_>, scope: &PodScope<'_>) {
    let stated = spec.field("resources");
    if is_windows(&spec) {
        return stated.forbidden("may not be set for a windows pod");
    }
    if !stated.field("claims").absent("claims may not be set for Resources at pod-level") {
        claims(stated.field("claims"), scope);
    }
    if stated.field("claims").was_sent_empty() {
        stated.field("claims").forbidden("claims may not be set for Resources at pod-level");
    }
    amounts(stated, pod_level_name);
    for side in ["requests", "limits"] {
        let list = stated.field(side);
        for (name, total) in container_total(&spec, side) {
            let amount = list.key(name);
            let bounded = amount.is_set() && (side == "requests" || name.starts_with(HUGE_PAGES));
            let rule = format_args!("must be greater than or equal to aggregate container {side} of {total}");
            amount.check(!bounded || total <= amount.quantity(), rule);
        }
    }
    // Kubernetes reports this at `spec.resources.containers[0][cpu].limits`.
    let containers = stated.field("containers");
    for container in containers.holding(&spec["containers"]).each() {
        for (name, limit) in container.at("resources.limits").entries().iter() {
            if let Some(most) = stated["limits"][name].as_quantity().filter(|most| limit.quantity() > *most) {
                let rule = format_args!("must be less than or equal to pod limits of {most}");
                container.key(name).field("limits").invalid_showing(limit, rule);
            }
        }
    }
}

fn pod_level_name(at: Cursor<'_>, name: &str) {
    let trial = Report::default();
    resources::validate_name(Cursor::new(&Value::Null, &trial), name);
    if trial.count() > 0 {
        resources::validate_name(at, name);
    } else if !is_pod_level(name) {
        at.holding(&name.into()).unsupported(&["cpu", HUGE_PAGES, "memory"]);
    }
}

fn amounts(requirements: Cursor<'_>, validate_name: fn(Cursor<'_>, &str)) {
    let limits = requirements.field("limits");
    let requests = requirements.field("requests");
    let mut has_pages = false;
    let mut has_basics = false;
    let mut read = |name: &str, at: Cursor<'_>| {
        let amount = at.quantity();
        validate_name(at, name);
        resources::validate_quantity(at, name, amount);
        has_basics |= matches!(name, "cpu" | "memory");
        if let Some(size) = name.strip_prefix(HUGE_PAGES) {
            has_pages = true;
            at.check(is_whole_pages(amount, size), format_args!("{amount} is not positive integer multiple of {name}"));
        }
        amount
    };
    for (name, limit) in limits.each_entry() {
        read(name, limit);
    }
    for (name, request) in requests.each_entry() {
        let amount = read(name, request);
        let shown = requests.holding(request.value());
        match (limits[name].as_quantity(), resources::may_overcommit(name)) {
            (Some(limit), true) if amount > limit => {
                shown.invalid(format_args!("must be less than or equal to {name} limit of {limit}"));
            }
            (Some(limit), false) if amount != limit => {
                shown.invalid(format_args!("must be equal to {name} limit of {limit}"));
            }
            (None, false) => limits.missing("Limit must be set for non overcommitable resources"),
            _ => {}
        }
    }
    if has_pages && !has_basics {
        requirements.forbidden("HugePages require cpu or memory");
    }
}

fn is_whole_pages(amount: Quantity, page: &str) -> bool {
    let bytes = Quantity::parse(page).ok().and_then(Quantity::as_int);
    bytes.is_some_and(|bytes| bytes > 0 && amount.units() % bytes == 0)
}

/// A container uses a claim whole, or some of its requests, and each only once.
fn claims(claims: Cursor<'_>, scope: &PodScope<'_>) {
    let mut used = HashSet::new();
    let mut names = HashSet::new();
    for claim in claims.each() {
        let name = claim.value()["name"].str();
        let request = claim.value()["request"].str();
        if name.is_empty() {
            claim.missing("");
            continue;
        }
        claim.field("request").is_empty_or(DNS_LABEL);
        let repeated = !names.insert(name) && (request.is_empty() || used.contains(&(name, "")));
        if !used.insert((name, request)) || repeated {
            let shown = if repeated || request.is_empty() { name.to_owned() } else { format!("{name}/{request}") };
            claim.fault_showing(FaultReason::Duplicate, &shown.into(), "");
        }
        if !scope.claims.contains(name) {
            claim.fault_showing(FaultReason::NotFound, &claim["name"], unknown_claim(scope));
        }
    }
}

/// The message about a claim that the pod lacks. It is formatted only if the fault is kept.
fn unknown_claim(scope: &PodScope<'_>) -> impl Display {
    /// How many of the pod's claims are named, and how many bytes of each.
    const MAX_NAMED: usize = 32;
    const MAX_NAME_BYTES: usize = 512;
    fmt::from_fn(move |out| {
        out.write_str("must be one of the names in pod.spec.resourceClaims")?;
        let names = scope.spec["resourceClaims"].items().iter().take(MAX_NAMED).map(|claim| claim["name"].str());
        let names: BTreeSet<_> = names.filter(|name| (1..=MAX_NAME_BYTES).contains(&name.len())).collect();
        if names.is_empty() {
            out.write_str(" which is empty")
        } else {
            write!(out, ": {}", Vec::from_iter(names).join(", "))
        }
    })
}

/// Validates `resizePolicy`. Apart from a duplicate, Kubernetes reports errors at the whole list.
pub(super) fn resize_policies(policies: Cursor<'_>, spec: &Value) {
    let mut resources = Seen::default();
    for policy in policies.each() {
        let resource = &policy.value()["resourceName"];
        let restart = &policy.value()["restartPolicy"];
        if !resources.insert(resource.str()) {
            policy.holding(resource).duplicate();
        }
        let resource = policies.holding(resource);
        let restart = policies.holding(restart);
        if resource.required() {
            resource.one_of(&["cpu", "memory"]);
        }
        if restart.required() {
            restart.one_of(&["NotRequired", "RestartContainer"]);
        }
        if spec["restartPolicy"] == "Never" {
            restart.check(*restart == "NotRequired", "must be 'NotRequired' when `restartPolicy` is 'Never'");
        }
    }
}
