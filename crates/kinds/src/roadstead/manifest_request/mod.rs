//! ManifestRequest: what `kubectl create deployment`, `expose` and `autoscale` print, for any client.

mod expose;

use roadstead_model::validation::format::{DNS_1035_LABEL, DNS_LABEL, PORT_NAME};
use roadstead_model::{Cursor, Value, value};

use super::reference::validate_reference;
use crate::{CompiledKind, Context, Strategy};

const PORTS: std::ops::RangeInclusive<i64> = 1..=65535;

/// The kind ManifestRequest.
pub const KIND: CompiledKind = CompiledKind {
    api_version: super::API_VERSION,
    kind: "ManifestRequest",
    plural: "manifestrequests",
    short_names: &[],
    namespaced: true,
    schema: include_str!("schema.yaml"),
    strategy: &ManifestRequest,
};

struct ManifestRequest;

impl Strategy for ManifestRequest {
    fn validate(&self, request: Cursor<'_>, _: Option<&Value>, _: &Context<'_>) {
        let spec = request.field("spec");
        request.field("metadata.namespace").is(DNS_LABEL);
        match spec.each_field().count() {
            0 => spec.missing("one of run, expose and autoscale must be set"),
            1 => {}
            _ => spec.forbidden("only one of run, expose and autoscale may be set"),
        }
        for (name, part) in spec.each_field() {
            match name {
                "run" => validate_run(part),
                "expose" => expose::validate(part),
                _ => validate_autoscale(part),
            }
            let target = part.field("target");
            if name != "run" {
                validate_reference(target);
                let namespace = target.field("namespace");
                namespace.check(["", request.namespace()].contains(&namespace.str()), "must be the path's namespace");
            }
        }
    }
}

fn validate_port(port: Cursor<'_>) {
    match &*port {
        Value::Null => {}
        name if name.as_str().is_some() => _ = port.is(PORT_NAME),
        _ => _ = port.within(PORTS),
    }
}

fn validate_run(run: Cursor<'_>) {
    let name = run.field("name");
    let image = run.field("image");
    let env = run.field("env");
    if name.required() {
        name.is(if run.has("port") { DNS_1035_LABEL } else { DNS_LABEL });
    }
    if image.required() {
        image.check(!image.str().contains(char::is_whitespace), "must not contain whitespace");
    }
    run.field("replicas").at_least(0);
    validate_port(run.field("port"));
    env.check(env.is_null() || env.as_object().is_some() || env.as_array().is_some(), "must be a map or a list");
    for (_, value) in env.each_entry() {
        value.check(value.as_str().is_some(), "must be a string");
    }
}

fn validate_autoscale(autoscale: Cursor<'_>) {
    autoscale.field("min").at_least(1);
    autoscale.field("cpuPercent").at_least(1);
    let max = autoscale.field("max");
    if max.required_set() {
        max.at_least(autoscale["min"].int().max(1));
    }
}

/// The manifests for a valid request. `target` is the object that it names, if any; what makes that unfit is reported.
pub fn generate(request: Cursor<'_>, target: &Value) -> Vec<Value> {
    let spec = request.field("spec");
    let mut objects = match (spec.has("run"), spec.has("expose")) {
        (true, _) => run(&spec["run"]),
        (_, true) => vec![expose::service(spec.field("expose"), target)],
        _ => vec![autoscaler(&spec["autoscale"])],
    };
    for object in &mut objects {
        object.set("metadata.namespace", request.namespace());
    }
    objects
}

fn run(run: &Value) -> Vec<Value> {
    let name = &run["name"];
    let port = &run["port"];
    let labels = value!({"app": name});
    let metadata = value!({"name": name, "labels": &labels});
    let mut container = value!({"name": name, "image": &run["image"], "command": &run["command"], "env": &run["env"]});
    if let Some(variables) = run["env"].as_object() {
        let variable = |(name, value): (&str, &Value)| value!({"name": name, "value": value});
        container.set("env", variables.iter().map(variable).collect::<Value>());
    }
    container.set("ports", port.is_set().then(|| value!([{"containerPort": port}])));
    container.make_object().retain(|_, field| !field.is_zero());
    let deployment = value!({
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": &metadata,
        "spec": {
            "replicas": run["replicas"].as_int().unwrap_or(1),
            "selector": {"matchLabels": &labels},
            "template": {"metadata": {"labels": &labels}, "spec": {"containers": [container]}},
        },
    });
    let service = value!({
        "apiVersion": "v1",
        "kind": "Service",
        "metadata": metadata,
        "spec": {"selector": labels, "ports": [{"port": port, "targetPort": port}]},
    });
    [deployment].into_iter().chain(port.is_set().then_some(service)).collect()
}

fn autoscaler(autoscale: &Value) -> Value {
    let target = &autoscale["target"];
    let mut autoscaler = value!({
        "apiVersion": "autoscaling/v2",
        "kind": "HorizontalPodAutoscaler",
        "metadata": {"name": &target["name"]},
        "spec": {
            "scaleTargetRef": {"apiVersion": &target["apiVersion"], "kind": &target["kind"], "name": &target["name"]},
            "minReplicas": autoscale["min"].as_int().unwrap_or(1),
            "maxReplicas": &autoscale["max"],
        },
    });
    if let Some(percent) = autoscale["cpuPercent"].as_int() {
        let cpu = value!({"name": "cpu", "target": {"type": "Utilization", "averageUtilization": percent}});
        autoscaler.push("spec.metrics", value!({"type": "Resource", "resource": cpu}));
    }
    autoscaler
}
