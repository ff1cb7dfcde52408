//! The rules for a `JobSpec`, in a Job or a CronJob.

use roadstead_model::{Cursor, Value};

use super::{is_indexed, policies};
use crate::core::pod::template;
use crate::{Context, domain, workload};

/// The most pods at once, and the most failed indexes, of an Indexed Job.
const MAX_TRACKED: i64 = 100_000;

/// The most pods at once, and the most failed indexes, of a Job that counts failures by index and has more than
/// [`MAX_TRACKED`] completions. Its lists of indexes must still fit in its status.
const MAX_TRACKED_OF_MANY: i64 = 10_000;

const MAX_MANAGED_BY: usize = 63;

const COUNTS: &[&str] = &[
    "activeDeadlineSeconds",
    "backoffLimit",
    "backoffLimitPerIndex",
    "completions",
    "maxFailedIndexes",
    "parallelism",
    "ttlSecondsAfterFinished",
];

/// Validates a `JobSpec`. `old` is the stored Job or job template.
pub(in crate::batch) fn validate_spec(spec: Cursor<'_>, old: Option<&Value>, context: &Context<'_>) {
    workload::not_negative(spec, COUNTS);
    if let Some(controller) = spec.field("managedBy").present() {
        domain::prefixed_path(controller);
        controller.max_bytes(MAX_MANAGED_BY);
    }
    if spec.has("maxFailedIndexes") && !spec.has("backoffLimitPerIndex") {
        spec.field("backoffLimitPerIndex").missing("when maxFailedIndexes is specified");
    }
    let is_known = spec.field("completionMode").absent_or_one_of(&["NonIndexed", "Indexed"]);
    if is_indexed(&spec) {
        validate_indexed(spec);
        policies::validate_success(spec);
    } else {
        // With an unknown completion mode, Kubernetes reports only the last of these fields.
        let fields = ["backoffLimitPerIndex", "maxFailedIndexes", "successPolicy"];
        for field in if is_known { &fields[..] } else { &fields[2..] } {
            spec.field(field).check(!spec.has(field), "requires indexed completion mode");
        }
    }

    policies::validate_failure(spec);
    let judges_failures = spec.has("podFailurePolicy");
    let replacements: &[_] = if judges_failures { &["Failed"] } else { &["Failed", "TerminatingOrFailed"] };
    spec.field("podReplacementPolicy").absent_or_one_of(replacements);

    template::validate(spec.field("template"), old.map(|old| old.at(workload::TEMPLATE)), context);
    let restart = spec.field("template.spec.restartPolicy");
    match restart.str() {
        // `Always` is a pod's default, so the client most likely wrote nothing.
        "Always" => restart.missing(r#"valid values: "OnFailure", "Never""#),
        "OnFailure" if judges_failures => {
            restart.invalid(r#"only "Never" is supported when podFailurePolicy is specified"#)
        }
        "OnFailure" | "Never" => {}
        _ => restart.unsupported(&["OnFailure", "Never"]),
    }
}

fn validate_indexed(spec: Cursor<'_>) {
    let completions = spec.field("completions");
    let max_failed = spec.field("maxFailedIndexes");
    if completions.is_null() {
        completions.missing("when completion mode is Indexed");
    } else if max_failed.is_set() {
        max_failed.check(max_failed.int() <= completions.int(), "must be less than or equal to completions");
    }
    let parallelism = spec.field("parallelism");
    let at_most = |count: Cursor<'_>, most: i64, when: &str| {
        count.check(count.int() <= most, format_args!("must be less than or equal to {most}{when}"));
    };
    at_most(parallelism, MAX_TRACKED, " when completion mode is Indexed");
    at_most(max_failed, MAX_TRACKED, "");
    if completions.int() > MAX_TRACKED && spec.has("backoffLimitPerIndex") {
        max_failed.needed_set(format_args!("must be specified when completions is above {MAX_TRACKED}"));
        let when = format!(" when completions are above {MAX_TRACKED} and used with backoff limit per index");
        at_most(parallelism, MAX_TRACKED_OF_MANY, &when);
        at_most(max_failed, MAX_TRACKED_OF_MANY, &when);
    }
}
