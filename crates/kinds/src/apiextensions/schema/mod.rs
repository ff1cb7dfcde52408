//! Validation of the schema of one version of a CRD.

mod defaults;
mod field_path;
mod keywords;
mod lists;
mod rules;
mod structure;
mod warnings;

use std::fmt::Display;

use roadstead_model::cel::StoredExpressions;
use roadstead_model::{Cursor, Value};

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

const BESIDE_STATUS: &str = "at the root of the schema if the status subresource is enabled";

/// The keywords allowed at the root of a CRD with a status subresource, whose status is validated on its own.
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
pub(super) fn validate(root: Cursor<'_>, has_status: bool, stored: &[Value], spared: &StoredExpressions) {
    let faults_before = root.report().count();
    if has_status {
        validate_beside_status(root);
    }
    let stored = stored.iter().map(|version| version.at("schema.openAPIV3Schema"));
    if stored.clone().any(|schema| *schema == *root) {
        return;
    }
    warnings::warn(root, stored);
    if root["nullable"].is_true() {
        root.field("nullable").forbidden("nullable cannot be true at the root");
    }
    // Each stage relies on the one before, and would only repeat its faults in worse words.
    let unsupported = structure::find_unsupported(&root);
    let is_sound = unsupported.is_none() && passes(root, validate_structure) && passes(root, defaults::validate);
    keywords::validate(root, is_sound, spared);
    if let Some(why) = unsupported.filter(|_| root.report().count() == faults_before) {
        root.invalid_showing("", why);
    }
}

pub(super) fn has_defaults(root: &Value) -> bool {
    any(root, &mut |schema| schema["default"].is_set())
}

fn passes(root: Cursor<'_>, stage: impl FnOnce(Cursor<'_>)) -> bool {
    let before = root.report().count();
    stage(root);
    root.report().count() == before
}

/// Validates that the schema is structural. Kubernetes sorts the faults of this stage.
fn validate_structure(root: Cursor<'_>) {
    let report = root.report();
    let before = root.report().count();
    structure::validate(root);
    if report.count() > before + 1 {
        let mut faults = report.take_faults();
        faults[before..].sort_by_cached_key(ToString::to_string);
        faults.into_iter().for_each(|fault| report.add(|| fault));
    }
}

/// The official Java client sends every list and map that is not set as an empty one. Kubernetes refuses some of those.
pub(super) fn validate_empty_keywords(root: Cursor<'_>, has_status: bool, was_sent_empty: impl Fn(&str) -> bool) {
    let not_beside_status =
        ["allOf", "anyOf", "definitions", "dependencies", "enum", "oneOf", "patternProperties", LIST_KEYS];
    if has_status && let Some(keyword) = not_beside_status.into_iter().find(|keyword| was_sent_empty(keyword)) {
        refuse_beside_status(root, keyword);
    }
    if was_sent_empty("dependencies") {
        root.field("dependencies").forbidden("dependencies is not supported");
    }
}

fn validate_beside_status(root: Cursor<'_>) {
    let kind = root.field("type");
    let rule = format_args!("only \"object\" is allowed as the type {BESIDE_STATUS}");
    if kind.check(kind.is_null() || *kind == "object", rule)
        && let Some(keyword) = root.entries().keys().find(|keyword| !ROOT_KEYWORDS_WITH_STATUS.contains(keyword))
    {
        refuse_beside_status(root, keyword);
    }
}

fn refuse_beside_status(root: Cursor<'_>, keyword: &str) {
    const ALLOWED: &str = "[Description Type Format Title Maximum ExclusiveMaximum Minimum ExclusiveMinimum MaxLength \
        MinLength Pattern MaxItems MinItems UniqueItems MultipleOf Required Items Properties ExternalDocs Example \
        XPreserveUnknownFields XValidations]";
    root.invalid_showing(keyword, format_args!("only {ALLOWED} fields are allowed {BESIDE_STATUS}"));
}

/// Requires the `type` that a `condition` on another keyword needs.
fn require_type(schema: Cursor<'_>, wanted: &str, condition: impl Display) -> bool {
    let kind = schema.field("type");
    let rule = format_args!("must be {wanted} if {condition}");
    kind.needed(rule) && kind.check(*kind == wanted, rule)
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
