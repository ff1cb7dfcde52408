//! Work that ends: Jobs, their expiry, and CronJobs.

mod cron_job;
mod expiry;
mod job;

use roadstead_model::Value;
use roadstead_model::time::{SignedDuration, Timestamp};
use roadstead_store::{Record, stored};

pub(crate) use self::cron_job::CronJobs;
pub(crate) use self::expiry::Expiry;
pub(crate) use self::job::Jobs;

const JOBS: &str = "jobs.batch";

/// The annotation of a CronJob's Job that says which run it is.
const SCHEDULED_AT: &str = "batch.kubernetes.io/cronjob-scheduled-timestamp";

/// What other controllers need to know of a Job, cached with its record.
struct JobDigest {
    /// Whether a controller other than ours runs the Job.
    is_foreign: bool,
    is_complete: bool,
    /// When the Job completed or failed.
    finished_at: Option<Timestamp>,
    started_at: Option<Timestamp>,
    scheduled_at: Option<Timestamp>,
    seconds_to_live: Option<i64>,
}

impl JobDigest {
    fn of(job: &Record) -> &Self {
        job.digest(|job| Self::summarize(&stored::decode_lean(job).unwrap_or_default()))
    }

    fn summarize(job: &Value) -> Self {
        let end =
            ["Complete", "Failed"].into_iter().find_map(|kind| job.condition(kind).filter(|it| it["status"] == "True"));
        let created_at = job.at("metadata.creationTimestamp").time().unwrap_or_default();
        Self {
            is_foreign: job.at("spec.managedBy").as_str().is_some_and(|name| name != "kubernetes.io/job-controller"),
            is_complete: job.condition_holds("Complete"),
            finished_at: end.map(|end| end["lastTransitionTime"].time().unwrap_or(created_at)),
            started_at: job.at("status.startTime").time(),
            scheduled_at: job.annotation(SCHEDULED_AT).and_then(roadstead_model::time::parse),
            seconds_to_live: job.at("spec.ttlSecondsAfterFinished").as_int(),
        }
    }
}

/// So many seconds later, or the end of time.
fn after(time: Timestamp, seconds: i64) -> Timestamp {
    time.checked_add(SignedDuration::from_secs(seconds)).unwrap_or(Timestamp::MAX)
}
