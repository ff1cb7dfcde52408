//! Lists of a member's objects.

use bytes::Bytes;
use http::Request;
use http::header::ACCEPT;
use roadstead_model::{Status, Str, Value};
use roadstead_outbound::{ApiClient, ApiError, escape};

use super::JSON;
use crate::kind::Kind;

const METADATA_ONLY: &str = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";
const PAGE: usize = 500;

/// A list of a member's objects, read page by page.
pub(crate) struct Pages<'a> {
    client: &'a ApiClient,
    /// With a query.
    path: String,
    accept: &'static str,
    /// `None` after the last page.
    token: Option<String>,
    /// The list's `resourceVersion`.
    pub version: Str,
}

impl<'a> Pages<'a> {
    pub fn new(client: &'a ApiClient, kind: &Kind, namespace: &str, label_selector: &str) -> Self {
        let path = format!("{}?labelSelector={}&limit={PAGE}", kind.route.path(namespace, ""), escape(label_selector));
        Self { client, path, accept: JSON, token: Some(String::new()), version: Str::default() }
    }

    pub fn metadata_only(self) -> Self {
        Self { accept: METADATA_ONLY, ..self }
    }

    pub async fn next(&mut self) -> Result<Option<Vec<Value>>, ApiError> {
        let Some(token) = self.token.take() else { return Ok(None) };
        let request = Request::get(format!("{}&continue={}", self.path, escape(&token))).header(ACCEPT, self.accept);
        let mut page = self.client.json(request.body(Bytes::new()).map_err(Status::bad_request)?).await?;
        // Anything else would read as the absence of every object.
        if !page["kind"].str().ends_with("List") {
            return Err(Status::unavailable("its answer to a list is no list").into());
        }
        self.version = page.resource_version().into();
        self.token = page.at("metadata.continue").as_str().filter(|next| !next.is_empty()).map(String::from);
        if self.token == Some(token) {
            return Err(Status::unavailable("its list does not advance").into());
        }
        Ok(Some(std::mem::take(page.entry("items").make_array())))
    }
}
