//! PropagationPlan: the request that `roadstead plan` sends.

use roadstead_model::validation::format::DNS_LABEL;
use roadstead_model::{Cursor, Value};

use crate::roadstead::API_VERSION;
use crate::roadstead::reference::validate_reference;
use crate::{CompiledKind, Context, Strategy};

/// How many objects a plan may apply, and how many it may delete. A change set takes no more.
pub const MAX_OBJECTS: usize = 10_000;

/// The most bytes that the body of a PropagationPlan may have, which is as much as that of a ChangeRequest.
pub const MAX_REQUEST_BYTES: usize = 64 << 20;

const MAX_MANAGER_BYTES: usize = 128;
const MAX_SELECTOR_BYTES: usize = 64 << 10;

/// The kind PropagationPlan.
pub const KIND: CompiledKind = CompiledKind {
    api_version: API_VERSION,
    kind: "PropagationPlan",
    plural: "propagationplans",
    short_names: &[],
    namespaced: false,
    schema: include_str!("plan.yaml"),
    strategy: &PropagationPlan,
};

struct PropagationPlan;

impl Strategy for PropagationPlan {
    fn apply_defaults(&self, plan: &mut Value) {
        plan.set_default("spec.namespace", "default");
    }

    fn validate(&self, plan: Cursor<'_>, _: Option<&Value>, _: &Context<'_>) {
        plan.field("spec.namespace").is(DNS_LABEL);
        plan.field("spec.fieldManager").max_bytes(MAX_MANAGER_BYTES);
        plan.field("spec.clusters").max_bytes(MAX_SELECTOR_BYTES);
        let deleted = plan.field("spec.deleted");
        if deleted.max_items(MAX_OBJECTS) {
            deleted.each().for_each(validate_reference);
        }

        let objects = plan.field("spec.objects");
        if (plan.at("spec.all").is_true() || !deleted.is_zero() || objects.required()) && objects.max_items(MAX_OBJECTS)
        {
            for object in objects.each() {
                for field in ["apiVersion", "kind", "metadata.name"] {
                    object.field(field).required();
                }
            }
        }
    }
}
