//! What is allowed in a pod but will not do what its author expects.

use std::collections::HashMap;
use std::fmt::{self, Arguments};

use roadstead_model::validation::Quoted;
use roadstead_model::{Cursor, Value};

use super::rules::annotations::{CONTAINER_SECCOMP, POD_SECCOMP};
use super::rules::certificates::CERTIFICATE_FILES;
use super::seen::Seen;
use super::{CONTAINER_LISTS, PREFERRED, REQUIRED, app_armor, containers};
use crate::core::node_selector::{self, deprecated_label};
use crate::core::persistent_volume_claim::warn_of_fractional_bytes;
use crate::{address, workload};

/// Annotations that no longer do anything, and the field that replaces each.
const DEAD_ANNOTATIONS: [(&str, &str, &str); 3] = [
    ("scheduler.alpha.kubernetes.io/critical-pod", "v1.16", "priorityClassName"),
    ("security.alpha.kubernetes.io/sysctls", "v1.11", "sysctls"),
    ("security.alpha.kubernetes.io/unsafe-sysctls", "v1.11", "sysctls"),
];

/// Sources of volumes, the release that deprecated each, and the one in which it stopped working.
const DEAD_SOURCES: [(&str, &str, &str); 8] = [
    ("cephfs", "v1.28", "v1.31"),
    ("flocker", "v1.22", "v1.25"),
    ("glusterfs", "v1.25", "v1.26"),
    ("photonPersistentDisk", "v1.11", "v1.16"),
    ("quobyte", "v1.22", "v1.25"),
    ("rbd", "v1.28", "v1.31"),
    ("scaleIO", "v1.16", "v1.22"),
    ("storageos", "v1.22", "v1.25"),
];

