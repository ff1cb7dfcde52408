//! redb's tables. They hold the live records. The [journal](super::journal) has a table of its own.
//!
//! A row's key is the revision (big-endian), then resource, namespace and name, each behind its length. New rows thus
//! go to one end of the tree, and a batch touches few pages.

use std::borrow::Cow;
use std::collections::BTreeMap;

use redb::{AccessGuard, Database, ReadableDatabase, ReadableTable, ReadableTableMetadata, Table, TableDefinition};

use super::DiskError;
use super::journal::{self, JournalWrite};
use crate::backend::value::{pack, unpack};
use crate::journal::Row;
use crate::payload::Strings;
use crate::record::Change;
use crate::{Encryption, Key, Record, Revision, format};

const RECORDS: TableDefinition<&[u8], &[u8]> = TableDefinition::new("records");
/// Facts about the store. The revision is kept here because, after a delete, no record has it. It also holds the
/// journal's [newest entries](super::recent).
pub(super) const META: TableDefinition<&str, u64> = TableDefinition::new("meta");
const FORMAT_ROW: &str = "format";
const REVISION_ROW: &str = "revision";
/// The prefix of the rows that hold the revision of each resource's last deletion.
const DELETION_ROW: &str = "deleted ";
/// The range of revisions in which every deletion was recorded. A restore records none, nor does an earlier release.
const NOTED_SINCE_ROW: &str = "deletions since";
const NOTED_THROUGH_ROW: &str = "deletions through";

/// When each resource last had a deletion, which cannot be told from the live records.
pub(super) struct Deletions {
    pub known_since: Revision,
    pub last: Vec<(String, Revision)>,
    /// Whether the last write was that of an earlier release.
    pub has_foreign_writes: bool,
}

/// Writes the changes that lead to a revision, in one durable transaction.
pub(super) fn save(
    database: &Database,
    changes: &[Change],
    history: &JournalWrite,
    revision: Revision,
    format: u32,
    deletions_known_since: Revision,
    encryption: &Encryption,
) -> Result<(), redb::Error> {
    let deletions = changes.iter().filter(|change| change.current.is_none());
    let last_deletions: BTreeMap<_, _> = deletions.map(|change| (&change.key().resource, change.revision)).collect();

    write(database, revision, &history.rows, |rows, meta| {
        history.recent.write(meta)?;
        meta.insert(FORMAT_ROW, u64::from(format))?;
        meta.insert(NOTED_SINCE_ROW, deletions_known_since.0)?;
        meta.insert(NOTED_THROUGH_ROW, revision.0)?;
        for (resource, revision) in last_deletions {
            meta.insert(format!("{DELETION_ROW}{resource}").as_str(), revision.0)?;
        }

        for change in changes {
            if let Some(previous) = &change.previous {
                rows.remove(previous.revision(), previous.key())?;
            }
            if let Some(current) = &change.current {
                rows.insert(current.revision(), current.key(), &encryption.seal(current.key(), current))?;
            }
        }
        Ok(())
    })
}

/// Writes stored forms under the revisions after `first`, in one durable transaction, and returns the last.
pub(super) fn fill(
    database: &Database,
    records: &BTreeMap<Key, Vec<u8>>,
    history: &[Row],
    first: Revision,
    mut progress: impl FnMut(u64),
) -> Result<Revision, redb::Error> {
    let last = Revision(first.0 + records.len() as u64);
    write(database, last, history, |rows, meta| {
        let format = format::of(|resource| records.keys().any(|key| key.resource == resource));
        meta.insert(FORMAT_ROW, u64::from(format))?;
        for (done, (key, stored)) in (1..).zip(records) {
            rows.insert(Revision(first.0 + done), key, stored)?;
            progress(done);
        }
        Ok(())
    })?;
    Ok(last)
}

fn write(
    database: &Database,
    revision: Revision,
    history: &[Row],
    change: impl FnOnce(&mut Rows<'_>, &mut Table<'_, &'static str, u64>) -> Result<(), redb::Error>,
) -> Result<(), redb::Error> {
    let txn = database.begin_write()?;
    {
        let mut meta = txn.open_table(META)?;
        change(&mut Rows { table: txn.open_table(RECORDS)?, key: Vec::new(), value: Vec::new() }, &mut meta)?;
        meta.insert(REVISION_ROW, revision.0)?;
    }
    journal::put(&txn, history)?;
    Ok(txn.commit()?)
}

/// The table of records, with buffers for one row.
struct Rows<'txn> {
    table: Table<'txn, &'static [u8], &'static [u8]>,
    key: Vec<u8>,
    value: Vec<u8>,
}

