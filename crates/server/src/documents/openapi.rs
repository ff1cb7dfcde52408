//! The catalog, as the OpenAPI builder takes it.

use roadstead_api::{Catalog, Resource};
use roadstead_model::{GroupVersion, Map, Value, json, value};
use roadstead_openapi::{Served, ServedSubresource};

use super::{digest, discovery};
use crate::GIT_VERSION;

/// `api/v1` or `apis/apps/v1`.
pub(super) fn path(version: &GroupVersion) -> String {
    format!("{}/{version}", if version.group.is_empty() { "api" } else { "apis" })
}

/// `/openapi/v3`. A document's hash is taken from what it is built from, so that listing them builds none.
pub(super) fn index(catalog: &Catalog) -> Value {
    let entry = |(version, resources): (&GroupVersion, Vec<&Resource>)| {
        let served: Vec<_> = resources.into_iter().map(|it| (outline(it), &it.schema, it.edition())).collect();
        let (path, hash) = (path(version), digest(format!("{GIT_VERSION}{served:?}").as_bytes()));
        let url = value!({"serverRelativeURL": format!("/openapi/v3/{path}?hash={hash}")});
        (path, url)
    };
    value!({"paths": discovery::groups(catalog).into_iter().flat_map(|group| group.versions).map(entry).collect::<Map>()})
}

pub(super) fn v3(catalog: &Catalog, api_version: &str) -> Vec<u8> {
    let resources = catalog.served().filter(|resource| resource.form.api_version == api_version);
    roadstead_openapi::v3(&resources.map(|resource| served(resource)).collect::<Vec<_>>())
}

pub(super) fn v2(catalog: &Catalog, protobuf: bool) -> Vec<u8> {
    let document = roadstead_openapi::v2(&catalog.served().map(|resource| served(resource)).collect::<Vec<_>>());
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
