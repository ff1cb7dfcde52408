//! ResourceClaimTemplate.

use roadstead_model::validation::meta;
use roadstead_model::{Cursor, Value};

use super::claim_spec;
use crate::table::{AGE, Column, NAME};
use crate::{Context, Strategy, Traits};

pub(super) struct ClaimTemplate;

impl Strategy for ClaimTemplate {
    fn traits(&self) -> Traits {
        Traits { returns_deleted: true, ..Traits::DEFAULT }
    }

    fn apply_defaults(&self, template: &mut Value) {
        template.at_mut("spec.spec").map(claim_spec::apply_defaults);
    }

    fn prepare_create(&self, template: &mut Value, context: &Context<'_>) {
        claim_spec::drop_disabled(template.entry("spec.spec"), &Value::Null, context.features);
    }

    fn prepare_update(&self, template: &mut Value, old: &Value, context: &Context<'_>) {
        claim_spec::drop_disabled(template.entry("spec.spec"), old.at("spec.spec"), context.features);
    }

    fn validate(&self, template: Cursor<'_>, old: Option<&Value>, _: &Context<'_>) {
        let metadata = template.field("spec.metadata");
        meta::no_empty_lists(metadata);
        meta::labels(metadata.field("labels"));
        meta::annotations(metadata.field("annotations"));
        for (name, _) in metadata.entries().iter().filter(|(_, value)| !value.is_zero()) {
            if !matches!(name, "labels" | "annotations") {
                // Kubernetes derives the path from the name of its Go field.
                metadata.field(if name == "uid" { "uID" } else { name }).forbidden("cannot be set");
            }
        }
        claim_spec::validate(template.field("spec.spec"), old.is_some());
    }

    fn validate_in_namespace(&self, template: Cursor<'_>, old: Option<&Value>, namespace: &dyn Fn() -> Value) {
        super::admin_access::validate(template, old, &namespace());
    }

    fn validate_update(&self, template: Cursor<'_>, old: &Value, _: &Context<'_>) {
        template.immutable(old, &["spec"]);
    }

    fn columns(&self) -> &[Column] {
        const COLUMNS: &[Column] = &[NAME, AGE];
        COLUMNS
    }
}
