//! A Service that comes back: it gets the addresses and node ports that it had, as far as they are still free.

use roadstead_model::{Status, Value};

const HEALTH_CHECK: &str = "spec.healthCheckNodePort";

/// Gives an update the live Service's addresses, which cannot change.
pub(crate) fn keep_addresses(service: &mut Value, live: &Value) {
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
pub fn give_up_refused(service: &mut Value, refusal: &Status) -> bool {
    match refusal.unallocated.as_deref() {
        None => false,
        Some("spec.clusterIPs") => {
            let taken = [service.take("spec.clusterIP"), service.take("spec.clusterIPs")];
            taken.iter().any(Value::is_set)
        }
        Some(HEALTH_CHECK) => service.take(HEALTH_CHECK).is_set(),
        Some(field) => {
            let index = field.strip_prefix("spec.ports[").and_then(|rest| rest.strip_suffix("].nodePort"));
            let port = index.and_then(|index| service.each_mut("spec.ports").get_mut(index.parse::<usize>().ok()?));
            port.is_some_and(|port| port.take("nodePort").is_set())
        }
    }
}

/// How the addresses and node ports of a Service differ from those that it had.
pub fn differences(earlier: &Value, live: &Value) -> Vec<String> {
    let mut pairs = vec![
        ("cluster IP", earlier.at("spec.clusterIP"), live.at("spec.clusterIP")),
        ("health check node port", earlier.at(HEALTH_CHECK), live.at(HEALTH_CHECK)),
    ];
    let ports = earlier.at("spec.ports").items().iter().zip(live.at("spec.ports").items());
    pairs.extend(ports.map(|(old, new)| ("node port", &old["nodePort"], &new["nodePort"])));

    let changed = pairs.into_iter().filter(|(_, old, new)| old.is_set() && new.is_set() && old != new);
    changed.map(|(what, old, new)| format!("has the {what} {new} in place of {old}")).collect()
}
