//! Reads a member's discovery: aggregated, or from a member before 1.27, one group version at a time.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::{StreamExt, stream};
use http::header::{ACCEPT, ETAG, IF_NONE_MATCH};
use http::{HeaderValue, Request, StatusCode};
use roadstead_model::{GroupVersion, Status, Str, Value, json};
use roadstead_outbound::{ApiClient, ApiError, refusal};

use crate::discovery::root_of;
use crate::{ApiResource, ApiSubresource, Discovery};

const FORMS: &str = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList,\
                     application/json;g=apidiscovery.k8s.io;v=v2beta1;as=APIGroupDiscoveryList,application/json";
const CALLS_AT_ONCE: usize = 8;

/// Reads one member's discovery again and again. It holds the ETags of `/api` and `/apis` as last read.
#[derive(Default)]
pub(super) struct DiscoveryReader([Option<HeaderValue>; 2]);

impl DiscoveryReader {
    /// How long to wait between two reads. With ETags a read is two short answers; without, a call for each group
    /// version.
    pub fn interval(&self) -> Duration {
        Duration::from_secs(if self.0.iter().all(Option::is_some) { 3 } else { 10 })
    }

    /// What the member serves: `known` itself if nothing has changed. A group version that fails stays as it was known.
    pub async fn refresh(
        &mut self,
        client: &ApiClient,
        known: Option<Arc<Discovery>>,
    ) -> Result<Arc<Discovery>, ApiError> {
        let mut tags = if known.is_some() { self.0.clone() } else { Default::default() };
        let known = known.unwrap_or_default();
        let mut resources = Vec::new();
        let known_of =
            |version: &GroupVersion| known.0.iter().filter(|it| it.version == *version).cloned().collect::<Vec<_>>();
        for (root, tag) in ["/api", "/apis"].into_iter().zip(&mut tags) {
            let Some(document) = fetch(client, root, tag).await? else {
                resources.extend(known.0.iter().filter(|it| it.version.group.is_empty() == (root == "/api")).cloned());
                continue;
            };
            for group in document["items"].items() {
                for listed in group["versions"].items() {
                    let version = GroupVersion::new(group.name(), listed["version"].str());
                    match listed["freshness"].str() {
                        "Stale" => resources.extend(known_of(&version)),
                        _ => resources
                            .extend(listed["resources"].items().iter().filter_map(|it| aggregated(&version, it))),
                    }
                }
            }
            let named = document["groups"].items().iter().flat_map(|group| group["versions"].items());
            let versions = document["versions"].strs().chain(named.map(|version| version["groupVersion"].str()));
            let versions: Vec<_> = versions.filter_map(GroupVersion::parse).collect();
            if !versions.is_empty() {
                *tag = None;
            }
            let client = client.with_timeout(Duration::from_secs(5));
            let read = |version: GroupVersion| {
                let client = client.clone();
                async move { (client.get(&root_of(&version)).await, version) }
            };
            let mut lists = stream::iter(versions).map(read).buffered(CALLS_AT_ONCE);
            while let Some((list, version)) = lists.next().await {
                resources.extend(list.map_or_else(|_| known_of(&version), |list| legacy(&version, &list)));
            }
        }
        self.0 = tags;
        Ok(if resources == known.0 { known } else { Arc::new(Discovery(resources)) })
    }
}

/// Reads `/api` or `/apis`, and updates its ETag. `None` if it has not changed.
async fn fetch(client: &ApiClient, path: &str, tag: &mut Option<HeaderValue>) -> Result<Option<Value>, ApiError> {
    let mut request = Request::get(path).header(ACCEPT, FORMS).body(Bytes::new()).expect("the parts are constants");
    request.headers_mut().extend(tag.clone().map(|tag| (IF_NONE_MATCH, tag)));
    let reply = client.send(request).await?;
    match reply.status() {
        StatusCode::NOT_MODIFIED => Ok(None),
        StatusCode::OK => {
            *tag = reply.headers().get(ETAG).cloned();
            let unreadable = |error| Status::unavailable(format_args!("{path} is not JSON: {error}"));
            Ok(Some(json::parse(reply.body()).map_err(unreadable)?.value))
        }
        _ => Err(refusal(&reply).into()),
    }
}

fn texts(list: &Value) -> Vec<Str> {
    list.strs().map(Str::from).collect()
}

fn subresource(name: &str, parent: &GroupVersion, kind: &Value, verbs: &Value) -> ApiSubresource {
    let version = match kind["version"].str() {
        "" => parent.clone(),
        version => GroupVersion::new(kind["group"].str(), version),
    };
    ApiSubresource { name: name.into(), version, kind: kind["kind"].str().into(), verbs: texts(verbs) }
}

fn aggregated(version: &GroupVersion, entry: &Value) -> Option<ApiResource> {
    let below = |it: &Value| subresource(it["subresource"].str(), version, &it["responseKind"], &it["verbs"]);
    Some(ApiResource {
        version: version.clone(),
        plural: entry["resource"].as_str()?.into(),
        singular: entry["singularResource"].str().into(),
        kind: entry.at("responseKind.kind").as_str()?.into(),
        namespaced: entry["scope"] == "Namespaced",
        verbs: texts(&entry["verbs"]),
        short_names: texts(&entry["shortNames"]),
        categories: texts(&entry["categories"]),
        subresources: entry["subresources"].items().iter().map(below).collect(),
    })
}

fn legacy(version: &GroupVersion, list: &Value) -> Vec<ApiResource> {
    let entries = list["resources"].items();
    let resource = |entry: &Value| {
        let below = |it: &Value| {
            let (_, name) = it["name"].str().split_once('/').filter(|(parent, _)| entry["name"] == *parent)?;
            Some(subresource(name, version, it, &it["verbs"]))
        };
        ApiResource {
            version: version.clone(),
            plural: entry["name"].str().into(),
            singular: entry["singularName"].str().into(),
            kind: entry["kind"].str().into(),
            namespaced: entry["namespaced"].is_true(),
            verbs: texts(&entry["verbs"]),
            short_names: texts(&entry["shortNames"]),
            categories: texts(&entry["categories"]),
            subresources: entries.iter().filter_map(below).collect(),
        }
    };
    entries.iter().filter(|entry| !entry["name"].str().contains('/')).map(resource).collect()
}
