//! What an aggregated API server's discovery lists. Reading it into types keeps a malformed entry from spoiling the merged documents.

use std::sync::Arc;

use roadstead_model::{GroupVersion, Str, Value};

/// A resource or a subresource of an aggregated API server.
#[derive(Debug, PartialEq)]
pub struct AggregatedResource {
    /// The plural.
    pub resource: Str,
    /// The subresource's name. It is empty for the resource itself.
    pub subresource: Str,
    /// The singular.
    pub singular: Str,
    /// The group and version of its kind.
    pub version: GroupVersion,
    /// The kind that it takes and returns.
    pub kind: Str,
    /// Whether its objects live in namespaces.
    pub namespaced: bool,
    /// What can be done with it.
    pub verbs: Vec<Str>,
    /// Abbreviations for kubectl.
    pub short_names: Vec<Str>,
    /// Groupings for kubectl.
    pub categories: Vec<Str>,
}

impl AggregatedResource {
    /// The entries of an `APIResourceList`, if that is what this is.
    pub(super) fn all_in(listing: &Value) -> Option<Arc<[Self]>> {
        let version = GroupVersion::parse(listing["groupVersion"].as_str()?)?;
        let resources = listing["resources"].items().iter().map(|entry| Self::new(entry, &version));
        Some(resources.filter(|entry| !entry.resource.is_empty()).collect())
    }

    fn new(entry: &Value, own: &GroupVersion) -> Self {
        let (name, texts) = (entry["name"].str(), |field: &str| entry[field].strs().map(Str::from).collect());
        let (resource, subresource) = name.split_once('/').unwrap_or((name, ""));
        Self {
            resource: resource.into(),
            subresource: subresource.into(),
            singular: entry["singularName"].str().into(),
            version: match entry["version"].str() {
                "" => own.clone(),
                version => GroupVersion::new(entry["group"].str(), version),
            },
            kind: entry["kind"].str().into(),
            namespaced: entry["namespaced"].is_true(),
            verbs: texts("verbs"),
            short_names: texts("shortNames"),
            categories: texts("categories"),
        }
    }

    /// Whether it is a resource that takes this verb.
    pub fn allows(&self, verb: &str) -> bool {
        self.subresource.is_empty() && self.verbs.iter().any(|allowed| allowed == verb)
    }
}
