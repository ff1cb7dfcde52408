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
    /// The `continue` token of the next page, which is empty for the first. `None` after the last.
    next: Option<String>,
    version: String,
}

impl<'a> ListPages<'a> {
    /// Prepares to read the list at `path`, which must have a query with a `limit`.
    pub fn new(client: &'a ApiClient, path: String) -> Self {
        Self { client, accept: JSON, next: Some(String::new()), path, version: String::new() }
    }

    /// Sends this `continue` token with the first request. An empty token means the start of the list.
    pub fn starting_at(self, token: &str) -> Self {
        Self { next: Some(token.into()), ..self }
    }

    /// Asks for no more than each object's metadata.
    pub fn metadata_only(self) -> Self {
        Self { accept: METADATA_ONLY, ..self }
    }

    /// The list's `resourceVersion`. It is empty until a page has been read.
    pub fn version(&self) -> &str {
        &self.version
    }

    /// The objects of the next page, or `None` after the last.
    pub async fn next(&mut self) -> Result<Option<Vec<Value>>, ApiError> {
        let Some(token) = self.next.take() else { return Ok(None) };
        let path = match token.as_str() {
            "" => self.path.clone(),
            token => format!("{}&continue={}", self.path, escape(token)),
        };
        let request = Request::get(path).header(ACCEPT, self.accept).body(Bytes::new());
        let answer = self.client.json(request.map_err(Status::bad_request)?).await?;

        let version = answer.resource_version().into();
        let page = ListPage::read(answer, &token)?;
        self.version = version;
        self.next = page.next;
        Ok(Some(page.items))
    }
}

/// One page of another server's list.
pub struct ListPage {
    /// Its objects.
    pub items: Vec<Value>,
    /// The `continue` token of the next page. `None` on the last.
    pub next: Option<String>,
}

impl ListPage {
    /// Reads the answer to a request with this `continue` token. Fails if it is no list, or has that token again.
    pub fn read(mut answer: Value, token: &str) -> Result<Self, Status> {
        // Any other answer would read as the deletion of every object. A CRD may call its lists anything.
        if !matches!(answer["items"], Value::Array(_)) && !answer["kind"].str().ends_with("List") {
            return Err(Status::unavailable("its answer to a list is no list"));
        }
        let next = match answer.at("metadata.continue").str() {
            "" => None,
            next if next == token => return Err(Status::unavailable("its list does not advance")),
            next => Some(next.to_owned()),
        };
        Ok(Self { items: std::mem::take(answer.entry("items").make_array()), next })
    }
}

#[cfg(test)]
mod tests {
    use roadstead_model::value;

    use super::*;

    #[test]
    fn a_list_is_known_by_its_items_or_its_kind() {
        for (answer, count) in [
            (value!({"kind": "Flock", "items": [{}]}), Some(1)),
            (value!({"kind": "PartialObjectMetadataList", "items": null}), Some(0)),
            (value!({"kind": "Status", "status": "Success"}), None),
            (value!({"kind": "PodList", "items": [], "metadata": {"continue": "sent"}}), None),
        ] {
            assert_eq!(ListPage::read(answer, "sent").ok().map(|page| page.items.len()), count);
        }
    }
}
