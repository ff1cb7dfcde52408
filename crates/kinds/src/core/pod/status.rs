//! The rules for a pod's `/status`.

use std::collections::HashSet;

use roadstead_model::validation::format::{DNS_SUBDOMAIN, QUALIFIED_NAME};
use roadstead_model::{Cursor, FaultReason, Value};

use super::{STATUS_LISTS, is_sidecar, is_windows, rules};
use crate::address;

pub(super) fn validate(status: Cursor<'_>, old: &Value) {
    let spec = &old["spec"];
    let old = &old["status"];
    for condition in status.field("conditions").each() {
        condition.field("Type").holding(&condition["type"]).is(QUALIFIED_NAME);
        condition.field("observedGeneration").not_negative("must be a non-negative integer");
    }
    status.field("observedGeneration").not_negative("must be a non-negative integer");
    status.field("nominatedNodeName").is_empty_or(DNS_SUBDOMAIN);
    status.immutable(old, &["qosClass"]);
    for list in STATUS_LISTS {
        let containers = status.field(list);
        let policy = if list == "ephemeralContainerStatuses" { "Never" } else { spec["restartPolicy"].str() };
        stay_finished(containers, &old[list], policy, spec);
        containers.each().for_each(|container| user(container.field("user.linux"), spec));
    }
    claims(status.field("resourceClaimStatuses"), spec);
    addresses(status.field("podIPs"));
    let host_ips = status.field("hostIPs");
    addresses(host_ips);
    if let Some(first) = host_ips.each().next() {
        first.field("ip").check(first["ip"].str() == status["hostIP"].str(), "must be equal to `hostIP`");
    }
}

/// Refuses to run a container again that has ended and is not to restart. Kubernetes reports its old index in the list.
fn stay_finished(statuses: Cursor<'_>, old: &Value, policy: &str, spec: &Value) {
    if policy == "Always" {
        return;
    }
    let sidecars = spec["initContainers"].items().iter().filter(|container| is_sidecar(container));
    let alive = statuses.items().iter().filter(|status| !status.has("state.terminated"));
    let mut alive: HashSet<_> = alive.map(|status| status["name"].str()).collect();
    for sidecar in sidecars {
        alive.remove(sidecar["name"].str());
    }
    for (index, before) in old.items().iter().enumerate() {
        let ended = before.at("state.terminated");
        let for_good = ended.is_set() && (policy == "Never" || ended["exitCode"].is_zero());
        if for_good && alive.contains(before["name"].str()) {
            statuses.item(index).field("state").forbidden("may not be transitioned to non-terminated state");
        }
    }
}

fn user(linux: Cursor<'_>, spec: &Value) {
    if is_windows(spec) {
        linux.absent("cannot be set for a windows pod");
        return;
    }
    linux.field("uid").within(rules::IDS);
    linux.field("gid").within(rules::IDS);
    for group in linux.field("supplementalGroups").each() {
        group.within(rules::IDS);
    }
}

fn claims(statuses: Cursor<'_>, spec: &Value) {
    let known: HashSet<_> = spec["resourceClaims"].items().iter().map(|claim| claim["name"].str()).collect();
    let mut seen = HashSet::new();
    for status in statuses.each() {
        let name = status.field("name");
        name.check(known.contains(name.str()), "must match the name of an entry in `spec.resourceClaims`");
        name.unique(&mut seen);
        if let Some(claim) = status["resourceClaimName"].as_str() {
            name.text_is(claim, DNS_SUBDOMAIN);
        }
    }
}

fn addresses(list: Cursor<'_>) {
    let read = |entry: Cursor<'_>| {
        address::warn_about_ip(entry.field("ip"));
        address::quiet_legacy_ip(entry.holding(&entry.value()["ip"])).map(|ip| ip.is_ipv4())
    };
    match list.each().map(read).collect::<Vec<_>>()[..] {
        [] | [_] => {}
        [Some(first), Some(second)] if first != second => {}
        ref families => {
            list.invalid("may specify no more than one IP for each IP family");
            if let Some(index) = families.iter().position(Option::is_none) {
                let ip = list[index]["ip"].str();
                let why = format_args!("failed to check for dual stack with error:invalid IP[{index}]: {ip}");
                list.fault(FaultReason::Internal, why);
            }
        }
    }
}
