//! OpenAPI v2 and v3 documents for the resources that a server has, as kubectl and helm read them.
//!
//! The schemas of built-in kinds come from the type table in `roadstead-model`, and their descriptions from
//! `k8s-openapi`, which only this crate's build script uses. Any other kind brings its own `openAPIV3Schema`.
//!
//! Every function here is pure and keeps nothing: build a document when it is first asked for, and cache it.
//!
//! # Where to start
//!
//! Describe each resource as a [`Served`], and pass them to [`v3`] or [`v2`]. client-go reads v2 only in protobuf,
//! which [`v2_protobuf`] makes. `paths.rs` and `operation.rs` write a resource's paths, and `builtin.rs` and
//! `custom.rs` its schemas.
//!
//! # Example
//!
//! ```
//! use roadstead_model::{Release, json};
//! use roadstead_openapi::Served;
//!
//! let config_maps = Served {
//!     version: "v1".into(),
//!     plural: "configmaps".into(),
//!     kind: "ConfigMap".into(),
//!     list_kind: "ConfigMapList".into(),
//!     namespaced: true,
//!     verbs: vec!["get".into()],
//!     ..Served::default()
//! };
//! let document = json::parse(&roadstead_openapi::v3(Release::V1_34, &[config_maps]))?.value;
//!
//! assert!(document["paths"]["/api/v1/namespaces/{namespace}/configmaps/{name}"].has("get"));
//! assert!(document.at("components.schemas")["io.k8s.api.core.v1.ConfigMap"].has("properties.data"));
//! # Ok::<(), json::JsonError>(())
//! ```

mod builtin;
mod custom;
mod definitions;
mod descriptions;
mod discovery;
mod gnostic;
mod operation;
mod paths;
mod streams;
#[cfg(test)]
mod tests;

pub use gnostic::v2_protobuf;
use roadstead_model::{Release, Str, Value, json, value};

use crate::definitions::Definitions;

/// One version of one resource.
#[derive(Clone, Debug, Default)]
pub struct Served {
    /// The API group; empty for the core group.
    pub group: Str,
    /// The API version.
    pub version: Str,
    /// The name in paths.
    pub plural: Str,
    /// The kind of its objects.
    pub kind: Str,
    /// The kind of its lists.
    pub list_kind: Str,
    /// Whether its objects live in namespaces.
    pub namespaced: bool,
    /// Its verbs, as in discovery.
    pub verbs: Vec<Str>,
    /// Its subresources.
    pub subresources: Vec<ServedSubresource>,
    /// An `openAPIV3Schema`, for a kind that is not in the built-in table.
    pub schema: Option<Value>,
}

/// One subresource.
#[derive(Clone, Debug, Default)]
pub struct ServedSubresource {
    /// The last segment of its path, such as `status`.
    pub name: Str,
    /// The group of its kind.
    pub group: Str,
    /// The version of its kind; empty when group and version are those of the resource.
    pub version: Str,
    /// The kind that it reads and writes.
    pub kind: Str,
    /// Its verbs, as in discovery.
    pub verbs: Vec<Str>,
}

/// The OpenAPI v3 document, in JSON, for the resources of one group and version.
pub fn v3(release: Release, resources: &[Served]) -> Vec<u8> {
    let (paths, schemas) = describe(release, resources, Dialect::V3);
    json::to_vec(&value!({
        "openapi": "3.0.0",
        "info": info(release),
        "paths": paths,
        "components": {"schemas": schemas, "securitySchemes": security_schemes()},
    }))
}

/// The OpenAPI v2 document for all resources.
pub fn v2(release: Release, resources: &[Served]) -> Value {
    let (paths, definitions) = describe(release, resources, Dialect::V2);
    value!({
        "swagger": "2.0",
        "info": info(release),
        "paths": paths,
        "definitions": definitions,
        "securityDefinitions": security_schemes(),
        "security": [{"BearerToken": []}],
    })
}

#[derive(Clone, Copy, PartialEq)]
enum Dialect {
    V2,
    V3,
}

impl Dialect {
    /// A schema that stands for the definition of that name.
    fn reference(self, name: &str) -> Value {
        let place = if self == Self::V2 { "definitions" } else { "components/schemas" };
        value!({"$ref": format!("#/{place}/{name}")})
    }

    /// Adds keywords to a schema. Version 3 ignores those beside a `$ref`, so there the reference moves into `allOf`.
    fn annotate(self, mut schema: Value, keywords: Value) -> Value {
        if self == Self::V3 && schema.get("$ref").is_some() && !keywords.is_zero() {
            schema = value!({"allOf": [schema]});
        }
        if let Value::Object(keywords) = keywords {
            schema.make_object().extend(keywords);
        }
        schema
    }
}

fn describe(release: Release, resources: &[Served], dialect: Dialect) -> (Value, Value) {
    let mut definitions = Definitions::new(release, dialect);
    let mut paths = discovery::paths(resources, &mut definitions);
    paths.extend(resources.iter().flat_map(|resource| paths::of(resource, &mut definitions)));
    (Value::Object(paths.into_iter().collect()), definitions.finish())
}

fn info(release: Release) -> Value {
    value!({"title": "Kubernetes", "version": release.to_string()})
}

fn security_schemes() -> Value {
    value!({"BearerToken": {"type": "apiKey", "name": "authorization", "in": "header", "description": "A bearer token."}})
}
