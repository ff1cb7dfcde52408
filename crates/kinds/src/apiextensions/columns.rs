//! The columns of `kubectl get crds` from 1.37 on.

use roadstead_model::Value;

use crate::table::{Cell, Column, NAME};

pub(super) const COLUMNS: &[Column] = &[
    NAME,
    Column::text("Scope", "Cluster or Namespaced.", Cell::Text("spec.scope")),
    Column::text("Versions", "The versions that are served.", Cell::Of(served_versions)),
    Column::new("Created At", "date", "", 0, "When it was created.", Cell::Text("metadata.creationTimestamp")),
    Column::text("Group", "The API group of its objects.", Cell::Text("spec.group")).wide(),
    Column::text("Kind", "The kind of its objects.", Cell::Text("spec.names.kind")).wide(),
    Column::text("ShortNames", "Other names for its resource.", Cell::Of(short_names)).wide(),
    Column::boolean("Established", "Whether it is served.", Cell::Of(is_established)).wide(),
];

fn served_versions(crd: &Value) -> Value {
    let served = crd.at("spec.versions").items().iter().filter(|version| version["served"].is_true());
    let label = |version: &Value| {
        let remark = if version["storage"].is_true() { "(storage)" } else { "" };
        format!("{}{remark}", version["name"].str())
    };
    let mut labels: Vec<_> = served.map(label).collect();
    labels.sort();
    labels.join(",").into()
}

fn short_names(crd: &Value) -> Value {
    crd.at("spec.names.shortNames").strs().collect::<Vec<_>>().join(",").into()
}

fn is_established(crd: &Value) -> Value {
    crd.condition_holds("Established").into()
}
