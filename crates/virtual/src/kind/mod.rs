//! The kind VirtualCluster.

mod spec;

use roadstead_kinds::table::{self, Cell, Column};
use roadstead_kinds::{CompiledKind, Context, Strategy, Traits};
use roadstead_model::time::Timestamp;
use roadstead_model::validation::format::DNS_SUBDOMAIN;
use roadstead_model::{Cursor, FaultReason, Release, Value, value};
use roadstead_store::Snapshot;

pub use self::spec::Setup;
pub(crate) use self::spec::{Origin, Spec, bytes_in};

/// The name of VirtualClusters in the store.
pub const VIRTUAL_CLUSTERS: &str = roadstead_kinds::roadstead::cluster::VIRTUAL_CLUSTERS;

/// The kind VirtualCluster.
pub const KIND: CompiledKind = CompiledKind {
    api_version: roadstead_kinds::roadstead::API_VERSION,
    kind: "VirtualCluster",
    plural: "virtualclusters",
    short_names: &["vc"],
    namespaced: true,
    schema: include_str!("schema.yaml"),
    strategy: &VirtualCluster,
};

/// The most nodes that Kubernetes supports in one cluster.
const MAX_SIMULATED_NODES: i64 = 5000;

/// The least quota that holds the objects which every cluster has.
const MIN_QUOTA_BYTES: u64 = 1 << 20;

const MAX_CONTROLLERS_BYTES: usize = 4096;

const TIME_TO_LIVE: &str = "spec.ttlSecondsAfterLastUse";

/// The fields that a create fills in, from the origin or the host.
pub(crate) const INHERITED: [&str; 4] =
    ["spec.emulatedVersion", "spec.simulatedNodes", "spec.controllers", "spec.storageQuota"];

struct VirtualCluster;

impl Strategy for VirtualCluster {
    fn traits(&self) -> Traits {
        Traits { generation: true, status_ignores: Traits::SPEC_AND_METADATA, ..Traits::DEFAULT }
    }

    fn prepare_update(&self, cluster: &mut Value, old: &Value, context: &Context<'_>) {
        for path in INHERITED {
            cluster.set_default(path, old.at(path));
        }
        // Use is reported only as often as the present time to live needs, so a new one cannot count from the last report.
        if cluster.has(TIME_TO_LIVE) && cluster.at(TIME_TO_LIVE) != old.at(TIME_TO_LIVE) {
            cluster.set("status.lastUsedTime", context.now);
        }
    }

    fn prepare_status(&self, cluster: &mut Value, old: &Value, _: &Context<'_>) {
        cluster.set("status.creator", old.at("status.creator"));
    }

    fn validate(&self, cluster: Cursor<'_>, _: Option<&Value>, _: &Context<'_>) {
        let spec = cluster.field("spec");
        validate_origin(spec.field("from"));
        if let Some(version) = spec.field("emulatedVersion").present() {
            version.one_of(&Release::ALL.map(|release| release.to_string()).each_ref().map(String::as_str));
        }
        spec.field("simulatedNodes").within(0..=MAX_SIMULATED_NODES);
        spec.field("controllers").max_bytes(MAX_CONTROLLERS_BYTES);
        if let Some(quota) = spec.field("storageQuota").present() {
            let is_enough = bytes_in(quota.value()).is_some_and(|bytes| bytes >= MIN_QUOTA_BYTES);
            quota.check(is_enough, "must be a quantity of at least 1Mi, such as 256Mi");
        }
        if let Some(seconds) = spec.field("ttlSecondsAfterLastUse").present() {
            seconds.within(1..=i32::MAX.into());
        }
    }

    fn validate_update(&self, cluster: Cursor<'_>, old: &Value, _: &Context<'_>) {
        cluster.immutable(old, &["spec.from", "spec.emulatedVersion"]);
        let ephemeral = cluster.field("spec.ephemeral");
        ephemeral.check(ephemeral.is_true() == old.at("spec.ephemeral").is_true(), "field is immutable");
    }

    fn columns(&self) -> &[Column] {
        const COLUMNS: &[Column] = &[
            table::NAME,
            Column::text("Ready", "Whether it answers.", Cell::Of(|cluster| readiness(cluster, "status"))),
            Column::text("Version", "Its release of Kubernetes.", Cell::Text("spec.emulatedVersion")),
            Column::text("From", "What it started from.", Cell::Of(|cluster| Origin::of(cluster).to_string().into())),
            Column::text("Objects", "How many objects it has.", Cell::Of(objects_cell)),
            table::AGE,
            Column::text("Creator", "Who made it.", Cell::Text("status.creator")).wide(),
            Column::text("Message", "Why it is not ready.", Cell::Of(|cluster| readiness(cluster, "message"))).wide(),
        ];
        COLUMNS
    }
}

fn validate_origin(from: Cursor<'_>) {
    let given = ["virtualCluster", "cluster", "upload"].into_iter().filter(|name| !from[*name].is_zero());
    match given.count() {
        // A misspelt field has been dropped by now, and must not yield an empty cluster.
        0 if from.value().is_set() => {
            from.fault(FaultReason::Required, "must have one of virtualCluster, cluster and upload")
        }
        0 | 1 => {}
        _ => from.forbidden("may have only one of virtualCluster, cluster and upload"),
    }
    for name in ["virtualCluster", "cluster"] {
        if let Some(origin) = from.field(name).present() {
            origin.is(DNS_SUBDOMAIN);
        }
    }
}

fn readiness(cluster: &Value, field: &str) -> Value {
    cluster.condition("Ready").map_or("", |ready| ready[field].str()).into()
}

fn objects_cell(cluster: &Value) -> Value {
    cluster.at("status.objects").int().to_string().into()
}

/// Sets the condition `Ready` of a VirtualCluster.
pub(crate) fn set_ready(cluster: &mut Value, is_ready: bool, reason: &str, message: &str, now: Timestamp) {
    let status = if is_ready { "True" } else { "False" };
    let message = Some(message).filter(|message| !message.is_empty());
    cluster.set_condition(value!({
        "type": "Ready", "status": status, "reason": reason, "message": message, "lastTransitionTime": now,
    }));
}

/// Sets the status of a VirtualCluster to the size of its contents.
pub(crate) fn set_size(cluster: &mut Value, contents: &Snapshot, bytes: u64) {
    // A colon marks the server's own bookkeeping.
    let objects = contents.resources().filter(|(resource, _)| !resource.contains(':'));
    cluster.set("status.objects", objects.map(|(_, count)| count).sum::<usize>());
    cluster.set("status.storedBytes", bytes);
}
