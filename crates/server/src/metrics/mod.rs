//! `/metrics`, under the names that dashboards for kube-apiserver use.

mod hub;

use std::fmt::{self, Write};
use std::hash::Hash;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use prometheus_client::encoding::{EncodeLabelSet, EncodeLabelValue, LabelValueEncoder, text};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::{ConstGauge, Gauge};
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::Registry;
use roadstead_model::Str;
use roadstead_model::time::Timestamp;
use roadstead_store::Store;

pub(crate) use self::hub::HubMetrics;
use crate::route::Route;

pub(crate) const CONTENT_TYPE: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

/// Label sets in one metric. Later ones are counted together, under the resource `other`.
const MAX_SERIES: usize = 2000;
/// Characters in a label, which is the length of the longest group.
const MAX_LABEL_CHARS: usize = 253;
/// kube-apiserver's bounds, after finer ones for the times that are usual here.
const BUCKETS: [f64; 26] = [
    0.0001, 0.0005, 0.001, 0.005, 0.025, 0.05, 0.1, 0.2, 0.4, 0.6, 0.8, 1.0, 1.25, 1.5, 2.0, 3.0, 4.0, 5.0, 6.0, 8.0,
    10.0, 15.0, 20.0, 30.0, 45.0, 60.0,
];

/// A label's value, which may come from a request's path.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
struct Label(Str);

impl From<&str> for Label {
    fn from(text: &str) -> Self {
        Self(if text.len() <= MAX_LABEL_CHARS { text.into() } else { text.chars().take(MAX_LABEL_CHARS).collect() })
    }
}

impl EncodeLabelValue for Label {
    fn encode(&self, out: &mut LabelValueEncoder<'_>) -> fmt::Result {
        let is_plain = |c: char| c.is_ascii_graphic() && !matches!(c, '"' | '\\');
        self.0.chars().try_for_each(|c| out.write_char(if is_plain(c) { c } else { '_' }))
    }
}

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
    fn new(verb: &'static str, [group, version, resource, subresource]: [&str; 4], scope: &'static str) -> Self {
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
        Self::new(verb, ["", "", "other", ""], "")
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, EncodeLabelSet)]
struct Outcome {
    code: u16,
    #[prometheus(flatten)]
    attempt: Attempt,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, EncodeLabelSet)]
struct Attempt {
    dry_run: &'static str,
    #[prometheus(flatten)]
    series: Series,
}

/// The server's counters.
pub(crate) struct Metrics {
    registry: Registry,
    requests: Bounded<Outcome, Counter>,
    durations: Bounded<Attempt, Histogram>,
    watches: Bounded<Series, Gauge>,
    /// Reads, and writes.
    in_flight: [Gauge; 2],
    hub: Option<HubMetrics>,
}

/// Counts a request for as long as it is held.
pub(crate) struct Open(Gauge);

impl Open {
    fn new(gauge: Gauge) -> Self {
        gauge.inc();
        Self(gauge)
    }
}

impl Drop for Open {
    fn drop(&mut self) {
        self.0.dec();
    }
}

impl Metrics {
    pub fn new(hub: Option<HubMetrics>) -> Self {
        let (requests, watches) = (Family::default(), Family::default());
        let durations: Family<Attempt, Histogram> = Family::new_with_constructor(|| Histogram::new(BUCKETS));
        let started = ConstGauge::new(Timestamp::now().as_second());
        let mut registry = Registry::default();
        registry.register("apiserver_request", "Requests answered", requests.clone());
        registry.register("apiserver_request_duration_seconds", "Time until the reply began", durations.clone());
        registry.register("apiserver_longrunning_requests", "Watches that are open", watches.clone());
        registry.register("process_start_time_seconds", "When the server started, in Unix time", started);
        let by_kind = Family::<[(&str, &str); 1], Gauge>::default();
        let in_flight = ["readOnly", "mutating"].map(|kind| by_kind.get_or_create(&[("request_kind", kind)]).clone());
        registry.register("apiserver_current_inflight_requests", "Requests being answered, watches aside", by_kind);
        Self {
            registry,
            in_flight,
            hub,
            requests: Bounded::new(requests),
            durations: Bounded::new(durations),
            watches: Bounded::new(watches),
        }
    }

    /// Records an answered request.
    pub fn observe(&self, series: Series, dry_run: &'static str, code: u16, elapsed: Duration) {
        let verb = series.verb;
        let other = || Attempt { dry_run, series: Series::other(verb) };
        let outcome = Outcome { code, attempt: Attempt { dry_run, series } };
        self.requests.update(&outcome, || Outcome { code, attempt: other() }, Counter::inc);
        self.durations.update(&outcome.attempt, other, |times| times.observe(elapsed.as_secs_f64()));
    }

