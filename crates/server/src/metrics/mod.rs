//! `/metrics`, under the names that rules and dashboards for kube-apiserver use.
//!
//! To add a value that can be read at any time, give it a line in `state.rs`. What has to be counted as it happens goes into
//! `requests.rs`, or into `roadstead_api::metrics`. `docs/monitoring.md` lists every family.

mod backups;
mod format;
mod hub;
mod page;
mod process;
mod requests;
mod state;
#[cfg(test)]
mod tests;

use prometheus_client::encoding::text;
use prometheus_client::registry::Registry;
use roadstead_api::Api;
use roadstead_model::Value;
use roadstead_model::time::Timestamp;

pub(crate) use self::backups::Backups;
pub(crate) use self::format::CONTENT_TYPE;
pub(crate) use self::hub::HubMetrics;
use self::page::MetricsPage;
use self::requests::Requests;
pub(crate) use self::requests::{Answered, GaugeGuard, Series};
use crate::health::Health;

/// The server's counters.
pub(crate) struct ServerMetrics {
    pub requests: Requests,
    pub backups: Backups,
    registry: Registry,
    started: Timestamp,
    hub: Option<HubMetrics>,
}

impl ServerMetrics {
    pub fn new(hub: Option<HubMetrics>) -> Self {
        let mut registry = Registry::default();
        let requests = Requests::register(&mut registry);
        Self { requests, backups: Backups::default(), registry, started: Timestamp::now(), hub }
    }

    /// The text of `/metrics`. `version` is what `/version` says. Blocks for a time that grows with the number of series.
    pub fn render(&self, api: &Api, version: &Value) -> String {
        let mut page = self.new_page();
        build_info(&mut page, version);
        if api.hosting().is_none() {
            process::add_to(&mut page);
        }
        state::add_to(&mut page, api);
        self.backups.add_to(&mut page);
        if let Some(hub) = &self.hub {
            hub.add_to(&mut page);
        }
        encode(&[&self.registry, api.metrics().registry(), &page.0])
    }

    /// The text of `/metrics/slis`, which kube-prometheus-stack scrapes as a target of its own.
    pub fn render_health(&self, health: &Health) -> String {
        let mut page = self.new_page();
        let checks = page.gauges("kubernetes_healthcheck", "Whether a check of a probe passes");
        for (probe, check, passes) in health.results() {
            checks.add(&[("name", check), ("type", probe)], passes);
        }
        encode(&[&page.0])
    }

    fn new_page(&self) -> MetricsPage {
        let mut page = MetricsPage::default();
        page.gauge("process_start_time_seconds", "When the server started, in Unix time", self.started.as_second());
        page
    }
}

fn build_info(page: &mut MetricsPage, version: &Value) {
    let fields = [
        ("build_date", "buildDate"),
        ("compiler", "compiler"),
        ("git_commit", "gitCommit"),
        ("git_tree_state", "gitTreeState"),
        ("git_version", "gitVersion"),
        ("go_version", "goVersion"),
        ("major", "major"),
        ("minor", "minor"),
        ("platform", "platform"),
    ];
    let labels = fields.map(|(label, field)| (label, version[field].str()));
    page.gauges("kubernetes_build_info", "What /version says").add(&labels, 1);
}

fn encode(registries: &[&Registry]) -> String {
    let mut open_metrics = String::new();
    for registry in registries {
        text::encode_registry(&mut open_metrics, registry).expect("a string accepts every write");
    }
    format::convert(&open_metrics)
}