impl Rows<'_> {
    fn insert(&mut self, revision: Revision, key: &Key, stored: &[u8]) -> Result<(), redb::Error> {
        self.aim(revision, key);
        pack(&self.key, stored, &mut self.value);
        self.table.insert(self.key.as_slice(), self.value.as_slice())?;
        Ok(())
    }

    fn remove(&mut self, revision: Revision, key: &Key) -> Result<(), redb::Error> {
        self.aim(revision, key);
        self.table.remove(self.key.as_slice())?;
        Ok(())
    }

    fn aim(&mut self, revision: Revision, key: &Key) {
        self.key.clear();
        self.key.extend(revision.0.to_be_bytes());
        key.write(&mut self.key);
    }
}

/// The database's revision, if its format is one that we read.
pub(super) fn revision(database: &Database) -> Result<Revision, DiskError> {
    let meta = database.begin_read().map_err(DiskError::database)?.open_table(META).map_err(DiskError::database)?;
    let row = |name| match meta.get(name).map_err(DiskError::database)? {
        Some(value) => Ok(value.value()),
        None => Err(DiskError::Damaged(format!("it records no {name}"))),
    };
    DiskError::check_format(row(FORMAT_ROW)?.try_into().unwrap_or(u32::MAX))?;
    row(REVISION_ROW).map(Revision)
}

/// What is known of the deletions in a database that is at this revision.
pub(super) fn deletions(database: &Database, revision: Revision) -> Result<Deletions, redb::Error> {
    let meta = database.begin_read()?.open_table(META)?;
    let row = |name| meta.get(name).map(|value| value.map(|value| Revision(value.value())));
    let is_current = row(NOTED_THROUGH_ROW)? == Some(revision);
    let has_foreign_writes = !is_current && row(NOTED_THROUGH_ROW)?.is_some();
    let known_since = row(NOTED_SINCE_ROW)?.filter(|_| is_current).unwrap_or(revision);

    let mut last = Vec::new();
    for row in meta.iter()? {
        let (name, value) = row?;
        if let Some(resource) = name.value().strip_prefix(DELETION_ROW) {
            last.push((resource.to_owned(), Revision(value.value())));
        }
    }
    Ok(Deletions { known_since, last, has_foreign_writes })
}

/// Reads and verifies every record. Two threads read from the two ends, since this is half of a large store's start.
pub(super) fn load(database: &Database, encryption: &Encryption) -> Result<Vec<Record>, DiskError> {
    let records =
        database.begin_read().map_err(DiskError::database)?.open_table(RECORDS).map_err(DiskError::database)?;
    let count = records.len().map_err(DiskError::database)? as usize;
    let rows = || records.iter().map_err(DiskError::database);
    std::thread::scope(|scope| {
        let newer =
            std::thread::Builder::new().spawn_scoped(scope, || read(rows()?.rev().take(count / 2), encryption))?;
        let mut all = read(rows()?.take(count - count / 2), encryption)?;
        all.extend(newer.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?);
        Ok(all)
    })
}

type RowBytes<'a> = AccessGuard<'a, &'static [u8]>;

fn read<'a>(
    rows: impl Iterator<Item = redb::Result<(RowBytes<'a>, RowBytes<'a>)>>,
    encryption: &Encryption,
) -> Result<Vec<Record>, DiskError> {
    rows.map(|row| {
        let (key, value) = row.map_err(DiskError::database)?;
        let (revision, key, stored) = decode(key.value(), value.value())
            .ok_or_else(|| DiskError::Damaged("a record does not match its checksum".to_owned()))?;
        let payload = encryption.open(&key, &stored).map_err(|error| DiskError::Unreadable(error.into()))?;
        Ok(Record::new(key, revision, payload))
    })
    .collect()
}

fn decode<'a>(key: &[u8], value: &'a [u8]) -> Option<(Revision, Key, Cow<'a, [u8]>)> {
    let stored = unpack(key, value)?;
    let (revision, parts) = key.split_first_chunk()?;
    Some((Revision(u64::from_be_bytes(*revision)), Key::read(&mut Strings(parts))?, stored))
}