    /// Records an open watch.
    pub fn watching(&self, route: &Route<'_>) -> Open {
        Open::new(self.watches.update(&Series::of("WATCH", route), || Series::other("WATCH"), Gauge::clone))
    }

    /// Records any other request that is being answered.
    pub fn in_flight(&self, is_write: bool) -> Open {
        Open::new(self.in_flight[usize::from(is_write)].clone())
    }

    /// The page. What is stored is counted now, so that writes pay nothing for it.
    pub fn render(&self, store: &Store) -> String {
        let objects = Family::<[(&str, Label); 1], Gauge>::default();
        let by_group = Family::<[(&str, Label); 2], Gauge>::default();
        // A colon marks the server's own bookkeeping.
        for (resource, count) in store.snapshot().resources().filter(|(resource, _)| !resource.contains(':')) {
            objects.get_or_create(&[("resource", resource.into())]).set(count as i64);
            let (plural, group) = resource.split_once('.').unwrap_or((resource, ""));
            by_group.get_or_create(&[("group", group.into()), ("resource", plural.into())]).set(count as i64);
        }
        let mut present = Registry::default();
        present.register("apiserver_storage_objects", "Objects in the store", objects);
        present.register("apiserver_resource_objects", "Objects in the store, by group", by_group);
        if let Some(bytes) = resident_bytes() {
            present.register("process_resident_memory_bytes", "Memory in use", ConstGauge::new(bytes));
        }
        if let Some(hub) = &self.hub {
            hub.register(&mut present);
        }
        let mut page = String::new();
        text::encode_registry(&mut page, &self.registry)
            .and_then(|()| text::encode(&mut page, &present))
            .expect("a string accepts every write");
        page
    }
}

/// A family with at most [`MAX_SERIES`] label sets of the callers' choosing.
struct Bounded<L, M> {
    family: Family<L, M>,
    room: AtomicUsize,
}

impl<L: Clone + Hash + Eq, M> Bounded<L, M> {
    fn new(family: Family<L, M>) -> Self {
        Self { family, room: MAX_SERIES.into() }
    }

    /// Changes the series for `labels`, or the one for `overflow` if there is no room for a new one.
    fn update<R>(&self, labels: &L, overflow: impl FnOnce() -> L, change: impl FnOnce(&M) -> R) -> R {
        if let Some(series) = self.family.get(labels) {
            return change(&series);
        }
        let has_room = self.room.try_update(Relaxed, Relaxed, |room| room.checked_sub(1)).is_ok();
        change(&self.family.get_or_create(&if has_room { labels.clone() } else { overflow() }))
    }
}

fn resident_bytes() -> Option<i64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let amount = status.lines().find_map(|line| line.strip_prefix("VmRSS:"))?.split_whitespace().next()?;
    amount.parse::<i64>().ok()?.checked_mul(1024)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lines(metrics: &Metrics, prefix: &str) -> Vec<String> {
        let page = metrics.render(&Store::in_memory(Default::default()));
        page.lines().filter(|line| line.starts_with(prefix)).map(String::from).collect()
    }

    #[test]
    fn a_path_can_neither_forge_a_line_nor_add_series_without_end() {
        let metrics = Metrics::new(None);
        let get = |resource: &str| {
            metrics.observe(Series::new("GET", ["", "v1", resource, ""], "cluster"), "", 404, Duration::ZERO)
        };
        get("a\"}\nb");
        let wanted = r#"apiserver_request_total{code="404",dry_run="",component="apiserver",group="",resource="a_}_b",scope="cluster",subresource="",verb="GET",version="v1"} 1"#;
        assert_eq!(lines(&metrics, "apiserver_request_total"), [wanted]);
        (0..MAX_SERIES + 9).for_each(|number| get(&number.to_string()));
        let series = lines(&metrics, "apiserver_request_total");
        assert_eq!(series.len(), MAX_SERIES + 1);
        assert!(series.iter().any(|line| line.contains(r#"resource="other""#) && line.ends_with(" 10")));
    }

    #[test]
    fn a_watch_counts_until_it_ends() {
        let metrics = Metrics::new(None);
        let route = Route::default();
        let _open = metrics.watching(&route);
        drop(metrics.watching(&route));
        assert!(lines(&metrics, "apiserver_longrunning_requests")[0].ends_with(" 1"));
    }
}
