//! A list, read in pages.

use roadstead_model::Value;
use roadstead_outbound::{ApiError, escape};

use super::ServerConnection;

/// The size of a page, as kubectl has it.
pub const CHUNK_SIZE: u32 = 500;

/// Which objects of a collection to list.
#[derive(Clone, Copy)]
pub struct ListQuery<'a> {
    pub labels: &'a str,
    pub fields: &'a str,
    /// How many to ask for at a time; 0 for all.
    pub chunk_size: u32,
}

impl ListQuery<'_> {
    pub const ALL: Self = Self { labels: "", fields: "", chunk_size: CHUNK_SIZE };
}

impl ServerConnection {
    /// What `keep` makes of each object of a list. Only one page of whole objects is in memory at a time.
    pub async fn list<T>(
        &self,
        collection: &str,
        query: ListQuery<'_>,
        mut keep: impl FnMut(Value) -> Option<T>,
    ) -> Result<Vec<T>, ApiError> {
        let (labels, fields) = (escape(query.labels), escape(query.fields));
        let first = format!("{collection}?labelSelector={labels}&fieldSelector={fields}&limit={}", query.chunk_size);

        let mut kept = Vec::new();
        let mut page = self.api.get(&first).await?;
        loop {
            kept.extend(page.entry("items").make_array().drain(..).filter_map(&mut keep));
            match page.at("metadata.continue").str() {
                "" => return Ok(kept),
                token => page = self.api.get(&format!("{first}&continue={}", escape(token))).await?,
            }
        }
    }
}
