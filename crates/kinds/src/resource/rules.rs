//! The rules that several kinds of the group share.

use roadstead_model::Cursor;
use roadstead_model::cel::{Budget, CompileError, Environment, Type};
use roadstead_model::validation::Format;
use roadstead_model::validation::format::DNS_SUBDOMAIN;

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

/// The items of a list that may have at most `most`.
pub(super) fn bounded<'a>(list: &'a Cursor<'_>, most: usize) -> impl Iterator<Item = Cursor<'a>> {
    list.max_items(most);
    list.each()
}

/// The selectors of a class or a request.
pub(super) fn selectors(selectors: Cursor<'_>) {
    for selector in bounded(&selectors, MAX_SELECTORS) {
        let cel = selector.field("cel");
        if cel.required_set() {
            selector_expression(cel.field("expression"));
        }
    }
}

/// Validates the CEL expression that selects devices.
fn selector_expression(expression: Cursor<'_>) {
    if !expression.max_bytes(MAX_EXPRESSION_BYTES) {
        return;
    }
    match selector_environment().under(expression.features()).compile_as(expression.str(), &[Type::Bool, Type::Dyn]) {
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
fn selector_environment() -> Environment {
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
            name.missing("the domain must not be empty");
            identifier
        }
        Some((domain, identifier)) => {
            validate_driver_name(name.holding(&domain.into()));
            identifier
        }
        None => name.str(),
    };
    if identifier.is_empty() {
        return name.missing(if name.is_zero() { "name required" } else { "the name must not be empty" });
    }
    if identifier.len() > MAX_IDENTIFIER_BYTES {
        name.too_long(MAX_IDENTIFIER_BYTES);
    }
    name.text_is(identifier, C_IDENTIFIER);
}
