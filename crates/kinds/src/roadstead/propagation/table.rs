//! What `kubectl get propagations` shows.

use roadstead_model::Value;

use crate::table::{self, Cell, Column};

/// How many clusters a cell names.
const MAX_NAMED: usize = 4;

pub(super) const COLUMNS: &[Column] = &[
    table::NAME,
    Column::integer("Objects", "How many objects it selects.", Cell::Int("status.objects")),
    Column::text("Ready", "How many of its clusters are ready.", Cell::Of(ready)),
    Column::text("Replicas", "How many replicas are ready, on all clusters.", Cell::Of(replicas)),
    Column::text("Clusters", "Each cluster's phase, those that are not ready first.", Cell::Of(phases)),
    table::AGE,
    Column::text(
        "Paused",
        "Whether it writes nothing.",
        Cell::Of(|it| it.condition_holds("Paused").to_string().into()),
    )
    .wide(),
    Column::text("Rollout", "The phase of its rollout.", Cell::TextOr("status.rollout.phase", "<none>")).wide(),
    Column::text("Author", "Whose rights it has.", Cell::Text("status.author.username")).wide(),
    Column::text("Message", "Why it is not ready.", Cell::Of(message)).wide(),
];

fn clusters(policy: &Value) -> &[Value] {
    policy.at("status.clusters").items()
}

fn is_ready(cluster: &Value) -> bool {
    cluster["phase"] == "Ready"
}

fn ready(policy: &Value) -> Value {
    format!("{}/{}", clusters(policy).iter().filter(|it| is_ready(it)).count(), clusters(policy).len()).into()
}

fn replicas(policy: &Value) -> Value {
    format!("{}/{}", policy.at("status.readyReplicas").int(), policy.at("status.replicas").int()).into()
}

fn phases(policy: &Value) -> Value {
    let mut clusters: Vec<_> = clusters(policy).iter().collect();
    clusters.sort_by_key(|cluster| is_ready(cluster));
    let named = clusters.iter().take(MAX_NAMED).map(|it| format!("{}={}", it["name"].str(), it["phase"].str()));
    let more = (clusters.len() > MAX_NAMED).then(|| format!("+{}", clusters.len() - MAX_NAMED));
    table::or(&table::join(named.chain(more)), "<none>")
}

fn message(policy: &Value) -> Value {
    policy.condition("Ready").map_or("", |ready| ready["message"].str()).into()
}
