//! What an update of a Service keeps, sheds and may not change.

use std::collections::{HashMap, HashSet};

use roadstead_model::{Cursor, Value, value};

use super::Spec;
use super::families::LISTS;

const FIXED: &str = "may not change once set";

type Applies = fn(Spec<'_>) -> bool;

/// Fields that only some Services may have. If an update leaves one unchanged but ends the need for it, it is dropped,
/// so that a patch of `type` is enough. Fields that are listed together are dropped together.
const DEPENDENT_FIELDS: &[(&[&str], Applies)] = &[
    (&["clusterIP", "clusterIPs"], |spec| !spec.is_external_name()),
    (&["ipFamilies"], |spec| !spec.is_external_name()),
    (&["ipFamilyPolicy"], |spec| !spec.is_external_name()),
    (&["healthCheckNodePort"], |spec| spec.needs_health_check()),
    (&["allocateLoadBalancerNodePorts"], |spec| spec.is_load_balancer()),
    (&["loadBalancerClass"], |spec| spec.is_load_balancer()),
    (&["externalTrafficPolicy"], |spec| spec.is_exposed()),
];

pub(super) fn prepare(spec: &mut Value, old: &Value) {
    keep_allocations(spec, old);
    // A client that knows only `clusterIP` leaves the list as it found it.
    if spec["clusterIP"] != old["clusterIP"] && spec["clusterIPs"] == old["clusterIPs"] {
        spec.set("clusterIPs", spec["clusterIP"].as_str().map(|ip| value!([ip])));
    } else if spec["clusterIP"] == old["clusterIP"] {
        spec.set_default("clusterIPs", &old["clusterIPs"]);
    }
    shed_dependent_fields(spec, old);
}

/// Keeps the allocated addresses and node ports, so that a manifest that never named them can be sent again.
fn keep_allocations(spec: &mut Value, old: &Value) {
    let both = |spec: &Value, applies: Applies| applies(Spec(spec)) && applies(Spec(old));
    if both(spec, |spec| !spec.is_external_name()) {
        spec.set_default("clusterIP", &old["clusterIP"]);
        spec.set_default("clusterIPs", &old["clusterIPs"]);
    }
    if both(spec, |spec| spec.needs_health_check()) {
        spec.set_default("healthCheckNodePort", &old["healthCheckNodePort"]);
    }
    if both(spec, |spec| spec.needs_node_ports()) {
        let named: HashSet<_> = Spec(spec).node_ports().collect();
        let had: HashMap<_, _> = Spec(old).ports().iter().map(|port| (port["name"].str(), &port["nodePort"])).collect();
        for port in spec.each_mut("ports") {
            if let Some(number) = had.get(port["name"].str()).filter(|number| !named.contains(&number.int())) {
                port.set_default("nodePort", *number);
            }
        }
    }
}

fn shed_dependent_fields(spec: &mut Value, old: &Value) {
    for (fields, applies) in DEPENDENT_FIELDS {
        if applies(Spec(old)) && !applies(Spec(spec)) && fields.iter().all(|field| spec[*field] == old[*field]) {
            fields.iter().for_each(|field| drop(spec.take(field)));
        }
    }
    if Spec(old).may_have_node_ports() && !Spec(spec).may_have_node_ports() {
        let had: HashSet<_> = Spec(old).node_ports().collect();
        if Spec(spec).node_ports().all(|number| had.contains(&number)) {
            spec.each_mut("ports").iter_mut().for_each(|port| drop(port.take("nodePort")));
        }
    }
}

pub(super) fn validate(spec: Cursor<'_>, old: &Value) {
    let now = Spec(&spec);
    let before = Spec(old);
    if !now.is_external_name() && !before.is_external_name() {
        // Families mean little to a headless Service, and may change.
        let fixed = if now.is_headless() || before.is_headless() { &LISTS[..1] } else { &LISTS };
        for name in fixed {
            for (item, was) in spec.field(name).each().zip(old[*name].items()) {
                item.holding(&spec[*name]).check(*item == *was, FIXED);
            }
        }
    }
    if now.is_load_balancer() && before.is_load_balancer() {
        spec.field("loadBalancerClass").check(spec["loadBalancerClass"] == old["loadBalancerClass"], FIXED);
    }
    let health_check = spec.field("healthCheckNodePort");
    if now.needs_health_check() && before.needs_health_check() && *health_check != old["healthCheckNodePort"] {
        health_check.forbidden("field is immutable");
    }
}
