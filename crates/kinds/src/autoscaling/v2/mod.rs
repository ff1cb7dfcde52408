//! HorizontalPodAutoscaler, as it is stored.

mod metrics;

pub(super) use metrics::SOURCES;
use roadstead_model::validation::format::PATH_SEGMENT;
use roadstead_model::{Cursor, Features, Gate, GroupVersion, Value, value};

use super::{DEFAULT_CPU_PERCENT, cpu_metric, table, v1};
use crate::phrases::{ABOVE_ZERO, NOT_BELOW_ZERO};
use crate::table::Column;
use crate::{Context, Strategy, Traits, workload};

const DIRECTIONS: [&str; 2] = ["spec.behavior.scaleUp", "spec.behavior.scaleDown"];

const MAX_WINDOW_SECONDS: i64 = 3600;

const MAX_PERIOD_SECONDS: i64 = 1800;

pub(super) struct HorizontalPodAutoscaler {
    /// Whether `metadata.generation` is counted.
    pub counts_generations: bool,
}

impl Strategy for HorizontalPodAutoscaler {
    fn variant(&self, features: Features) -> Option<&'static dyn Strategy> {
        features.is_on(Gate::HPAGeneration).then_some(&Self { counts_generations: true })
    }

    fn traits(&self) -> Traits {
        Traits { generation: self.counts_generations, ..Traits::DEFAULT }
    }

    fn apply_defaults(&self, scaler: &mut Value) {
        v1::remove_annotations(scaler);
        scaler.set_default("spec.minReplicas", 1);
        if scaler.at("spec.metrics").is_zero() {
            scaler.push("spec.metrics", cpu_metric(DEFAULT_CPU_PERCENT));
        }
        if let Some(behavior) = scaler.at_mut("spec.behavior") {
            let policy = |kind: &str, value: i64| value!({"type": kind, "value": value, "periodSeconds": 15});
            behavior.set_default("scaleUp.stabilizationWindowSeconds", 0);
            behavior.set_default("scaleUp.selectPolicy", "Max");
            behavior.set_default("scaleUp.policies", vec![policy("Pods", 4), policy("Percent", 100)]);
            behavior.set_default("scaleDown.selectPolicy", "Max");
            behavior.set_default("scaleDown.policies", vec![policy("Percent", 100)]);
        }
    }

    fn validate(&self, scaler: Cursor<'_>, old: Option<&Value>, context: &Context<'_>) {
        let spec = scaler.field("spec");
        let least = spec.field("minReplicas");
        let most = spec.field("maxReplicas");
        let may_be_zero = context.features.is_on(Gate::HPAScaleToZero)
            || old.is_some_and(|old| old.at("spec.minReplicas").as_int() == Some(0));
        least.at_least(if may_be_zero { 0 } else { 1 });
        most.check(most.int() > 0, "must be greater than 0");
        most.check(most.int() >= least.int(), "must be greater than or equal to `minReplicas`");

        let target = spec.field("scaleTargetRef");
        validate_reference(target);
        let version = target.field("apiVersion");
        let is_core = GroupVersion::parse(version.str()).is_some_and(|parsed| parsed.group.is_empty());
        version.check(!is_core || target["kind"] == "ReplicationController", "apiVersion must specify API group");

        metrics::validate(spec.field("metrics"), least.int());
        for rules in DIRECTIONS.into_iter().filter_map(|path| scaler.field(path).present()) {
            validate_scaling_rules(rules);
        }
    }

    fn validate_status(&self, scaler: Cursor<'_>, _: &Value, _: &Context<'_>) {
        workload::not_negative(scaler.field("status"), &["currentReplicas", "desiredReplicas"]);
    }

    /// A behavior that was written through v1 has no defaults yet.
    fn finish(&self, scaler: &mut Value) {
        self.apply_defaults(scaler);
    }

    fn columns(&self) -> &[Column] {
        table::V2_COLUMNS
    }
}

/// A `CrossVersionObjectReference`.
fn validate_reference(reference: Cursor<'_>) {
    for part in [reference.field("kind"), reference.field("name")] {
        if part.required() {
            part.is(PATH_SEGMENT);
        }
    }
    let version = reference.field("apiVersion");
    let rule = format_args!("unexpected GroupVersion string: {}", version.str());
    version.check(GroupVersion::parse(version.str()).is_some(), rule);
}

fn validate_scaling_rules(rules: Cursor<'_>) {
    let at_most = |seconds: Cursor<'_>, most: i64| {
        seconds.check(seconds.int() <= most, format_args!("must be less than or equal to {most}"));
    };
    let window = rules.field("stabilizationWindowSeconds");
    window.not_negative(NOT_BELOW_ZERO);
    at_most(window, MAX_WINDOW_SECONDS);
    rules.field("selectPolicy").absent_or_one_of(&["Disabled", "Max", "Min"]);
    let tolerance = rules.field("tolerance");
    tolerance.check(!tolerance.quantity().is_negative(), "must be greater than or equal to 0");
    let policies = rules.field("policies");
    policies.needed("must specify at least one Policy");
    for policy in policies.each() {
        policy.field("type").one_of(&["Percent", "Pods"]);
        policy.field("value").positive(ABOVE_ZERO);
        policy.field("periodSeconds").positive(ABOVE_ZERO);
        at_most(policy.field("periodSeconds"), MAX_PERIOD_SECONDS);
    }
}
