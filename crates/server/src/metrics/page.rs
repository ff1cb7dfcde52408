//! The values that are read when the page is asked for.

use prometheus_client::metrics::counter::ConstCounter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::{ConstGauge, Gauge};
use prometheus_client::registry::Registry;
use roadstead_api::metrics::{Labels, labels};

/// The families of one scrape.
#[derive(Default)]
pub(super) struct MetricsPage(pub Registry);

/// A gauge with labels.
pub(super) struct Gauges(Family<Labels, Gauge>);

impl MetricsPage {
    /// Adds a gauge without labels. A value that does not fit is left out.
    pub fn gauge(&mut self, name: &str, help: &str, value: impl TryInto<i64>) {
        if let Ok(value) = value.try_into() {
            self.0.register(name, help, ConstGauge::new(value));
        }
    }

    /// Adds a gauge whose series the caller fills in.
    pub fn gauges(&mut self, name: &str, help: &str) -> Gauges {
        let family = Family::default();
        self.0.register(name, help, family.clone());
        Gauges(family)
    }

    /// Adds a counter. The page puts `_total` behind its name.
    pub fn counter(&mut self, name: &str, help: &str, value: u64) {
        self.0.register(name, help, ConstCounter::new(value));
    }

    /// Adds a counter of time.
    pub fn seconds(&mut self, name: &str, help: &str, value: f64) {
        self.0.register(name, help, ConstCounter::new(value));
    }
}

impl Gauges {
    /// Adds to a series, which starts at zero.
    pub fn add(&self, pairs: &[(&'static str, &str)], value: impl TryInto<i64>) {
        self.0.get_or_create(&labels(pairs)).inc_by(value.try_into().unwrap_or(i64::MAX));
    }
}
