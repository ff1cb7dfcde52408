//! The resources that exist, as data. Routing, discovery and OpenAPI all derive from here.

mod builtin;
mod resource;
mod runtime_config;

use std::collections::HashMap;
use std::sync::Arc;

use roadstead_model::Str;

pub use resource::{Form, Resource, StrategyRef, Subresource};
pub(crate) use resource::{Role, Siblings};
pub use runtime_config::RuntimeConfig;

/// An immutable set of resources. A change makes a new one, so a request never sees half of it.
pub struct Catalog {
    /// In the order of discovery.
    resources: Vec<Arc<Resource>>,
    by_plural: HashMap<Str, Vec<Arc<Resource>>>,
    by_stored_name: HashMap<Str, Arc<Resource>>,
}

impl Catalog {
    pub(crate) fn new(resources: Vec<Arc<Resource>>) -> Self {
        let mut by_plural: HashMap<_, Vec<_>> = HashMap::new();
        let mut by_stored_name = HashMap::new();
        for resource in &resources {
            if resource.served {
                by_plural.entry(resource.name.resource.clone()).or_default().push(resource.clone());
            }
            if resource.view.is_none() {
                by_stored_name.insert(resource.stored_as.clone(), resource.clone());
            }
        }
        Self { resources, by_plural, by_stored_name }
    }

    /// The served resource at this place in the URL space.
    pub fn find(&self, group: &str, version: &str, plural: &str) -> Option<&Arc<Resource>> {
        let candidates = self.by_plural.get(plural)?;
        candidates.iter().find(|it| it.name.group == group && it.form.version.version == version)
    }

    /// The served resources that show the same objects as this one, itself included.
    pub(crate) fn versions_of(&self, resource: &Resource) -> impl Iterator<Item = &Arc<Resource>> {
        self.by_plural
            .get(&resource.name.resource)
            .into_iter()
            .flatten()
            .filter(|it| it.stored_as == resource.stored_as)
    }

    /// The resource of a kind, as an owner reference names it, whether or not it is served.
    pub fn of_kind(&self, api_version: &str, kind: &str) -> Option<&Arc<Resource>> {
        self.resources.iter().find(|it| it.form.kind == kind && it.form.api_version == api_version)
    }

    /// The resource whose records have this name in the store, in their version, whether or not it is served.
    pub fn stored_as(&self, name: &str) -> Option<&Arc<Resource>> {
        self.by_stored_name.get(name)
    }

    /// The served resources. Those of one group, and within it of one version, are together, the preferred version first.
    pub fn served(&self) -> impl Iterator<Item = &Arc<Resource>> + Clone {
        self.resources.iter().filter(|resource| resource.served)
    }
}
