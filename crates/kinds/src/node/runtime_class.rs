//! RuntimeClass.

use std::collections::HashSet;

use roadstead_model::validation::format::DNS_LABEL;
use roadstead_model::validation::meta;
use roadstead_model::{Cursor, Value};

use crate::core::node_selector::deprecated_label;
use crate::core::{pod, tolerations};
use crate::table::{AGE, Cell, Column, NAME};
use crate::{Context, Strategy, Traits};

pub(super) struct RuntimeClass;

impl Strategy for RuntimeClass {
    fn traits(&self) -> Traits {
        Traits { create_on_update: true, unconditional_update: false, strict_finalizers: false, ..Traits::DEFAULT }
    }

    fn validate(&self, class: Cursor<'_>, _: Option<&Value>, _: &Context<'_>) {
        class.field("handler").is(DNS_LABEL);
        pod::validate_overhead(class.field("overhead").holding(class.at("overhead.podFixed")));
        let selector = class.field("scheduling.nodeSelector");
        meta::labels(selector);
        selector.entries().keys().filter_map(deprecated_label).for_each(|advice| selector.warn(advice));
        let list = class.field("scheduling.tolerations");
        // Kubernetes repeats the list's name in these paths.
        tolerations::validate(list.field("tolerations").holding(&list));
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
