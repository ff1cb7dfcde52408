//! CSIStorageCapacity.

use roadstead_model::validation::format::DNS_SUBDOMAIN;
use roadstead_model::validation::meta;
use roadstead_model::{Cursor, Value};

use crate::core::node_selector::deprecated_label;
use crate::{Context, Strategy, Traits};

pub(super) struct CsiStorageCapacity;

impl Strategy for CsiStorageCapacity {
    fn traits(&self) -> Traits {
        Traits { unconditional_update: false, ..Traits::DEFAULT }
    }

    fn validate(&self, capacity: Cursor<'_>, _: Option<&Value>, _: &Context<'_>) {
        let topology = capacity.field("nodeTopology");
        meta::label_selector(topology);
        for expression in topology.field("matchExpressions").each() {
            let key = expression.field("key");
            if let Some(advice) = deprecated_label(key.str()) {
                key.warn(format_args!("{} is {advice}", key.str()));
            }
        }
        for key in topology["matchLabels"].entries().keys() {
            if let Some(advice) = deprecated_label(key) {
                topology.field("matchLabels").field(key).warn(advice);
            }
        }
        capacity.field("storageClassName").is(DNS_SUBDOMAIN);
        let amount = capacity.field("capacity");
        amount.check(!amount.quantity().is_negative(), "must be greater than or equal to 0");
    }

    fn validate_update(&self, capacity: Cursor<'_>, old: &Value, _: &Context<'_>) {
        capacity.immutable(old, &["nodeTopology", "storageClassName"]);
    }
}
