//! What the database holds: the live records and nothing of history, so that its size follows theirs.
//!
//! A row's key is the revision (big-endian), then resource, namespace and name, each behind its length. New rows thus
//! go to one end of the tree, and a batch touches few pages.

use redb::{Database, ReadableDatabase, ReadableTable, TableDefinition};

use super::{FORMAT, Fault};
use crate::backend::value::{pack, unpack};
use crate::payload::{Strings, text, write_string};
use crate::record::Change;
use crate::{Key, Record, Revision};

const RECORDS: TableDefinition<&[u8], &[u8]> = TableDefinition::new("records");
/// The revision is kept apart because no record bears it after a delete.
const META: TableDefinition<&str, u64> = TableDefinition::new("meta");
const FORMAT_ROW: &str = "format";
const REVISION_ROW: &str = "revision";

/// Writes the changes that lead to a revision, in one durable transaction.
pub(super) fn save(database: &Database, changes: &[Change], revision: Revision) -> Result<(), redb::Error> {
    let txn = database.begin_write()?;
    {
        let mut records = txn.open_table(RECORDS)?;
        let (mut key, mut value) = (Vec::new(), Vec::new());
        for change in changes {
            if let Some(previous) = &change.previous {
                encode_key(previous, &mut key);
                records.remove(key.as_slice())?;
            }
            if let Some(current) = &change.current {
                encode_key(current, &mut key);
                pack(&key, current, &mut value);
                records.insert(key.as_slice(), value.as_slice())?;
            }
        }
        let mut meta = txn.open_table(META)?;
        meta.insert(FORMAT_ROW, u64::from(FORMAT))?;
        meta.insert(REVISION_ROW, revision.0)?;
    }
    Ok(txn.commit()?)
}

/// The database's revision, if its format is one that we read.
pub(super) fn revision(database: &Database) -> Result<Revision, Fault> {
    let meta = database.begin_read().map_err(Fault::database)?.open_table(META).map_err(Fault::database)?;
    let row = |name| match meta.get(name).map_err(Fault::database)? {
        Some(value) => Ok(value.value()),
        None => Err(Fault::Damaged(format!("it records no {name}"))),
    };
    Fault::check_format(row(FORMAT_ROW)?.try_into().unwrap_or(u32::MAX))?;
    row(REVISION_ROW).map(Revision)
}

/// Every record, checked.
pub(super) fn load(database: &Database) -> Result<Vec<Record>, Fault> {
    let records = database.begin_read().map_err(Fault::database)?.open_table(RECORDS).map_err(Fault::database)?;
    let rows = records.iter().map_err(Fault::database)?;
    rows.map(|row| {
        let (key, value) = row.map_err(Fault::database)?;
        decode(key.value(), value.value())
            .ok_or_else(|| Fault::Damaged("a record does not match its checksum".to_owned()))
    })
    .collect()
}

fn encode_key(record: &Record, out: &mut Vec<u8>) {
    let Key { resource, namespace, name } = record.key();
    out.clear();
    out.extend(record.revision().0.to_be_bytes());
    for part in [resource, namespace, name] {
        write_string(part, |bytes| out.extend(bytes));
    }
}

fn decode(key: &[u8], value: &[u8]) -> Option<Record> {
    let payload = unpack(key, value)?;
    let (revision, parts) = key.split_first_chunk()?;
    let mut parts = Strings(parts).map(text);
    let key = Key::new(parts.next()?, parts.next()?, parts.next()?);
    Some(Record::new(key, Revision(u64::from_be_bytes(*revision)), payload))
}
