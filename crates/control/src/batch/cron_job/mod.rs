//! CronJob: makes a Job for each run of a schedule, and keeps a few of the old ones.

#[cfg(test)]
mod tests;

use std::cmp::Reverse;

use jiff::tz::TimeZone;
use roadstead_api::{DeleteOptions, DeletionPropagation};
use roadstead_kinds::batch::{Schedule, time_zone};
use roadstead_model::time::Timestamp;
use roadstead_model::{Value, value};
use roadstead_store::{Key, Record};

use super::{JOBS, JobDigest, SCHEDULED_AT, after};
use crate::pods::{controlled, controller_trigger, owner_reference};
use crate::{Controller, Plan, Trigger, World, Write};

const CRON_JOBS: &str = "cronjobs.batch";

pub(crate) struct CronJobs;

impl Controller for CronJobs {
    fn triggers(&self) -> Vec<Trigger> {
        vec![Trigger::itself(CRON_JOBS), controller_trigger(JOBS, CRON_JOBS, "CronJob")]
    }

    fn yields_to_others(&self) -> bool {
        true
    }

    fn decide(&self, world: &World, key: &Key) -> Plan {
        let mut plan = Plan::default();
        let Some(record) = world.snapshot.get(key) else { return plan };
        let old = world.read(&record);
        let jobs: Vec<_> = controlled(world, &record, JOBS).iter().cloned().collect();
        if world.is_managed_elsewhere(key) {
            return jobs.iter().filter_map(|job| delete(&old, job)).collect();
        }
        // A Job that someone started by hand from the template holds up no run.
        let is_running = |job: &JobDigest| job.scheduled_at.is_some() && job.finished_at.is_none();
        let active: Vec<_> = jobs.iter().filter(|job| is_running(JobDigest::of(job))).collect();
        let cron = with_status(world, &old, &jobs, &active, &mut plan);
        // The status comes first, as it must remember a run before that run's Job goes.
        plan.set_status(CRON_JOBS, &old, cron.clone());
        if !cron.is_deleting() {
            plan.then().extend(beyond_history(world, &cron, &jobs).filter_map(|job| delete(&cron, job)));
            if !cron.at("spec.suspend").is_true() && world.is_open(&key.namespace) {
                start_due_run(world, &old, &cron, &active, &mut plan);
            }
        }
        plan
    }
}

fn with_status(world: &World, old: &Value, jobs: &[Record], active: &[&Record], plan: &mut Plan) -> Value {
    let references = active.iter().map(|job| {
        let Key { namespace, name, .. } = job.key();
        value!({"apiVersion": "batch/v1", "kind": "Job", "namespace": namespace, "name": name, "uid": job.uid()})
    });
    for reference in old.at("status.active").items() {
        let job = jobs.binary_search_by(|job| job.key().name.as_str().cmp(reference["name"].str()));
        if let Some(job) = job.ok().map(|at| JobDigest::of(&jobs[at])).filter(|job| job.finished_at.is_some()) {
            let (name, end) = (reference["name"].str(), if job.is_complete { "Complete" } else { "Failed" });
            plan.note(old, "SawCompletedJob", format!("Saw completed job: {name}, condition: {end}"));
        }
    }
    let digests = || jobs.iter().map(JobDigest::of);
    let is_credible = |time: &Timestamp| !world.is_misdated(*time);
    let last_run = digests().filter_map(|job| job.scheduled_at).filter(is_credible).max();
    let last_success =
        digests().filter(|job| job.is_complete).filter_map(|job| job.finished_at).filter(is_credible).max();
    let mut cron = old.clone();
    cron.set("status.active", (!active.is_empty()).then(|| references.collect::<Value>()));
    for (path, time) in [("status.lastScheduleTime", last_run), ("status.lastSuccessfulTime", last_success)] {
        let known = old.at(path).time();
        cron.set(path, known.filter(is_credible).max(time).or(known));
    }
    cron
}

fn beyond_history<'a>(world: &'a World, cron: &'a Value, jobs: &'a [Record]) -> impl Iterator<Item = &'a Record> {
    let limits = [(true, "spec.successfulJobsHistoryLimit"), (false, "spec.failedJobsHistoryLimit")];
    limits.into_iter().flat_map(|(is_complete, limit)| {
        let is_meant = |job: &JobDigest| job.finished_at.is_some() && job.is_complete == is_complete;
        let mut ended: Vec<_> = jobs.iter().filter(|job| !job.is_deleting() && is_meant(JobDigest::of(job))).collect();
        let started_at = |job| JobDigest::of(job).started_at.filter(|time| !world.is_misdated(*time));
        ended.sort_by_key(|job| Reverse((started_at(*job), job.revision())));
        ended.into_iter().skip(cron.at(limit).as_int().and_then(|it| it.try_into().ok()).unwrap_or(usize::MAX))
    })
}

