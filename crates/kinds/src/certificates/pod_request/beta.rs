//! PodCertificateRequest in v1beta1, which can give a bare public key and a proof of possession in place of a PKCS #10
//! request. v1 has no fields for those two, so it stores them in annotations.

use roadstead_model::Value;

use super::{COLUMNS, PodRequest, SELECTABLE};
use crate::table::Column;
use crate::{Context, Selectable, Strategy, View};

/// Each field of the spec that v1 lacks, and its annotation.
const FIELDS: [(&str, &str); 2] =
    [("pkixPublicKey", "roadstead.dev/pkix-public-key"), ("proofOfPossession", "roadstead.dev/proof-of-possession")];

pub(in crate::certificates) struct BetaPodRequest;

impl Strategy for BetaPodRequest {
    fn apply_defaults(&self, request: &mut Value) {
        PodRequest.apply_defaults(request);
    }

    fn columns(&self) -> &[Column] {
        COLUMNS
    }

    fn selectable(&self) -> &[Selectable] {
        SELECTABLE
    }

    fn view(&self) -> Option<&View> {
        Some(&View { group: "certificates.k8s.io", version: "v1", to_stored, from_stored })
    }
}

fn to_stored(request: &mut Value) {
    for (field, annotation) in FIELDS {
        let value = request.entry("spec").take(field);
        set_annotation(request, annotation, value.str());
    }
}

fn from_stored(request: &mut Value) {
    for (field, annotation) in FIELDS {
        if let Some(value) = request.remove_annotation(annotation) {
            request.entry("spec").set(field, value);
        }
    }
}

/// Undoes what a write through v1 does to the annotations. They are part of the spec, which is immutable.
pub(super) fn protect_fields(request: &mut Value, old: &Value, context: &Context<'_>) {
    if context.version.version != "v1" {
        return;
    }
    for (_, annotation) in FIELDS {
        set_annotation(request, annotation, old.annotation(annotation).unwrap_or_default());
    }
}

/// The spec of a stored request, with the fields of both versions.
pub(super) fn whole_spec(request: &Value) -> Value {
    let mut spec = request["spec"].clone();
    for (field, annotation) in FIELDS {
        if let Some(value) = request.annotation(annotation) {
            spec.set(field, value);
        }
    }
    spec
}

fn set_annotation(request: &mut Value, key: &str, value: &str) {
    if value.is_empty() {
        request.remove_annotation(key);
    } else {
        request.set_annotation(key, value);
    }
}
