//! What the API and its features count as it happens.
//!
//! A value that can be read at any time, such as the size of the store, does not belong here. The server's
//! `metrics/state.rs` reads that when the page is asked for, so that it costs nothing in between.

mod labels;
mod webhook_time;

use std::time::Duration;

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::Registry;
use roadstead_store::{CommitError, Revision};

pub use self::labels::{ByName, Label, Labels, MAX_SERIES, OTHER, labels};
pub use self::webhook_time::WebhookTime;

/// The counters of one API.
pub struct Metrics {
    registry: Registry,
    commit_durations: Histogram,
    commit_conflicts: Counter,
    commit_failures: Counter,
    quota_refusals: Counter,
}

impl Metrics {
    /// Adds the core's metrics to those that features have registered.
    pub(crate) fn new(mut registry: Registry) -> Self {
        let commit_durations = Histogram::new([0.0001, 0.001, 0.005, 0.025, 0.1, 0.25, 0.5, 1.0, 2.5, 10.0]);
        registry.register(
            "roadstead_store_commit_duration_seconds",
            "How long a commit took",
            commit_durations.clone(),
        );

        let mut counter = |name, help| {
            let counter = Counter::default();
            registry.register(name, help, counter.clone());
            counter
        };
        Self {
            commit_durations,
            commit_conflicts: counter("roadstead_store_commit_conflicts", "Commits that lost a race"),
            commit_failures: counter("roadstead_store_commit_failures", "Commits that the disk or etcd failed"),
            quota_refusals: counter("roadstead_store_quota_refusals", "Commits that the quota refused"),
            registry,
        }
    }

    /// Every metric family, for `/metrics`.
    pub fn registry(&self) -> &Registry {
        &self.registry
    }

    pub(crate) fn committed(&self, outcome: &Result<Revision, CommitError>, took: Duration) {
        self.commit_durations.observe(took.as_secs_f64());
        if let Err(error) = outcome {
            let counter = match error {
                CommitError::Conflict(_) => &self.commit_conflicts,
                CommitError::Quota(_) => &self.quota_refusals,
                CommitError::Store(_) => &self.commit_failures,
            };
            counter.inc();
        }
    }
}
