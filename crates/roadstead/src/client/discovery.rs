//! From a word such as `deploy` to the resource that the server has under it.

use anyhow::bail;
use bytes::Bytes;
use http::Request;
use http::header::ACCEPT;
use roadstead_model::{Status, Value};
use roadstead_outbound::{ApiError, escape};

use super::ServerConnection;

const AGGREGATED: &str = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList";

/// One version of a resource, as discovery describes it.
#[derive(Clone)]
pub struct DiscoveredResource {
    pub group: String,
    pub version: String,
    pub kind: String,
    pub plural: String,
    pub namespaced: bool,
    /// The groupings that it is in, such as `all`.
    pub categories: Vec<String>,
    /// Its other names, in lower case.
    aliases: Vec<String>,
}

impl ServerConnection {
    /// All that the server has, with the preferred groups and versions first.
    pub async fn resources(&self) -> anyhow::Result<Vec<DiscoveredResource>> {
        self.resources_under("").await.map_err(|error| self.explain(error))
    }

    /// The [resources](Self::resources) of the cluster that lies under a path of the server, such as `/clusters/eu`.
    pub async fn resources_under(&self, prefix: &str) -> Result<Vec<DiscoveredResource>, ApiError> {
        let document = async |root| {
            let request = Request::get(format!("{prefix}{root}")).header(ACCEPT, AGGREGATED).body(Bytes::new());
            self.api.json(request.map_err(Status::bad_request)?).await
        };
        let (core, others) = tokio::try_join!(document("/api"), document("/apis"))?;
        let mut resources = Vec::new();
        for group in core["items"].items().iter().chain(others["items"].items()) {
            for version in group["versions"].items() {
                let entries = version["resources"].items().iter();
                resources
                    .extend(entries.map(|entry| DiscoveredResource::of(group.name(), version["version"].str(), entry)));
            }
        }
        Ok(resources)
    }

    /// The resource that kubectl would take a word for.
    pub async fn resource(&self, word: &str) -> anyhow::Result<DiscoveredResource> {
        DiscoveredResource::named(&self.resources().await?, word).cloned()
    }
}

impl DiscoveredResource {
    /// The resource that kubectl would take a word for: a plural, singular, kind or short name, and after it `.GROUP` or
    /// `.VERSION.GROUP` if need be.
    pub fn named<'a>(resources: &'a [Self], word: &str) -> anyhow::Result<&'a Self> {
        let lower = word.to_lowercase();
        let (name, place) = lower.split_once('.').unwrap_or((&lower, ""));
        let candidates = || resources.iter().filter(|resource| resource.lies_in(place));
        let by_own_name = candidates().find(|it| it.plural == name || it.kind.eq_ignore_ascii_case(name));
        match by_own_name.or_else(|| candidates().find(|it| it.aliases.iter().any(|alias| alias == name))) {
            Some(resource) => Ok(resource),
            None => bail!("the server has no resource type {word:?}"),
        }
    }

    fn of(group: &str, version: &str, entry: &Value) -> Self {
        Self {
            group: group.into(),
            version: version.into(),
            kind: entry.at("responseKind.kind").str().into(),
            plural: entry["resource"].str().into(),
            namespaced: entry["scope"] == "Namespaced",
            categories: entry["categories"].strs().map(String::from).collect(),
            aliases: entry["shortNames"].strs().chain(entry["singularResource"].as_str()).map(String::from).collect(),
        }
    }

    fn lies_in(&self, place: &str) -> bool {
        place.is_empty() || place == self.group || place.split_once('.') == Some((&self.version, &self.group))
    }

    pub fn api_version(&self) -> String {
        if self.group.is_empty() { self.version.clone() } else { format!("{}/{}", self.group, self.version) }
    }

    /// The path of its objects in all namespaces.
    pub fn everywhere(&self) -> String {
        Self { namespaced: false, ..self.clone() }.collection("")
    }

    /// The path of its objects in a namespace, which is passed over if it has none.
    pub fn collection(&self, namespace: &str) -> String {
        let root = if self.group.is_empty() { "api" } else { "apis" };
        let scope = if self.namespaced { format!("/namespaces/{}", escape(namespace)) } else { String::new() };
        format!("/{root}/{}{scope}/{}", self.api_version(), self.plural)
    }
}
