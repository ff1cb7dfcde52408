//! An add-on's part of the merged documents.

use roadstead_builtin::aggregation::{AggregatedApi, AggregatedResource};
use roadstead_model::{Value, value};

use super::discovery::texts;

/// Its entry in aggregated discovery. Clients pass over a stale one, and say so.
pub(super) fn aggregated_version(add_on: &AggregatedApi) -> Value {
    let offers = add_on.offers.as_deref().unwrap_or_default();
    // Metrics adapters list subresources whose resource they do not serve, and it then has an entry without a kind.
    let mut resources: Vec<&AggregatedResource> = offers.iter().collect();
    resources.sort_by_key(|offer| (&offer.resource, !offer.subresource.is_empty()));
    let resources: Value = resources.chunk_by(|a, b| a.resource == b.resource).map(aggregated_resource).collect();
    value!({
        "version": &add_on.version.version,
        "resources": (!resources.is_zero()).then_some(resources),
        "freshness": if add_on.is_current() { "Current" } else { "Stale" },
    })
}

/// From the entries of one resource, its own first.
fn aggregated_resource(offers: &[&AggregatedResource]) -> Value {
    let kind = |it: &AggregatedResource| value!({"group": &it.version.group, "version": &it.version.version, "kind": &it.kind});
    let subresources: Value = (offers.iter().filter(|it| !it.subresource.is_empty()))
        .map(|it| value!({"subresource": &it.subresource, "responseKind": kind(it), "verbs": texts(&it.verbs)}))
        .collect();
    let own = offers.iter().find(|it| it.subresource.is_empty());
    value!({
        "resource": &offers[0].resource,
        "responseKind": own.map_or(Value::object(), |it| kind(it)),
        "scope": if offers[0].namespaced { "Namespaced" } else { "Cluster" },
        "singularResource": own.map_or("", |it| &it.singular),
        "verbs": own.and_then(|it| texts(&it.verbs)),
        "shortNames": own.and_then(|it| texts(&it.short_names)),
        "categories": own.and_then(|it| texts(&it.categories)),
        "subresources": (!subresources.is_zero()).then_some(subresources),
    })
}

/// Adds its paths and definitions to an OpenAPI v2 document. Where a name is taken, the document's own stays.
pub(super) fn merge_v2(document: &mut Value, add_on: &AggregatedApi) {
    let Some(excerpt) = &add_on.openapi.v2 else { return };
    for part in ["paths", "definitions"] {
        let merged = document.entry(part).make_object();
        let new: Vec<_> = excerpt[part].entries().iter().filter(|(name, _)| !merged.contains_key(name)).collect();
        merged.extend(new);
    }
}
