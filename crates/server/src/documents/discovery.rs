//! Discovery: which groups, versions and resources exist, in the legacy form and the aggregated one.

use std::cmp::Reverse;

use roadstead_api::{Catalog, Resource};
use roadstead_builtin::aggregation::{AggregatedApi, DiscoveryPriority};
use roadstead_model::{GroupVersion, Str, Value, compare_versions, value};

use super::aggregated_api;

/// The served resources of one group, by version, the preferred version first.
pub(super) struct DiscoveryGroup<'a> {
    pub name: &'a str,
    pub versions: Vec<(&'a GroupVersion, VersionSource<'a>)>,
}

/// Who serves a version.
pub(super) enum VersionSource<'a> {
    Catalog(Vec<&'a Resource>),
    AggregatedApi(&'a AggregatedApi),
}

impl VersionSource<'_> {
    fn priority(&self) -> DiscoveryPriority {
        match self {
            Self::Catalog(resources) => DiscoveryPriority::of_local(&resources[0].form.api_version),
            Self::AggregatedApi(aggregated_api) => aggregated_api.priority,
        }
    }
}

/// The groups that discovery lists. An aggregated API server takes the place of custom resources in its version.
pub(super) fn groups<'a>(catalog: &'a Catalog, aggregated_apis: &'a [AggregatedApi]) -> Vec<DiscoveryGroup<'a>> {
    let served: Vec<&Resource> = catalog.served().map(|resource| &**resource).collect();
    let groups = served.chunk_by(|a, b| a.name.group == b.name.group).map(|group| {
        let versions = group.chunk_by(|a, b| a.form.version == b.form.version);
        let first: &Resource = group[0];
        let versions = versions.map(|it| (&it[0].form.version, VersionSource::Catalog(it.to_vec())));
        DiscoveryGroup { name: &first.name.group, versions: versions.collect() }
    });
    let mut groups: Vec<_> = groups.collect();
    for aggregated_api in aggregated_apis {
        let name = aggregated_api.version.group.as_str();
        let mut versions = groups.extract_if(.., |it| it.name == name).next().map(|it| it.versions).unwrap_or_default();
        versions.retain(|(version, _)| **version != aggregated_api.version);
        versions.push((&aggregated_api.version, VersionSource::AggregatedApi(aggregated_api)));
        versions.sort_by(|(a, of_a), (b, of_b)| {
            let by_priority = of_b.priority().version.cmp(&of_a.priority().version);
            by_priority.then_with(|| compare_versions(&a.version, &b.version))
        });
        groups.push(DiscoveryGroup { name, versions });
        groups.sort_by_cached_key(|group| Reverse(group.versions.iter().map(|it| it.1.priority().group).max()));
    }
    groups
}

/// `/api`
pub(super) fn core_versions(groups: &[DiscoveryGroup<'_>], host: &str) -> Value {
    let versions = groups.iter().filter(|group| group.name.is_empty()).flat_map(|group| &group.versions);
    value!({
        "kind": "APIVersions",
        "versions": versions.map(|(version, _)| &version.version).collect::<Value>(),
        "serverAddressByClientCIDRs": [{"clientCIDR": "0.0.0.0/0", "serverAddress": host}],
    })
}

/// `/apis`
pub(super) fn group_list(groups: &[DiscoveryGroup<'_>]) -> Value {
    let named: Value = groups.iter().filter(|group| !group.name.is_empty()).map(group_entry).collect();
    value!({"kind": "APIGroupList", "apiVersion": "v1", "groups": named})
}

/// `/apis/{group}`
pub(super) fn group(group: &DiscoveryGroup<'_>) -> Value {
    let mut entry = group_entry(group);
    entry.set("kind", "APIGroup");
    entry.set("apiVersion", "v1");
    entry
}

fn group_entry(group: &DiscoveryGroup<'_>) -> Value {
    let entry = |version: &GroupVersion| value!({"groupVersion": version.to_string(), "version": &version.version});
    let versions: Value = group.versions.iter().map(|(version, _)| entry(version)).collect();
    value!({"name": group.name, "preferredVersion": &versions[0], "versions": versions})
}

/// `/api/v1` and `/apis/{group}/{version}`
pub(super) fn resource_list(version: &GroupVersion, resources: &[&Resource]) -> Value {
    let mut entries = Vec::new();
    for resource in resources {
        entries.push(value!({
            "name": &resource.name.resource,
            "singularName": &resource.singular,
            "namespaced": resource.namespaced,
            "kind": &resource.form.kind,
            "verbs": texts(&resource.verbs),
            "shortNames": texts(&resource.short_names),
            "categories": texts(&resource.categories),
            "storageVersionHash": resource.storage_version_hash(),
        }));
        entries.extend(resource.subresources.iter().map(|subresource| {
            let foreign = Some(&subresource.form.version).filter(|own| *own != version);
            value!({
                "name": format!("{}/{}", resource.name.resource, subresource.name),
                "singularName": "",
                "namespaced": resource.namespaced,
                "group": foreign.map(|it| &it.group),
                "version": foreign.map(|it| &it.version),
                "kind": &subresource.form.kind,
                "verbs": texts(&subresource.verbs),
            })
        }));
    }
    value!({
        "kind": "APIResourceList",
        "apiVersion": (!version.group.is_empty()).then_some("v1"),
        "groupVersion": version.to_string(),
        "resources": entries,
    })
}

/// `/api` (the core group) or `/apis` (all others) with every resource, as `apidiscovery.k8s.io/v2`.
pub(super) fn aggregated(groups: &[DiscoveryGroup<'_>], core: bool) -> Value {
    let version = |(version, source): &(&GroupVersion, VersionSource<'_>)| match source {
        VersionSource::Catalog(resources) => {
            let resources: Value = resources.iter().copied().map(aggregated_resource).collect();
            value!({"version": &version.version, "resources": resources, "freshness": "Current"})
        }
        VersionSource::AggregatedApi(aggregated_api) => aggregated_api::aggregated_version(aggregated_api),
    };
    let group = |group: &DiscoveryGroup<'_>| value!({"metadata": {"name": (!core).then_some(group.name)}, "versions": group.versions.iter().map(version).collect::<Value>()});
    let items: Value = groups.iter().filter(|group| group.name.is_empty() == core).map(group).collect();
    value!({"kind": "APIGroupDiscoveryList", "apiVersion": "apidiscovery.k8s.io/v2", "metadata": {}, "items": items})
}

fn aggregated_resource(resource: &Resource) -> Value {
    // Kubernetes leaves a built-in kind's group and version empty where they are those of the list.
    let kind = |form: &roadstead_api::catalog::Form| {
        let is_implied = form.is_builtin() && form.version == resource.form.version;
        let version = if is_implied { &GroupVersion::default() } else { &form.version };
        value!({"group": &version.group, "version": &version.version, "kind": &form.kind})
    };
    let subresources: Value = (resource.subresources.iter())
        .map(|it| value!({"subresource": &it.name, "responseKind": kind(&it.form), "verbs": texts(&it.verbs)}))
        .collect();
    value!({
        "resource": &resource.name.resource,
        "responseKind": kind(&resource.form),
        "scope": if resource.namespaced { "Namespaced" } else { "Cluster" },
        "singularResource": &resource.singular,
        "verbs": texts(&resource.verbs),
        "shortNames": texts(&resource.short_names),
        "categories": texts(&resource.categories),
        "subresources": (!subresources.is_zero()).then_some(subresources),
    })
}

pub(super) fn texts(texts: &[Str]) -> Option<Value> {
    (!texts.is_empty()).then(|| texts.iter().collect())
}
