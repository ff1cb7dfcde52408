//! Reading a backup, which may be damaged anywhere. No length in it is trusted before that many bytes have been read.

use std::collections::BTreeMap;
use std::io::{BufRead, Read};

use aws_lc_rs::digest::{Context, SHA256, SHA256_OUTPUT_LEN};
use bytes::Bytes;

use super::{Backup, BackupHeader};
use crate::encryption::Sealed;
use crate::journal::Row;
use crate::payload::Strings;
use crate::{BackupError, Key, Payload, Revision};

const MAX_HEADER_BYTES: u64 = 256;
/// Clients read a version as a signed 64-bit number, and the restored store needs room to grow.
const MAX_REVISION: u64 = 1 << 62;

impl Backup {
    /// Reads a whole backup into memory, and verifies it.
    pub fn read(source: impl BufRead) -> Result<Self, BackupError> {
        let (mut records, mut history) = (BTreeMap::new(), Vec::new());
        let header = walk(source, |part| match part {
            Part::Record(key, stored) => drop(records.insert(key, stored.to_vec())),
            Part::Row(row) => history.push(row),
        })?;
        // etcd refuses a request that puts one key twice.
        history.sort_by(|a, b| a.name.cmp(&b.name));
        history.dedup_by(|a, b| a.name == b.name);
        if records.len() as u64 != header.records {
            return Err(BackupError::Damaged("it has a record twice"));
        }
        Ok(Self { header, records, history })
    }

    /// Verifies a backup, one record at a time.
    pub fn verify(source: impl BufRead) -> Result<BackupHeader, BackupError> {
        walk(source, |_| {})
    }
}

/// What a backup has between its first line and its checksum.
pub(super) enum Part<'a> {
    Record(Key, &'a [u8]),
    Row(Row),
}

pub(super) fn walk(mut source: impl BufRead, mut visit: impl FnMut(Part<'_>)) -> Result<BackupHeader, BackupError> {
    let mut digest = Context::new(&SHA256);
    let mut bytes = Vec::new();
    source.by_ref().take(MAX_HEADER_BYTES).read_until(b'\n', &mut bytes)?;
    digest.update(&bytes);
    let (header, rows) = header(&String::from_utf8_lossy(&bytes))?;
    for index in 0..header.records.saturating_add(rows) {
        digest.update(next(&mut source, 4, &mut bytes)?);
        let length = u32::from_be_bytes(*bytes.first_chunk().expect("four bytes were read"));
        digest.update(next(&mut source, length as usize, &mut bytes)?);
        let part = if index < header.records { record(&bytes) } else { row(&bytes) };
        visit(part.ok_or(BackupError::Damaged("a record is malformed"))?);
    }
    if next(&mut source, SHA256_OUTPUT_LEN, &mut bytes)? != digest.finish().as_ref() {
        return Err(BackupError::Damaged("it does not match its checksum"));
    }
    if source.fill_buf()?.is_empty() { Ok(header) } else { Err(BackupError::Damaged("it goes on after its checksum")) }
}

fn next(source: impl Read, length: usize, buffer: &mut Vec<u8>) -> Result<&[u8], BackupError> {
    buffer.clear();
    let found = source.take(length as u64).read_to_end(buffer)?;
    if found == length { Ok(buffer) } else { Err(BackupError::Damaged("it ends early")) }
}

/// The first line, and how many rows of the journal it announces.
fn header(line: &str) -> Result<(BackupHeader, u64), BackupError> {
    let words = line.strip_prefix(BackupHeader::MAGIC).ok_or(BackupError::Foreign)?;
    let number = |name| words.split_whitespace().find_map(|word| word.strip_prefix(name))?.parse::<u64>().ok();
    let supported = u64::from(crate::format::NEWEST);
    match ["format=", "revision=", "records="].map(number) {
        [Some(found), ..] if found > supported => Err(BackupError::NewerFormat { found, supported }),
        [Some(1..), Some(revision @ ..MAX_REVISION), Some(records)] => {
            Ok((BackupHeader { revision: Revision(revision), records }, number("history=").unwrap_or(0)))
        }
        _ => Err(BackupError::Damaged("its first line is malformed")),
    }
}

fn record(bytes: &[u8]) -> Option<Part<'_>> {
    let mut rest = Strings(bytes);
    let key = Key::read(&mut rest)?;
    let stored = rest.0;
    (Sealed::parse(stored).is_some() || Payload::from_bytes(stored).is_some()).then_some(Part::Record(key, stored))
}

fn row(bytes: &[u8]) -> Option<Part<'_>> {
    let mut rest = Strings(bytes);
    let name = str::from_utf8(rest.next()?).ok()?.to_owned();
    Some(Part::Row(Row { name, value: Bytes::copy_from_slice(rest.0) }))
}
