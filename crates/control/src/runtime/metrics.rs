//! The work of controllers, under the names of client-go's work queues.

use std::time::Duration;

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::Registry;
use roadstead_api::metrics::{ByName, Labels, labels};

/// After this many failures in a row, a key counts as failing. Fewer are usual when writes race.
const PERSISTENT: u32 = 4;

fn durations() -> Histogram {
    Histogram::new([1e-8, 1e-7, 1e-6, 1e-5, 1e-4, 0.001, 0.01, 0.1, 1.0, 10.0])
}

pub(crate) struct ControllerMetrics {
    writes: Family<Labels, Counter>,
    adds: ByName<Counter>,
    retries: ByName<Counter>,
    depth: ByName<Gauge>,
    failing: ByName<Gauge>,
    waiting: ByName<Histogram>,
    working: ByName<Histogram>,
}

impl ControllerMetrics {
    pub fn register(all: &mut Registry) -> Self {
        let writes = Family::<Labels, Counter>::default();
        all.register("rest_client_requests", "Writes of the built-in controllers", writes.clone());
        Self {
            writes,
            adds: ByName::register(all, "workqueue_adds", "Keys that a controller was given", Counter::default),
            retries: ByName::register(all, "workqueue_retries", "Turns of a key that failed", Counter::default),
            depth: ByName::register(all, "workqueue_depth", "Keys that wait for their turn", Gauge::default),
            failing: ByName::register(
                all,
                "roadstead_controller_failing_keys",
                "Keys that keep failing",
                Gauge::default,
            ),
            waiting: ByName::register(all, "workqueue_queue_duration_seconds", "How long a key waited", durations),
            working: ByName::register(all, "workqueue_work_duration_seconds", "How long a key's turn took", durations),
        }
    }

    /// Counts a controller's write, as kube-apiserver counts the requests that it sends to itself.
    pub fn count_write(&self, method: &str, code: u16) {
        let series = labels(&[("code", &code.to_string()), ("host", "in-process"), ("method", method)]);
        self.writes.get_or_create(&series).inc();
    }

    pub fn of(&self, controller: &str) -> QueueMetrics {
        QueueMetrics {
            adds: self.adds.get(controller, &[]),
            retries: self.retries.get(controller, &[]),
            depth: self.depth.get(controller, &[]),
            failing: self.failing.get(controller, &[]),
            waiting: self.waiting.get(controller, &[]),
            working: self.working.get(controller, &[]),
        }
    }
}

/// The series of one controller. Its gauges go back to zero when it is dropped, as at the end of a leader's term.
pub struct QueueMetrics {
    adds: Counter,
    retries: Counter,
    depth: Gauge,
    failing: Gauge,
    waiting: Histogram,
    working: Histogram,
}

impl Default for QueueMetrics {
    /// Series that no page shows.
    fn default() -> Self {
        ControllerMetrics::register(&mut Registry::default()).of("")
    }
}

impl QueueMetrics {
    /// A key has joined the queue, which now has this depth.
    pub fn added(&self, depth: usize) {
        self.adds.inc();
        self.depth.set(depth as i64);
    }

    /// A key has left the queue, which now has this depth.
    pub fn taken(&self, depth: usize, waited: Duration) {
        self.depth.set(depth as i64);
        self.waiting.observe(waited.as_secs_f64());
    }

    /// Counts a finished decision about a key. Before it, `earlier_failures` decisions had failed in a row.
    pub fn finished(&self, took: Duration, earlier_failures: u32, has_failed: bool) {
        self.working.observe(took.as_secs_f64());
        if has_failed {
            self.retries.inc();
        }
        if has_failed && earlier_failures == PERSISTENT - 1 {
            self.failing.inc();
        } else if !has_failed && earlier_failures >= PERSISTENT {
            self.failing.dec();
        }
    }
}

impl Drop for QueueMetrics {
    fn drop(&mut self) {
        self.depth.set(0);
        self.failing.set(0);
    }
}
