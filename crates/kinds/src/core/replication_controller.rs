//! ReplicationController.

use roadstead_model::{Cursor, Features, Selector, Value};

use super::pod::template;
use crate::apps::replica_set::{CURRENT, DESIRED, READY};
use crate::table::{self, AGE, Cell, Column, NAME};
use crate::workload::{self, CONTAINERS, IMAGES, TEMPLATE};
use crate::{Context, Scale, ScaleSelector, Selectable, Strategy, Traits};

pub(super) struct ReplicationController;

impl Strategy for ReplicationController {
    fn traits(&self) -> Traits {
        Traits { generation: true, orphans_by_default: true, ..Traits::DEFAULT }
    }

    fn apply_defaults(&self, controller: &mut Value) {
        controller.set_default("spec.replicas", 1);
        workload::default_labels(controller);
        if controller.at("spec.selector").is_zero() {
            controller.set("spec.selector", controller.at(TEMPLATE).labels().clone());
        }
        controller.at_mut(TEMPLATE).into_iter().for_each(template::apply_defaults);
    }

    fn apply_gated_defaults(&self, controller: &mut Value, features: Features) {
        workload::default_gated_template(controller, features);
    }

    fn prepare_create(&self, controller: &mut Value, context: &Context<'_>) {
        workload::prepare_template(controller, None, context.features);
    }

    fn prepare_update(&self, controller: &mut Value, old: &Value, context: &Context<'_>) {
        workload::prepare_template(controller, Some(old), context.features);
    }

    fn validate(&self, controller: Cursor<'_>, old: Option<&Value>, context: &Context<'_>) {
        let spec = controller.field("spec");
        workload::warn_of_name(controller, old);
        workload::not_negative(spec, &["replicas", "minReadySeconds"]);
        spec.field("selector").required();
        if spec.field("template").required_set() {
            workload::matches_template(spec, &Selector::from_labels(&spec["selector"]));
            workload::validate_lasting_template("ReplicationController", spec, old, context);
        }
    }

    fn validate_status(&self, controller: Cursor<'_>, _: &Value, _: &Context<'_>) {
        workload::validate_replica_counts(controller.field("status"), &["fullyLabeledReplicas"], "readyReplicas");
    }

    fn scale(&self) -> Option<Scale<'_>> {
        Some(Scale { selector: ScaleSelector::Labels("spec.selector"), ..workload::SCALE })
    }

    fn columns(&self) -> &[Column] {
        const SELECTOR: Column = Column::text(
            "Selector",
            "The labels of its pods.",
            Cell::Of(|controller| table::labels(controller.at("spec.selector"))),
        );
        const COLUMNS: &[Column] = &[NAME, DESIRED, CURRENT, READY, AGE, CONTAINERS, IMAGES, SELECTOR.wide()];
        COLUMNS
    }

    fn selectable(&self) -> &[Selectable] {
        &[Selectable::Computed("status.replicas", |it| it.at("status.replicas").int().to_string().into())]
    }
}
