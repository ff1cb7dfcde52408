//! A Service that comes back: it gets the addresses and node ports that it had, as far as they are still free.

use roadstead_model::{Status, Value};

pub(super) const SERVICES: &str = "services";

const HEALTH_CHECK: &str = "spec.healthCheckNodePort";

/// Gives an update the live Service's addresses, which cannot change.
pub(super) fn keep_addresses(service: &mut Value, live: &Value) {
    let has_address = |it: &Value| !["", "None"].contains(&it.at("spec.clusterIP").str());
    if has_address(service) && has_address(live) && service.at("spec.clusterIP") != live.at("spec.clusterIP") {
        service.copy_from(live, "spec.clusterIP");
        service.copy_from(live, "spec.clusterIPs");
    }
    if service.has(HEALTH_CHECK) && live.has(HEALTH_CHECK) {
        service.copy_from(live, HEALTH_CHECK);
    }
}

/// Leaves it to the server to choose whatever it has refused to allocate. Returns whether there was any such thing.
pub(super) fn give_up_refused(service: &mut Value, refusal: &Status) -> bool {
    if refusal.message.contains("failed to allocate requested HealthCheck NodePort") {
        return service.take(HEALTH_CHECK).is_set();
    }
    if refusal.message.contains("failed to allocate IP") {
        service.take("spec.clusterIPs");
        return service.take("spec.clusterIP").is_set();
    }

    let refused_port = refusal.details["causes"].items().iter().find_map(|cause| {
        cause["field"].str().strip_prefix("spec.ports[")?.strip_suffix("].nodePort")?.parse::<usize>().ok()
    });
    let port = refused_port.and_then(|index| service.each_mut("spec.ports").get_mut(index));
    port.is_some_and(|port| port.take("nodePort").is_set())
}

/// How the addresses and node ports of a Service differ from those that it had.
pub(super) fn differences(earlier: &Value, live: &Value) -> Vec<String> {
    let mut pairs = vec![
        ("cluster IP", earlier.at("spec.clusterIP"), live.at("spec.clusterIP")),
        ("health check node port", earlier.at(HEALTH_CHECK), live.at(HEALTH_CHECK)),
    ];
    let ports = earlier.at("spec.ports").items().iter().zip(live.at("spec.ports").items());
    pairs.extend(ports.map(|(old, new)| ("node port", &old["nodePort"], &new["nodePort"])));

    let changed = pairs.into_iter().filter(|(_, old, new)| old.is_set() && new.is_set() && old != new);
    changed.map(|(what, old, new)| format!("has the {what} {new} in place of {old}")).collect()
}
