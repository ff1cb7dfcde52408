//! Lease.

use roadstead_model::{Cursor, Value};

use crate::phrases::ABOVE_0;
use crate::table::{AGE, Cell, Column, NAME};
use crate::{Context, Strategy, Traits};

pub(super) struct Lease;

impl Strategy for Lease {
    fn traits(&self) -> Traits {
        Traits { create_on_update: true, unconditional_update: false, strict_finalizers: false, ..Traits::DEFAULT }
    }

    fn validate(&self, lease: Cursor<'_>, _: Option<&Value>, _: &Context<'_>) {
        lease.field("spec.leaseDurationSeconds").positive(ABOVE_0);
        lease.field("spec.leaseTransitions").at_least(0);
    }

    fn columns(&self) -> &[Column] {
        const COLUMNS: &[Column] =
            &[NAME, Column::text("Holder", "Who holds it.", Cell::Text("spec.holderIdentity")), AGE];
        COLUMNS
    }
}
