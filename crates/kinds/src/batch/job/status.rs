//! The life of a Job, which any controller named in `managedBy` must keep to as well.

use std::collections::HashSet;

use roadstead_model::{Cursor, Value};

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
    ready.check(ready.is_null() || ready.int() <= status["active"].int(), "cannot be greater than status.active");
    validate_uncounted(status.field("uncountedTerminatedPods"));
    validate_conditions(job, old);
    validate_times(job, old);
    validate_indexes(job, old);
    if is_finished(&job) {
        for count in [status.field("active"), status.field("terminating")] {
            count.check(count.int() <= 0, "must be 0 for a finished job");
        }
        let uncounted = status.field("uncountedTerminatedPods");
        uncounted.check(uncounted.is_zero(), "must be empty for a finished job");
    }

    // Scaling an Indexed Job down forgets the indexes that no longer exist.
    let is_elastic = is_indexed(&job["spec"]) && job.at("spec.completions") == job.at("spec.parallelism");
    let growing: &[_] = if is_elastic { &["failed"] } else { &["failed", "succeeded"] };
    for field in growing {
        status.field(field).check(status[*field].int() >= old["status"][*field].int(), "cannot decrease");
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
            let _ = uid.check(!uid.is_zero(), "must not be empty") && uid.unique(&mut seen);
        }
    }
}

/// A Job first announces one outcome, then reaches it, and never takes either back.
fn validate_conditions(job: Cursor<'_>, old: &Value) {
    let conditions = job.field("status.conditions");
    for (outcome, announcement) in [(COMPLETE, WILL_COMPLETE), (FAILED, WILL_FAIL)] {
        let is_announced = !holds(&job, outcome) || holds(&job, announcement);
        conditions.check(is_announced, format_args!("cannot set {outcome}=True without {announcement}=True"));
        for kind in [outcome, announcement].into_iter().filter(|kind| holds(old, kind)) {
            conditions.check(holds(&job, kind), format_args!("cannot disable the terminal {kind}=True condition"));
        }
    }
    let is_torn = holds(&job, WILL_COMPLETE) && holds(&job, WILL_FAIL);
    conditions.check(!is_torn, format_args!("cannot set both {WILL_COMPLETE}=True and {WILL_FAIL}=True"));
}

fn validate_times(job: Cursor<'_>, old: &Value) {
    let (start, end) = (job.field("status.startTime"), job.field("status.completionTime"));
    let (old_start, old_end) = (old.at("status.startTime"), old.at("status.completionTime"));
    let is_suspended = job.at("spec.suspend").is_true();
    // With nothing to do, a suspended Job finishes without ever starting.
    let never_starts = is_suspended && job.at("spec.completions").as_int() == Some(0);
    if is_finished(&job) && start.is_null() && !never_starts && (!is_finished(old) || old_start.is_set()) {
        start.missing("a finished job must have started");
    }
    // kube-controller-manager starts the clock afresh in the write that reports a resumption.
    let is_resuming = holds(old, "Suspended") && job.condition("Suspended").is_some_and(|it| it["status"] == "False");
    if old_start.is_set() && *start != *old_start && !is_suspended && !is_resuming {
        start.missing("can change only while the job is suspended");
    }
    if end.is_set() {
        end.check(holds(&job, COMPLETE), "cannot be set without Complete=True");
        end.check(start.time() <= end.time(), "must be equal to or after `startTime`");
        end.check(old_end.is_null() || *end == *old_end, "field is immutable");
    } else if holds(&job, COMPLETE) {
        end.missing("a complete job must have one");
    }
}

/// A list that stays as it is passes, because scaling down may have left it with indexes that are now too large.
fn validate_indexes(job: Cursor<'_>, old: &Value) {
    let (spec, completed, failed) =
        (&job["spec"], job.field("status.completedIndexes"), job.field("status.failedIndexes"));
    let completed_changed = *completed != *old.at("status.completedIndexes");
    let failed_changed = *failed != *old.at("status.failedIndexes");
    if completed_changed && completed.is_set() {
        completed.check(is_indexed(spec), "requires indexed completion mode");
    }
    if failed_changed && failed.is_set() {
        failed.check(spec.has("backoffLimitPerIndex"), "requires backoffLimitPerIndex");
    }
    let Some(completions) = spec["completions"].as_int() else { return };
    let read = |list: Cursor<'_>, changed: bool| {
        let read = Indexes::parse(list.str(), completions);
        read.inspect_err(|error| _ = list.check(!changed, error)).unwrap_or_default()
    };
    let overlap = read(completed, completed_changed).overlaps(&read(failed, failed_changed));
    failed.check(!(overlap && (completed_changed || failed_changed)), "must not overlap completedIndexes");
}
