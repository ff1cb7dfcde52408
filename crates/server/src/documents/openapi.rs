//! The catalog, as the OpenAPI builder takes it.

use roadstead_api::{Catalog, Resource};
use roadstead_builtin::aggregation::AggregatedApi;
use roadstead_model::{GroupVersion, Map, Release, Value, json, value};
use roadstead_openapi::{Served, ServedSubresource};

use super::discovery::{self, VersionSource};
use super::{aggregated_api, digest};

/// `api/v1` or `apis/apps/v1`.
pub(super) fn path(version: &GroupVersion) -> String {
    format!("{}/{version}", if version.group.is_empty() { "api" } else { "apis" })
}

/// `/openapi/v3`. A document's hash is taken from what it is built from, so that listing them builds none.
pub(super) fn index(release: Release, catalog: &Catalog, aggregated_apis: &[AggregatedApi]) -> Value {
    let entry = |(version, source): (&GroupVersion, VersionSource<'_>)| {
        let hash = match source {
            VersionSource::Catalog(resources) => {
                let served: Vec<_> = resources.into_iter().map(|it| (outline(it), &it.schema, it.edition())).collect();
                digest(format!("{}{served:?}", release.git_version()).as_bytes())
            }
            VersionSource::AggregatedApi(aggregated_api) => aggregated_api.openapi.v3_hash.as_ref()?.to_string(),
        };
        let path = path(version);
        let url = value!({"serverRelativeURL": format!("/openapi/v3/{path}?hash={hash}")});
        Some((path, url))
    };
    let versions = discovery::groups(catalog, aggregated_apis).into_iter().flat_map(|group| group.versions);
    value!({"paths": versions.filter_map(entry).collect::<Map>()})
}

pub(super) fn v3(release: Release, catalog: &Catalog, api_version: &str) -> Vec<u8> {
    let resources = catalog.served().filter(|resource| resource.form.api_version == api_version);
    roadstead_openapi::v3(release, &resources.map(|resource| served(resource)).collect::<Vec<_>>())
}

pub(super) fn v2(release: Release, catalog: &Catalog, aggregated_apis: &[AggregatedApi], protobuf: bool) -> Vec<u8> {
    let own = catalog.served().filter(|resource| aggregated_apis.iter().all(|it| it.version != resource.form.version));
    let mut document = roadstead_openapi::v2(release, &own.map(|resource| served(resource)).collect::<Vec<_>>());
    aggregated_apis.iter().for_each(|it| aggregated_api::merge_v2(&mut document, it));
    if protobuf { roadstead_openapi::v2_protobuf(&document) } else { json::to_vec(&document) }
}

fn served(resource: &Resource) -> Served {
    Served { schema: resource.openapi_schema(), ..outline(resource) }
}

fn outline(resource: &Resource) -> Served {
    let subresources = resource.subresources.iter().map(|subresource| ServedSubresource {
        name: subresource.name.clone(),
        group: subresource.form.version.group.clone(),
        version: subresource.form.version.version.clone(),
        kind: subresource.form.kind.clone(),
        verbs: subresource.verbs.clone(),
    });
    Served {
        group: resource.name.group.clone(),
        version: resource.form.version.version.clone(),
        plural: resource.name.resource.clone(),
        kind: resource.form.kind.clone(),
        list_kind: resource.list_kind.clone(),
        namespaced: resource.namespaced,
        verbs: resource.verbs.clone(),
        subresources: subresources.collect(),
        schema: None,
    }
}
