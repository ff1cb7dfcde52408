//! What a back end gives the journal.

use std::future::ready;
use std::ops::Range;

use bytes::Bytes;
use futures_util::future::BoxFuture;

use super::Row;
use crate::{Revision, StoreError};

pub(crate) type Answer<'a, T> = BoxFuture<'a, Result<T, StoreError>>;

/// An ordered map from names to bytes. No call is long, and none blocks its caller's thread.
pub(crate) trait Shelf: Send + Sync {
    /// The first names in a range, as many as are quick to find.
    fn list(&self, range: Range<String>) -> Answer<'_, Listing>;

    /// What lies under each of a few names.
    fn fetch(&self, names: Vec<String>) -> Answer<'_, Vec<Option<Fetched>>>;

    /// Makes a small edit durable, or returns `false` if its condition does not hold.
    fn edit(&self, edit: Edit) -> Answer<'_, bool>;

    /// The revision up to which entries may have been dropped when not even a mark could be written.
    fn unmarked_gap(&self) -> Answer<'_, Revision> {
        Box::pin(ready(Ok(Revision::default())))
    }
}

#[derive(Default)]
pub(crate) struct Listing {
    pub names: Vec<String>,
    /// Whether the range may have more.
    pub has_more: bool,
}

pub(crate) struct Fetched {
    pub value: Bytes,
    /// The revision at which it was put, which only etcd needs to tell.
    pub written: Revision,
}

/// Changes that take effect together.
#[derive(Default)]
pub(crate) struct Edit {
    /// Rows to remove. Unless all of them are there, nothing is changed.
    pub taken: Vec<String>,
    /// Ranges to empty.
    pub cleared: Vec<Range<String>>,
    /// Rows to put, none of them under a name that is taken or cleared.
    pub puts: Vec<Row>,
}

impl Edit {
    pub fn putting(puts: Vec<Row>) -> Self {
        Self { puts, ..Self::default() }
    }
}
