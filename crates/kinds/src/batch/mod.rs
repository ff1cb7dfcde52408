//! The `batch` group.

mod cron_job;
mod job;
mod schedule;
#[cfg(test)]
mod tests;

pub use job::{Indexes, IndexesError, strip_generated_selector};
pub use schedule::{Schedule, ScheduleError, time_zone};

use crate::Kinds;

pub(crate) const KINDS: Kinds = &[("v1", "CronJob", &cron_job::CronJob), ("v1", "Job", &job::Job)];
