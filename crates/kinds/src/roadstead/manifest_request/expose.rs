//! The Service that selects an object's pods.

use std::collections::HashSet;

use roadstead_model::validation::format::DNS_1035_LABEL;
use roadstead_model::{Cursor, Value, value};

use super::validate_port;

const KINDS: [&str; 7] =
    ["DaemonSet", "Deployment", "Pod", "ReplicaSet", "ReplicationController", "Service", "StatefulSet"];

pub(super) fn validate(expose: Cursor<'_>) {
    expose.field("target.kind").one_of(&KINDS);
    expose.field("type").absent_or_one_of(&["ClusterIP", "NodePort", "LoadBalancer"]);
    expose.field("name").text_is(name(&expose), DNS_1035_LABEL);
    validate_port(expose.field("port"));
    validate_port(expose.field("targetPort"));
}

fn name(expose: &Value) -> &str {
    expose["name"].as_str().unwrap_or(expose.at("target.name").str())
}

pub(super) fn service(expose: Cursor<'_>, target: &Value) -> Value {
    let selector = match target["kind"].str() {
        "Pod" => target.labels(),
        "ReplicationController" | "Service" => target.at("spec.selector"),
        _ => target.at("spec.selector.matchLabels"),
    };
    if !target.at("spec.selector.matchExpressions").items().is_empty() {
        expose.field("target").forbidden("its selector has expressions, which that of a Service cannot have");
    } else if selector.is_zero() {
        expose.field("target").forbidden("it has no labels by which to select pods");
    }
    let mut service = value!({
        "apiVersion": "v1",
        "kind": "Service",
        "metadata": {"name": name(&expose)},
        "spec": {"selector": selector, "ports": ports(expose, target)},
    });
    service.set("metadata.labels", Some(target.labels()).filter(|labels| !labels.is_zero()));
    service.set("spec.type", &expose["type"]);
    service
}

fn ports(expose: Cursor<'_>, target: &Value) -> Vec<Value> {
    let mut ports = declared_ports(target);
    if let Some(number) = expose["port"].as_int() {
        let declared = ports.into_iter().find(|port| port["port"].int() == number);
        ports = vec![declared.unwrap_or_else(|| value!({"port": number, "targetPort": number}))];
    }
    match (ports.as_mut_slice(), &expose["targetPort"]) {
        ([], _) => expose.field("port").missing("the target declares no port"),
        ([_], Value::Null) => {}
        ([only], target_port) => only.set("targetPort", target_port),
        (several, Value::Null) => {
            several.iter_mut().zip(1..).for_each(|(port, number)| port.set("name", format!("port-{number}")));
        }
        _ => expose.field("port").missing("the target has several ports, and targetPort is for one"),
    }
    ports
}

/// The target's distinct ports, as a Service has them.
fn declared_ports(target: &Value) -> Vec<Value> {
    let pod = if target["kind"] == "Pod" { target } else { target.at("spec.template") };
    let of_containers = pod.at("spec.containers").items().iter().flat_map(|container| container["ports"].items());
    let mut seen = HashSet::new();
    let distinct = of_containers.chain(target.at("spec.ports").items()).filter_map(|declared| {
        let number = declared["containerPort"].as_int().or(declared["port"].as_int())?;
        let protocol = &declared["protocol"];
        let mut port =
            value!({"port": number, "targetPort": declared.get("targetPort").cloned().unwrap_or(number.into())});
        port.set("protocol", Some(protocol).filter(|protocol| **protocol != "TCP"));
        seen.insert((number, protocol.str())).then_some(port)
    });
    distinct.collect()
}
