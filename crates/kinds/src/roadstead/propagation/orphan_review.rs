//! OrphanReview: the request that `roadstead orphans` sends.

use roadstead_model::validation::format::{DNS_LABEL, PATH_SEGMENT};
use roadstead_model::{Cursor, Value};

use crate::roadstead::API_VERSION;
use crate::{CompiledKind, Context, Strategy};

/// How many orphans one review may delete.
pub const MAX_DELETIONS: usize = 100;

/// The kind OrphanReview.
pub const KIND: CompiledKind = CompiledKind {
    api_version: API_VERSION,
    kind: "OrphanReview",
    plural: "orphanreviews",
    short_names: &[],
    namespaced: false,
    schema: include_str!("orphan_review.yaml"),
    strategy: &OrphanReview,
};

struct OrphanReview;

impl Strategy for OrphanReview {
    fn validate(&self, review: Cursor<'_>, _: Option<&Value>, _: &Context<'_>) {
        review.field("spec.namespace").is_empty_or(DNS_LABEL);
        let deletions = review.field("spec.delete");
        if !deletions.max_items(MAX_DELETIONS) {
            return;
        }
        for orphan in deletions.each() {
            for field in ["cluster", "apiVersion", "kind", "name", "uid"] {
                orphan.field(field).required();
            }
            orphan.field("namespace").is_empty_or(DNS_LABEL);
            orphan.field("name").is_empty_or(PATH_SEGMENT);
        }
    }
}
