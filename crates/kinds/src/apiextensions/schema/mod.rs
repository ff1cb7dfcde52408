//! The rules for the schema of a version.

mod defaults;
mod field_path;
mod formats;
mod keywords;
mod lists;
mod rules;
mod structure;

use roadstead_model::{Cursor, FaultReason, Value};

pub(super) use field_path::follow;

const EMBEDDED: &str = "x-kubernetes-embedded-resource";
const INT_OR_STRING: &str = "x-kubernetes-int-or-string";
const LIST_KEYS: &str = "x-kubernetes-list-map-keys";
const LIST_TYPE: &str = "x-kubernetes-list-type";
const MAP_TYPE: &str = "x-kubernetes-map-type";
const PRESERVE: &str = "x-kubernetes-preserve-unknown-fields";
const RULES: &str = "x-kubernetes-validations";

/// The fields of a resource that the server reads.
const RESOURCE_FIELDS: [&str; 3] = ["apiVersion", "kind", "metadata"];

/// What may be said about a whole object whose status is written, and so validated, apart.
const ROOT_KEYWORDS_WITH_STATUS: [&str; 22] = [
    "description",
    "example",
    "exclusiveMaximum",
    "exclusiveMinimum",
    "externalDocs",
    "format",
    "items",
    "maxItems",
    "maxLength",
    "maximum",
    "minItems",
    "minLength",
    "minimum",
    "multipleOf",
    "pattern",
    "properties",
    "required",
    "title",
    "type",
    "uniqueItems",
    PRESERVE,
    RULES,
];

/// Validates an `openAPIV3Schema`. One that is among the `stored` versions has passed before.
pub(super) fn validate(root: Cursor<'_>, has_status: bool, stored: &[Value]) {
    if has_status {
        validate_beside_status(root);
    }
    let stored = stored.iter().map(|version| version.at("schema.openAPIV3Schema"));
    if stored.clone().any(|schema| *schema == *root) {
        return;
    }
    formats::warn(root, stored);
    if root["nullable"].is_true() {
        root.field("nullable").forbidden("nullable cannot be true at the root");
    }
    // Each stage relies on the one before, and would only repeat its faults in worse words.
    let unsupported = structure::find_unsupported(&root);
    let is_sound = unsupported.is_none() && passes(root, structure::validate) && passes(root, defaults::validate);
    if let (true, Some(keyword)) = (passes(root, |root| keywords::validate(root, is_sound)), unsupported) {
        root.fault(FaultReason::Invalid, format_args!("OpenAPIV3Schema '{keyword}' is not supported"));
    }
}

fn passes(root: Cursor<'_>, stage: impl FnOnce(Cursor<'_>)) -> bool {
    let before = root.report().count();
    stage(root);
    root.report().count() == before
}

fn validate_beside_status(root: Cursor<'_>) {
    const WHY: &str = "at the root of the schema if the status subresource is enabled";
    let kind = root.field("type");
    if kind.check(kind.is_null() || *kind == "object", format_args!("only \"object\" is allowed as the type {WHY}"))
        && let Some(keyword) = root.entries().keys().find(|keyword| !ROOT_KEYWORDS_WITH_STATUS.contains(keyword))
    {
        root.fault(FaultReason::Invalid, format_args!("{keyword} is not allowed {WHY}"));
    }
}

/// Requires the `type` that another keyword needs.
fn require_type(schema: Cursor<'_>, wanted: &str, keyword: &str) -> bool {
    let (kind, rule) = (schema.field("type"), format_args!("must be {wanted} if {keyword} is specified"));
    if kind.is_null() {
        kind.missing(rule);
        return false;
    }
    kind.check(*kind == wanted, rule)
}

/// Visits the schemas in `allOf`, `anyOf`, `oneOf` and `not`.
fn each_alternative(schema: Cursor<'_>, mut visit: impl FnMut(Cursor<'_>)) {
    for (keyword, inner) in schema.each_field() {
        match keyword {
            "allOf" | "anyOf" | "oneOf" => inner.each().for_each(&mut visit),
            "not" => visit(inner),
            _ => {}
        }
    }
}

/// The schemas directly inside this one.
fn children(schema: &Value) -> impl Iterator<Item = &Value> {
    let inner = schema.entries().iter().flat_map(|(keyword, inner)| {
        let (single, named, listed) = match keyword {
            "properties" => (None, Some(inner.entries().values()), None),
            "additionalProperties" | "items" | "not" => (Some(inner), None, None),
            "allOf" | "anyOf" | "oneOf" => (None, None, Some(inner.items())),
            _ => (None, None, None),
        };
        single.into_iter().chain(named.into_iter().flatten()).chain(listed.into_iter().flatten())
    });
    inner.filter(|inner| inner.as_object().is_some())
}

/// Whether any schema at or below this one passes the test.
fn any(schema: &Value, test: &mut impl FnMut(&Value) -> bool) -> bool {
    test(schema) || children(schema).any(|child| any(child, test))
}