fn delete(cron: &Value, job: &Record) -> Option<Write> {
    let options = DeleteOptions { propagation: Some(DeletionPropagation::Background), ..DeleteOptions::default() };
    let reasons = ["SuccessfulDelete", "FailedDelete"];
    (!job.is_deleting()).then(|| Write::delete(job, options).announced(cron, reasons, "Deleted job {}"))
}

fn start_due_run(world: &World, old: &Value, cron: &Value, active: &[&Record], plan: &mut Plan) {
    let spec = &cron["spec"];
    let Some(zone) = spec["timeZone"].as_str().map_or(Some(TimeZone::UTC), time_zone) else {
        return plan.warn(cron, "UnknownTimeZone", format!("this server knows no time zone {}", spec["timeZone"]));
    };
    let schedule = match Schedule::parse(spec["schedule"].str()) {
        Ok(schedule) => schedule,
        Err(error) => return plan.warn(cron, "UnparseableSchedule", error.to_string()),
    };
    let next_after = |time| schedule.next_after(time, &zone);
    let since = cron.at("status.lastScheduleTime").time().or(cron.at("metadata.creationTimestamp").time());
    let since = match since {
        // After a wrong clock there is no telling what was missed, so the schedule goes on from this minute.
        Some(time) if world.is_misdated(time) => after(world.now, -60),
        since => since.unwrap_or(world.now),
    };
    let due = latest_run(next_after, since, world.now);
    next_after(due.unwrap_or(since)).into_iter().for_each(|next| plan.again_at(next));
    let Some(due) = due else { return };

    let job = new_job(cron, due, &zone);
    if spec["startingDeadlineSeconds"].as_int().is_some_and(|seconds| after(due, seconds) < world.now) {
        return plan.warn(cron, "MissSchedule", format!("The run of {due} has missed its starting deadline"));
    } else if spec["concurrencyPolicy"] == "Forbid" && !active.is_empty() {
        return plan.note(cron, "JobAlreadyActive", "The next run waits for the one before it to end");
    } else if world.snapshot.find(JOBS, job.namespace(), job.name()).is_none() {
        if spec["concurrencyPolicy"] == "Replace" {
            plan.extend(active.iter().filter_map(|job| delete(cron, job)));
        }
        let reasons = ["SuccessfulCreate", "FailedCreate"];
        plan.then().add(Write::create(JOBS, job).announced(cron, reasons, "Created job {}"));
    }

    // A status that this plan has already written has another version. The next decision then notes the run.
    if cron["status"] == old["status"] {
        let mut done = cron.clone();
        done.set("status.lastScheduleTime", due);
        plan.then().set_status(CRON_JOBS, old, done);
    }
}

/// The last run after `since` and up to `now`. Of all that were missed, only this one is made up for.
fn latest_run(
    next_after: impl Fn(Timestamp) -> Option<Timestamp>,
    since: Timestamp,
    now: Timestamp,
) -> Option<Timestamp> {
    let due_after = |time| next_after(time).filter(|run| *run <= now);
    let first = due_after(since)?;
    let Some(mut latest) = due_after(first) else { return Some(first) };
    // A binary search takes a few dozen steps, however long the server was down.
    let (mut low, mut high) = (first.as_second(), now.as_second());
    while high - low > 1 {
        let middle = low.midpoint(high);
        match Timestamp::from_second(middle).ok().and_then(due_after) {
            Some(run) => (low, latest) = (middle, run),
            None => high = middle,
        }
    }
    Some(latest)
}

/// The Job for one run. Its name follows from the run's time, so that no run is made twice.
fn new_job(cron: &Value, due: Timestamp, zone: &TimeZone) -> Value {
    let template = cron.at("spec.jobTemplate");
    let mut job = value!({
        "metadata": {
            "name": format!("{}-{}", cron.name(), due.as_second() / 60),
            "namespace": cron.namespace(),
            "labels": template.labels(),
            "annotations": template.at("metadata.annotations"),
            "ownerReferences": [owner_reference(cron)],
        },
        "spec": &template["spec"],
    });
    let offset = zone.to_offset(due);
    let text = if offset.is_zero() { due.to_string() } else { due.display_with_offset(offset).to_string() };
    job.set_annotation(SCHEDULED_AT, &text);
    job
}
