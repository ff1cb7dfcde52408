//! An aggregated API server's part of the OpenAPI documents.

use std::sync::Arc;

use bytes::Bytes;
use http::header::{ETAG, IF_NONE_MATCH};
use http::{HeaderMap, HeaderValue, Method, StatusCode};
use roadstead_api::{Api, Result};
use roadstead_model::{Map, Str, Value, value};

use super::check::aggregator;
use super::{AggregatedApi, link};

const TYPES: [&str; 6] = ["array", "boolean", "integer", "number", "object", "string"];

/// What is known of an aggregated API server's OpenAPI documents.
#[derive(Clone, Default, PartialEq)]
pub struct OpenApi {
    /// The hash of its version 3 document, if it has one. The document itself is relayed.
    pub v3_hash: Option<Str>,
    /// The `paths` of its group version in version 2, and the `definitions` that they need.
    pub v2: Option<Arc<Value>>,
    /// The `ETag` of the v2 document, which spares the aggregated API server from sending it again unchanged.
    v2_tag: Option<HeaderValue>,
}

impl OpenApi {
    /// Fetches both OpenAPI documents. An aggregated API server need not have either.
    pub(super) async fn fetch(api: &Api, aggregated_api: &AggregatedApi) -> Self {
        let index = aggregated_api.get(api, &aggregator(), "/openapi/v3").await.unwrap_or_default();
        let url = index["paths"][format!("apis/{}", aggregated_api.version).as_str()]["serverRelativeURL"].as_str();
        let hash = |url: &str| {
            url.split_once("hash=").unwrap_or_default().1.chars().take_while(char::is_ascii_alphanumeric).collect()
        };
        Self { v3_hash: url.map(hash), ..Self::fetch_v2(api, aggregated_api).await.unwrap_or_default() }
    }

    async fn fetch_v2(api: &Api, aggregated_api: &AggregatedApi) -> Result<Self> {
        let headers = HeaderMap::from_iter(aggregated_api.openapi.v2_tag.clone().map(|tag| (IF_NONE_MATCH, tag)));
        let reply = aggregated_api.send(api, &aggregator(), Method::GET, "/openapi/v2", headers, Bytes::new()).await?;
        if reply.status() == StatusCode::NOT_MODIFIED {
            return Ok(aggregated_api.openapi.clone());
        }
        let v2_tag = reply.headers().get(ETAG).cloned();
        let v2 = excerpt(&link::decode(reply).await?, &format!("/apis/{}/", aggregated_api.version));
        if v2.is_none() {
            tracing::debug!(version = %aggregated_api.version, "an aggregated OpenAPI v2 document is not usable");
        }
        Ok(Self { v3_hash: None, v2: v2.map(Arc::new), v2_tag })
    }
}

/// The paths under a prefix, with their parameters written out, and every definition that they lead to.
///
/// `None` if a reference leads nowhere or a schema is unsound, for which kubectl would refuse the whole merged document.
fn excerpt(document: &Value, prefix: &str) -> Option<Value> {
    let own = document["paths"].entries().iter().filter(|(path, _)| path.starts_with(prefix));
    let (mut paths, mut unvisited): (Map, Vec<Value>) = (own.collect(), Vec::new());
    for (_, item) in paths.iter_mut() {
        write_out_parameters(item, document, &mut unvisited)?;
        for (_, operation) in item.as_object_mut()?.iter_mut() {
            write_out_parameters(operation, document, &mut unvisited)?;
            unvisited.extend(operation["responses"].entries().values().map(|response| response["schema"].clone()));
        }
    }
    let mut definitions = Map::new();
    while let Some(mut schema) = unvisited.pop() {
        if let Some(reference) = schema["$ref"].as_str() {
            let name = reference.strip_prefix("#/definitions/")?;
            if !definitions.contains_key(name) {
                let definition = document["definitions"].get(name)?;
                definitions.insert(name, definition);
                unvisited.push(definition.clone());
            }
        }
        let is_known = schema["type"].is_null() || TYPES.contains(&schema["type"].str());
        if !is_known || (schema["type"] == "array" && schema["items"].as_object().is_none()) {
            return None;
        }
        unvisited
            .extend(["items", "additionalProperties"].map(|part| schema.take(part)).into_iter().filter(Value::is_set));
        if let Value::Object(properties) = schema.take("properties") {
            unvisited.extend(properties.into_iter().map(|(_, property)| property));
        }
    }
    Some(value!({"paths": paths, "definitions": definitions}))
}

fn write_out_parameters(holder: &mut Value, document: &Value, schemas: &mut Vec<Value>) -> Option<()> {
    for parameter in holder.get_mut("parameters").and_then(Value::as_array_mut).into_iter().flatten() {
        if let Some(reference) = parameter["$ref"].as_str() {
            *parameter = document["parameters"].get(reference.strip_prefix("#/parameters/")?)?.clone();
        }
        schemas.push(parameter["schema"].clone());
    }
    Some(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn document(size: Value) -> Value {
        let get = value!({"responses": {"200": {"schema": {"$ref": "#/definitions/Widget"}}}});
        value!({
            "paths": {"/apis/a/v1/widgets": {"get": get, "parameters": [{"$ref": "#/parameters/p"}]}, "/api/v1/pods": {}},
            "parameters": {"p": {"name": "pretty", "in": "query"}},
            "definitions": {
                "Widget": {"properties": {"parent": {"$ref": "#/definitions/Widget"}, "size": {"$ref": "#/definitions/Size"}}},
                "Size": size,
                "Pod": {"type": "array"},
            },
        })
    }

    #[test]
    fn an_excerpt_has_the_groups_paths_and_all_that_they_need() {
        let found = excerpt(&document(value!({"type": "integer"})), "/apis/a/v1/").unwrap();
        assert_eq!(Vec::from_iter(found["paths"].entries().keys()), ["/apis/a/v1/widgets"]);
        assert_eq!(found["paths"]["/apis/a/v1/widgets"]["parameters"][0]["name"], "pretty");
        assert_eq!(Vec::from_iter(found["definitions"].entries().keys()), ["Size", "Widget"]);
    }

    #[test]
    fn what_kubectl_could_not_read_is_left_out() {
        for size in [value!({"$ref": "#/definitions/Lost"}), value!({"type": "array"}), value!({"type": "int"})] {
            assert_eq!(excerpt(&document(size), "/apis/a/v1/"), None);
        }
    }
}
