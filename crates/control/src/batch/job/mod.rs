//! Job: runs pods until enough have succeeded, or too many have failed.
//!
//! Each pod is counted exactly once, whoever deletes it and whenever the server stops. It is born with a finalizer. When it
//! has ended, its uid goes into the Job's status; then the finalizer is removed; then the uid turns into a number.

mod ledger;
mod outcome;
mod pod;
mod scaling;
mod summary;
#[cfg(test)]
pub(super) mod tests;

use roadstead_model::time::Timestamp;
use roadstead_model::{Value, value};
use roadstead_store::{Key, Record};

use self::ledger::JobLedger;
use self::outcome::JobOutcome;
use self::pod::{FINALIZER, JobPod};
use self::summary::JobPods;
use super::{JOBS, JobDigest, after};
use crate::pods::{PODS, PodTracker, controlled, controller_of, controller_trigger, delete_pod};
use crate::{Controller, Plan, Trigger, World};

/// The Job controller. Its keys are Jobs, and pods that may hold the finalizer with no Job to remove it.
pub(crate) struct Jobs;

impl Controller for Jobs {
    fn triggers(&self) -> Vec<Trigger> {
        let stray_pods = Trigger::mapped(PODS, |world, event, keys| {
            let was_a_jobs = || event.previous.iter().chain(&event.current).any(|pod| job_name(pod).is_some());
            let stray = event.current.as_ref().filter(|pod| was_a_jobs() && !has_job(world, pod));
            keys.extend(stray.map(|pod| pod.key().clone()));
        });
        let deleted_jobs = Trigger::mapped(JOBS, |world, event, keys| {
            if event.current.is_none() {
                keys.extend(controlled(world, event.record(), PODS).iter().map(|pod| pod.key().clone()));
            }
        });
        vec![Trigger::itself(JOBS), controller_trigger(PODS, JOBS, "Job"), stray_pods, deleted_jobs]
    }

    fn all_keys(&self, world: &World) -> Vec<Key> {
        let may_be_held = |pod: &Record| str::from_utf8(pod.body()).is_ok_and(|text| text.contains(FINALIZER));
        world.all(JOBS).chain(world.all(PODS).filter(may_be_held)).map(|record| record.key().clone()).collect()
    }

    fn yields_to_others(&self) -> bool {
        true
    }

    fn decide(&self, world: &World, key: &Key) -> Plan {
        let Some(record) = world.snapshot.get(key) else {
            world.forget(key);
            return Plan::default();
        };
        if key.resource == PODS {
            return pod::release(&record).filter(|_| !has_job(world, &record)).into_iter().collect();
        }
        let (digest, is_elsewhere) = (JobDigest::of(&record), world.is_managed_elsewhere(key));
        if digest.is_foreign {
            Plan::default()
        } else if is_elsewhere || record.is_deleting() || digest.finished_at.is_some() {
            world.forget(key);
            let pods = controlled(world, &record, PODS);
            let mut plan: Plan = pods.iter().filter_map(pod::release).collect();
            if is_elsewhere {
                let job = world.read(&record);
                plan.then().extend(pods.iter().filter(|pod| !pod.is_deleting()).map(|pod| delete_pod(&job, pod)));
            }
            plan
        } else {
            let job = world.read(&record);
            PodTracker::decide(world, &record, &job, |pods| run(world, &job, pods))
        }
    }
}

fn job_name(pod: &Record) -> Option<&str> {
    controller_of(pod).filter(|owner| owner.kind == "Job").map(|owner| owner.name.as_str())
}

fn has_job(world: &World, pod: &Record) -> bool {
    let job = job_name(pod).and_then(|name| world.snapshot.find(JOBS, &pod.key().namespace, name));
    job.zip(controller_of(pod)).is_some_and(|(job, owner)| owner.uid == job.uid())
}

/// A Job, with names for what is asked of its spec.
#[derive(Clone, Copy)]
struct JobView<'a>(&'a Value);

impl JobView<'_> {
    fn number(self, field: &str) -> Option<i64> {
        self.0["spec"][field].as_int()
    }

    fn completions(self) -> Option<i64> {
        self.number("completions")
    }

    fn retries_per_index(self) -> Option<i64> {
        self.number("backoffLimitPerIndex")
    }

    fn is_indexed(self) -> bool {
        *self.0.at("spec.completionMode") == "Indexed"
    }

    fn is_suspended(self) -> bool {
        self.0.at("spec.suspend").is_true()
    }

    /// Whether a pod keeps its place until it has really ended, rather than until it is told to.
    fn waits_for_terminating(self) -> bool {
        *self.0.at("spec.podReplacementPolicy") == "Failed"
    }

    fn deadline(self, now: Timestamp) -> Option<Timestamp> {
        let seconds = self.number("activeDeadlineSeconds").filter(|_| !self.is_suspended())?;
        Some(after(self.0.at("status.startTime").time().unwrap_or(now), seconds))
    }
}

fn run(world: &World, old: &Value, summary: &JobPods) -> Plan {
    let (job, mut new, mut plan) = (JobView(old), old.clone(), Plan::default());
    let pods: Vec<_> = summary.open.values().map(JobPod::of).collect();
    let ledger = JobLedger::new(world, job, &pods, summary.recent_failures());
    let outcome = JobOutcome::announced(job).or_else(|| JobOutcome::reached(job, &ledger, world.now));
    let counted = ledger.report(outcome.is_some(), &mut new);
    match &outcome {
        Some(outcome) => outcome.report(ledger.is_closed(), world.now, &mut new, &mut plan),
        None => report_suspension(job, world.now, &mut new, &mut plan),
    }
    plan.set_status(JOBS, old, new);
    plan.then().extend(counted.into_iter().filter_map(|pod| pod::release(pod.record)));
    match outcome {
        // The pods that a failure cuts short count as failed; those that a success makes needless do not count.
        Some(outcome) if outcome.is_success => scaling::delete_surplus(job, &ledger.active, &mut plan),
        Some(_) => plan.extend(ledger.active.iter().map(|pod| delete_pod(old, pod.record))),
        None => {
            job.deadline(world.now).into_iter().for_each(|deadline| plan.again_at(deadline));
            scaling::adjust(world, job, &ledger, &mut plan);
        }
    }
    plan
}

/// Reports whether the Job is suspended. Its start time, from which the deadline runs, is that of the last resumption.
fn report_suspension(job: JobView<'_>, now: Timestamp, new: &mut Value, plan: &mut Plan) {
    let is_suspended = job.is_suspended();
    if is_suspended {
        new.take("status.startTime");
    } else {
        new.set_default("status.startTime", now);
    }
    if is_suspended != job.0.condition_holds("Suspended") {
        let (event, reason, message) = match is_suspended {
            true => ("Suspended", "JobSuspended", "Job suspended"),
            false => ("Resumed", "JobResumed", "Job resumed"),
        };
        new.set_condition(condition("Suspended", is_suspended, reason, message, now));
        plan.note(job.0, event, message);
    }
}

fn condition(kind: &str, holds: bool, reason: &str, message: &str, now: Timestamp) -> Value {
    value!({
        "type": kind,
        "status": if holds { "True" } else { "False" },
        "reason": reason,
        "message": message,
        "lastProbeTime": now,
        "lastTransitionTime": now,
    })
}
