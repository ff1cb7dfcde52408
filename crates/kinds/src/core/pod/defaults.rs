//! What a pod gets where the client says nothing. Each function visits only the fields that are there.

use roadstead_model::{Features, Gate, Map, Value};

use super::amounts::{container_total, has_pod_level, is_pod_level};
use super::{STATUS_LISTS, image};
use crate::core::resources::{self, HUGE_PAGES};
use crate::core::{persistent_volume_claim, volume_source};

/// `rw-r--r--`
const FILE_MODE: i64 = 0o644;

/// These once held init containers, and Kubernetes still removes them so that an old kubelet cannot act on them.
const RETIRED_ANNOTATIONS: [&str; 4] = [
    "pod.alpha.kubernetes.io/init-containers",
    "pod.alpha.kubernetes.io/init-container-statuses",
    "pod.beta.kubernetes.io/init-containers",
    "pod.beta.kubernetes.io/init-container-statuses",
];

/// The defaults that pods and their templates share.
pub(super) fn template(template: &mut Value) {
    if let Some(Value::Object(annotations)) = template.at_mut("metadata.annotations") {
        annotations.retain(|key, _| !RETIRED_ANNOTATIONS.contains(&key));
    }
    let spec = template.entry("spec");
    for (name, field) in fields(spec) {
        match name {
            "containers" | "initContainers" | "ephemeralContainers" => items(field).for_each(container),
            "volumes" => items(field).for_each(volume),
            "overhead" => resources::round(field),
            "resources" => round_both_sides(field),
            _ => {}
        }
    }
    let account = ["serviceAccountName", "serviceAccount"].iter().map(|name| &spec[*name]).find(|name| !name.is_zero());
    if let Some(account) = account.cloned() {
        spec.set("serviceAccount", &account);
        spec.set("serviceAccountName", account);
    }
    fill(spec, "dnsPolicy", "ClusterFirst");
    fill(spec, "restartPolicy", "Always");
    fill(spec, "schedulerName", "default-scheduler");
    fill(spec, "securityContext", Value::object());
    fill(spec, "terminationGracePeriodSeconds", 30);
}

/// The defaults of a pod. Templates get fewer, as a new default in a template would start a rollout.
pub(super) fn pod(pod: &mut Value) {
    template(pod);
    let spec = pod.entry("spec");
    let host_network = spec["hostNetwork"].is_true();
    for list in ["containers", "initContainers"] {
        for container in spec.each_mut(list) {
            container.get_mut("resources").into_iter().for_each(request_the_limits);
            for port in container.each_mut("ports").iter_mut().filter(|_| host_network) {
                port.set_default("hostPort", port["containerPort"].clone());
            }
        }
    }
    if spec.has("resources") {
        pod_level_resources(spec);
    }
    fill(spec, "enableServiceLinks", true);
    if spec["terminationGracePeriodSeconds"].int() < 0 {
        spec.set("terminationGracePeriodSeconds", 1);
    }
    pod.at_mut("status").into_iter().for_each(status);
}

/// The defaults of a pod or a template that depend on a feature gate.
pub(super) fn gated(pod: &mut Value, features: Features) {
    if features.is_on(Gate::ImageVolume) {
        for source in pod.each_mut("spec.volumes").iter_mut().filter_map(|volume| volume.at_mut("image")) {
            let policy = image::default_pull_policy(source["reference"].str());
            source.set_default("pullPolicy", policy);
        }
    }
}

fn container(container: &mut Value) {
    for (name, field) in fields(container) {
        match name {
            "env" => items(field).filter_map(|variable| variable.get_mut("valueFrom")).for_each(variable_source),
            "lifecycle" => fields(field).for_each(|(_, hook)| handler(hook)),
            "livenessProbe" | "readinessProbe" | "startupProbe" => probe(field),
            "ports" => items(field).for_each(|port| fill(port, "protocol", "TCP")),
            "resources" => round_both_sides(field),
            _ => {}
        }
    }
    if !container.has("imagePullPolicy") {
        container.set("imagePullPolicy", image::default_pull_policy(container["image"].str()));
    }
    fill(container, "terminationMessagePath", "/dev/termination-log");
    fill(container, "terminationMessagePolicy", "File");
}

fn probe(probe: &mut Value) {
    handler(probe);
    for (name, default) in
        [("failureThreshold", 3), ("periodSeconds", 10), ("successThreshold", 1), ("timeoutSeconds", 1)]
    {
        fill(probe, name, default);
    }
}

