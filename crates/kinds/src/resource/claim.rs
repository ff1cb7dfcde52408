//! ResourceClaim.

use roadstead_model::{Cursor, Value};

use super::{claim_spec, claim_status};
use crate::strategy::keep_metadata;
use crate::table::{self, AGE, Cell, Column, NAME};
use crate::{Context, Strategy, Traits};

pub(super) struct Claim;

impl Strategy for Claim {
    fn traits(&self) -> Traits {
        Traits { returns_deleted: true, ..Traits::DEFAULT }
    }

    fn apply_defaults(&self, claim: &mut Value) {
        claim.at_mut("spec").map(claim_spec::apply_defaults);
        claim_status::apply_defaults(claim);
    }

    fn prepare_create(&self, claim: &mut Value, context: &Context<'_>) {
        claim_spec::drop_disabled(claim.entry("spec"), &Value::Null, context.features);
    }

    fn prepare_update(&self, claim: &mut Value, old: &Value, context: &Context<'_>) {
        claim_spec::drop_disabled(claim.entry("spec"), &old["spec"], context.features);
    }

    fn prepare_status(&self, claim: &mut Value, old: &Value, _: &Context<'_>) {
        keep_metadata(claim, old);
        claim_status::prepare(claim, old);
    }

    fn validate(&self, claim: Cursor<'_>, old: Option<&Value>, _: &Context<'_>) {
        claim_spec::validate(claim.field("spec"), old.is_some());
    }

    fn validate_in_namespace(&self, claim: Cursor<'_>, old: Option<&Value>, namespace: &dyn Fn() -> Value) {
        super::admin_access::validate(claim, old, &namespace());
    }

    fn validate_update(&self, claim: Cursor<'_>, old: &Value, _: &Context<'_>) {
        claim.immutable(old, &["spec"]);
    }

    fn validate_status(&self, claim: Cursor<'_>, old: &Value, _: &Context<'_>) {
        claim_status::validate(claim, old);
    }

    fn columns(&self) -> &[Column] {
        const COLUMNS: &[Column] = &[NAME, Column::text("State", "How far it has come.", Cell::Of(state)), AGE];
        COLUMNS
    }
}

fn state(claim: &Value) -> Value {
    let allocated = claim.has("status.allocation");
    let states = [
        ("deleted", claim.is_deleting()),
        ("allocated", allocated),
        ("reserved", allocated && !claim.at("status.reservedFor").is_zero()),
    ];
    table::or(&table::join(states.iter().filter(|state| state.1).map(|state| state.0)), "pending")
}
