//! The journal's table. The writer alone has the database, so it also reads the table, between two commits.

use std::ops::Range;
use std::sync::mpsc;

use bytes::Bytes;
use redb::{
    Database, ReadOnlyTable, ReadableDatabase, ReadableTable, ReadableTableMetadata, TableDefinition, TableError,
    WriteTransaction,
};
use tokio::sync::oneshot;

use super::recent::RecentChange;
use super::tables::META;
use super::writer::{DiskWriter, WriterRequest};
use crate::journal::{Answer, Edit, Fetched, Listing, Row, Shelf};
use crate::{Revision, StoreError};

/// It is made with its first row. A release that does not know it leaves it alone.
const JOURNAL: TableDefinition<&str, &[u8]> = TableDefinition::new("history");

/// The most that the journal holds in a directory. A start verifies all of it.
pub(super) const MOST_BYTES: u64 = 256 << 20;

/// A listing ends at either limit, since commits wait for it. redb reads the values with the names.
const LISTED_NAMES: usize = 2048;
const LISTED_BYTES: usize = 4 << 20;

/// What one commit writes of the journal.
#[derive(Default)]
pub(super) struct JournalWrite {
    pub rows: Vec<Row>,
    pub recent: RecentChange,
}

pub(super) struct DiskShelf(pub mpsc::Sender<WriterRequest>);

impl DiskShelf {
    /// Has the writer do some work on a table that has every entry. It goes on if the future is dropped.
    fn ask<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut DiskWriter) -> Result<T, StoreError> + Send + 'static,
    ) -> Answer<'_, T> {
        let (reply, outcome) = oneshot::channel();
        let errand = |writer: &mut DiskWriter| drop(reply.send(writer.file_recent().and_then(|()| work(writer))));
        self.0.send(WriterRequest::Errand(Box::new(errand))).ok();
        Box::pin(async { outcome.await.unwrap_or(Err(StoreError::Closed)) })
    }
}

impl Shelf for DiskShelf {
    fn list(&self, range: Range<String>) -> Answer<'_, Listing> {
        self.ask(move |writer| writer.disk.read(|database| list(database, &range)))
    }

    fn fetch(&self, names: Vec<String>) -> Answer<'_, Vec<Option<Fetched>>> {
        self.ask(move |writer| writer.disk.read(|database| fetch(database, &names)))
    }

    fn edit(&self, edit: Edit) -> Answer<'_, bool> {
        self.ask(move |writer| writer.edit_journal(&edit))
    }
}

fn table(database: &Database) -> Result<Option<ReadOnlyTable<&'static str, &'static [u8]>>, redb::Error> {
    match database.begin_read()?.open_table(JOURNAL) {
        Err(TableError::TableDoesNotExist(_)) => Ok(None),
        opened => Ok(Some(opened?)),
    }
}

fn list(database: &Database, range: &Range<String>) -> Result<Listing, redb::Error> {
    let mut listing = Listing::default();
    let Some(table) = table(database)? else { return Ok(listing) };
    let mut bytes = 0;
    for row in table.range(range.start.as_str()..range.end.as_str())? {
        let (name, value) = row?;
        listing.names.push(name.value().to_owned());
        bytes += value.value().len();
        listing.has_more = listing.names.len() == LISTED_NAMES || bytes >= LISTED_BYTES;
        if listing.has_more {
            break;
        }
    }
    Ok(listing)
}

fn fetch(database: &Database, names: &[String]) -> Result<Vec<Option<Fetched>>, redb::Error> {
    let table = table(database)?;
    let fetch = |name: &String| {
        let Some(table) = &table else { return Ok(None) };
        let value = table.get(name.as_str())?.map(|value| Bytes::copy_from_slice(value.value()));
        Ok(value.map(|value| Fetched { value, written: Revision::default() }))
    };
    names.iter().map(fetch).collect()
}

pub(super) fn row(database: &Database, name: &str) -> Result<Option<Row>, redb::Error> {
    let found = fetch(database, &[name.to_owned()])?.pop().flatten();
    Ok(found.map(|found| Row { name: name.to_owned(), value: found.value }))
}

pub(super) fn exists(database: &Database) -> Result<bool, redb::Error> {
    Ok(table(database)?.is_some())
}

/// How much of the file the journal takes. It reads the whole table.
pub(super) fn size(database: &Database) -> Result<u64, redb::Error> {
    let Some(table) = table(database)? else { return Ok(0) };
    let stats = table.stats()?;
    Ok(stats.stored_bytes() + stats.metadata_bytes() + stats.fragmented_bytes())
}

pub(super) fn put(txn: &WriteTransaction, rows: &[Row]) -> Result<(), redb::Error> {
    if rows.is_empty() {
        return Ok(());
    }
    let mut table = txn.open_table(JOURNAL)?;
    for row in rows {
        table.insert(row.name.as_str(), &row.value[..])?;
    }
    Ok(())
}

/// Makes an edit durable, and returns how many bytes it has removed. `None` if its condition does not hold.
pub(super) fn edit(database: &Database, edit: &Edit) -> Result<Option<u64>, redb::Error> {
    if fetch(database, &edit.taken)?.iter().any(Option::is_none) {
        return Ok(None);
    }
    let mut removed = 0;
    let txn = database.begin_write()?;
    {
        let mut table = txn.open_table(JOURNAL)?;
        for name in &edit.taken {
            removed += table.remove(name.as_str())?.map_or(0, |value| value.value().len());
        }
        for range in &edit.cleared {
            table.retain_in(range.start.as_str()..range.end.as_str(), |name, value| {
                removed += name.len() + value.len();
                false
            })?;
        }
    }
    put(&txn, &edit.puts)?;
    txn.commit()?;
    Ok(Some(removed as u64))
}

/// Puts the rows of the recent entries in their place.
pub(super) fn file(database: &Database, rows: &[Row]) -> Result<(), redb::Error> {
    replace_recent(database.begin_write()?, rows)
}

fn replace_recent(txn: WriteTransaction, rows: &[Row]) -> Result<(), redb::Error> {
    RecentChange::Clear.write(&mut txn.open_table(META)?)?;
    put(&txn, rows)?;
    Ok(txn.commit()?)
}

/// Replaces the whole journal with one mark, which writes next to nothing.
pub(super) fn give_up(database: &Database, mark: Row) -> Result<(), redb::Error> {
    let txn = database.begin_write()?;
    txn.delete_table(JOURNAL)?;
    replace_recent(txn, &[mark])
}
