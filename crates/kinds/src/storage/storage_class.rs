//! StorageClass.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use roadstead_model::validation::format::QUALIFIED_NAME;
use roadstead_model::{Cursor, Value};

use super::{parameters, validate_provisioner};
use crate::core::node_selector::deprecated_label;
use crate::table::{AGE, Cell, Column};
use crate::{Context, Strategy, Traits};

const DEFAULT_MARKS: [&str; 2] =
    ["storageclass.kubernetes.io/is-default-class", "storageclass.beta.kubernetes.io/is-default-class"];

pub(super) struct StorageClass;

impl Strategy for StorageClass {
    fn traits(&self) -> Traits {
        Traits { returns_deleted: true, ..Traits::DEFAULT }
    }

    fn apply_defaults(&self, class: &mut Value) {
        class.set_default("reclaimPolicy", "Delete");
        class.set_default("volumeBindingMode", "Immediate");
    }

    fn validate(&self, class: Cursor<'_>, _: Option<&Value>, _: &Context<'_>) {
        validate_provisioner(class.field("provisioner"));
        parameters::validate(class.field("parameters"));
        let policy = class.field("reclaimPolicy");
        if !policy.is_zero() {
            policy.one_of(&["Delete", "Retain"]);
        }
        class.field("volumeBindingMode").one_of(&["Immediate", "WaitForFirstConsumer"]);
        // Kubernetes refuses an empty term as a duplicate.
        let mut seen = HashSet::from([BTreeMap::new()]);
        for term in class.field("allowedTopologies").each() {
            let expressions = term.field("matchLabelExpressions");
            validate_topology(expressions);
            if !seen.insert(meaning(&term.value()["matchLabelExpressions"])) {
                expressions.holding(&"".into()).duplicate();
            }
        }
    }

    fn validate_update(&self, class: Cursor<'_>, old: &Value, _: &Context<'_>) {
        for name in ["parameters", "provisioner", "reclaimPolicy"].into_iter().filter(|it| class[*it] != old[*it]) {
            class.field(name).forbidden(format_args!("updates to {name} are forbidden."));
        }
        class.immutable(old, &["volumeBindingMode"]);
    }

    fn columns(&self) -> &[Column] {
        const COLUMNS: &[Column] = &[
            Column::new(
                "Name",
                "string",
                "name",
                0,
                "The class's name, and whether it is the default.",
                Cell::Of(name),
            ),
            Column::text("Provisioner", "What makes its volumes.", Cell::Text("provisioner")),
            Column::text("ReclaimPolicy", "What becomes of a released volume.", Cell::Text("reclaimPolicy")),
            Column::text("VolumeBindingMode", "When a claim gets its volume.", Cell::Text("volumeBindingMode")),
            Column::text("AllowVolumeExpansion", "Whether its volumes can grow.", Cell::Flag("allowVolumeExpansion")),
            AGE,
        ];
        COLUMNS
    }
}

fn validate_topology(expressions: Cursor<'_>) {
    let mut keys = HashSet::new();
    for expression in expressions.each() {
        let key = expression.field("key");
        let values = expression.field("values");
        values.required();
        let mut seen = HashSet::new();
        for value in values.each() {
            value.unique(&mut seen);
        }
        key.is(QUALIFIED_NAME);
        key.unique(&mut keys);
        if let Some(advice) = deprecated_label(key.str()) {
            key.warn(advice);
        }
    }
}

/// What a term selects, whatever the order in which it is written.
fn meaning(expressions: &Value) -> BTreeMap<&str, BTreeSet<&str>> {
    expressions.items().iter().map(|it| (it["key"].str(), it["values"].strs().collect())).collect()
}

fn name(class: &Value) -> Value {
    let is_default = DEFAULT_MARKS.iter().any(|mark| class.annotation(mark) == Some("true"));
    format!("{}{}", class.name(), if is_default { " (default)" } else { "" }).into()
}
