//! Reads a list from a member page by page, as client-go's pager does.

use bytes::Bytes;
use http::Request;
use http::header::ACCEPT;
use roadstead_model::{Status, Value};
use roadstead_outbound::{ApiClient, ApiError, escape};

const JSON: &str = "application/json";
const METADATA_ONLY: &str = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";

/// A list of a member's objects that is being read.
pub struct ListPages<'a> {
    client: &'a ApiClient,
    accept: &'static str,
    /// The list's path and query, without `continue`.
    path: String,
    /// The path and query of the next page. `None` after the last.
    next: Option<String>,
    version: String,
}

impl<'a> ListPages<'a> {
    /// Prepares to read the list at `path`, which must have a query with a `limit`.
    pub fn new(client: &'a ApiClient, path: String) -> Self {
        Self { client, accept: JSON, next: Some(path.clone()), path, version: String::new() }
    }

    /// Sends this `continue` token with the first request. An empty token means the start of the list.
    pub fn starting_at(self, token: &str) -> Self {
        Self { next: Some(self.path_at(token)), ..self }
    }

    /// Asks for no more than each object's metadata.
    pub fn metadata_only(self) -> Self {
        Self { accept: METADATA_ONLY, ..self }
    }

    /// The list's `resourceVersion`. It is empty until a page has been read.
    pub fn version(&self) -> &str {
        &self.version
    }

    /// The objects of the next page, or `None` after the last. Fails if the member answers with anything but a list, or
    /// with the token that it was sent.
    pub async fn next(&mut self) -> Result<Option<Vec<Value>>, ApiError> {
        let Some(path) = self.next.take() else { return Ok(None) };
        let request = Request::get(&path).header(ACCEPT, self.accept).body(Bytes::new());
        let mut page = self.client.json(request.map_err(Status::bad_request)?).await?;
        // Any other answer would read as the deletion of every object.
        if !page["kind"].str().ends_with("List") {
            return Err(Status::unavailable("its answer to a list is no list").into());
        }

        self.version = page.resource_version().into();
        let token = page.at("metadata.continue").as_str().filter(|token| !token.is_empty());
        self.next = token.map(|token| self.path_at(token));
        if self.next.as_ref() == Some(&path) {
            return Err(Status::unavailable("its list does not advance").into());
        }
        Ok(Some(std::mem::take(page.entry("items").make_array())))
    }

    fn path_at(&self, token: &str) -> String {
        format!("{}&continue={}", self.path, escape(token))
    }
}
