//! A backup, made piece by piece, so that its size does not decide the memory that it takes.

use std::iter::Flatten;
use std::vec;

use aws_lc_rs::digest::{Context, SHA256, SHA256_OUTPUT_LEN};
use bytes::Bytes;

use super::BackupHeader;
use crate::journal::Row;
use crate::payload::write_string;
use crate::{Encryption, Record, Scan, Scope, Snapshot, format};

const PIECE_BYTES: usize = 128 << 10;

/// Yields the bytes of a backup. It holds up no write, and keeps the records that it has yet to reach alive.
pub struct BackupWriter {
    size: u64,
    /// What comes before the next record.
    pending: Vec<u8>,
    records: Flatten<vec::IntoIter<Scan>>,
    history: vec::IntoIter<Row>,
    encryption: Encryption,
    /// Taken for the last piece.
    digest: Option<Context>,
}

fn everything(snapshot: &Snapshot) -> Flatten<vec::IntoIter<Scan>> {
    let scans = snapshot.resources().map(|(resource, _)| snapshot.scan(&Scope::resource(resource), None));
    scans.collect::<Vec<_>>().into_iter().flatten()
}

impl BackupWriter {
    pub(crate) fn new(snapshot: &Snapshot, history: Vec<Row>, encryption: Encryption) -> Self {
        let mut records = 0;
        let mut size = SHA256_OUTPUT_LEN;
        let mut head = Vec::new();
        for record in everything(snapshot) {
            let length = encryption.sealed_len(record.key(), &record);
            head.clear();
            write_head(&record, length, &mut head);
            (records, size) = (records + 1, size + head.len() + length);
        }
        for row in &history {
            head.clear();
            write_row_head(row, &mut head);
            size += head.len() + row.value.len();
        }
        // A program that knows only the first format would take the rows for damage.
        let format = if history.is_empty() { format::of(|it| snapshot.0.has_any(it)) } else { format::NEWEST };
        let pending = BackupHeader { revision: snapshot.revision(), records }.line(format, history.len()).into_bytes();
        let size = (size + pending.len()) as u64;
        let digest = Some(Context::new(&SHA256));
        Self { size, pending, records: everything(snapshot), history: history.into_iter(), encryption, digest }
    }

    /// How many bytes it yields in all.
    pub fn size(&self) -> u64 {
        self.size
    }

    /// Appends the next record or row. Returns `false` if none is left.
    fn write_next(&mut self, piece: &mut Vec<u8>) -> bool {
        if let Some(record) = self.records.next() {
            let stored = self.encryption.seal(record.key(), &record);
            write_head(&record, stored.len(), piece);
            piece.extend_from_slice(&stored);
        } else if let Some(row) = self.history.next() {
            write_row_head(&row, piece);
            piece.extend_from_slice(&row.value);
        } else {
            return false;
        }
        true
    }
}

impl Iterator for BackupWriter {
    type Item = Bytes;

    fn next(&mut self) -> Option<Bytes> {
        let mut digest = self.digest.take()?;
        let mut piece = std::mem::take(&mut self.pending);
        while self.write_next(&mut piece) {
            if piece.len() >= PIECE_BYTES {
                digest.update(&piece);
                self.digest = Some(digest);
                return Some(piece.into());
            }
        }
        digest.update(&piece);
        piece.extend(digest.finish().as_ref());
        Some(piece.into())
    }
}

/// What precedes a stored form of this length.
fn write_head(record: &Record, length: usize, out: &mut Vec<u8>) {
    frame(length, out, |out| record.key().write(out));
}

/// What precedes the value of a row.
fn write_row_head(row: &Row, out: &mut Vec<u8>) {
    frame(row.value.len(), out, |out| write_string(&row.name, |bytes| out.extend(bytes)));
}

/// Appends a name, behind the length of that name and of the `length` bytes that are to follow.
fn frame(length: usize, out: &mut Vec<u8>, write_name: impl FnOnce(&mut Vec<u8>)) {
    let start = out.len();
    out.extend([0; 4]);
    write_name(out);
    let length = u32::try_from(out.len() - start - 4 + length).expect("requests are limited to far less than 4 GiB");
    out[start..start + 4].copy_from_slice(&length.to_be_bytes());
}
