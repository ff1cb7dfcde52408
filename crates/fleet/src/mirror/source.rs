//! Where a member has a resource: in the version that is asked for, or in one that the hub can convert.

use std::sync::Arc;

use bytes::Bytes;
use http::Request;
use http::header::ACCEPT;
use roadstead_api::{Resource, Result};
use roadstead_model::{Status, Value};
use roadstead_outbound::{ApiClient, ApiError, escape};

use crate::{Fleet, Member, Offered};

/// How many objects are asked for at a time.
const PAGE: usize = 250;
const JSON: &str = "application/json";
const METADATA: &str = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";

#[derive(Clone)]
pub(crate) struct Source {
    pub offered: Offered,
    /// From the member's version to the one that is asked for, if they differ.
    conversion: Option<[Arc<Resource>; 2]>,
}

impl Fleet {
    pub(crate) fn source(&self, member: &Member, wanted: &Offered) -> Option<Source> {
        let (offer, version) = (member.offer(), &wanted.version);
        if let Some(offered) = offer.find(&version.group, &version.version, &wanted.plural) {
            let is_alike = (&offered.kind, offered.namespaced) == (&wanted.kind, wanted.namespaced);
            return is_alike.then(|| Source::exact(offered));
        }
        let catalog = self.api().catalog();
        let to = catalog.find(&version.group, &version.version, &wanted.plural).filter(|it| it.form.is_builtin())?;
        catalog.versions_of(to).find_map(|from| {
            let offered = offer.find(&from.name.group, &from.form.version.version, &wanted.plural)?.clone();
            Some(Source { offered, conversion: Some([from.clone(), to.clone()]) })
        })
    }
}

impl Source {
    pub fn exact(offered: &Offered) -> Self {
        Self { offered: offered.clone(), conversion: None }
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

    /// A list, page by page. Each parameter in `query` is followed by `&`.
    pub fn pages<'a>(&'a self, client: &'a ApiClient, namespace: &str, query: &str) -> Pages<'a> {
        let path = format!("{}?{query}limit={PAGE}", self.offered.path(namespace, ""));
        Pages { source: self, client, accept: JSON, next: Some(path.clone()), path, version: String::new() }
    }

    /// The query that lists one object. Unlike a get, that says at which version it is absent.
    pub fn named(name: &str) -> String {
        format!("fieldSelector={}&", escape(&format!("metadata.name={}", crate::selection::escaped(name))))
    }
}

pub(crate) struct Pages<'a> {
    source: &'a Source,
    client: &'a ApiClient,
    accept: &'static str,
    path: String,
    next: Option<String>,
    /// The list's `resourceVersion`.
    pub version: String,
}

impl Pages<'_> {
    /// Asks for no more than each object's metadata.
    pub fn of_metadata(self) -> Self {
        Self { accept: METADATA, ..self }
    }

    /// The objects of the next page, converted.
    pub async fn next(&mut self) -> Result<Option<Vec<Value>>, ApiError> {
        let Some(path) = self.next.take() else { return Ok(None) };
        let request = Request::get(&path).header(ACCEPT, self.accept).body(Bytes::new());
        let mut list = self.client.json(request.map_err(Status::bad_request)?).await?;
        // Anything else would read as the deletion of every object.
        if !list["kind"].str().ends_with("List") {
            return Err(Status::unavailable("its answer to a list is no list").into());
        }
        self.version = list.resource_version().into();
        let token = list.at("metadata.continue").as_str().filter(|token| !token.is_empty());
        self.next = token.map(|token| format!("{}&continue={}", self.path, escape(token)));
        if self.next.as_ref() == Some(&path) {
            return Err(Status::unavailable("its list does not advance").into());
        }
        let mut objects = std::mem::take(list.entry("items").make_array());
        for object in objects.iter_mut().filter(|_| self.source.is_converted() && self.accept == JSON) {
            *object = self.source.convert(std::mem::take(object)).await?;
        }
        Ok(Some(objects))
    }
}
