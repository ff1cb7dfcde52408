//! Environment variables, and the references to a pod's own fields that volumes share with them.

use std::collections::HashMap;

use roadstead_model::validation::Format;
use roadstead_model::validation::format::{CONFIG_KEY, DNS_LABEL, DNS_SUBDOMAIN, QUALIFIED_NAME};
use roadstead_model::{Cursor, Gate, Value};

use super::PodScope;
use crate::core::pod::containers;
use crate::core::resources::HUGE_PAGES;
use crate::core::volume_source::NO_BACKSTEPS;

const VARIABLE_NAME: Format = Format::new(
    |name| name.bytes().all(|byte| matches!(byte, b' '..=b'~') && byte != b'='),
    "a valid environment variable name must consist only of printable ASCII characters other than '='",
);

const NEEDS_SOURCE: &str = "must specify one of: `fieldRef`, `resourceFieldRef`, `configMapKeyRef` or `secretKeyRef`";
const NEEDS_SOURCE_OR_FILE: &str =
    "must specify one of: `fieldRef`, `resourceFieldRef`, `configMapKeyRef`, `secretKeyRef` or `fileKeyRef`";
const ONE_AT_A_TIME: &str = "may not have more than one field specified at a time";

/// The pod's fields that a variable can hold.
const VARIABLE_FIELDS: &[&str] = &[
    "metadata.name",
    "metadata.namespace",
    "metadata.uid",
    "spec.nodeName",
    "spec.serviceAccountName",
    "status.hostIP",
    "status.hostIPs",
    "status.podIP",
    "status.podIPs",
];

/// The pod's fields that a file can hold.
pub(super) const FILE_FIELDS: &[&str] =
    &["metadata.annotations", "metadata.labels", "metadata.name", "metadata.namespace", "metadata.uid"];

/// Fields that Kubernetes knows in a reference but allows nowhere.
const UNUSABLE_FIELDS: &[&str] = &["spec.restartPolicy", "spec.schedulerName", "status.phase"];

const RESOURCES: &[&str] = &[
    "limits.cpu",
    "limits.ephemeral-storage",
    "limits.memory",
    "requests.cpu",
    "requests.ephemeral-storage",
    "requests.memory",
];

const BYTE_DIVISORS: &[&str] = &["1", "1k", "1M", "1G", "1T", "1P", "1E", "1Ki", "1Mi", "1Gi", "1Ti", "1Pi", "1Ei"];

pub(super) fn variables(variables: Cursor<'_>, scope: &PodScope<'_>) {
    for variable in variables.each() {
        let name = variable.field("name");
        if name.required() {
            name.is(VARIABLE_NAME);
        }
        let Some(from) = variable.field("valueFrom").present() else { continue };
        for (kind, source) in from.each_field() {
            match kind {
                "fieldRef" => field_reference(source, VARIABLE_FIELDS),
                "fileKeyRef" => file_key(source, scope),
                "resourceFieldRef" => resource_reference(source),
                _ => {
                    source.field("name").is(DNS_SUBDOMAIN);
                    let key = source.field("key");
                    if key.required() {
                        key.is(CONFIG_KEY);
                    }
                }
            }
        }
        match from.each_field().count() {
            0 if from.features().is_on(Gate::EnvFiles) => from.invalid_showing("", NEEDS_SOURCE_OR_FILE),
            0 => from.invalid_showing("", NEEDS_SOURCE),
            _ if !variable["value"].is_zero() => {
                from.invalid_showing("", "may not be specified when `value` is not empty")
            }
            1 => {}
            _ => from.invalid_showing("", ONE_AT_A_TIME),
        }
    }
}

/// The spec's volumes by name, if any variable comes from a file in one. Of two with one name, the later counts.
pub(super) fn volumes_for_files(spec: &Value) -> HashMap<&str, &Value> {
    let mut variables = containers(spec).flat_map(|container| container["env"].items());
    if !variables.any(|variable| variable.has("valueFrom.fileKeyRef")) {
        return HashMap::new();
    }
    spec["volumes"].items().iter().map(|volume| (volume["name"].str(), volume)).collect()
}

