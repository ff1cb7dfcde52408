//! ReplicaSet.

use roadstead_model::{Cursor, Features, Value};

use crate::core::pod::template;
use crate::table::{AGE, Cell, Column, NAME};
use crate::workload::{self, CONTAINERS, IMAGES, SELECTOR, TEMPLATE};
use crate::{Context, Scale, Strategy, Traits};

pub(crate) const DESIRED: Column = Column::integer("Desired", "How many pods are wanted.", Cell::Int("spec.replicas"));
pub(crate) const CURRENT: Column = Column::integer("Current", "How many pods exist.", Cell::Int("status.replicas"));
pub(crate) const READY: Column =
    Column::integer("Ready", "How many pods are ready.", Cell::Int("status.readyReplicas"));

pub(super) struct ReplicaSet;

impl Strategy for ReplicaSet {
    fn traits(&self) -> Traits {
        Traits { generation: true, ..Traits::DEFAULT }
    }

    fn apply_defaults(&self, set: &mut Value) {
        set.set_default("spec.replicas", 1);
        template::apply_defaults(set.entry(TEMPLATE));
    }

    fn apply_gated_defaults(&self, set: &mut Value, features: Features) {
        workload::default_gated_template(set, features);
    }

    fn prepare_create(&self, set: &mut Value, context: &Context<'_>) {
        workload::prepare_template(set, None, context.features);
    }

    fn prepare_update(&self, set: &mut Value, old: &Value, context: &Context<'_>) {
        workload::prepare_template(set, Some(old), context.features);
    }

    fn validate(&self, set: Cursor<'_>, old: Option<&Value>, context: &Context<'_>) {
        let spec = set.field("spec");
        workload::warn_of_name(set, old);
        workload::not_negative(spec, &["replicas", "minReadySeconds"]);
        if workload::require_selector("deployment", spec) {
            workload::validate_lasting_template("ReplicaSet", spec, old, context);
        }
    }

    fn validate_update(&self, set: Cursor<'_>, old: &Value, _: &Context<'_>) {
        set.immutable(old, &["spec.selector"]);
    }

    fn validate_status(&self, set: Cursor<'_>, _: &Value, _: &Context<'_>) {
        workload::validate_replica_counts(set.field("status"), &["fullyLabeledReplicas"], "readyReplicas");
        set.field("status.terminatingReplicas").at_least(0);
    }

    fn scale(&self) -> Option<Scale<'_>> {
        Some(workload::SCALE)
    }

    fn columns(&self) -> &[Column] {
        const COLUMNS: &[Column] = &[NAME, DESIRED, CURRENT, READY, AGE, CONTAINERS, IMAGES, SELECTOR];
        COLUMNS
    }
}
