//! DaemonSet.

use roadstead_model::{Cursor, Features, Value};

use crate::core::pod::template;
use crate::strategy::without_disabled;
use crate::table::{self, AGE, Cell, Column, NAME};
use crate::workload::{self, CONTAINERS, IMAGES, SELECTOR, TEMPLATE};
use crate::{Context, Strategy, Traits, equality, int_or_percent};

/// The annotation in which the server counts the changes to a DaemonSet's template.
pub const TEMPLATE_GENERATION: &str = "deprecated.daemonset.template.generation";

const COUNTERS: &[&str] = &[
    "currentNumberScheduled",
    "desiredNumberScheduled",
    "numberAvailable",
    "numberMisscheduled",
    "numberReady",
    "numberUnavailable",
    "observedGeneration",
    "updatedNumberScheduled",
];

pub(super) struct DaemonSet;

impl Strategy for DaemonSet {
    fn traits(&self) -> Traits {
        Traits { generation: true, ..Traits::DEFAULT }
    }

    fn apply_defaults(&self, set: &mut Value) {
        // Set this early, the annotation is owned by whoever creates the object, as it is in Kubernetes.
        set_template_generation(set, template_generation(set));
        let spec = set.entry("spec");
        spec.set_default("revisionHistoryLimit", 10);
        spec.set_default("updateStrategy.type", "RollingUpdate");
        if spec.at("updateStrategy.type") == "RollingUpdate" {
            spec.set_default("updateStrategy.rollingUpdate.maxUnavailable", 1);
            spec.set_default("updateStrategy.rollingUpdate.maxSurge", 0);
        }
        template::apply_defaults(set.entry(TEMPLATE));
    }

    fn apply_gated_defaults(&self, set: &mut Value, features: Features) {
        workload::default_gated_template(set, features);
    }

    fn prepare_create(&self, set: &mut Value, context: &Context<'_>) {
        workload::prepare_template(set, None, context.features);
        set_template_generation(set, template_generation(set).max(1));
    }

    fn prepare_update(&self, set: &mut Value, old: &Value, context: &Context<'_>) {
        workload::prepare_template(set, Some(old), context.features);
        let before = old.at(TEMPLATE);
        let kept = without_disabled("io.k8s.api.core.v1.PodTemplateSpec", set.at(TEMPLATE), before, context.features);
        let changed = !equality::same(&kept, before);
        set_template_generation(set, template_generation(old).saturating_add(changed.into()));
    }

    fn prepare_status(&self, set: &mut Value, old: &Value, _: &Context<'_>) {
        set_template_generation(set, template_generation(old));
    }

    fn validate(&self, set: Cursor<'_>, old: Option<&Value>, context: &Context<'_>) {
        let spec = set.field("spec");
        workload::not_negative(spec, &["minReadySeconds", "revisionHistoryLimit"]);
        validate_template_generation(set.field("metadata.annotations"));
        workload::validate_selector("daemonset", spec);
        workload::validate_lasting_template("DaemonSet", spec, old, context);
        let strategy = spec.field("updateStrategy");
        match strategy["type"].str() {
            "RollingUpdate" => validate_rolling_update(strategy.field("rollingUpdate")),
            "OnDelete" => {}
            _ => strategy.unsupported(&["RollingUpdate", "OnDelete"]),
        }
    }

    fn validate_update(&self, set: Cursor<'_>, old: &Value, _: &Context<'_>) {
        set.immutable(old, &["spec.selector"]);
    }

    fn validate_status(&self, set: Cursor<'_>, old: &Value, _: &Context<'_>) {
        validate_template_generation(set.field("metadata.annotations"));
        workload::not_negative(set.field("status"), COUNTERS);
        workload::validate_collision_count(set.field("status"), old);
    }

    fn columns(&self) -> &[Column] {
        const COLUMNS: &[Column] = &[
            NAME,
            Column::integer("Desired", "How many nodes should run a pod.", Cell::Int("status.desiredNumberScheduled")),
            Column::integer("Current", "How many of those do.", Cell::Int("status.currentNumberScheduled")),
            Column::integer("Ready", "How many have a ready pod.", Cell::Int("status.numberReady")),
            Column::integer("Up-to-date", "How many run the latest.", Cell::Int("status.updatedNumberScheduled")),
            Column::integer("Available", "How many have an available pod.", Cell::Int("status.numberAvailable")),
            Column::text(
                "Node Selector",
                "The labels of the nodes that it runs on.",
                Cell::Of(|set| table::labels(set.at("spec.template.spec.nodeSelector"))),
            ),
            AGE,
            CONTAINERS,
            IMAGES,
            SELECTOR,
        ];
        COLUMNS
    }
}

/// A node's pod is replaced either by stopping it first or by starting its successor first.
fn validate_rolling_update(rolling: Cursor<'_>) {
    let unavailable = rolling.field("maxUnavailable");
    let surge = rolling.field("maxSurge");
    int_or_percent::validate_share(unavailable);
    int_or_percent::validate_share(surge);
    match (int_or_percent::is_zero(&unavailable), int_or_percent::is_zero(&surge)) {
        (true, true) => unavailable.missing("cannot be 0 when maxSurge is 0"),
        (false, false) => surge.invalid("may not be set when maxUnavailable is non-zero"),
        _ => {}
    }
}

fn template_generation(set: &Value) -> i64 {
    set.annotation(TEMPLATE_GENERATION).and_then(|text| text.parse().ok()).unwrap_or(0)
}

/// Sets the annotation. Text that is not a number stays, for [`validate_template_generation`] to refuse.
fn set_template_generation(set: &mut Value, generation: i64) {
    if set.annotation(TEMPLATE_GENERATION).is_none_or(|text| text.parse::<i64>().is_ok()) {
        set.set_annotation(TEMPLATE_GENERATION, &generation.to_string());
    }
}

fn validate_template_generation(annotations: Cursor<'_>) {
    let generation = annotations.key(TEMPLATE_GENERATION);
    generation.check(generation.str().parse::<i64>().is_ok(), "must be an integer");
}
