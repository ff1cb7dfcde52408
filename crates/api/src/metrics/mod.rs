//! What the API and its controllers count as it happens.
//!
//! A value that can be read at any time, such as the size of the store, does not belong here: the server's `metrics/state.rs`
//! reads it when the page is asked for, so that it costs nothing in between.

mod labels;
mod queues;
mod webhooks;

use std::time::Duration;

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::Registry;
use roadstead_store::{CommitError, Revision};

use self::labels::ByName;
pub use self::labels::{Label, Labels, MAX_SERIES, OTHER, labels};
pub use self::queues::QueueMetrics;
use self::queues::Queues;
pub use self::webhooks::WebhookTime;
use self::webhooks::Webhooks;
pub(crate) use self::webhooks::{WebhookCall, WebhookOutcome};
use crate::Api;

/// The counters of one API.
pub struct Metrics {
    registry: Registry,
    pub(crate) webhooks: Webhooks,
    queues: Queues,
    controller_writes: Family<Labels, Counter>,
    add_on_outages: ByName<Counter>,
    commit_durations: Histogram,
    commit_conflicts: Counter,
    commit_failures: Counter,
    quota_refusals: Counter,
}

impl Default for Metrics {
    fn default() -> Self {
        let mut all = Registry::default();

        let controller_writes = Family::<Labels, Counter>::default();
        all.register("rest_client_requests", "Writes of the built-in controllers", controller_writes.clone());

        let help = "How often an add-on has become unavailable";
        let add_on_outages = ByName::register(&mut all, "aggregator_unavailable_apiservice", help, Counter::default);

        let commit_durations = Histogram::new([0.0001, 0.001, 0.005, 0.025, 0.1, 0.25, 0.5, 1.0, 2.5, 10.0]);
        let [commit_conflicts, commit_failures, quota_refusals] = [(); 3].map(|()| Counter::default());
        all.register("roadstead_store_commit_duration_seconds", "How long a commit took", commit_durations.clone());
        all.register("roadstead_store_commit_conflicts", "Commits that lost a race", commit_conflicts.clone());
        all.register(
            "roadstead_store_commit_failures",
            "Commits that the disk or etcd failed",
            commit_failures.clone(),
        );
        all.register("roadstead_store_quota_refusals", "Commits that the quota refused", quota_refusals.clone());

        Self {
            webhooks: Webhooks::register(&mut all),
            queues: Queues::register(&mut all),
            controller_writes,
            add_on_outages,
            commit_durations,
            commit_conflicts,
            commit_failures,
            quota_refusals,
            registry: all,
        }
    }
}

impl Metrics {
    /// Every family, for the page.
    pub fn registry(&self) -> &Registry {
        &self.registry
    }

    /// The series of the controller with this name.
    pub fn queue(&self, controller: &str) -> QueueMetrics {
        self.queues.of(controller)
    }

    /// Counts a controller's write, as kube-apiserver counts the requests that it sends to itself.
    pub fn controller_wrote(&self, method: &str, code: u16) {
        let series = labels(&[("code", itoa::Buffer::new().format(code)), ("host", "in-process"), ("method", method)]);
        self.controller_writes.get_or_create(&series).inc();
    }

    pub(crate) fn add_on_went_down(&self, api_service: &str, reason: &str) {
        self.add_on_outages.get(api_service, &[("reason", reason)]).inc();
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

impl Api {
    /// What it has counted.
    pub fn metrics(&self) -> &Metrics {
        &self.0.metrics
    }
}
