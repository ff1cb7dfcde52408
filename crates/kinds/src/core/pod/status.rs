//! The rules for a pod's `/status`.

use std::collections::{HashMap, HashSet};

use roadstead_model::validation::format::{DNS_SUBDOMAIN, QUALIFIED_NAME};
use roadstead_model::{Cursor, FaultReason, Gate, Release, Value};

use super::{CONTAINER_LISTS, STATUS_LISTS, device_status, is_sidecar, is_windows, restarts, rules};
use crate::address::{self, Strictness};

pub(super) fn validate(status: Cursor<'_>, old: &Value) {
    let spec = &old["spec"];
    let old = &old["status"];
    for condition in status.field("conditions").each() {
        condition.field("Type").holding(&condition["type"]).is(QUALIFIED_NAME);
        condition.field("observedGeneration").not_negative("must be a non-negative integer");
    }
    status.field("observedGeneration").not_negative("must be a non-negative integer");
    nominated_node(status.field("nominatedNodeName"), old, spec);
    status.immutable(old, &["qosClass"]);
    for (list, declared) in STATUS_LISTS.into_iter().zip(CONTAINER_LISTS) {
        let containers = status.field(list);
        stay_finished(containers, &old[list], declared, spec);
        containers.each().for_each(|container| user(container.field("user.linux"), spec));
    }
    device_status::validate(status, spec);
    addresses(status.field("podIPs"), &old["podIPs"]);
    let host_ips = status.field("hostIPs");
    addresses(host_ips, &old["hostIPs"]);
    if let Some(first) = host_ips.each().next() {
        first.field("ip").check(first["ip"].str() == status["hostIP"].str(), "must be equal to `hostIP`");
    }
}

fn nominated_node(node: Cursor<'_>, old: &Value, spec: &Value) {
    node.is_empty_or(DNS_SUBDOMAIN);
    let is_new = !node.is_zero() && *node != old["nominatedNodeName"];
    if is_new && spec.has("nodeName") && node.features().is_on(Gate::ClearingNominatedNodeNameAfterBinding) {
        node.forbidden("may not be set on pods that are already bound to a node");
    }
}

/// Refuses to run a container again that has ended and is not to restart. Kubernetes reports its old index in the list.
/// `list` is the field of the spec that declares these containers.
fn stay_finished(statuses: Cursor<'_>, old: &Value, list: &str, spec: &Value) {
    if !old.items().iter().any(|status| status.has("state.terminated")) {
        return;
    }
    let features = statuses.features();
    let is_ephemeral = list == "ephemeralContainers";
    if !is_ephemeral && restarts::may_restart_all(spec) {
        return;
    }
    // Kubernetes 1.34 judges an init container by its pod's policy, whatever its own.
    let heeds_own_policy = (list == "containers" || features.since(Release::V1_35))
        && (features.is_on(Gate::ContainerRestartRules) || restarts::has_own_policies(spec));
    let declared: HashMap<_, _> = spec[list].items().iter().map(|it| (it["name"].str(), it)).collect();
    let may_restart = |name: &str, exit_code: i64| match declared.get(name) {
        _ if is_ephemeral => false,
        Some(container) if heeds_own_policy || is_sidecar(container) => {
            restarts::follows_exit(container, spec, exit_code)
        }
        _ => !heeds_own_policy && restarts::policy_restarts(spec["restartPolicy"].str(), exit_code),
    };

    let alive = statuses.items().iter().filter(|status| !status.has("state.terminated"));
    let alive: HashSet<_> = alive.map(|status| status["name"].str()).collect();
    for (index, before) in old.items().iter().enumerate() {
        let (name, ended) = (before["name"].str(), before.at("state.terminated"));
        if ended.is_set() && alive.contains(name) && !may_restart(name, ended["exitCode"].int()) {
            statuses.item(index).field("state").forbidden("may not be transitioned to non-terminated state");
        }
    }
}

fn user(linux: Cursor<'_>, spec: &Value) {
    if is_windows(spec) {
        linux.absent("cannot be set for a windows pod");
        return;
    }
    // A runtime may report a larger number than a spec can ask for.
    let uids = if linux.features().since(Release::V1_37) { 0..=u32::MAX.into() } else { rules::IDS };
    linux.field("uid").within(uids);
    linux.field("gid").within(rules::IDS);
    for group in linux.field("supplementalGroups").each() {
        group.within(rules::IDS);
    }
}

fn addresses(list: Cursor<'_>, old: &Value) {
    let strictness = Strictness::sparing(list.features(), old.items().iter().map(|entry| entry["ip"].str()));
    let read = |entry: Cursor<'_>| {
        address::warn_about_ip(entry.field("ip"));
        let text = entry.holding(&entry.value()["ip"]);
        strictness.check_ip(text);
        address::quiet_legacy_ip(text).map(|ip| ip.is_ipv4())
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
