//! Job.

mod indexes;
mod policies;
mod selector;
mod spec;
mod status;
mod table;
mod template_update;

pub use indexes::{Indexes, IndexesError};
use roadstead_model::validation::format::DNS_LABEL;
use roadstead_model::{Cursor, Features, Value};
pub use selector::strip_generated_selector;
pub(super) use spec::validate_spec;

use crate::core::pod::template;
use crate::table::Column;
use crate::workload::{self, TEMPLATE};
use crate::{Context, Selectable, Strategy, Traits};

const IMMUTABLE: &[&str] =
    &["backoffLimitPerIndex", "completionMode", "managedBy", "podFailurePolicy", "selector", "successPolicy"];

pub(super) struct Job;

impl Strategy for Job {
    fn traits(&self) -> Traits {
        Traits { generation: true, orphans_by_default: true, ..Traits::DEFAULT }
    }

    fn apply_defaults(&self, job: &mut Value) {
        workload::default_labels(job);
        default_nested(job);
        let spec = job.entry("spec");
        if !spec.has("parallelism") {
            spec.set("parallelism", 1);
            spec.set_default("completions", 1);
        }
        spec.set_default("backoffLimit", if spec.has("backoffLimitPerIndex") { i32::MAX } else { 6 });
        spec.set_default("completionMode", "NonIndexed");
        spec.set_default("manualSelector", false);
        spec.set_default("suspend", false);
        let replacement = if spec.has("podFailurePolicy") { "Failed" } else { "TerminatingOrFailed" };
        spec.set_default("podReplacementPolicy", replacement);
    }

    fn apply_gated_defaults(&self, job: &mut Value, features: Features) {
        workload::default_gated_template(job, features);
    }

    fn prepare_create(&self, job: &mut Value, context: &Context<'_>) {
        // Labels that were taken from the template follow it, so `kubectl get jobs -l job-name=…` finds such a Job.
        let labels = job.labels();
        let shares_labels = context.came_unlabelled && !labels.is_zero() && labels == job.at(TEMPLATE).labels();
        selector::generate(job);
        if shares_labels {
            job.take("metadata.labels");
            workload::default_labels(job);
        }
        workload::prepare_template(job, None, context.features);
    }

    fn prepare_update(&self, job: &mut Value, old: &Value, context: &Context<'_>) {
        workload::prepare_template(job, Some(old), context.features);
    }

    fn validate(&self, job: Cursor<'_>, old: Option<&Value>, context: &Context<'_>) {
        let spec = job.field("spec");
        workload::warn_of_name(job, old);
        selector::validate(job, old);
        spec.field("selector").required_set();
        workload::selects_template(spec);
        validate_spec(spec, old, context);
        if is_indexed(&spec) && spec["completions"].int() > 0 {
            let host = format!("{}-{}", job.name(), spec["completions"].int() - 1);
            let rule = format_args!("will not able to create pod with invalid DNS label: {host}");
            job.field("metadata.name").check(DNS_LABEL.accepts(&host), rule);
        }
    }

    fn validate_update(&self, job: Cursor<'_>, old: &Value, _: &Context<'_>) {
        let spec = job.field("spec");
        let completions = job.field("spec.completions");
        spec.immutable(&old["spec"], IMMUTABLE);
        if !is_indexed(&spec) {
            completions.unchanged(old.at("spec.completions"));
        } else if completions.is_set() && *completions != *old.at("spec.completions") {
            completions
                .check(*completions == spec["parallelism"], "can only be modified in tandem with spec.parallelism");
        }
        template_update::validate(spec.field("template"), old);
    }

    fn validate_status(&self, job: Cursor<'_>, old: &Value, _: &Context<'_>) {
        status::validate(job, old);
    }

    /// A Job that still has no labels takes the generated ones only now, so a name too long for them is reported once.
    fn finish(&self, job: &mut Value) {
        workload::default_labels(job);
    }

    fn columns(&self) -> &[Column] {
        table::COLUMNS
    }

    fn selectable(&self) -> &[Selectable] {
        &[Selectable::Computed("status.successful", |job| job.at("status.succeeded").int().to_string().into())]
    }
}

/// The defaults that a CronJob's template shares with a Job.
pub(super) fn default_nested(job: &mut Value) {
    for rule in job.each_mut("spec.podFailurePolicy.rules") {
        rule.each_mut("onPodConditions").iter_mut().for_each(|condition| condition.set_default("status", "True"));
    }
    template::apply_defaults(job.entry(TEMPLATE));
}

fn is_indexed(spec: &Value) -> bool {
    spec["completionMode"] == "Indexed"
}
