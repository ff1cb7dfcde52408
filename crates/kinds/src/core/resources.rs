//! Lists of compute resources, as pods, nodes, quotas and limit ranges have them.

use roadstead_model::validation::format::QUALIFIED_NAME;
use roadstead_model::{Cursor, Quantity, Value};

/// The prefix of the resources that are huge pages of some size.
pub const HUGE_PAGES: &str = "hugepages-";

/// The resources without a domain that are amounts.
const MEASURED: &[&str] = &[
    "cpu",
    "memory",
    "ephemeral-storage",
    "storage",
    "requests.cpu",
    "requests.memory",
    "requests.ephemeral-storage",
    "requests.storage",
    "limits.cpu",
    "limits.memory",
    "limits.ephemeral-storage",
];

/// The resources without a domain that count objects.
const COUNTED: &[&str] = &[
    "pods",
    "resourcequotas",
    "services",
    "replicationcontrollers",
    "secrets",
    "configmaps",
    "persistentvolumeclaims",
    "services.nodeports",
    "services.loadbalancers",
];

/// Rounds every amount of a list up to thousandths.
pub fn round(list: &mut Value) {
    for (_, amount) in list.as_object_mut().into_iter().flat_map(|list| list.iter_mut()) {
        // Only a fraction, an exponent or a suffix below `m` can say less than a thousandth.
        if amount.as_str().is_some_and(|text| !text.bytes().any(|byte| matches!(byte, b'.' | b'-' | b'n' | b'u'))) {
            continue;
        }
        if let Some(exact) = amount.as_quantity().filter(|exact| exact.round_to_millis() != *exact) {
            *amount = exact.round_to_millis().into();
        }
    }
}

/// Whether Kubernetes itself defines the resource, rather than a device plugin.
pub fn is_native(name: &str) -> bool {
    !name.contains('/') || name.contains("kubernetes.io/")
}

/// Whether the resource is a well-formed one of somebody else's, such as `example.com/gpu`.
pub fn is_extended(name: &str) -> bool {
    !is_native(name) && !name.starts_with("requests.") && QUALIFIED_NAME.accepts(&format!("requests.{name}"))
}

/// Whether a container's limit may be above its request.
pub fn may_overcommit(name: &str) -> bool {
    is_native(name) && !name.starts_with(HUGE_PAGES)
}

/// Whether the resource is one of those that need no domain.
pub fn is_standard(name: &str) -> bool {
    let paged = name.strip_prefix("requests.").unwrap_or(name).starts_with(HUGE_PAGES);
    paged || MEASURED.contains(&name) || COUNTED.contains(&name)
}

/// The name of any resource: a standard one, or one with a domain.
pub fn validate_name(at: Cursor<'_>, name: &str) {
    if at.text_is(name, QUALIFIED_NAME) && !name.contains('/') {
        at.holding(&name.into()).check(is_standard(name), "must be a standard resource type or fully qualified");
    }
}

/// The name of a resource that a container can ask for.
pub fn validate_container_name(at: Cursor<'_>, name: &str) {
    if matches!(name, "cpu" | "memory" | "ephemeral-storage") {
        return;
    }
    validate_name(at, name);
    let shown = Value::from(name);
    if name.contains('/') {
        at.holding(&shown)
            .check(is_native(name) || is_extended(name), "doesn't follow extended resource name standard");
    } else {
        at.holding(&shown).check(name.starts_with(HUGE_PAGES), "must be a standard resource for containers");
    }
}

/// Validates the amount of a resource, which is at `at`.
pub fn validate_amount(at: Cursor<'_>, name: &str) {
    validate_quantity(at, name, at.quantity());
}

/// Validates the amount of a resource that has been parsed already, and reports faults at `at`.
pub(crate) fn validate_quantity(at: Cursor<'_>, name: &str, amount: Quantity) {
    at.check(!amount.is_negative(), "must be greater than or equal to 0");
    if COUNTED.contains(&name) || is_extended(name) {
        at.check(amount.is_whole(), "must be an integer");
    }
}
