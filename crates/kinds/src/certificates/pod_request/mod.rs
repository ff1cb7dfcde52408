//! PodCertificateRequest: a kubelet asks a signer for the certificate of one pod.

mod beta;
mod key;
mod pss;
mod status;
#[cfg(test)]
mod tests;

use roadstead_model::validation::format::{DNS_SUBDOMAIN, QUALIFIED_NAME};
use roadstead_model::{Cursor, Value};

pub(super) use self::beta::BetaPodRequest;
use super::signing_request::validate_signer;
use crate::strategy::keep_metadata;
use crate::table::{self, Cell, Column, NAME};
use crate::{Context, Selectable, Strategy, Traits};

const HOUR: i64 = 3600;
const DAY: i64 = 24 * HOUR;

const MAX_UID_BYTES: usize = 128;
const MAX_ANNOTATION_BYTES: usize = 256 * 1024;

const COLUMNS: &[Column] = &[
    NAME,
    Column::text("PodName", "The pod that is to have the certificate.", Cell::Text("spec.podName")),
    Column::text("ServiceAccountName", "The account of the pod.", Cell::Text("spec.serviceAccountName")),
    Column::text("NodeName", "The node of the pod.", Cell::Text("spec.nodeName")),
    Column::text("SignerName", "Who is to sign it.", Cell::Text("spec.signerName")),
    Column::text("State", "Pending, Issued, Denied or Failed.", Cell::Of(status::summary)),
    Column::text(
        "UnverifiedUserAnnotations",
        "What the pod's author tells the signer.",
        Cell::Of(|request| table::labels(request.at("spec.unverifiedUserAnnotations"))),
    )
    .wide(),
];

const SELECTABLE: &[Selectable] =
    &[Selectable::Text("spec.signerName"), Selectable::Text("spec.podName"), Selectable::Text("spec.nodeName")];

pub(super) struct PodRequest;

impl Strategy for PodRequest {
    fn traits(&self) -> Traits {
        Traits { unconditional_update: false, ..Traits::DEFAULT }
    }

    fn apply_defaults(&self, request: &mut Value) {
        request.set_default("spec.maxExpirationSeconds", DAY);
    }

    fn prepare_create(&self, request: &mut Value, context: &Context<'_>) {
        beta::protect_fields(request, &Value::Null, context);
    }

    fn prepare_update(&self, request: &mut Value, old: &Value, context: &Context<'_>) {
        beta::protect_fields(request, old, context);
    }

    fn prepare_status(&self, request: &mut Value, old: &Value, _: &Context<'_>) {
        keep_metadata(request, old);
    }

    fn validate(&self, request: Cursor<'_>, old: Option<&Value>, _: &Context<'_>) {
        if old.is_some() {
            return;
        }
        let spec = request.field("spec");
        validate_signer(spec.field("signerName"));
        validate_user_annotations(spec.field("unverifiedUserAnnotations"));
        for [name, uid] in [["podName", "podUID"], ["serviceAccountName", "serviceAccountUID"], ["nodeName", "nodeUID"]]
        {
            spec.field(name).is(DNS_SUBDOMAIN);
            let uid = spec.field(uid);
            uid.check(!uid.is_zero(), "must not be empty");
            uid.max_bytes(MAX_UID_BYTES);
        }

        let longest = if is_reserved(spec["signerName"].str()) { DAY } else { 91 * DAY };
        let seconds = spec.field("maxExpirationSeconds");
        let is_in_range = (HOUR..=longest).contains(&seconds.int());
        seconds.check(is_in_range, format_args!("must be in the range [{HOUR}, {longest}]"));

        key::validate(spec.holding(&beta::whole_spec(&request)));
    }

    fn validate_update(&self, request: Cursor<'_>, old: &Value, _: &Context<'_>) {
        request.field("spec").holding(&beta::whole_spec(&request)).unchanged(&beta::whole_spec(old));
    }

    fn validate_status(&self, request: Cursor<'_>, old: &Value, context: &Context<'_>) {
        status::validate(request, old, context.now);
    }

    fn columns(&self) -> &[Column] {
        COLUMNS
    }

    fn selectable(&self) -> &[Selectable] {
        SELECTABLE
    }
}

/// Whether the signer is one of Kubernetes' own.
pub(crate) fn is_reserved(signer: &str) -> bool {
    let domain = signer.split_once('/').map_or(signer, |(domain, _)| domain);
    domain == "kubernetes.io" || domain.ends_with(".kubernetes.io")
}

/// These are like an object's annotations, but each key must have a domain.
pub(crate) fn validate_user_annotations(annotations: Cursor<'_>) {
    let mut bytes = 0;
    for (key, value) in annotations.entries().iter() {
        bytes += key.len() + value.str().len();

        let key = key.to_lowercase();
        if key.is_empty() {
            annotations.missing("");
        } else if annotations.text_is(&key, QUALIFIED_NAME) && !key.contains('/') {
            annotations.invalid_showing(key, r#"must be a domain-prefixed key (such as "acme.io/foo")"#);
        }
    }
    if bytes > MAX_ANNOTATION_BYTES {
        annotations.too_long(MAX_ANNOTATION_BYTES);
    }
}
