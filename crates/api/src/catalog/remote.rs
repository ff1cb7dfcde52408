//! Resources whose objects live on other servers. The verbs never see them: they exist to be described and presented.

use std::sync::Arc;

use roadstead_model::{Str, schema};

use super::{Catalog, Form, Handler, Resource, Subresource, discovery_order};

impl Resource {
    /// A resource with no subresources. The caller fills in the names, scope and verbs that it has discovered.
    pub fn remote(form: Form, plural: &str) -> Self {
        let storing = Self::storing(form, plural, false);
        Self { handler: Handler::Objectless, subresources: Vec::new(), ..storing }
    }
}

impl Subresource {
    /// A subresource of a [remote](Resource::remote) resource.
    pub fn remote(name: &str, form: Form, verbs: Vec<Str>) -> Self {
        Self { name: name.into(), form, verbs, handler: Handler::Objectless }
    }
}

impl Catalog {
    /// A catalog of [remote](Resource::remote) resources. Kubernetes' own groups come first, in their usual order.
    pub fn of_remote(mut resources: Vec<Resource>) -> Self {
        resources.sort_by(discovery_order);
        resources.sort_by_cached_key(|resource| {
            schema::resources().iter().position(|facts| resource.name.group == facts.group).unwrap_or(usize::MAX)
        });
        Self::new(resources.into_iter().map(Arc::new).collect())
    }
}
