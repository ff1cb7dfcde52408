//! The state of the store and of what it holds. It is read for each scrape, so that writes pay nothing for it.

use roadstead_api::Api;
use roadstead_builtin::aggregation;
use roadstead_builtin::aggregation::Availability;
use roadstead_operations::kind::{OPERATIONS, PHASE};
use roadstead_store::{Scope, Snapshot, unreadable};
use roadstead_virtual::VirtualClusters;

use super::page::MetricsPage;

pub(super) fn add_to(page: &mut MetricsPage, api: &Api) {
    let snapshot = api.store().snapshot();
    store(page, api, &snapshot);
    objects(page, &snapshot);
    operations(page, &snapshot);
    aggregated_apis(page, api, &snapshot);
    if let Some(clusters) = VirtualClusters::of(api) {
        page.gauge(
            "roadstead_virtual_clusters_awake",
            "Virtual clusters that have an API here",
            clusters.awake_count(),
        );
    }
    page.gauge("roadstead_leader", "Whether this replica is the one that runs the controllers", api.is_leading());
}

fn store(page: &mut MetricsPage, api: &Api, snapshot: &Snapshot) {
    page.gauge("roadstead_store_healthy", "Whether the disk or etcd works", api.store().health().is_ok());
    page.gauge("roadstead_store_disk_full", "Whether writes are refused for a full disk", api.store().is_disk_full());
    page.gauge("roadstead_store_used_bytes", "What the records take", api.store().used_bytes());
    let size = page.gauges("apiserver_storage_size_bytes", "What the records take");
    size.add(&[("storage_cluster_id", "roadstead")], api.store().used_bytes());
    if let Some(quota) = api.store().quota() {
        page.gauge("roadstead_store_quota_bytes", "What the records may take", quota);
    }
    page.gauge("roadstead_store_revision", "The latest revision that this replica has", snapshot.revision().0);
    if api.hosting().is_some() {
        return;
    }
    page.gauge("roadstead_store_unreadable_records", "Records that could not be parsed", unreadable::count());

    let etcd = api.store().etcd_status().unwrap_or_default();
    page.gauge("roadstead_etcd_space_alarm", "Whether etcd refuses writes for lack of space", etcd.lacks_space);
    page.gauge(
        "roadstead_etcd_compaction_denied",
        "Whether etcd denies this replica compaction",
        etcd.denies_compaction,
    );
}

fn objects(page: &mut MetricsPage, snapshot: &Snapshot) {
    let by_name = page.gauges("apiserver_storage_objects", "Objects in the store");
    let by_group = page.gauges("apiserver_resource_objects", "Objects in the store, by group");
    // A colon marks the server's own bookkeeping.
    for (resource, count) in snapshot.resources().filter(|(resource, _)| !resource.contains(':')) {
        by_name.add(&[("resource", resource)], count);
        let (plural, group) = resource.split_once('.').unwrap_or((resource, ""));
        by_group.add(&[("group", group), ("resource", plural)], count);
    }
}

fn operations(page: &mut MetricsPage, snapshot: &Snapshot) {
    let counts = page.gauges("roadstead_operations", "Operations that run, or have ended within the last hour");
    for operation in snapshot.scan(&Scope::resource(OPERATIONS), None) {
        let [action, phase] = ["spec.action", PHASE].map(|field| operation.field(field).unwrap_or_default());
        counts.add(&[("action", action), ("phase", phase)], 1);
    }
}

fn aggregated_apis(page: &mut MetricsPage, api: &Api, snapshot: &Snapshot) {
    let unavailable = page.gauges("aggregator_unavailable_apiservice", "Whether an APIService fails its check");
    for api_service in snapshot.scan(&Scope::resource("apiservices.apiregistration.k8s.io"), None) {
        let name = api_service.key().name.as_str();
        let aggregated_api = name.split_once('.').and_then(|(version, group)| aggregation::find(api, group, version));
        let is_down = aggregated_api
            .is_some_and(|aggregated_api| matches!(aggregated_api.availability, Availability::Failed(..)));
        unavailable.add(&[("name", name)], is_down);
    }
}
