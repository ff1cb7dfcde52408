//! Going through a shelf in steps of bounded size.

use std::collections::VecDeque;
use std::ops::Range;

use bytes::Bytes;

use super::name::successor;
use super::row::unpack;
use super::{Item, Log, Row, RowName, Shelf};
use crate::{Revision, StoreError};

/// One step fetches no more than this, or else one row. To rewrite as much fits a transaction of etcd.
pub(super) const STEP_ROWS: usize = 48;
const STEP_WEIGHT: u64 = 512 << 10;

/// The names in a range, page by page.
pub(super) struct Names<'a> {
    shelf: &'a dyn Shelf,
    rest: Option<Range<String>>,
}

impl<'a> Names<'a> {
    pub fn over(log: &'a Log, range: Range<String>) -> Self {
        Self { shelf: &*log.shelf, rest: Some(range) }
    }

    pub async fn next(&mut self) -> Result<Option<Vec<String>>, StoreError> {
        let Some(range) = self.rest.take().filter(|range| !range.is_empty()) else { return Ok(None) };
        let listing = self.shelf.list(range.clone()).await?;
        self.rest = listing.names.last().filter(|_| listing.has_more).map(|last| successor(last)..range.end);
        Ok(Some(listing.names))
    }

    /// The next page of the rows that hold entries.
    pub async fn next_parsed(&mut self) -> Result<Option<Vec<RowName>>, StoreError> {
        Ok(self.next().await?.map(|names| names.iter().filter_map(|name| RowName::parse(name)).collect()))
    }
}

/// A row of entries that has been fetched.
pub(super) struct Loaded {
    pub name: RowName,
    pub revision: Revision,
    pub value: Bytes,
}

impl Loaded {
    /// Its items, oldest first, unless it is damaged.
    pub fn items(&self) -> Option<Vec<Item>> {
        unpack(&self.name.lane, &self.value, self.revision)
    }
}

/// The rows of a range or of a list, in order.
pub(super) struct Walk<'a> {
    names: Names<'a>,
    waiting: VecDeque<RowName>,
    /// Whether a row that was listed has since been removed or rewritten.
    pub has_missed: bool,
}

impl<'a> Walk<'a> {
    pub fn over(log: &'a Log, range: Range<String>) -> Self {
        Self { names: Names::over(log, range), waiting: VecDeque::new(), has_missed: false }
    }

    pub fn through(log: &'a Log, names: Vec<RowName>) -> Self {
        Self { waiting: names.into(), ..Self::over(log, Range::default()) }
    }

    /// The next few rows whose names are wanted.
    pub async fn next(&mut self, is_wanted: impl Fn(&RowName) -> bool) -> Result<Option<Vec<Loaded>>, StoreError> {
        while self.waiting.is_empty() {
            let Some(names) = self.names.next_parsed().await? else { return Ok(None) };
            self.waiting.extend(names.into_iter().filter(&is_wanted));
        }
        let mut weight = 0_u64;
        let fitting = self.waiting.iter().take(STEP_ROWS).take_while(|name| {
            weight = weight.saturating_add(name.weight);
            weight <= STEP_WEIGHT
        });
        let count = fitting.count().max(1);
        let names: Vec<_> = self.waiting.drain(..count).collect();

        let fetched = self.names.shelf.fetch(names.iter().map(RowName::to_string).collect()).await?;
        self.has_missed |= fetched.iter().any(Option::is_none);
        let rows = names.into_iter().zip(fetched).filter_map(|(name, fetched)| {
            let fetched = fetched?;
            let revision = if name.edition == 0 { fetched.written } else { name.id.order };
            Some(Loaded { name, revision, value: fetched.value })
        });
        Ok(Some(rows.collect()))
    }
}

impl Log {
    /// The marks in a range. There are at most two for a lane.
    pub(super) async fn marks(&self, range: Range<String>) -> Result<Vec<Row>, StoreError> {
        let mut rows = Vec::new();
        let mut names = Names::over(self, range);
        while let Some(page) = names.next().await? {
            for step in page.chunks(STEP_ROWS) {
                let fetched = step.iter().zip(self.shelf.fetch(step.to_vec()).await?);
                rows.extend(fetched.filter_map(|(name, found)| Some(Row { name: name.clone(), value: found?.value })));
            }
        }
        Ok(rows)
    }
}

/// Runs work that unpacks or decrypts, away from the threads that serve requests.
pub(super) async fn aside<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T, StoreError> {
    tokio::task::spawn_blocking(work).await.map_err(|error| StoreError::Unavailable(error.to_string()))
}
