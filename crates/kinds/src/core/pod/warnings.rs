//! What is allowed in a pod but will not do what its author expects.

use std::collections::HashMap;
use std::fmt::Arguments;

use roadstead_model::validation::format::{DNS_LABEL, LABEL_VALUE};
use roadstead_model::{Cursor, Value};

use super::rules::annotations::{CONTAINER_SECCOMP, POD_SECCOMP};
use super::seen::Seen;
use super::{CONTAINER_LISTS, PREFERRED, REQUIRED, app_armor, containers};
use crate::address;
use crate::core::node_selector::deprecated_label;
use crate::core::persistent_volume_claim::warn_of_fractional_bytes;

/// Annotations that no longer do anything, and the field that replaces each.
const DEAD_ANNOTATIONS: [(&str, &str, &str); 3] = [
    ("scheduler.alpha.kubernetes.io/critical-pod", "v1.16", "priorityClassName"),
    ("security.alpha.kubernetes.io/sysctls", "v1.11", "sysctls"),
    ("security.alpha.kubernetes.io/unsafe-sysctls", "v1.11", "sysctls"),
];

/// Sources of volumes, the release that deprecated each, and the one in which it stopped working.
const DEAD_SOURCES: [(&str, &str, &str); 9] = [
    ("cephfs", "v1.28", "v1.31"),
    ("flocker", "v1.22", "v1.25"),
    ("gitRepo", "v1.11", "v1.33"),
    ("glusterfs", "v1.25", "v1.26"),
    ("photonPersistentDisk", "v1.11", "v1.16"),
    ("quobyte", "v1.22", "v1.25"),
    ("rbd", "v1.28", "v1.31"),
    ("scaleIO", "v1.16", "v1.22"),
    ("storageos", "v1.22", "v1.25"),
];

/// Warns about a pod or, unless `is_pod`, a template.
pub(super) fn warn(pod: Cursor<'_>, is_pod: bool) {
    if is_pod && !DNS_LABEL.accepts(pod.name()) {
        pod.field("metadata.name").warn("becomes the pod's hostname, for which a DNS label is recommended");
    }
    let spec = pod.field("spec");
    annotations(pod.field("metadata.annotations"), &spec, is_pod);
    ports(spec);
    for (name, field) in spec.each_field() {
        match name {
            "affinity" => affinity(field),
            "dnsConfig" => field.field("nameservers").each().for_each(address::warn_about_ip),
            "hostAliases" => {
                repeats(field, "ip");
                field.each().for_each(|alias| address::warn_about_ip(alias.field("ip")));
            }
            "imagePullSecrets" => {
                repeats(field, "name");
                let unnamed = field.each().filter(|secret| secret["name"].is_zero());
                unnamed.for_each(|secret| secret.field("name").warn("invalid empty name \"\""));
            }
            "nodeSelector" => field.each_entry().for_each(|(key, label)| node_label(label, key)),
            "overhead" => whole_bytes(field),
            "terminationGracePeriodSeconds" if field.int() < 0 => field.warn("is negative, and will be treated as 1"),
            "topologySpreadConstraints" => field.each().for_each(|constraint| {
                node_label(constraint.field("topologyKey"), constraint["topologyKey"].str());
                selects_pods(constraint);
            }),
            "volumes" => field.each().for_each(volume),
            _ if CONTAINER_LISTS.contains(&name) => field.each().for_each(container),
            _ => {}
        }
    }
}

fn annotations(annotations: Cursor<'_>, spec: &Value, is_pod: bool) {
    if annotations.is_zero() {
        return;
    }
    let dead = |key: &str, since: &str, field: &str| {
        if let Some(annotation) = annotations.key(key).present() {
            annotation.warn(format_args!("non-functional in {since}+; use the {field:?} field instead"));
        }
    };
    DEAD_ANNOTATIONS.iter().for_each(|(key, since, field)| dead(key, since, field));
    let seccomp = |holder: &Value, key: &str| {
        if !holder.has("securityContext.seccompProfile") {
            dead(key, "v1.27", "seccompProfile");
        }
    };
    seccomp(spec, POD_SECCOMP);
    for container in containers(spec) {
        let name = container["name"].str();
        seccomp(container, &format!("{CONTAINER_SECCOMP}{name}"));
        // In a pod, the container's field may by now be a copy of the annotation.
        let stated = if is_pod || !container.has(app_armor::FIELD) { spec } else { container }.at(app_armor::FIELD);
        if let Some(annotation) = annotations.key(&app_armor::key(container)).present()
            && !app_armor::describes(annotation.str(), stated)
        {
            annotation.warn("deprecated since v1.30; use the \"appArmorProfile\" field instead");
        }
    }
}

fn affinity(affinity: Cursor<'_>) {
    let node_term = |term: Cursor<'_>| {
        for expression in term.field("matchExpressions").each() {
            node_label(expression.field("key"), expression["key"].str());
            for value in expression.field("values").each().filter(|value| !LABEL_VALUE.accepts(value.str())) {
                value.warn("no label can have this value");
            }
        }
    };
    for (kind, terms) in affinity.each_field() {
        let (required, preferred) = (terms.field(REQUIRED), terms.field(PREFERRED));
        if kind == "nodeAffinity" {
            required.field("nodeSelectorTerms").each().for_each(node_term);
            preferred.each().for_each(|term| node_term(term.field("preference")));
        } else {
            required.each().for_each(selects_pods);
            preferred.each().for_each(|term| selects_pods(term.field("podAffinityTerm")));
        }
    }
}

