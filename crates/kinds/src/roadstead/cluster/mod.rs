//! Cluster: a member of the fleet.

pub mod agent;

use roadstead_model::validation::Format;
use roadstead_model::validation::format::{DNS_LABEL, DNS_SUBDOMAIN};
use roadstead_model::{Cursor, Value, time};

use crate::table::{self, Cell, Column};
use crate::{CompiledKind, Context, Strategy, Traits};

/// Its name in the store.
pub const CLUSTERS: &str = "clusters.roadstead.dev";

/// The name of VirtualClusters in the store.
pub const VIRTUAL_CLUSTERS: &str = "virtualclusters.roadstead.dev";

/// The key of the Secret that holds a member's kubeconfig.
pub const KUBECONFIG_KEY: &str = "kubeconfig";

/// The namespace whose uid tells a cluster from others.
pub const KUBE_SYSTEM: &str = "/api/v1/namespaces/kube-system";

/// The header in which a probe names the uid of its Cluster, so that a hub notices a kubeconfig that leads back to it.
pub const PROBE_HEADER: &str = "roadstead-probe";

/// A member's name is also the value of a label.
pub const NAME: Format = Format::new(
    |name| name.len() <= 63 && DNS_SUBDOMAIN.accepts(name),
    "must be a lowercase RFC 1123 subdomain of at most 63 characters, such as 'eu-west.prod'",
);

/// The kind Cluster.
pub const KIND: CompiledKind = CompiledKind {
    api_version: super::API_VERSION,
    kind: "Cluster",
    plural: "clusters",
    short_names: &[],
    namespaced: false,
    schema: include_str!("schema.yaml"),
    strategy: &Cluster,
};

/// The namespace and name of a Cluster's Secret.
pub fn secret_of(cluster: &Value) -> (&str, &str) {
    let secret = cluster.at("spec.kubeconfigSecret");
    (secret["namespace"].str(), secret["name"].str())
}

/// The namespace and name of a Cluster's virtual cluster, if it has one in place of a Secret.
pub fn virtual_cluster_of(cluster: &Value) -> Option<(&str, &str)> {
    let reference = cluster.at("spec.virtualCluster");
    reference.is_set().then(|| (reference["namespace"].str(), reference["name"].str()))
}

/// The bookkeeping resource for a hub's own past.
pub const TIMELINE: &str = "roadstead:timeline";

/// The name of the record in [`TIMELINE`] that says that the hub has gone back in time, and is to pause its Clusters.
pub const WENT_BACK: &str = "went-back";

/// Whether an update of a Cluster only pauses, cordons or drains it, or ends that, which makes no use of its credential.
pub fn is_pause(cluster: &Value, old: &Value) -> bool {
    let is_compared = |(name, _): &(&str, &Value)| !["drain", "paused", "unschedulable"].contains(name);
    let [new_spec, old_spec] = [cluster, old].map(|it| it["spec"].entries().iter().filter(is_compared));
    new_spec.eq(old_spec) && cluster.labels() == old.labels() && cluster["spec"] != old["spec"]
}

/// The uid of the member's `kube-system` namespace; empty if no credential has been able to read it.
pub fn kube_system_uid(cluster: &Value) -> &str {
    match cluster.at("status.id").str() {
        url if is_url(url) => cluster.at("status.kubeSystemUID").str(),
        uid => uid,
    }
}

/// Whether a `status.id` is a URL, as it is for a member whose first credential could not read `kube-system`.
pub fn is_url(id: &str) -> bool {
    id.contains("://")
}

struct Cluster;

impl Strategy for Cluster {
    fn traits(&self) -> Traits {
        Traits { names: NAME, generation: true, status_ignores: Traits::SPEC_AND_METADATA, ..Traits::DEFAULT }
    }

    fn apply_defaults(&self, cluster: &mut Value) {
        cluster.set_default("spec.identity", "Caller");
    }

    fn prepare_update(&self, cluster: &mut Value, old: &Value, context: &Context<'_>) {
        // Otherwise the next cordon would be a drain.
        if old.at("spec.unschedulable").is_true() && !cluster.at("spec.unschedulable").is_true() {
            cluster.take("spec.drain");
        }
        if old.has("status.pausedBecause") && !cluster.at("spec.paused").is_true() {
            let reviewed = old.at("status.reviewedUntil").time().map_or(context.now, |then| then.max(context.now));
            cluster.set("status.reviewedUntil", time::format_micro(reviewed));
            cluster.take("status.pausedBecause");
        }
    }

    fn validate(&self, cluster: Cursor<'_>, _: Option<&Value>, _: &Context<'_>) {
        cluster.field("spec.identity").one_of(&["Caller", "Shared"]);
        if cluster.field("spec.drain").is_true() && !cluster.field("spec.unschedulable").is_true() {
            cluster.field("spec.drain").forbidden("needs spec.unschedulable");
        }
        if agent::dials_in(&cluster) {
            return agent::validate(cluster);
        }
        let (secret, virtual_cluster) = (cluster.field("spec.kubeconfigSecret"), cluster.field("spec.virtualCluster"));
        if virtual_cluster.is_set() {
            secret.absent("may not be given beside spec.virtualCluster");
        }
        let reference = if virtual_cluster.is_set() { virtual_cluster } else { secret };
        for (name, format) in [("namespace", DNS_LABEL), ("name", DNS_SUBDOMAIN)] {
            let part = reference.field(name);
            if part.required() {
                part.is(format);
            }
        }
    }

    fn columns(&self) -> &[Column] {
        const COLUMNS: &[Column] = &[
            table::NAME,
            Column::text("Ready", "Whether it answers.", Cell::Of(|cluster| readiness(cluster, "status", "Unknown"))),
            Column::text("Version", "Its version of Kubernetes.", Cell::TextOr("status.version", "<unknown>")),
            Column::text("Identity", "As whom it is called.", Cell::Text("spec.identity")),
            table::AGE,
            Column::text("Last Contact", "Time since it answered.", Cell::Since("status.lastContactTime")).wide(),
            Column::text("Message", "Why it is not ready, or that it is paused or unschedulable.", Cell::Of(message)),
        ];
        COLUMNS
    }
}

fn readiness(cluster: &Value, field: &str, stand_in: &str) -> Value {
    table::or(cluster.condition("Ready").map_or("", |ready| ready[field].str()), stand_in)
}

fn message(cluster: &Value) -> Value {
    let is = |path| cluster.at(path).is_true();
    match (readiness(cluster, "message", ""), cluster.at("status.pausedBecause").as_str()) {
        (outage, _) if !outage.is_zero() => outage,
        (_, Some(cause)) if is("spec.paused") => format!("paused: {cause}").into(),
        _ if is("spec.paused") => "paused".into(),
        _ if is("spec.drain") => "unschedulable, and policies leave it".into(),
        _ if is("spec.unschedulable") => "unschedulable".into(),
        (no_message, _) => no_message,
    }
}
