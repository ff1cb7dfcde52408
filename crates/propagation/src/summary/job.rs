//! The status of a Job or CronJob. A Job's can never take anything back, so it ends only when every copy has.

use roadstead_model::time::Timestamp;
use roadstead_model::{Gate, Value, value};

use super::{ClusterPart, StatusSummary};

fn holding<'a>(status: &'a Value, kind: &str) -> Option<&'a Value> {
    status["conditions"].items().iter().find(|condition| condition["type"] == kind && condition["status"] == "True")
}

/// The latest of the copies' times in a field, once each has one.
fn latest(parts: &[ClusterPart], field: &str) -> Option<Timestamp> {
    parts.iter().map(|part| part.current_status()[field].time()).collect::<Option<Vec<_>>>()?.into_iter().max()
}

pub(super) fn status(summary: &StatusSummary<'_>) -> Option<Value> {
    let old = &summary.source["status"];
    let parts = summary.parts;
    if ["SuccessCriteriaMet", "FailureTarget"].iter().any(|kind| holding(old, kind).is_some()) {
        return None;
    }
    let least = summary.least(|part| part.status()["succeeded"].int())?.current_status();
    let mut status = Value::object();
    for counter in ["succeeded", "failed"] {
        status.set(counter, least[counter].int().max(old[counter].int()));
    }
    // Without a start time, the hub lets a suspended Job's resources and scheduling directives change.
    let is_held_back = summary.features.is_on(Gate::MutableSchedulingDirectivesForSuspendedJobs)
        && summary.source.at("spec.suspend").is_true()
        && parts.iter().all(|part| holding(part.status(), "Suspended").is_some());
    let start = old["startTime"].time().or(latest(parts, "startTime")).filter(|_| !is_held_back);
    status.set("startTime", start);

    let ending = |part: &'_ ClusterPart| {
        ["Failed", "Complete"].iter().find_map(|it| holding(part.current_status(), it)).cloned()
    };
    let Some(endings) = parts.iter().map(ending).collect::<Option<Vec<_>>>() else {
        status.copy_from(least, "active");
        status.set("ready", least["ready"].int().min(least["active"].int()));
        return Some(status);
    };
    let start = start.unwrap_or(summary.now);
    status.set("startTime", start);
    let outcome = endings.iter().find(|it| it["type"] == "Failed").or(endings.first())?;
    let mut announcement = outcome.clone();
    announcement.set("type", if outcome["type"] == "Failed" { "FailureTarget" } else { "SuccessCriteriaMet" });
    status.set("conditions", vec![announcement, outcome.clone()]);
    if outcome["type"] == "Complete" {
        status.set("completionTime", latest(parts, "completionTime").unwrap_or(summary.now).max(start));
    }
    Some(status)
}

/// The last run that every cluster has started, and the last that has succeeded on each.
pub(super) fn cron_status(summary: &StatusSummary<'_>) -> Option<Value> {
    let earliest = |field: &str| {
        let times = summary.parts.iter().map(|part| part.status()[field].time());
        times.min().flatten().or(summary.source["status"][field].time())
    };
    Some(
        value!({"lastScheduleTime": earliest("lastScheduleTime"), "lastSuccessfulTime": earliest("lastSuccessfulTime")}),
    )
}
