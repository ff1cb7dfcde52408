//! Requests, with kube-apiserver's names, labels and buckets.

use std::collections::HashMap;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use parking_lot::RwLock;
use prometheus_client::encoding::EncodeLabelSet;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::Registry;
use roadstead_api::metrics::{Label, Labels, MAX_SERIES, OTHER, labels};
use roadstead_model::time::Timestamp;

use crate::route::Route;

/// The histogram buckets of the latency objective (SLI).
const SLI_BUCKETS: [f64; 21] =
    [0.05, 0.1, 0.2, 0.4, 0.6, 0.8, 1.0, 1.25, 1.5, 2.0, 3.0, 4.0, 5.0, 6.0, 8.0, 10.0, 15.0, 20.0, 30.0, 45.0, 60.0];

/// The buckets that the histogram of whole durations has below [`SLI_BUCKETS`]. kube-apiserver has the last two; the
/// others are for the times that are usual here.
const FINE_BUCKETS: [f64; 5] = [0.0001, 0.0005, 0.001, 0.005, 0.025];

const CERTIFICATE_BUCKET_HOURS: [f64; 14] =
    [0.0, 0.5, 1.0, 2.0, 6.0, 12.0, 24.0, 48.0, 96.0, 168.0, 720.0, 2160.0, 4320.0, 8640.0];

/// What a request is counted under.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, EncodeLabelSet)]
pub(crate) struct Series {
    component: &'static str,
    group: Label,
    resource: Label,
    scope: &'static str,
    subresource: Label,
    verb: &'static str,
    version: Label,
}

impl Series {
    pub(super) fn new(
        verb: &'static str,
        [group, version, resource, subresource]: [&str; 4],
        scope: &'static str,
    ) -> Self {
        Self {
            component: if resource.is_empty() { "" } else { "apiserver" },
            group: group.into(),
            resource: resource.into(),
            scope,
            subresource: subresource.into(),
            verb,
            version: version.into(),
        }
    }

    /// A request for a resource.
    pub fn of(verb: &'static str, route: &Route<'_>) -> Self {
        Self::new(verb, [&route.group, &route.version, &route.resource, &route.subresource], route.scope())
    }

    /// Any other request.
    pub fn of_path(verb: &'static str, path: &str) -> Self {
        Self::new(verb, ["", "", "", path], "")
    }

    fn other(verb: &'static str) -> Self {
        Self::new(verb, ["", "", OTHER, ""], "")
    }
}

/// A request whose reply has begun.
pub(crate) struct Answered {
    pub series: Series,
    pub dry_run: &'static str,
    pub code: u16,
    pub elapsed: Duration,
    /// How much of the duration was the server's own time. `None` for a long-running request, such as a watch.
    pub own_time: Option<Duration>,
    /// Whether the server gave up on the request, because of a timeout or a concurrency limit.
    pub was_terminated: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, EncodeLabelSet)]
struct ResponseLabels {
    code: u16,
    #[prometheus(flatten)]
    attempt: RequestLabels,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, EncodeLabelSet)]
struct RequestLabels {
    dry_run: &'static str,
    #[prometheus(flatten)]
    series: Series,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, EncodeLabelSet)]
struct Termination {
    code: u16,
    #[prometheus(flatten)]
    series: Series,
}

/// The series that one outcome is counted in.
struct ResponseSeries {
    count: Counter,
    duration: Histogram,
    own_time: Histogram,
}

pub(crate) struct Requests {
    /// Finds all series of an outcome with one look-up. It has at most [`MAX_SERIES`] of the callers' choosing, and so
    /// bounds the families.
    tallies: RwLock<HashMap<ResponseLabels, ResponseSeries>>,
    counts: Family<ResponseLabels, Counter>,
    durations: Family<RequestLabels, Histogram>,
    own_times: Family<Series, Histogram>,
    terminations: Family<Termination, Counter>,
    watches: Family<Series, Gauge>,
    /// How many new series `watches` has been asked for.
    watch_series: AtomicUsize,
    /// The gauges of requests in flight: one for reads, and one for writes.
    in_flight: [Gauge; 2],
    certificates: Histogram,
}

/// Counts a request for as long as it is held.
pub(crate) struct GaugeGuard(Gauge);

