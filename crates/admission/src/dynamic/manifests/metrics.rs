//! Reloads of static manifests, under kube-apiserver's names.

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;
use roadstead_api::metrics::{Labels, labels};
use roadstead_model::time::Timestamp;

#[derive(Clone, Default)]
pub(super) struct ReloadMetrics {
    reloads: Family<Labels, Counter>,
    last_reload: Family<Labels, Gauge>,
    hashes: Family<Labels, Gauge>,
}

impl ReloadMetrics {
    pub fn register(all: &mut Registry) -> Self {
        let name = |end: &str| format!("apiserver_manifest_admission_config_controller_{end}");
        let metrics = Self::default();
        all.register(name("automatic_reloads"), "Reloads of static manifests", metrics.reloads.clone());
        all.register(name("automatic_reload_last_timestamp_seconds"), "When the last was", metrics.last_reload.clone());
        all.register(name("last_config_info"), "The hash of the manifests in force", metrics.hashes.clone());
        metrics
    }

    pub fn count_reload(&self, plugin: &str, is_valid: bool, now: Timestamp) {
        let labels = labels(&[("plugin", plugin), ("status", if is_valid { "success" } else { "failure" })]);
        self.last_reload.get_or_create(&labels).set(now.as_second());
        self.reloads.get_or_create(&labels).inc();
    }

    pub fn set_hash(&self, plugin: &str, former: Option<&str>, hash: &str) {
        if let Some(former) = former {
            self.hashes.remove(&labels(&[("hash", former), ("plugin", plugin)]));
        }
        self.hashes.get_or_create(&labels(&[("hash", hash), ("plugin", plugin)])).set(1);
    }
}
