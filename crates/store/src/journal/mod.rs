//! Earlier states of records, kept by the back end and not in memory. Users know it as an object's history.
//!
//! A transaction [carries](crate::Txn::record) an [`Entry`] for each change that is to be remembered. An entry holds the
//! state *before* its change. The state after it is the next entry's, or the live record, so nothing is stored twice.
//!
//! ```text
//! item    one entry as it is stored, sealed as its resource is
//! row     the items of one commit and lane, compressed together, under a name that sorts newest first
//! lane    the rows of one namespace, of the host or of a guest. It grows at one end, and is trimmed at the other
//! mark    a small row that says up to which revision entries are missing
//! shelf   where a back end keeps rows: an ordered map from names to bytes
//! ```
//!
//! A back end writes rows with its commits, and lends its shelf. Reading, trimming and purging are the same for all.

mod entry;
mod log;
mod mark;
mod memory;
mod name;
mod read;
mod rewrite;
mod row;
mod shelf;
#[cfg(test)]
mod tests;
mod trim;
mod walk;

use std::time::Duration;

pub use self::entry::{After, Entry, Recorded};
pub(crate) use self::entry::{Filed, Item};
pub(crate) use self::log::{Log, Policy, Section};
pub(crate) use self::mark::Mark;
pub(crate) use self::memory::MemoryJournal;
pub(crate) use self::name::{HOST, RowName};
pub use self::read::{Cursor, Page, Query, Subject};
pub(crate) use self::rewrite::resealed;
pub(crate) use self::row::{Gathered, Packed, Row};
pub(crate) use self::shelf::{Answer, Edit, Fetched, Listing, Shelf};
use crate::{Key, Store, StoreError};

/// The journal of one store. That of a guest shows neither the host's entries nor another guest's.
#[derive(Clone, Copy)]
pub struct Journal<'a> {
    pub(crate) store: &'a Store,
    pub(crate) section: &'a Section,
}

impl Journal<'_> {
    /// Whether it keeps anything. If not, entries are ignored.
    pub fn is_on(self) -> bool {
        self.section.log.policy.is_on()
    }

    /// How long an entry is kept, if there is room for it.
    pub fn retention(self) -> Duration {
        self.section.log.policy.retention
    }

    /// Reads one page, which has the entries of every write that was acknowledged before the call.
    pub async fn read(self, query: &Query) -> Result<Page, StoreError> {
        let _turn = self.section.log.readers.acquire().await;
        self.store.sync().await?;
        self.section.read(self.store.snapshot(), query).await
    }

    /// Removes a key's entries for good, and returns how many there were.
    pub async fn purge(self, key: &Key) -> Result<usize, StoreError> {
        self.store.sync().await?;
        self.section.purge(key, self.store.revision()).await
    }

    /// Seals the entries again that were written under other rules of encryption, those of durable guests too.
    pub async fn reseal(self) -> Result<(), StoreError> {
        self.section.log.reseal().await
    }
}