fn handler(handler: &mut Value) {
    for (name, action) in fields(handler) {
        match name {
            "grpc" => fill(action, "service", ""),
            "httpGet" => {
                fill(action, "path", "/");
                fill(action, "scheme", "HTTP");
            }
            _ => {}
        }
    }
}

fn variable_source(source: &mut Value) {
    field_reference(source);
    if let Some(file) = source.at_mut("fileKeyRef") {
        fill(file, "optional", false);
    }
}

fn field_reference(holder: &mut Value) {
    if let Some(reference) = holder.at_mut("fieldRef") {
        fill(reference, "apiVersion", "v1");
    }
}

fn volume(volume: &mut Value) {
    if fields(volume).all(|(name, _)| name == "name") {
        return volume.set("emptyDir", Value::object());
    }
    volume_source::apply_defaults(volume);
    for (kind, source) in fields(volume) {
        if matches!(kind, "configMap" | "downwardAPI" | "projected" | "secret") {
            fill(source, "defaultMode", FILE_MODE);
        }
        match kind {
            "downwardAPI" => source.each_mut("items").iter_mut().for_each(field_reference),
            "ephemeral" => {
                if let Some(claim) = source.at_mut("volumeClaimTemplate") {
                    persistent_volume_claim::default_spec(claim.entry("spec"));
                }
            }
            "projected" => source.each_mut("sources").iter_mut().for_each(projection),
            _ => {}
        }
    }
}

fn projection(projection: &mut Value) {
    projection.each_mut("downwardAPI.items").iter_mut().for_each(field_reference);
    if let Some(token) = projection.at_mut("serviceAccountToken") {
        fill(token, "expirationSeconds", 3600);
    }
}

fn round_both_sides(resources: &mut Value) {
    fields(resources).for_each(|(_, list)| resources::round(list));
}

fn request_the_limits(resources: &mut Value) {
    let limits = resources["limits"].entries().iter();
    let unrequested: Map = limits.filter(|(name, _)| resources["requests"][*name].is_null()).collect();
    add(resources, "requests", unrequested);
}

fn pod_level_resources(spec: &mut Value) {
    let stated = |spec: &Value, side: &str, name: &str| spec["resources"][side][name].is_set();
    if !has_pod_level(spec) {
        return;
    }
    let mut pages = container_total(spec, "limits");
    pages.retain(|name, _| {
        name.starts_with(HUGE_PAGES) && !stated(spec, "limits", name) && !stated(spec, "requests", name)
    });
    let pages = pages.into_iter().collect();
    add(spec.entry("resources"), "limits", pages);

    let limits = spec.at("resources.limits").entries();
    if !limits.is_empty() {
        let limited = limits.iter().map(|(name, limit)| (name, limit.quantity()));
        let needed = container_total(spec, "requests").into_iter().filter(|(name, _)| resources::may_overcommit(name));
        // Of two entries for one resource, a map keeps the later.
        let requests = limited.chain(needed).filter(|(name, _)| is_pod_level(name) && !stated(spec, "requests", name));
        let requests = requests.collect();
        add(spec.entry("resources"), "requests", requests);
    }
}

fn add(resources: &mut Value, side: &str, amounts: Map) {
    if !amounts.is_empty() {
        resources.entry(side).make_object().extend(amounts);
    }
}

/// `podIP` wins over `podIPs`, since a client that knows only the former sends the latter back unchanged.
fn status(status: &mut Value) {
    let first = status["podIPs"][0]["ip"].clone();
    if status["podIP"].is_zero() {
        status.set("podIP", first);
    } else if status["podIP"] != first {
        status.set("podIPs", roadstead_model::value!([{"ip": &status["podIP"]}]));
    }
    round_reported(status);
    for list in STATUS_LISTS {
        status.each_mut(list).iter_mut().for_each(round_reported);
    }
}

/// Rounds the amounts in the status of a pod or a container.
fn round_reported(status: &mut Value) {
    status.at_mut("allocatedResources").into_iter().for_each(resources::round);
    status.at_mut("resources").into_iter().for_each(round_both_sides);
}

/// `set_default` for one name, with one search.
fn fill(holder: &mut Value, name: &str, default: impl Into<Value>) {
    let place = holder.make_object().entry(name);
    if place.is_null() {
        *place = default.into();
    }
}

/// The fields that are set.
pub(super) fn fields(holder: &mut Value) -> impl Iterator<Item = (&str, &mut Value)> {
    holder.as_object_mut().into_iter().flat_map(Map::iter_mut).filter(|(_, field)| field.is_set())
}

pub(super) fn items(list: &mut Value) -> impl Iterator<Item = &mut Value> {
    list.as_array_mut().into_iter().flatten()
}
