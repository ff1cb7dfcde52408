//! Whether a Job has succeeded or failed, and what its failure policy makes of one pod.

use roadstead_kinds::batch::Indexes;
use roadstead_model::Value;
use roadstead_model::time::Timestamp;
use roadstead_store::Record;

use super::ledger::JobLedger;
use super::pod::container_statuses;
use super::{JobView, condition};
use crate::{Plan, World};

const WILL_COMPLETE: &str = "SuccessCriteriaMet";
const WILL_FAIL: &str = "FailureTarget";

const POLICY_FAILED: &str = "PodFailurePolicy";
const TOO_MANY_FAILURES: &str = "BackoffLimitExceeded";
const TOO_LATE: &str = "DeadlineExceeded";
const TOO_MANY_FAILED_INDEXES: &str = "MaxFailedIndexesExceeded";
const FAILED_INDEXES: &str = "FailedIndexes";
const FAILURES: [&str; 5] = [POLICY_FAILED, TOO_MANY_FAILURES, TOO_LATE, TOO_MANY_FAILED_INDEXES, FAILED_INDEXES];

pub(super) struct JobOutcome {
    pub is_success: bool,
    reason: String,
    message: String,
}

impl JobOutcome {
    /// The outcome that the status already announces, which nothing changes any more.
    pub fn announced(job: JobView<'_>) -> Option<Self> {
        let kind = [WILL_COMPLETE, WILL_FAIL].into_iter().find(|kind| job.0.condition_holds(kind))?;
        let condition = job.0.condition(kind)?;
        let [reason, message] = ["reason", "message"].map(|field| condition[field].str().into());
        Some(Self { is_success: kind == WILL_COMPLETE, reason, message })
    }

    /// The outcome that the counts of pods call for. A failure comes before a success.
    pub fn reached(job: JobView<'_>, ledger: &JobLedger<'_>, now: Timestamp) -> Option<Self> {
        let limit = job.number("backoffLimit").unwrap_or(0);
        let restarts: i64 = ledger.active.iter().map(|pod| pod.facts.restarts).sum();
        let restarts_in_place = *job.0.at("spec.template.spec.restartPolicy") == "OnFailure";
        let (succeeded, lost_indexes) = (ledger.succeeded.total(), ledger.failed_indexes.count());
        let (reason, message) = if let Some(why) = &ledger.fatal {
            (POLICY_FAILED, why.clone())
        } else if ledger.failed.total() > limit || (restarts_in_place && restarts >= limit.max(1)) {
            (TOO_MANY_FAILURES, "Job has reached the specified backoff limit".into())
        } else if job.deadline(now).is_some_and(|deadline| deadline <= now) {
            (TOO_LATE, "Job was active longer than specified deadline".into())
        } else if job.number("maxFailedIndexes").is_some_and(|most| lost_indexes > most) {
            (TOO_MANY_FAILED_INDEXES, "More indexes have failed than maxFailedIndexes allows".into())
        } else if lost_indexes > 0 && Some(lost_indexes + succeeded) >= job.completions() {
            (FAILED_INDEXES, "Job has failed indexes".into())
        } else if let Some(rule) = met_success_rule(job, &ledger.completed_indexes) {
            ("SuccessPolicy", format!("Rule {rule} of the success policy is met"))
        } else if succeeded >= job.completions().unwrap_or(1) && ledger.active.is_empty() {
            ("CompletionsReached", "Reached expected number of succeeded pods".into())
        } else {
            return None;
        };
        Some(Self { is_success: !FAILURES.contains(&reason), reason: reason.into(), message })
    }

    /// Announces the outcome in the status, and makes it final once every pod has ended and is counted.
    pub fn report(&self, is_closed: bool, now: Timestamp, job: &mut Value, plan: &mut Plan) {
        let (announcement, end) = if self.is_success { (WILL_COMPLETE, "Complete") } else { (WILL_FAIL, "Failed") };
        for kind in [Some(announcement), is_closed.then_some(end)].into_iter().flatten() {
            if !job.condition_holds(kind) {
                job.set_condition(condition(kind, true, &self.reason, &self.message, now));
            }
        }
        job.set_default("status.startTime", now);
        if is_closed && self.is_success {
            job.set("status.completionTime", job.at("status.startTime").time().max(Some(now)));
            plan.note(job, "Completed", "Job completed");
        } else if is_closed {
            let reason = FAILURES.into_iter().find(|reason| *reason == self.reason);
            plan.warn(job, reason.unwrap_or("Failed"), &self.message);
        }
    }
}

fn met_success_rule(job: JobView<'_>, completed: &Indexes) -> Option<usize> {
    job.0.at("spec.successPolicy.rules").items().iter().position(|rule| {
        let wanted = rule["succeededIndexes"].as_str().and_then(|text| Indexes::parse(text, i64::MAX).ok());
        let found = wanted.as_ref().map_or(completed.count(), |wanted| wanted.count_shared(completed));
        found > 0 && rule["succeededCount"].as_int().or(wanted.map(|it| it.count())).is_some_and(|least| found >= least)
    })
}

/// What a pod's failure means.
#[derive(PartialEq)]
pub(super) enum FailureAction {
    Count,
    Ignore,
    FailIndex,
    /// The Job fails, for this reason.
    FailJob(String),
}

/// The action of the first rule in the failure policy that a failed pod matches.
pub(super) fn failure_action(world: &World, job: JobView<'_>, pod: &Record) -> FailureAction {
    let rules = job.0.at("spec.podFailurePolicy.rules").items();
    if rules.is_empty() {
        return FailureAction::Count;
    }
    let pod = world.read(pod);
    let action = rules.iter().enumerate().find_map(|(number, rule)| {
        let cause = matching_exit(&rule["onExitCodes"], &pod).or_else(|| matching_condition(rule, &pod))?;
        Some(match rule["action"].str() {
            "Ignore" => FailureAction::Ignore,
            "FailIndex" => FailureAction::FailIndex,
            "FailJob" => FailureAction::FailJob(format!(
                "Pod {}/{} {cause}, matching FailJob rule at index {number}",
                pod.namespace(),
                pod.name()
            )),
            _ => FailureAction::Count,
        })
    });
    action.unwrap_or(FailureAction::Count)
}

fn matching_exit(wanted: &Value, pod: &Value) -> Option<String> {
    let operator = wanted["operator"].as_str()?;
    container_statuses(pod).find_map(|status| {
        let (name, code) = (status["name"].str(), status.at("state.terminated.exitCode").int());
        let is_listed = wanted["values"].items().iter().any(|value| value.int() == code);
        let is_meant = wanted["containerName"].as_str().is_none_or(|only| only == name);
        (is_meant && code != 0 && is_listed == (operator == "In"))
            .then(|| format!("failed with exit code {code} in the container {name}"))
    })
}

fn matching_condition(rule: &Value, pod: &Value) -> Option<String> {
    let holds =
        |wanted: &&Value| pod.condition(wanted["type"].str()).is_some_and(|it| it["status"] == wanted["status"]);
    rule["onPodConditions"].items().iter().find(holds).map(|it| format!("has condition {}", it["type"].str()))
}
