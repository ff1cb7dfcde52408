//! A definition's versions, with their subresources, columns and selectable fields.

use std::collections::HashSet;

use roadstead_model::validation::format::DNS_1035_LABEL;
use roadstead_model::{Cursor, FaultReason, Value};

use super::schema;

const MAX_SELECTABLE_FIELDS: usize = 8;
const MAX_WARNING_BYTES: usize = 256;
const COLUMN_TYPES: [&str; 5] = ["boolean", "date", "integer", "number", "string"];
const COLUMN_FORMATS: [&str; 8] = ["byte", "date", "date-time", "double", "float", "int32", "int64", "password"];

pub(super) fn validate(spec: Cursor<'_>, old: Option<&Value>) {
    let versions = spec.field("versions");
    let mut names = HashSet::new();
    for version in versions.each() {
        version.field("name").is(DNS_1035_LABEL);
        if !names.insert(version.value()["name"].str()) {
            versions.fault_showing(FaultReason::Invalid, &version["name"], "must contain unique version names");
        }
        validate_deprecation(version);
        if !version.has("schema.openAPIV3Schema") {
            version.field("schema.openAPIV3Schema").missing("schemas are required");
        }
    }
    if versions.items().iter().filter(|version| version["storage"].is_true()).count() != 1 {
        versions.fault(FaultReason::Invalid, "must have exactly one version marked as storage version");
    }
    spec.field("version").holding(&versions[0]["name"]).is_empty_or(DNS_1035_LABEL);

    each_setting(spec, "schema", "validation", |validation, versions| {
        let has_status = versions.iter().any(|version| version.has("subresources.status"));
        if let Some(root) = validation.field("openAPIV3Schema").present() {
            schema::validate(root, has_status, old.map_or(&[], |old| old["versions"].items()));
        }
    });
    each_setting(spec, "subresources", "subresources", |subresources, _| {
        subresources.field("scale").present().map(validate_scale);
    });
    each_setting(spec, "additionalPrinterColumns", "additionalPrinterColumns", |columns, _| {
        columns.each().for_each(validate_column);
    });
    each_setting(spec, "selectableFields", "selectableFields", validate_selectable);
}

/// Checks a setting of each version that has it, and passes the versions that it is for. Kubernetes moves one that is the
/// same in all versions to `spec.<shared>`, and blames it there.
fn each_setting(spec: Cursor<'_>, name: &str, shared: &str, check: impl Fn(Cursor<'_>, &[Value])) {
    let versions = spec.field("versions");
    match versions.items() {
        all @ [first, rest @ ..] if rest.iter().all(|version| version[name] == first[name]) => {
            check(spec.field(shared).holding(&first[name]), all);
        }
        _ => versions.each().for_each(|version| check(version.field(name), std::slice::from_ref(&version))),
    }
}

fn validate_deprecation(version: Cursor<'_>) {
    let Some(warning) = version.field("deprecationWarning").present() else { return };
    if warning.check(version["deprecated"].is_true(), "can only be set for deprecated versions") {
        let text = warning.str();
        warning.check(!text.is_empty(), "must not be an empty string");
        warning.check(text.len() <= MAX_WARNING_BYTES, format_args!("must be <= {MAX_WARNING_BYTES} characters long"));
        let is_printable = |letter: char| letter == ' ' || !(letter.is_control() || letter.is_whitespace());
        warning.check(text.chars().all(is_printable), "must only contain printable UTF-8 characters");
    }
}

fn validate_scale(scale: Cursor<'_>) {
    let lies_under = |path: Cursor<'_>, roots: &[&str]| {
        let holds = roots.iter().any(|root| path.str().strip_prefix(root).is_some_and(|rest| rest.starts_with('.')));
        path.check(holds, format_args!("should be a json path under {}", roots.join(" or ")));
    };
    for (name, root) in [("specReplicasPath", ".spec"), ("statusReplicasPath", ".status")] {
        if scale.field(name).required() {
            lies_under(scale.field(name), &[root]);
        }
    }
    if !scale["labelSelectorPath"].is_zero() {
        lies_under(scale.field("labelSelectorPath"), &[".spec", ".status"]);
    }
}

fn validate_column(column: Cursor<'_>) {
    let among = |word: Cursor<'_>, allowed: &[&str]| {
        word.check(
            word.is_zero() || allowed.contains(&word.str()),
            format_args!("must be one of {}", allowed.join(",")),
        )
    };
    column.field("name").required();
    column.field("type").required();
    among(column.field("type"), &COLUMN_TYPES);
    among(column.field("format"), &COLUMN_FORMATS);
    let path = column.field("JSONPath").holding(&column["jsonPath"]);
    let _ = path.required() && path.check(path.str().starts_with('.'), "must be a simple json path starting with .");
}

fn validate_selectable(fields: Cursor<'_>, versions: &[Value]) {
    if fields.is_set() && versions.iter().any(|version| !version.has("schema.openAPIV3Schema")) {
        return fields.fault(FaultReason::Invalid, "may only be set for a version that has a schema");
    }
    let mut seen = HashSet::new();
    for field in fields.each() {
        let path = field.field("jsonPath");
        if path.required() && versions.iter().all(|version| is_selectable(path, version.at("schema.openAPIV3Schema"))) {
            path.unique(&mut seen);
        }
    }
    if seen.len() > MAX_SELECTABLE_FIELDS {
        fields.max_items(MAX_SELECTABLE_FIELDS);
    }
}

/// Whether the path leads anywhere. What is wrong with the place is reported too.
fn is_selectable(path: Cursor<'_>, root: &Value) -> bool {
    let found = if path.str().contains('[') { None } else { schema::follow(root, path.str()) };
    let Some(field) = found else { return path.check(false, "is an invalid path: does not refer to a valid field") };
    path.check(path.str().split('.').nth(1) != Some("metadata"), "must not point to fields in metadata");
    path.check(
        matches!(field["type"].str(), "string" | "boolean" | "integer"),
        "must point to a field of type string, boolean or integer",
    );
    true
}