/// Warns about a pod or, unless `is_pod`, a template.
pub(super) fn warn(pod: Cursor<'_>, is_pod: bool) {
    if is_pod {
        workload::warn_unless_label(pod, "the Pod's hostname");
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
            "nodeSelector" => {
                for (key, label) in field.each_entry() {
                    deprecated_label(key).into_iter().for_each(|advice| label.warn(advice));
                }
            }
            "overhead" => whole_bytes(field),
            "terminationGracePeriodSeconds" if field.int() < 0 => {
                field.warn("must be >= 0; negative values are invalid and will be treated as 1")
            }
            "topologySpreadConstraints" => field.each().for_each(|constraint| {
                node_selector::warn_of_key(constraint.field("topologyKey"));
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
        // A pod was warned before its annotations were copied to its fields.
        let lacks_field = !is_pod && !container.has(app_armor::FIELD) && !spec.has(app_armor::FIELD);
        if lacks_field && let Some(annotation) = annotations.key(&app_armor::key(container)).present() {
            annotation.warn(app_armor::DEPRECATION);
        }
    }
}

fn affinity(affinity: Cursor<'_>) {
    for (kind, terms) in affinity.each_field() {
        let required = terms.field(REQUIRED);
        let preferred = terms.field(PREFERRED);
        if kind == "nodeAffinity" {
            required.field("nodeSelectorTerms").each().for_each(node_selector::warn_of_term);
            preferred.each().for_each(|term| node_selector::warn_of_term(term.field("preference")));
        } else {
            required.each().for_each(selects_pods);
            preferred.each().for_each(|term| selects_pods(term.field("podAffinityTerm")));
        }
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
        if let Some((_, deprecated, removed)) = DEAD_SOURCES.iter().find(|(source, ..)| *source == kind) {
            let blamed = volume.field(if kind == "storageos" { "storageOS" } else { kind });
            blamed.warn(format_args!("deprecated in {deprecated}, non-functional in {removed}+"));
        }
        match kind {
            "configMap" | "downwardAPI" | "projected" | "secret" => files(volume, kind),
            "ephemeral" => warn_of_fractional_bytes(source.field("volumeClaimTemplate.spec")),
            "gitRepo" => source.warn("deprecated in v1.11, and disabled by default in v1.33+"),
            _ => {}
        }
    }
}

/// A source of files, such as a ConfigMap, under the name of its field. A certificate is under that of each file's.
type FileSource<'a> = (&'a str, &'a Value);

/// Warns if one file of a volume hides another.
fn files(volume: Cursor<'_>, kind: &str) {
    let whole = (kind, &volume[kind]);
    let subject = || format!("volume {} ({})", Quoted(volume["name"].str()), describe(whole));
    let projections = whole.1["sources"].items();
    let sources = projections.iter().flat_map(|projection| projection.entries().iter()).chain([whole]);
    let files = sources.flat_map(|source| {
        let holders = source.1["items"].items().iter().chain([source.1]);
        let certificates = CERTIFICATE_FILES
            .into_iter()
            .filter_map(move |(field, _)| Some((source.1[field].as_str()?, (field, source.1))));
        holders.filter_map(move |file| Some((file["path"].as_str()?, source))).chain(certificates)
    });

    // Sorted by their parts, a path comes right before those that it hides.
    let mut files: Vec<_> = files.enumerate().collect();
    files.sort_by(|(_, (a, _)), (_, (b, _))| a.split('/').cmp(b.split('/')));
    for (outer, inner) in files.iter().zip(files.iter().skip(1)) {
        let ((outer_at, (outer_path, _)), (inner_at, (inner_path, _))) = (outer, inner);
        if inner_path.strip_prefix(outer_path).is_some_and(|rest| rest.is_empty() || rest.starts_with('/')) {
            let pair = if inner_at > outer_at { [inner, outer] } else { [outer, inner] };
            let [later, earlier] = pair.map(|(_, (path, source))| {
                fmt::from_fn(move |out| match kind {
                    "projected" => write!(out, "{} ({})", Quoted(path), describe(*source)),
                    _ => write!(out, "{}", Quoted(path)),
                })
            });
            volume
                .report()
                .warn(fmt::from_fn(|out| write!(out, "{}: overlapping paths: {later} with {earlier}", subject())));
        }
    }
    if projections.iter().any(Value::is_zero) {
        volume.report().warn(format_args!("{} has no sources provided", subject()));
    }
}

fn describe((kind, source): FileSource<'_>) -> String {
    /// The length to which a name is cut. A longer one is invalid anyway, and is not worth copying for each file.
    const MAX_NAME: usize = 253;
    let named = |sort: &str, name: &str| format!("{sort} {}", Quoted(&name[..name.floor_char_boundary(MAX_NAME)]));
    match kind {
        "configMap" => named("ConfigMap", source["name"].str()),
        "secret" => named("Secret", source.get("secretName").unwrap_or(&source["name"]).str()),
        "downwardAPI" => "DownwardAPI".into(),
        "serviceAccountToken" => "ServiceAccountToken".into(),
        "clusterTrustBundle" => named("ClusterTrustBundle", source.get("name").unwrap_or(&source["signerName"]).str()),
        _ => {
            CERTIFICATE_FILES.iter().find(|(field, _)| *field == kind).map_or("Projected", |(_, called)| called).into()
        }
    }
}

fn container(container: Cursor<'_>) {
    container.field("resources").each_field().for_each(|(_, list)| whole_bytes(list));
    let variables = container.field("env");
    let mut names = Seen::default();
    for variable in variables.each().filter(|variable| !names.insert(variable.value()["name"].str())) {
        // `PATH=$(PATH):/more` is a fair reason to name a variable twice.
        let name = variable["name"].str();
        let text = variable["value"].str();
        let earlier = format!("$({name})");
        if text == earlier || !text.contains(&earlier) {
            variable.warn(format_args!("hides previous definition of {name:?}, which may be dropped when using apply"));
        }
    }
}

/// Warns of clashes between ports, which all of a pod's containers share.
fn ports(spec: Cursor<'_>) {
    /// With how many earlier uses of its number a port is compared.
    const MAX_COMPARED: usize = 16;
    let (mut names, mut uses) = (HashMap::new(), HashMap::<_, Vec<_>>::new());
    for list in CONTAINER_LISTS {
        for (position, container) in spec.value()[list].items().iter().enumerate() {
            for (index, port) in container["ports"].items().iter().enumerate() {
                let place = (list, position, index);
                let warn = |detail: Arguments<'_>| at_port(spec, place, |port| port.warn(detail));
                let number @ (container_port, protocol) = (port["containerPort"].int(), port["protocol"].str());
                if port.has("hostIP") && !port.has("hostPort") {
                    let name = port["name"].str();
                    let ip = port["hostIP"].str();
                    warn(format_args!(
                        "hostIP set without hostPort: \
                         {{Name:{name} HostPort:0 ContainerPort:{container_port} Protocol:{protocol} HostIP:{ip}}}"
                    ));
                }

                let earlier_uses = uses.entry(number).or_default();
                for &(earlier_place, earlier) in earlier_uses.iter().take(MAX_COMPARED) {
                    if let Some(clash) = clash(earlier, port) {
                        at_port(spec, earlier_place, |at| {
                            warn(format_args!("{clash} port definition with {}", at.path()))
                        });
                    }
                }
                earlier_uses.push((place, port));

                if let Some(name) = port["name"].as_str()
                    && let first = *names.entry(name).or_insert(place)
                    && first != place
                {
                    at_port(spec, first, |first| {
                        let name = Quoted(name);
                        let first = first.path();
                        warn(format_args!(
                            "duplicate port name {name} with {first}, \
                             services and probes that select ports by name will use {first}"
                        ));
                    });
                }
            }
        }
    }
}

/// How two ports of the same number and protocol get in each other's way, if they do.
fn clash(first: &Value, second: &Value) -> Option<&'static str> {
    match (first["hostPort"] == second["hostPort"], first["hostIP"] == second["hostIP"]) {
        (true, true) => Some("duplicate"),
        (true, false) if first.has("hostIP") != second.has("hostIP") => Some("dangerously ambiguous"),
        _ if first.has("hostPort") != second.has("hostPort") => Some("overlapping"),
        _ => None,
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
