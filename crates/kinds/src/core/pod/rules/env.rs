//! Environment variables, and the references to a pod's own fields that volumes share with them.

use roadstead_model::Cursor;
use roadstead_model::validation::Format;
use roadstead_model::validation::format::{CONFIG_KEY, DNS_SUBDOMAIN, QUALIFIED_NAME};

use crate::core::resources::HUGE_PAGES;

const VARIABLE_NAME: Format = Format::new(
    |name| name.bytes().all(|byte| matches!(byte, b' '..=b'~') && byte != b'='),
    "a valid environment variable name must consist only of printable ASCII characters other than '='",
);

/// Kubernetes checks the name of a whole ConfigMap or Secret as if a suffix were to follow.
const SOURCE_NAME: Format = Format::new(
    |name| match name.strip_suffix('-').filter(|stem| !stem.is_empty()) {
        Some(stem) => DNS_SUBDOMAIN.accepts(&format!("{stem}a")),
        None => DNS_SUBDOMAIN.accepts(name),
    },
    "must be a lowercase RFC 1123 subdomain",
);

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

pub(super) fn variables(variables: Cursor<'_>) {
    for variable in variables.each() {
        let name = variable.field("name");
        let _ = name.required() && name.is(VARIABLE_NAME);
        let Some(from) = variable.field("valueFrom").present() else { continue };
        for (kind, source) in from.each_field() {
            match kind {
                "fieldRef" => field_reference(source, VARIABLE_FIELDS),
                "resourceFieldRef" => resource_reference(source),
                _ => {
                    source.field("name").is(DNS_SUBDOMAIN);
                    let key = source.field("key");
                    let _ = key.required() && key.is(CONFIG_KEY);
                }
            }
        }
        match from.each_field().count() {
            0 => from.invalid("needs one of fieldRef, resourceFieldRef, configMapKeyRef and secretKeyRef"),
            _ if !variable["value"].is_zero() => from.invalid("may not be specified when `value` is not empty"),
            1 => {}
            _ => from.invalid("may have only one source"),
        }
    }
}

pub(super) fn sources(sources: Cursor<'_>) {
    for source in sources.each() {
        source.field("prefix").is(VARIABLE_NAME);
        let references = ["configMapRef", "secretRef"].map(|kind| source.field(kind).present());
        for reference in references.iter().flatten() {
            let name = reference.field("name");
            let _ = name.required() && name.is(SOURCE_NAME);
        }
        let one = references.iter().flatten().count() == 1;
        sources.holding(source.value()).check(one, "each needs exactly one of configMapRef and secretRef");
    }
}

/// An `ObjectFieldSelector` that may name one of `allowed`, or a single label or annotation.
pub(super) fn field_reference(reference: Cursor<'_>, allowed: &[&str]) {
    let path = reference.field("fieldPath");
    if !path.required() || !path.check(reference["apiVersion"] == "v1", "only the fields of v1 can be named") {
        return;
    }
    let field = if *path == "spec.host" { "spec.nodeName" } else { path.str() };
    match field.strip_suffix("']").and_then(|rest| rest.split_once("['")) {
        Some(("metadata.annotations", key)) => _ = reference.text_is(&key.to_lowercase(), QUALIFIED_NAME),
        Some(("metadata.labels", key)) => _ = reference.text_is(key, QUALIFIED_NAME),
        _ if allowed.contains(&field) => {}
        _ if [VARIABLE_FIELDS, FILE_FIELDS, UNUSABLE_FIELDS].iter().any(|known| known.contains(&field)) => {
            path.unsupported(allowed);
        }
        _ => path.invalid("field label not supported"),
    }
}

/// A `ResourceFieldSelector`.
pub(super) fn resource_reference(reference: Cursor<'_>) {
    let resource = reference.field("resource");
    let _ = resource.required() && (is_pages(resource.str()) || resource.one_of(RESOURCES));
    divisor(reference);
}

/// The divisor of a `ResourceFieldSelector` is a unit of its resource.
pub(super) fn divisor(reference: Cursor<'_>) {
    let (resource, divisor) = (reference["resource"].str(), reference.field("divisor"));
    let units: &[&str] = match resource {
        _ if divisor.quantity().is_zero() => return,
        "limits.cpu" | "requests.cpu" => &["1m", "1"],
        _ if RESOURCES.contains(&resource) || is_pages(resource) => BYTE_DIVISORS,
        _ => return,
    };
    if !units.contains(&divisor.str()) {
        divisor.invalid(format_args!("{resource} can be divided only by {}", units.join(", ")));
    }
}

fn is_pages(resource: &str) -> bool {
    matches!(resource.split_once('.'), Some(("limits" | "requests", name)) if name.starts_with(HUGE_PAGES))
}
