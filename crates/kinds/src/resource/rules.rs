//! The rules that several kinds of the group share.

use std::collections::HashSet;

use roadstead_model::cel::{Budget, CompileError, Environment, Type};
use roadstead_model::validation::Format;
use roadstead_model::validation::format::DNS_SUBDOMAIN;
use roadstead_model::{Cursor, Gate, Release, Str};

use crate::core::volume_source::validate_driver_name;

const MAX_SELECTORS: usize = 32;
pub(super) const MAX_CONFIGS: usize = 32;
const MAX_EXPRESSION_BYTES: usize = 10 * 1024;
const MAX_OPAQUE_BYTES: usize = 10 * 1024;
const MAX_POOL_BYTES: usize = 253;
const MAX_IDENTIFIER_BYTES: usize = 32;
const MAX_DOMAIN_BYTES: usize = 63;
const MAX_DEVICE_ENTRIES: u64 = 32;
const MAX_ATTRIBUTE_BYTES: u64 = 64;

const C_IDENTIFIER: Format = Format::new(
    |text| {
        text.starts_with(|first: char| !first.is_ascii_digit())
            && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
    },
    "a valid C identifier must start with alphabetic character or '_', \
     followed by a string of alphanumeric characters or '_'",
);

/// The items of a list that may have at most `most`. From 1.35 those of a longer list are not looked at.
pub(super) fn bounded<'a>(list: &'a Cursor<'_>, most: usize) -> impl Iterator<Item = Cursor<'a>> {
    let is_read = list.max_items(most) || !list.features().since(Release::V1_35);
    list.each().take(if is_read { usize::MAX } else { 0 })
}

/// Requires the items of a list to differ in one field. From 1.35 the item is blamed, and not that field.
pub(super) fn unique_by(item: Cursor<'_>, field: &str, seen: &mut HashSet<Str>) {
    if item.features().since(Release::V1_35) {
        item.holding(&item[field]).unique(seen);
    } else {
        item.field(field).unique(seen);
    }
}

/// Whether the selectors of an object are being stored for the first time.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Selectors {
    /// They may use only the features that are on.
    New,
    /// They may go on using a feature that has been switched off.
    Stored,
}

/// The selectors of a class or a request.
pub(super) fn selectors(selectors: Cursor<'_>, age: Selectors) {
    let knows_sharing = age == Selectors::Stored || selectors.features().is_on(Gate::DRAConsumableCapacity);
    for selector in bounded(&selectors, MAX_SELECTORS) {
        let cel = selector.field("cel");
        if cel.required_set() {
            selector_expression(cel.field("expression"), knows_sharing);
        }
    }
}

/// Validates the CEL expression that selects devices.
fn selector_expression(expression: Cursor<'_>, knows_sharing: bool) {
    if !expression.max_bytes(MAX_EXPRESSION_BYTES) {
        return;
    }
    let environment = selector_environment(knows_sharing).under(expression.features());
    match environment.compile_as(expression.str(), &[Type::Bool, Type::Dyn]) {
        Ok(program) if program.estimated_cost() > Budget::CALL => {
            expression.forbidden("too complex, exceeds cost limit")
        }
        Ok(_) => {}
        Err(CompileError::ResultType { found, .. }) => {
            expression.invalid(format_args!("must evaluate to bool or the unknown type, not {found}"));
        }
        Err(error) => expression.invalid(error),
    }
}

/// A device's attributes and capacities are grouped by domain.
fn selector_environment(knows_sharing: bool) -> Environment {
    let text = |most: usize| Type::String.at_most(most as u64);
    let by_domain = |value| {
        let by_name = Type::map(text(MAX_IDENTIFIER_BYTES), value).at_most(MAX_DEVICE_ENTRIES);
        Type::map(text(MAX_DOMAIN_BYTES), by_name).at_most(MAX_DEVICE_ENTRIES)
    };
    let fields = [
        ("driver", text(MAX_DOMAIN_BYTES)),
        ("attributes", by_domain(Type::Dyn.at_most(MAX_ATTRIBUTE_BYTES))),
        ("capacity", by_domain(Type::Opaque("Quantity"))),
    ];
    let fields = fields.into_iter().chain(knows_sharing.then_some(("allowMultipleAllocations", Type::Bool)));
    Environment::new().with("device", Type::object("kubernetes.DRADevice", fields)).for_devices()
}

/// Configuration for a driver.
pub(super) fn configuration(configuration: Cursor<'_>) {
    let opaque = configuration.field("opaque");
    if opaque.required_set() {
        validate_driver_name(opaque.field("driver"));
        let parameters = opaque.field("parameters");
        if parameters.required_set() {
            opaque_object(parameters);
        }
    }
}

/// A JSON object that only its driver understands.
pub(super) fn opaque_object(data: Cursor<'_>) {
    if roadstead_model::json::to_vec(&data).len() > MAX_OPAQUE_BYTES {
        data.too_long(MAX_OPAQUE_BYTES);
    } else if data.as_object().is_none() {
        data.invalid_showing("<value omitted>", "must be a valid JSON object");
    }
}

/// DNS subdomains with slashes between them.
pub(super) fn pool_name(name: Cursor<'_>) {
    if name.required() {
        name.max_bytes(MAX_POOL_BYTES);
        for part in name.str().split('/') {
            name.text_is(part, DNS_SUBDOMAIN);
        }
    }
}

/// The name of a device's attribute or capacity: an identifier, perhaps after a driver's name and a slash.
pub(super) fn attribute_name(name: Cursor<'_>) {
    let identifier = match name.str().split_once('/') {
        // Kubernetes checks nothing of a name with more slashes.
        Some((_, rest)) if rest.contains('/') => return,
        Some(("", identifier)) => {
            refuse_empty(name, "the domain must not be empty");
            identifier
        }
        Some((domain, identifier)) => {
            validate_driver_name(name.holding(&domain.into()));
            identifier
        }
        None => name.str(),
    };
    if identifier.is_empty() && !name.is_zero() {
        return refuse_empty(name, "the name must not be empty");
    }
    if name.is_zero() && !name.features().since(Release::V1_35) {
        return name.missing("name required");
    }
    if identifier.len() > MAX_IDENTIFIER_BYTES {
        name.too_long(MAX_IDENTIFIER_BYTES);
    }
    name.text_is(identifier, C_IDENTIFIER);
}

/// Reports something that must not be empty. Until 1.35 it is `Required`, and from then on `Invalid`.
pub(super) fn refuse_empty(blamed: Cursor<'_>, rule: &str) {
    if blamed.features().since(Release::V1_35) {
        blamed.invalid_showing("", rule);
    } else {
        blamed.missing(rule);
    }
}