impl GaugeGuard {
    fn new(gauge: Gauge) -> Self {
        gauge.inc();
        Self(gauge)
    }
}

impl Drop for GaugeGuard {
    fn drop(&mut self) {
        self.0.dec();
    }
}

impl Requests {
    pub(super) fn register(all: &mut Registry) -> Self {
        let by_kind = Family::<Labels, Gauge>::default();
        let new = Self {
            tallies: RwLock::default(),
            counts: Family::default(),
            durations: Family::new_with_constructor(|| Histogram::new(FINE_BUCKETS.into_iter().chain(SLI_BUCKETS))),
            own_times: Family::new_with_constructor(|| Histogram::new(SLI_BUCKETS)),
            terminations: Family::default(),
            watches: Family::default(),
            watch_series: AtomicUsize::new(0),
            in_flight: ["readOnly", "mutating"]
                .map(|kind| by_kind.get_or_create_owned(&labels(&[("request_kind", kind)]))),
            certificates: Histogram::new(CERTIFICATE_BUCKET_HOURS.map(|hours| hours * 3600.0)),
        };
        all.register("apiserver_request", "Requests answered", new.counts.clone());
        all.register("apiserver_request_duration_seconds", "Time until the reply began", new.durations.clone());
        all.register("apiserver_request_sli_duration_seconds", "That time without webhooks", new.own_times.clone());
        all.register("apiserver_request_terminations", "Requests without time or a seat", new.terminations.clone());
        all.register("apiserver_longrunning_requests", "Watches and waits that are open", new.watches.clone());
        all.register("apiserver_current_inflight_requests", "Requests being answered, watches aside", by_kind);
        let help = "How long the client certificate of each request has left";
        all.register("apiserver_client_certificate_expiration_seconds", help, new.certificates.clone());
        new
    }

    /// Records an answered request.
    pub fn observe(&self, answered: Answered) {
        let Answered { series, dry_run, code, elapsed, own_time, was_terminated } = answered;
        let record = |outcome: &ResponseLabels, tally: &ResponseSeries| {
            tally.count.inc();
            tally.duration.observe(elapsed.as_secs_f64());
            if let Some(own_time) = own_time {
                tally.own_time.observe(own_time.as_secs_f64());
            }
            if was_terminated {
                self.terminations.get_or_create(&Termination { code, series: outcome.attempt.series.clone() }).inc();
            }
        };

        let mut outcome = ResponseLabels { code, attempt: RequestLabels { dry_run, series } };
        if let Some(tally) = self.tallies.read().get(&outcome) {
            return record(&outcome, tally);
        }
        let mut tallies = self.tallies.write();
        if tallies.len() >= MAX_SERIES {
            outcome.attempt.series = Series::other(outcome.attempt.series.verb);
        }
        record(&outcome, tallies.entry(outcome.clone()).or_insert_with(|| self.tally(&outcome)));
    }

    fn tally(&self, outcome: &ResponseLabels) -> ResponseSeries {
        let series = &outcome.attempt.series;
        ResponseSeries {
            count: self.counts.get_or_create_owned(outcome),
            duration: self.durations.get_or_create_owned(&outcome.attempt),
            // A watch has no latency, so the page is spared its empty buckets.
            own_time: if series.verb == "WATCH" {
                Histogram::new([])
            } else {
                self.own_times.get_or_create_owned(series)
            },
        }
    }

    /// Records an open watch.
    pub fn watching(&self, route: &Route<'_>) -> GaugeGuard {
        let series = Series::of("WATCH", route);
        if let Some(gauge) = self.watches.get(&series) {
            return GaugeGuard::new(gauge.clone());
        }
        let has_room = self.watch_series.fetch_add(1, Relaxed) < MAX_SERIES;
        GaugeGuard::new(self.watches.get_or_create_owned(&if has_room { series } else { Series::other("WATCH") }))
    }

    /// Counts a request other than a watch for as long as it is being answered.
    pub fn in_flight(&self, is_write: bool) -> GaugeGuard {
        GaugeGuard::new(self.in_flight[usize::from(is_write)].clone())
    }

    /// Records a request with a client certificate.
    pub fn certificate_shown(&self, expires: Timestamp) {
        self.certificates.observe((expires.as_second() - Timestamp::now().as_second()) as f64);
    }
}
