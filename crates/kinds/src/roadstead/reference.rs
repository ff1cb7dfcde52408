//! The rules for a `target`, which names objects by their `apiVersion` and `kind`.

use roadstead_model::Cursor;
use roadstead_model::validation::format::{DNS_LABEL, PATH_SEGMENT};

/// Validates a reference to all the objects of a kind, in one namespace or in all.
pub fn validate_kind(target: Cursor<'_>) {
    target.field("apiVersion").required();
    target.field("kind").required();
    target.field("namespace").is_empty_or(DNS_LABEL);
}

/// Validates a reference to one object.
pub fn validate_reference(target: Cursor<'_>) {
    validate_kind(target);
    let name = target.field("name");
    if name.required() && name.max_bytes(1024) {
        name.is(PATH_SEGMENT);
    }
}