/// A `FileKeySelector`.
fn file_key(selector: Cursor<'_>, scope: &PodScope<'_>) {
    for (field, format) in [("key", VARIABLE_NAME), ("volumeName", DNS_LABEL), ("path", NO_BACKSTEPS)] {
        let field = selector.field(field);
        if field.required() {
            field.is(format);
        }
    }
    let name = selector.field("volumeName");
    match scope.file_volumes.get(name.str()) {
        Some(volume) => _ = name.check(volume.has("emptyDir"), "referenced volume must be of type emptyDir"),
        None => name.not_found(),
    }
}

pub(super) fn sources(sources: Cursor<'_>) {
    for source in sources.each() {
        source.field("prefix").is(VARIABLE_NAME);
        let references = ["configMapRef", "secretRef"].map(|kind| source.field(kind).present());
        for reference in references.iter().flatten() {
            let name = reference.field("name");
            // Kubernetes checks this name as if a suffix were to follow.
            if name.required() {
                name.object_to(name.str(), DNS_SUBDOMAIN.objections_to_prefix(name.str()));
            }
        }
        match references.iter().flatten().count() {
            0 => sources.invalid_showing("", "must specify one of: `configMapRef` or `secretRef`"),
            1 => {}
            _ => sources.invalid_showing("", ONE_AT_A_TIME),
        }
    }
}

/// An `ObjectFieldSelector` that may name one of `allowed`, or a single label or annotation.
pub(super) fn field_reference(reference: Cursor<'_>, allowed: &[&str]) {
    let path = reference.field("fieldPath");
    let unreadable = |why: &str, what: &str| path.invalid(format_args!("error converting fieldPath: {why}: {what}"));
    if !path.required() {
        return;
    }
    if reference["apiVersion"] != "v1" {
        return unreadable("unsupported pod version", reference["apiVersion"].str());
    }
    let field = if *path == "spec.host" { "spec.nodeName" } else { path.str() };
    match field.strip_suffix("']").and_then(|rest| rest.split_once("['")) {
        Some(("metadata.annotations", key)) => _ = reference.text_is(&key.to_lowercase(), QUALIFIED_NAME),
        Some(("metadata.labels", key)) => _ = reference.text_is(key, QUALIFIED_NAME),
        Some(_) => unreadable("field label does not support subscript", field),
        _ if allowed.contains(&field) => {}
        _ if [VARIABLE_FIELDS, FILE_FIELDS, UNUSABLE_FIELDS].iter().any(|known| known.contains(&field)) => {
            path.unsupported(allowed);
        }
        _ => unreadable("field label not supported", field),
    }
}

/// A `ResourceFieldSelector`.
pub(super) fn resource_reference(reference: Cursor<'_>) {
    let resource = reference.field("resource");
    if resource.required() && !is_pages(resource.str()) {
        resource.one_of(RESOURCES);
    }
    divisor(reference);
}

/// The divisor of a `ResourceFieldSelector` is a unit of its resource.
pub(super) fn divisor(reference: Cursor<'_>) {
    let resource = reference["resource"].str();
    let divisor = reference.field("divisor");
    let (sort, units): (&str, &[&str]) = match resource {
        _ if divisor.quantity().is_zero() => return,
        "limits.cpu" | "requests.cpu" => ("cpu", &["1m", "1"]),
        "limits.memory" | "requests.memory" => ("memory", BYTE_DIVISORS),
        "limits.ephemeral-storage" | "requests.ephemeral-storage" => ("local ephemeral storage", BYTE_DIVISORS),
        _ if is_pages(resource) => ("hugepages", BYTE_DIVISORS),
        _ => return,
    };
    if !units.contains(&divisor.str()) {
        let units = units.join(if units.len() == 2 { " and " } else { ", " });
        let rule = format_args!("only divisor's values {units} are supported with the {sort} resource");
        divisor.invalid_showing(resource, rule);
    }
}

fn is_pages(resource: &str) -> bool {
    matches!(resource.split_once('.'), Some(("limits" | "requests", name)) if name.starts_with(HUGE_PAGES))
}
