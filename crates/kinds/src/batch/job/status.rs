//! Validation of a Job's status. It holds any controller named in `managedBy` to the life cycle of a Job.

use std::collections::HashSet;
use std::fmt::Arguments;

use roadstead_model::{Cursor, FaultReason, Release, Value};

use super::{Indexes, is_indexed};
use crate::workload;

const COMPLETE: &str = "Complete";
const FAILED: &str = "Failed";
const WILL_COMPLETE: &str = "SuccessCriteriaMet";
const WILL_FAIL: &str = "FailureTarget";

pub(super) fn validate(job: Cursor<'_>, old: &Value) {
    let status = job.field("status");
    workload::not_negative(status, &["active", "failed", "ready", "succeeded", "terminating"]);
    let ready = status.field("ready");
    ready.check(ready.is_null() || ready.int() <= status["active"].int(), "cannot set more ready pods than active");
    validate_uncounted(status.field("uncountedTerminatedPods"));
    validate_conditions(job, old);
    validate_times(job, old);
    validate_indexes(job, old);
    if is_finished(&job) {
        for name in ["active", "terminating"] {
            status.field(name).check(status[name].int() <= 0, format_args!("{name}>0 is invalid for finished job"));
        }
        let uncounted = status.field("uncountedTerminatedPods");
        uncounted.check(uncounted.is_zero(), "must be empty for finished job");
    }

    // Scaling an Indexed Job down forgets the indexes that no longer exist.
    let is_elastic = is_indexed(&job["spec"]) && job.at("spec.completions") == job.at("spec.parallelism");
    let growing: &[_] = if is_elastic { &["failed"] } else { &["failed", "succeeded"] };
    for field in growing {
        let grows = status[*field].int() >= old["status"][*field].int();
        status.field(field).check(grows, format_args!("cannot decrease the {field} counter"));
    }
}

/// Whether any condition of this type is true. A type may be listed more than once.
pub(super) fn holds(job: &Value, kind: &str) -> bool {
    job.at("status.conditions")
        .items()
        .iter()
        .any(|condition| condition["type"] == kind && condition["status"] == "True")
}

fn is_finished(job: &Value) -> bool {
    holds(job, COMPLETE) || holds(job, FAILED)
}

fn validate_uncounted(uncounted: Cursor<'_>) {
    let mut seen = HashSet::new();
    for list in [uncounted.field("succeeded"), uncounted.field("failed")] {
        for uid in list.each() {
            if uid.check(!uid.is_zero(), "must not be empty") {
                uid.unique(&mut seen);
            }
        }
    }
}

/// A Job first announces one outcome, then reaches it, and never takes either back.
fn validate_conditions(job: Cursor<'_>, old: &Value) {
    let refuse = |rule: Arguments<'_>| job.field("status.conditions").fault(FaultReason::Invalid, rule);
    for (success, failure) in
        [(COMPLETE, FAILED), (COMPLETE, WILL_FAIL), (WILL_COMPLETE, FAILED), (WILL_COMPLETE, WILL_FAIL)]
    {
        if holds(&job, success) && holds(&job, failure) {
            refuse(format_args!("cannot set {success}=True and {failure}=true conditions"));
        }
    }
    for (outcome, announcement) in [(FAILED, WILL_FAIL), (COMPLETE, WILL_COMPLETE)] {
        if holds(&job, outcome) && !holds(&job, announcement) {
            refuse(format_args!("cannot set {outcome}=True condition without the {announcement}=true condition"));
        }
        for kind in [outcome, announcement].into_iter().filter(|kind| holds(old, kind) && !holds(&job, kind)) {
            let terminal = if kind == WILL_COMPLETE { "" } else { "terminal " };
            refuse(format_args!("cannot disable the {terminal}{kind}=True condition"));
        }
    }
}

fn validate_times(job: Cursor<'_>, old: &Value) {
    let start = job.field("status.startTime");
    let end = job.field("status.completionTime");
    let old_start = old.at("status.startTime");
    let old_end = old.at("status.completionTime");
    let is_suspended = job.at("spec.suspend").is_true();
    // With nothing to do, a suspended Job finishes without ever starting.
    let never_starts = is_suspended && job.at("spec.completions").as_int() == Some(0);
    if is_finished(&job) && start.is_null() && !never_starts && (!is_finished(old) || old_start.is_set()) {
        start.missing("startTime is required for finished job");
    }
    // kube-controller-manager starts the clock afresh in the write that reports a resumption.
    let is_resuming = holds(old, "Suspended") && job.condition("Suspended").is_some_and(|it| it["status"] == "False");
    if old_start.is_set() && *start != *old_start && !is_suspended && !is_resuming {
        if job.features().since(Release::V1_36) {
            start.invalid("field is immutable for unsuspended job once set");
        } else {
            start.missing("startTime cannot be removed for unsuspended job");
        }
    }
    if end.is_set() {
        end.check(holds(&job, COMPLETE), "cannot set completionTime when there is no Complete=True condition");
        end.check(start.time() <= end.time(), "must be equal to or after `startTime`");
        end.check(old_end.is_null() || *end == *old_end, "field is immutable");
    } else if holds(&job, COMPLETE) {
        end.missing("completionTime is required for Complete jobs");
    }
}

/// Validates the lists of indexes. An unchanged list passes, because scaling down may have left it with indexes that
/// are now too large.
fn validate_indexes(job: Cursor<'_>, old: &Value) {
    let spec = &job["spec"];
    let completed = job.field("status.completedIndexes");
    let failed = job.field("status.failedIndexes");
    let completed_changed = *completed != *old.at("status.completedIndexes");
    let failed_changed = *failed != *old.at("status.failedIndexes");
    if completed_changed && completed.is_set() {
        completed.check(is_indexed(spec), "cannot set non-empty completedIndexes when non-indexed completion mode");
    }
    if failed_changed && failed.is_set() {
        let rule = "cannot set non-null failedIndexes when backoffLimitPerIndex is null";
        failed.check(spec.has("backoffLimitPerIndex"), rule);
    }
    let Some(completions) = spec["completions"].as_int() else { return };
    let read = |name: &str, list: Cursor<'_>, changed: bool| {
        Indexes::parse(list.str(), completions).unwrap_or_else(|error| {
            list.check(!changed, format_args!("error parsing {name}: {error}"));
            Indexes::default()
        })
    };
    let done = read("completedIndexes", completed, completed_changed);
    let shared = done.first_shared(&read("failedIndexes", failed, failed_changed));
    if let Some(index) = shared.filter(|_| completed_changed || failed_changed) {
        failed.invalid(format_args!("failedIndexes and completedIndexes overlap at index: {index}"));
    }
}
