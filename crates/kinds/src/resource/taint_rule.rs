//! DeviceTaintRule: a taint that an administrator puts on devices, without touching their drivers' slices.

use roadstead_model::validation::format::DNS_LABEL;
use roadstead_model::validation::meta;
use roadstead_model::{Cursor, Value};

use super::{rules, taints};
use crate::core::volume_source::validate_driver_name;
use crate::strategy::keep_metadata;
use crate::table::{AGE, Cell, Column, NAME};
use crate::{Context, Strategy, Traits};

const MAX_CONDITIONS: usize = 8;

pub(super) struct TaintRule;

impl Strategy for TaintRule {
    fn traits(&self) -> Traits {
        Traits { generation: true, returns_deleted: true, ..Traits::DEFAULT }
    }

    fn prepare_create(&self, rule: &mut Value, context: &Context<'_>) {
        taints::default_time(rule.entry("spec.taint"), context.now);
    }

    fn prepare_update(&self, rule: &mut Value, old: &Value, context: &Context<'_>) {
        // Tolerations count from when the effect began, not from when the rule was only a trial.
        let (taint, before) = (rule.entry("spec.taint"), old.at("spec.taint"));
        if taint["effect"] != before["effect"] && taint["timeAdded"] == before["timeAdded"] {
            taint.take("timeAdded");
        }
        taints::default_time(taint, context.now);
    }

    fn prepare_status(&self, rule: &mut Value, old: &Value, _: &Context<'_>) {
        keep_metadata(rule, old);
    }

    fn validate(&self, rule: Cursor<'_>, _: Option<&Value>, _: &Context<'_>) {
        let selector = rule.field("spec.deviceSelector");
        selector.field("driver").present().map(validate_driver_name);
        selector.field("pool").present().map(rules::pool_name);
        if let Some(device) = selector.field("device").present() {
            device.is(DNS_LABEL);
        }
        taints::validate(rule.field("spec.taint"));
    }

    fn validate_status(&self, rule: Cursor<'_>, _: &Value, _: &Context<'_>) {
        let conditions = rule.field("status.conditions");
        meta::conditions(conditions);
        conditions.max_items(MAX_CONDITIONS);
    }

    fn columns(&self) -> &[Column] {
        const COLUMNS: &[Column] = &[
            NAME,
            Column::text("Key", "The taint's key.", Cell::Text("spec.taint.key")),
            Column::text("Value", "The taint's value.", Cell::Text("spec.taint.value")),
            Column::text("Effect", "What it does to claims that do not tolerate it.", Cell::Text("spec.taint.effect")),
            Column::text("TimeAdded", "Time since the effect began.", Cell::Since("spec.taint.timeAdded")),
            AGE,
        ];
        COLUMNS
    }
}
