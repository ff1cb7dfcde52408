//! CSIStorageCapacity.

use roadstead_model::validation::format::DNS_SUBDOMAIN;
use roadstead_model::validation::meta;
use roadstead_model::{Cursor, Value};

use crate::{Context, Strategy, Traits};

pub(super) struct CsiStorageCapacity;

impl Strategy for CsiStorageCapacity {
    fn traits(&self) -> Traits {
        Traits { unconditional_update: false, ..Traits::DEFAULT }
    }

    fn validate(&self, capacity: Cursor<'_>, _: Option<&Value>, _: &Context<'_>) {
        meta::label_selector(capacity.field("nodeTopology"));
        capacity.field("storageClassName").is(DNS_SUBDOMAIN);
        let amount = capacity.field("capacity");
        amount.check(!amount.quantity().is_negative(), "must be greater than or equal to 0");
    }

    fn validate_update(&self, capacity: Cursor<'_>, old: &Value, _: &Context<'_>) {
        capacity.immutable(old, &["nodeTopology", "storageClassName"]);
    }
}
