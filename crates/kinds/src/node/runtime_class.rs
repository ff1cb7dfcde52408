//! RuntimeClass.

use std::collections::HashSet;

use roadstead_model::validation::format::DNS_LABEL;
use roadstead_model::validation::meta;
use roadstead_model::{Cursor, Value};

use crate::core::{resources, tolerations};
use crate::table::{AGE, Cell, Column, NAME};
use crate::{Context, Strategy, Traits};

pub(super) struct RuntimeClass;

impl Strategy for RuntimeClass {
    fn traits(&self) -> Traits {
        Traits { create_on_update: true, unconditional_update: false, strict_finalizers: false, ..Traits::DEFAULT }
    }

    fn validate(&self, class: Cursor<'_>, _: Option<&Value>, _: &Context<'_>) {
        class.field("handler").is(DNS_LABEL);
        // Kubernetes checks the overhead as a container's limits, and blames it under that name.
        let limits = class.field("overhead.limits");
        for (name, amount) in limits.holding(class.at("overhead.podFixed")).each_entry() {
            resources::validate_container_name(amount, name);
            resources::validate_amount(amount, name);
        }
        meta::labels(class.field("scheduling.nodeSelector"));
        let list = class.field("scheduling.tolerations");
        tolerations::validate(list);
        let mut seen = HashSet::new();
        for toleration in list.each() {
            if !seen.insert(["key", "operator", "value", "effect"].map(|name| toleration.value()[name].str())) {
                toleration.duplicate();
            }
        }
    }

    fn validate_update(&self, class: Cursor<'_>, old: &Value, _: &Context<'_>) {
        class.immutable(old, &["handler"]);
    }

    fn columns(&self) -> &[Column] {
        const COLUMNS: &[Column] =
            &[NAME, Column::text("Handler", "The container runtime's name for it.", Cell::Text("handler")), AGE];
        COLUMNS
    }
}
