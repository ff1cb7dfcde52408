//! The annotation of kubectl's client-side apply, which lets a user move to server-side apply and back without conflicts.

use super::changes::{Changes, claimed};
use super::set::FieldSet;
use super::{Writer, check, step};
use crate::validation::meta::MAX_ANNOTATION_BYTES;
use crate::{Value, json};

/// The only manager whose applies take the annotation into account.
pub(super) const MANAGER: &str = "kubectl";

const ANNOTATION: &str = "kubectl.kubernetes.io/last-applied-configuration";

pub(super) fn is_on(object: &Value) -> bool {
    object.annotation(ANNOTATION).is_some_and(|text| !text.is_empty())
}

/// The annotation that kubectl would have written for `applied`.
pub(super) fn text_of(applied: &Value) -> String {
    let mut applied = applied.clone();
    applied.remove_annotation(ANNOTATION);
    format!("{}\n", step::go_json(&applied))
}

/// Rewrites the annotation if the object still has it, or drops it where it would make the object invalid.
pub(super) fn refresh(object: &mut Value, text: &str) {
    if is_on(object) {
        object.set_annotation(ANNOTATION, text);
        let annotations = object.at("metadata.annotations").entries();
        if annotations.iter().map(|(key, value)| key.len() + value.str().len()).sum::<usize>() > MAX_ANNOTATION_BYTES {
            object.remove_annotation(ANNOTATION);
        }
    }
}

/// The fields that are still as the last client-side apply left them.
pub(super) fn unchanged_fields(writer: &Writer<'_>, live: &Value) -> FieldSet {
    let text = live.annotation(ANNOTATION).unwrap_or_default();
    let last = json::parse(text.as_bytes()).map(|parsed| parsed.value).unwrap_or_default();
    if last["apiVersion"] != writer.api_version || check::check_mergeable(writer.shape, &last).is_err() {
        return FieldSet::default();
    }
    let since = Changes::between(writer.shape, &last, live);
    let mut fields = claimed(writer.shape, &last);
    fields.subtract(&since.written);
    fields.subtract(&since.removed);
    fields
}
