//! What may change about a claim.

use roadstead_model::{Cursor, Value};

use super::CLASS_ANNOTATION;

const SIZE: &str = "resources.requests.storage";

pub(super) fn validate(claim: Cursor<'_>, old: &Value) {
    let spec = claim.field("spec");
    let old_spec = &old["spec"];
    let mut allowed = old_spec.clone();
    let mut allow = |path| allowed.copy_from(&spec, path);
    if old_spec["volumeName"].is_zero() {
        allow("volumeName");
    }
    if may_name_class(claim, old) {
        allow("storageClassName");
    }
    if claim.at("status.phase") == "Bound" {
        allow("volumeAttributesClassName");
        if spec.has("resources.requests") {
            allow(SIZE);
        }
    }
    if !crate::equality::same(&spec, &allowed) {
        spec.forbidden(
            "spec is immutable after creation except resources.requests and volumeAttributesClassName for bound claims",
        );
    }

    // A claim may ask for less, as that is how one recovers from a failed expansion.
    let size = spec.field(SIZE);
    if size.quantity() < old_spec.at(SIZE).quantity() && size.quantity() <= old.at("status.capacity.storage").quantity()
    {
        size.forbidden("field can not be less than status.capacity");
    }
    claim.field("volumeMode").holding(&spec["volumeMode"]).unchanged(&old_spec["volumeMode"]);
    let attributes = spec.field("volumeAttributesClassName");
    let is_cleared = attributes.is_zero() && *attributes != old_spec["volumeAttributesClassName"];
    if is_cleared && old.has("status.currentVolumeAttributesClassName") {
        let cleared = if attributes.is_null() { "nil" } else { "empty string" };
        attributes.forbidden(format_args!(
            "update to {cleared} is forbidden when status.currentVolumeAttributesClassName is not nil"
        ));
    }
}

/// Whether `storageClassName` may be set late: a claim without one may take any class, or the one in its annotation.
/// That annotation can go at the same moment, and is otherwise fixed.
fn may_name_class(claim: Cursor<'_>, old: &Value) -> bool {
    let annotated = claim.annotation(CLASS_ANNOTATION);
    let was_annotated = old.annotation(CLASS_ANNOTATION);
    let named = claim.at("spec.storageClassName").as_str();
    let may =
        !old.has("spec.storageClassName") && named.is_some() && (was_annotated.is_none() || was_annotated == named);
    if !(may && annotated.is_none()) {
        let annotations = claim.field("metadata.annotations");
        let now = annotated.unwrap_or_default().into();
        annotations.field(CLASS_ANNOTATION).holding(&now).unchanged(&was_annotated.unwrap_or_default().into());
    }
    may
}
