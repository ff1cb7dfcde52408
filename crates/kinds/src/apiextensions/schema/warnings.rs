//! Warnings about what a schema says to no effect, or to one that its author is unlikely to expect.

use std::collections::BTreeSet;

use roadstead_model::structural::is_checked_format;
use roadstead_model::{Cursor, Features, Release, Value};

use super::LIST_TYPE;

/// Gives the warnings about a schema, except those that a `stored` one would draw too.
pub(super) fn warn<'a>(root: Cursor<'_>, stored: impl Iterator<Item = &'a Value>) {
    let mut warnings = all(&root, root.features());
    if !warnings.is_empty() {
        for known in stored.flat_map(|schema| all(schema, root.features())) {
            warnings.remove(&known);
        }
    }
    warnings.iter().for_each(|warning| root.report().warn(warning));
}

fn all(root: &Value, features: Features) -> BTreeSet<String> {
    let mut found = BTreeSet::new();
    super::any(root, &mut |schema| {
        found.extend(about_format(schema, features));
        found.extend(about_set(schema, features));
        false
    });
    found
}

fn about_format(schema: &Value, features: Features) -> Option<String> {
    let (format, kind) = (schema["format"].as_str()?, schema["type"].str());
    let is_looked_at = kind == "string" || features.since(Release::V1_36);
    let is_unknown = is_looked_at && !is_checked_format(format, kind, features.release());
    is_unknown.then(|| format!("unrecognized format {format:?}"))
}

fn about_set(schema: &Value, features: Features) -> Option<String> {
    let kind = schema.at("items.type").str();
    let is_unsupported = schema[LIST_TYPE] == "set" && matches!(kind, "array" | "object");
    (is_unsupported && features.since(Release::V1_37)).then(|| {
        format!(
            "{LIST_TYPE}: set for items of type {kind:?} is not supported by server-side apply or CEL validation rules"
        )
    })
}
