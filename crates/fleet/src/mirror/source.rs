//! Where a member has a resource: in the version that is asked for, or in one that the hub can convert.

use std::sync::Arc;

use roadstead_api::{Resource, Result};
use roadstead_model::Value;
use roadstead_outbound::{ApiClient, ApiError, escape};

use crate::{ApiResource, Fleet, ListPages, Member};

/// How many objects are asked for at a time.
const PAGE: usize = 250;

/// The resource from which a member's objects are read, and their conversion.
#[derive(Clone)]
pub(crate) struct ListSource {
    pub api_resource: ApiResource,
    /// From the member's version to the one that is asked for, if they differ.
    conversion: Option<[Arc<Resource>; 2]>,
}

impl Fleet {
    /// Where to read a resource on a member. `None` if the member has no version that the hub can convert.
    pub(crate) fn source(&self, member: &Member, wanted: &ApiResource) -> Option<ListSource> {
        let discovery = member.discovery();
        let version = &wanted.version;
        if let Some(api_resource) = discovery.find(&version.group, &version.version, &wanted.plural) {
            let is_alike = (&api_resource.kind, api_resource.namespaced) == (&wanted.kind, wanted.namespaced);
            return is_alike.then(|| ListSource::exact(api_resource));
        }
        let catalog = self.api().catalog();
        let to = catalog.find(&version.group, &version.version, &wanted.plural).filter(|it| it.form.is_builtin())?;
        catalog.versions_of(to).find_map(|from| {
            let api_resource = discovery.find(&from.name.group, &from.form.version.version, &wanted.plural)?.clone();
            Some(ListSource { api_resource, conversion: Some([from.clone(), to.clone()]) })
        })
    }
}

impl ListSource {
    pub fn exact(api_resource: &ApiResource) -> Self {
        Self { api_resource: api_resource.clone(), conversion: None }
    }

    pub fn is_converted(&self) -> bool {
        self.conversion.is_some()
    }

    /// One of the member's objects in the version that is asked for.
    pub async fn convert(&self, object: Value) -> Result<Value> {
        match &self.conversion {
            Some([from, to]) => from.convert(object, None, to).await,
            None => Ok(object),
        }
    }

    /// Lists the objects page by page, in the version that is asked for. Each parameter in `query` is followed by `&`.
    pub fn pages<'a>(&'a self, client: &'a ApiClient, namespace: &str, query: &str) -> ConvertedPages<'a> {
        ConvertedPages { source: self, pages: self.unconverted_pages(client, namespace, query) }
    }

    /// Lists the objects page by page, in the member's version. Each parameter in `query` is followed by `&`.
    pub fn unconverted_pages<'a>(&self, client: &'a ApiClient, namespace: &str, query: &str) -> ListPages<'a> {
        ListPages::new(client, format!("{}?{query}limit={PAGE}", self.api_resource.path(namespace, "")))
    }

    /// The query that lists one object. Unlike a get, that says at which version it is absent.
    pub fn named(name: &str) -> String {
        format!("fieldSelector={}&", escape(&format!("metadata.name={}", crate::selection::escaped(name))))
    }
}

/// A member's list, whose objects are converted to the version that is asked for.
pub(crate) struct ConvertedPages<'a> {
    source: &'a ListSource,
    pages: ListPages<'a>,
}

impl ConvertedPages<'_> {
    /// The list's `resourceVersion`.
    pub fn version(&self) -> &str {
        self.pages.version()
    }

    /// The objects of the next page, or `None` after the last.
    pub async fn next(&mut self) -> Result<Option<Vec<Value>>, ApiError> {
        let Some(mut objects) = self.pages.next().await? else { return Ok(None) };
        if self.source.is_converted() {
            for object in &mut objects {
                *object = self.source.convert(std::mem::take(object)).await?;
            }
        }
        Ok(Some(objects))
    }
}