fn node_label(at: Cursor<'_>, key: &str) {
    if let Some(advice) = deprecated_label(key) {
        at.warn(format_args!("{key} is {advice}"));
    }
}

fn selects_pods(term: Cursor<'_>) {
    if !term.has("labelSelector") {
        term.field("labelSelector").warn("a null labelSelector results in matching no pod");
    }
}

fn repeats(list: Cursor<'_>, field: &str) {
    let mut seen = Seen::default();
    for item in list.each().filter(|item| !seen.insert(item.value()[field].str())) {
        item.field(field).warn(format_args!("duplicate {field} {:?}", item[field].str()));
    }
}

fn volume(volume: Cursor<'_>) {
    for (kind, source) in volume.each_field() {
        if let Some((_, deprecated, removed)) = DEAD_SOURCES.iter().find(|dead| dead.0 == kind) {
            source.warn(format_args!("deprecated in {deprecated}, non-functional in {removed}+"));
        }
        if kind == "ephemeral" {
            warn_of_fractional_bytes(source.field("volumeClaimTemplate.spec"));
        }
        if source["sources"].items().iter().any(Value::is_zero) {
            source.warn("one of its sources is empty");
        }
        let projected = source["sources"].items().iter().flat_map(|projection| projection.entries().values());
        let files = projected.chain([source.value()]).flat_map(|files| files["items"].items().iter().chain([files]));
        if matches!(kind, "configMap" | "downwardAPI" | "projected" | "secret") {
            overlapping_paths(source, files.filter_map(|file| file["path"].as_str()).collect());
        }
    }
}

/// Sorted by their parts, a path comes right before those that it hides.
fn overlapping_paths(source: Cursor<'_>, mut paths: Vec<&str>) {
    paths.sort_unstable_by(|a, b| a.split('/').cmp(b.split('/')));
    for (first, second) in paths.iter().zip(paths.iter().skip(1)) {
        if second.strip_prefix(first).is_some_and(|rest| rest.is_empty() || rest.starts_with('/')) {
            source.warn(format_args!("overlapping paths: {first:?} with {second:?}"));
        }
    }
}

fn container(container: Cursor<'_>) {
    container.field("resources").each_field().for_each(|(_, list)| whole_bytes(list));
    let (variables, mut names) = (container.field("env"), Seen::default());
    for variable in variables.each().filter(|variable| !names.insert(variable.value()["name"].str())) {
        // `PATH=$(PATH):/more` is a fair reason to name a variable twice.
        let (name, text) = (variable["name"].str(), variable["value"].str());
        let earlier = format!("$({name})");
        if text == earlier || !text.contains(&earlier) {
            variable.warn(format_args!("hides previous definition of {name:?}, which may be dropped when using apply"));
        }
    }
}

/// All of a pod's containers share its ports.
fn ports(spec: Cursor<'_>) {
    let (mut names, mut first_uses) = (Seen::default(), HashMap::new());
    for list in CONTAINER_LISTS {
        for (position, container) in spec.value()[list].items().iter().enumerate() {
            for (index, port) in container["ports"].items().iter().enumerate() {
                let place = (list, position, index);
                let warn = |detail: Arguments<'_>| at_port(spec, place, |port| port.warn(detail));
                if port.has("hostIP") && !port.has("hostPort") {
                    warn(format_args!("hostIP set without hostPort"));
                }
                if port["name"].as_str().is_some_and(|name| !names.insert(name)) {
                    warn(format_args!("duplicate port name {}; services and probes will use the first", port["name"]));
                }
                let number = (port["containerPort"].int(), port["protocol"].str());
                let (first_place, first) = *first_uses.entry(number).or_insert((place, port));
                let clash = match (first["hostPort"] == port["hostPort"], first["hostIP"] == port["hostIP"]) {
                    _ if first_place == place => continue,
                    (true, true) => "duplicate",
                    (true, false) if first.has("hostIP") != port.has("hostIP") => "dangerously ambiguous",
                    _ if first.has("hostPort") != port.has("hostPort") => "overlapping",
                    _ => continue,
                };
                at_port(spec, first_place, |first| warn(format_args!("{clash} port definition with {}", first.path())));
            }
        }
    }
}

fn at_port(spec: Cursor<'_>, (list, container, port): (&str, usize, usize), visit: impl FnOnce(Cursor<'_>)) {
    visit(spec.field(list).item(container).field("ports").item(port));
}

fn whole_bytes(list: Cursor<'_>) {
    for (name, amount) in list.each_entry() {
        // In canonical form, a fraction of a byte is written in thousandths or with an exponent.
        if matches!(name, "memory" | "ephemeral-storage") && amount.str().contains(['m', '-']) {
            amount.warn(format_args!("fractional byte value {:?} is invalid, must be an integer", amount.str()));
        }
    }
}
