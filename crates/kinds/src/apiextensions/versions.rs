//! A CRD's versions, with their subresources, columns and selectable fields.

use std::collections::HashSet;

use roadstead_model::cel::StoredExpressions;
use roadstead_model::validation::format::DNS_1035_LABEL;
use roadstead_model::{Cursor, FaultReason, Path, Value};

use super::names::has_format;
use super::schema;

const MAX_SELECTABLE_FIELDS: usize = 8;
const MAX_WARNING_BYTES: usize = 256;
const COLUMN_TYPES: [&str; 5] = ["boolean", "date", "integer", "number", "string"];
const COLUMN_FORMATS: [&str; 8] = ["byte", "date", "date-time", "double", "float", "int32", "int64", "password"];

pub(super) fn validate(spec: Cursor<'_>) {
    let versions = spec.field("versions");
    for version in versions.each().filter(|version| !version.has("schema.openAPIV3Schema")) {
        version.field("schema.openAPIV3Schema").missing("");
    }
    let preserves = spec.field("preserveUnknownFields");
    if preserves.is_true() && versions.items().iter().any(|it| schema::has_defaults(it.at("schema.openAPIV3Schema"))) {
        preserves.invalid("must be false in order to use defaults in the schema");
    }
    for version in versions.each() {
        has_format(version.field("name"), DNS_1035_LABEL);
        validate_deprecation(version);
    }

    // Kubernetes shows the versions whole, schemas and all.
    let names: Vec<_> = versions.items().iter().map(|version| version["name"].str()).collect();
    let refuse = |rule| versions.fault_showing(FaultReason::Invalid, &names.iter().copied().collect(), rule);
    if names.iter().collect::<HashSet<_>>().len() < names.len() {
        refuse("must contain unique version names");
    }
    if versions.items().iter().filter(|version| version["storage"].is_true()).count() != 1 {
        refuse("must have exactly one version marked as storage version");
    }
    if !versions[0]["name"].is_zero() {
        has_format(spec.field("version").holding(&versions[0]["name"]), DNS_1035_LABEL);
    }
}

/// Validates the versions' schemas, subresources, columns and selectable fields.
pub(super) fn validate_settings(spec: Cursor<'_>, old: Option<&Value>) {
    let spared = StoredExpressions::of(old, spec.features());
    each_setting(spec, "schema", "validation", |validation, versions| {
        let has_status = versions.iter().any(|version| version.has("subresources.status"));
        if let Some(root) = validation.field("openAPIV3Schema").present() {
            let was_sent_empty = |keyword: &str| {
                let all = spec.field("versions");
                let mut these =
                    all.each().filter(|it| versions.as_ptr_range().contains(&std::ptr::from_ref(it.value())));
                these.any(|version| version.field("schema.openAPIV3Schema").field(keyword).was_sent_empty())
            };
            schema::validate_empty_keywords(root, has_status, was_sent_empty);
            schema::validate(root, has_status, old.map_or(&[], |old| old["versions"].items()), &spared);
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

/// Calls `check` on a setting of each version that has it, with the versions that it is for. Kubernetes moves a setting
/// that is the same in all versions to `spec.<shared>`, and reports its errors there.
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
        let is_unprintable = |letter: char| letter != ' ' && (letter.is_control() || letter.is_whitespace());
        if let Some(index) = text.find(is_unprintable) {
            warning.invalid(format_args!(
                "must only contain printable UTF-8 characters; non-printable character found at index {index}"
            ));
        }
    }
}

fn validate_scale(scale: Cursor<'_>) {
    let lies_under = |path: Cursor<'_>, roots: &[&str], rule: &str| {
        let holds = roots.iter().any(|root| path.str().starts_with(root));
        is_simple_path(path) && path.check(holds, format_args!("should be a json path under {rule}"))
    };
    let spec = scale.field("specReplicasPath");
    let status = scale.field("statusReplicasPath");
    if spec.required() {
        lies_under(spec, &[".spec."], ".spec");
    }
    if status.required() {
        lies_under(status, &[".status."], ".status");
    }
    if !scale["labelSelectorPath"].is_zero() {
        lies_under(scale.field("labelSelectorPath"), &[".spec.", ".status."], "either .spec or .status");
    }
}

fn is_simple_path(path: Cursor<'_>) -> bool {
    path.check(path.str().starts_with('.'), "must be a simple json path starting with .")
}

fn validate_column(column: Cursor<'_>) {
    let among = |word: Cursor<'_>, allowed: &[&str]| {
        word.check(
            word.is_zero() || allowed.contains(&word.str()),
            format_args!("must be one of {}", allowed.join(",")),
        )
    };
    column.field("name").required();
    column.field("type").needed(format_args!("must be one of {}", COLUMN_TYPES.join(",")));
    among(column.field("type"), &COLUMN_TYPES);
    among(column.field("format"), &COLUMN_FORMATS);
    let path = column.field("JSONPath").holding(&column["jsonPath"]);
    if path.required() {
        is_simple_path(path);
    }
}

fn validate_selectable(fields: Cursor<'_>, versions: &[Value]) {
    if fields.is_set() && versions.iter().any(|version| !version.has("schema.openAPIV3Schema")) {
        let condition = match fields.path() {
            Path::Field(Path::Index(..), _) => "`version.schema.openAPIV3Schema` is not included",
            _ => "validations.schema is included",
        };
        return fields.invalid_showing("", format_args!("may only be set when {condition}"));
    }
    let mut seen = HashSet::new();
    for field in fields.each() {
        let path = field.field("jsonPath");
        if path.required() && versions.iter().all(|version| is_selectable(path, version.at("schema.openAPIV3Schema"))) {
            path.unique(&mut seen);
        }
    }
    if seen.len() > MAX_SELECTABLE_FIELDS {
        let rule = format_args!("must have at most {MAX_SELECTABLE_FIELDS} items");
        fields.fault_showing(FaultReason::TooMany, &seen.len().into(), rule);
    }
}

/// Whether the path names a field of the schema. It also reports a field that may not be selected on.
fn is_selectable(path: Cursor<'_>, root: &Value) -> bool {
    let found = if path.str().contains('[') { None } else { schema::follow(root, path.str()) };
    let Some(field) = found else {
        return path.check(false, format_args!("is an invalid path: {}", why_unselectable(path.str(), root)));
    };
    path.check(path.str().split('.').nth(1) != Some("metadata"), "must not point to fields in metadata");
    path.check(
        matches!(field["type"].str(), "string" | "boolean" | "integer"),
        "must point to a field of type string, boolean or integer. Enum string fields and strings with formats are allowed.",
    );
    true
}

/// The message for the first step of the path that is wrong.
fn why_unselectable(path: &str, root: &Value) -> String {
    let first_word = path.split(['.', '[']).next().unwrap_or_default();
    let leads_somewhere = |start| schema::follow(root, start).is_some();
    if !first_word.is_empty() {
        format!("expected [ or . but got: {first_word}")
    } else if path.split_once('[').is_some_and(|(start, _)| leads_somewhere(start)) {
        "array notation is not allowed".into()
    } else if path.strip_suffix('.').is_some_and(leads_somewhere) {
        "unexpected end of JSON path".into()
    } else {
        "does not refer to a valid field".into()
    }
}
