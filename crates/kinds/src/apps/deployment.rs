//! Deployment.

use roadstead_model::{Cursor, Features, Value};

use crate::core::pod::template;
use crate::table::{AGE, Cell, Column, NAME};
use crate::workload::{self, CONTAINERS, IMAGES, READY, SELECTOR, TEMPLATE};
use crate::{Context, Scale, Strategy, Traits, equality, int_or_percent};

pub(super) struct Deployment;

impl Strategy for Deployment {
    fn traits(&self) -> Traits {
        Traits { generation: true, status_ignores: &["spec", "metadata.labels"], ..Traits::DEFAULT }
    }

    fn apply_defaults(&self, deployment: &mut Value) {
        let spec = deployment.entry("spec");
        spec.set_default("replicas", 1);
        spec.set_default("revisionHistoryLimit", 10);
        spec.set_default("progressDeadlineSeconds", 600);
        spec.set_default("strategy.type", "RollingUpdate");
        if spec.at("strategy.type") == "RollingUpdate" {
            spec.set_default("strategy.rollingUpdate.maxUnavailable", "25%");
            spec.set_default("strategy.rollingUpdate.maxSurge", "25%");
        }
        template::apply_defaults(deployment.entry(TEMPLATE));
    }

    fn apply_gated_defaults(&self, deployment: &mut Value, features: Features) {
        workload::default_gated_template(deployment, features);
    }

    fn prepare_create(&self, deployment: &mut Value, context: &Context<'_>) {
        workload::prepare_template(deployment, None, context.features);
    }

    fn prepare_update(&self, deployment: &mut Value, old: &Value, context: &Context<'_>) {
        workload::prepare_template(deployment, Some(old), context.features);
    }

    fn validate(&self, deployment: Cursor<'_>, old: Option<&Value>, context: &Context<'_>) {
        let spec = deployment.field("spec");
        workload::warn_of_name(deployment, old);
        workload::not_negative(
            spec,
            &["replicas", "minReadySeconds", "revisionHistoryLimit", "progressDeadlineSeconds"],
        );
        if workload::require_selector("deployment", spec) {
            workload::validate_lasting_template("ReplicaSet", spec, old, context);
        }
        validate_strategy(spec.field("strategy"));
        let deadline = spec.field("progressDeadlineSeconds");
        deadline.check(deadline.int() > spec["minReadySeconds"].int(), "must be greater than minReadySeconds");
    }

    fn validate_update(&self, deployment: Cursor<'_>, old: &Value, _: &Context<'_>) {
        deployment.immutable(old, &["spec.selector"]);
    }

    fn validate_status(&self, deployment: Cursor<'_>, old: &Value, _: &Context<'_>) {
        let status = deployment.field("status");
        workload::validate_replica_counts(status, &["updatedReplicas"], "readyReplicas");
        workload::not_negative(status, &["terminatingReplicas", "unavailableReplicas"]);
        workload::validate_collision_count(status, old);
    }

    /// Annotations count, because the controller copies them to its ReplicaSets.
    fn is_new_generation(&self, deployment: &Value, old: &Value) -> bool {
        ["spec", "metadata.annotations"].into_iter().any(|path| !equality::same(deployment.at(path), old.at(path)))
    }

    fn scale(&self) -> Option<Scale<'_>> {
        Some(workload::SCALE)
    }

    fn columns(&self) -> &[Column] {
        const COLUMNS: &[Column] = &[
            NAME,
            READY,
            Column::text("Up-to-date", "How many pods have the latest template.", Cell::Int("status.updatedReplicas")),
            Column::text("Available", "How many pods are available.", Cell::Int("status.availableReplicas")),
            AGE,
            CONTAINERS,
            IMAGES,
            SELECTOR,
        ];
        COLUMNS
    }
}

fn validate_strategy(strategy: Cursor<'_>) {
    let rolling = strategy.field("rollingUpdate");
    match strategy["type"].str() {
        "Recreate" => {
            rolling.absent("may not be specified when strategy `type` is 'Recreate'");
        }
        "RollingUpdate" => {
            let unavailable = rolling.field("maxUnavailable");
            let surge = rolling.field("maxSurge");
            int_or_percent::validate_share(unavailable);
            int_or_percent::validate(surge);
            let is_stuck = int_or_percent::is_zero(&unavailable) && int_or_percent::is_zero(&surge);
            unavailable.check(!is_stuck, "may not be 0 when `maxSurge` is 0");
        }
        _ => strategy.unsupported(&["Recreate", "RollingUpdate"]),
    }
}
