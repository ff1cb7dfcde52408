//! An aggregated API server's part of the merged documents.

use roadstead_builtin::aggregation::{AggregatedApi, AggregatedResource};
use roadstead_model::{Value, value};

use super::discovery::texts;

/// An aggregated API server's entry in aggregated discovery. Clients pass over a stale one, and say so.
pub(super) fn aggregated_version(aggregated_api: &AggregatedApi) -> Value {
    let resources = aggregated_api.resources.as_deref().unwrap_or_default();
    // Metrics adapters list subresources whose resource they do not serve, and it then has an entry without a kind.
    let mut resources: Vec<&AggregatedResource> = resources.iter().collect();
    resources.sort_by_key(|entry| (&entry.resource, !entry.subresource.is_empty()));
    let resources: Value = resources.chunk_by(|a, b| a.resource == b.resource).map(aggregated_resource).collect();
    value!({
        "version": &aggregated_api.version.version,
        "resources": (!resources.is_zero()).then_some(resources),
        "freshness": if aggregated_api.is_current() { "Current" } else { "Stale" },
    })
}

/// One resource in aggregated discovery, from its own entry and then those of its subresources.
fn aggregated_resource(resources: &[&AggregatedResource]) -> Value {
    let kind = |it: &AggregatedResource| value!({"group": &it.version.group, "version": &it.version.version, "kind": &it.kind});
    let subresources: Value = (resources.iter().filter(|it| !it.subresource.is_empty()))
        .map(|it| value!({"subresource": &it.subresource, "responseKind": kind(it), "verbs": texts(&it.verbs)}))
        .collect();
    let own = resources.iter().find(|it| it.subresource.is_empty());
    value!({
        "resource": &resources[0].resource,
        "responseKind": own.map_or(Value::object(), |it| kind(it)),
        "scope": if resources[0].namespaced { "Namespaced" } else { "Cluster" },
        "singularResource": own.map_or("", |it| &it.singular),
        "verbs": own.and_then(|it| texts(&it.verbs)),
        "shortNames": own.and_then(|it| texts(&it.short_names)),
        "categories": own.and_then(|it| texts(&it.categories)),
        "subresources": (!subresources.is_zero()).then_some(subresources),
    })
}

/// Adds an aggregated API server's paths and schemas to an OpenAPI v2 document. Where a name is taken, the document's
/// own stays.
pub(super) fn merge_v2(document: &mut Value, aggregated_api: &AggregatedApi) {
    let Some(excerpt) = &aggregated_api.openapi.v2 else { return };
    for part in ["paths", "definitions"] {
        let merged = document.entry(part).make_object();
        let new: Vec<_> = excerpt[part].entries().iter().filter(|(name, _)| !merged.contains_key(name)).collect();
        merged.extend(new);
    }
}
