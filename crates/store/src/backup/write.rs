//! A backup, made piece by piece, so that its size does not decide the memory that it takes.

use std::iter::Flatten;
use std::vec;

use aws_lc_rs::digest::{Context, SHA256, SHA256_OUTPUT_LEN};
use bytes::Bytes;

use super::BackupHeader;
use crate::{Encryption, Record, Scan, Scope, Snapshot};

const PIECE_BYTES: usize = 128 << 10;

/// Yields the bytes of a backup. It holds up no write, and keeps the records that it has yet to reach alive.
pub struct BackupWriter {
    size: u64,
    /// What comes before the next record.
    pending: Vec<u8>,
    records: Flatten<vec::IntoIter<Scan>>,
    encryption: Encryption,
    /// Taken for the last piece.
    digest: Option<Context>,
}

fn everything(snapshot: &Snapshot) -> Flatten<vec::IntoIter<Scan>> {
    let scans = snapshot.resources().map(|(resource, _)| snapshot.scan(&Scope::resource(resource), None));
    scans.collect::<Vec<_>>().into_iter().flatten()
}

impl BackupWriter {
    pub(crate) fn new(snapshot: &Snapshot, encryption: Encryption) -> Self {
        let mut records = 0;
        let mut size = SHA256_OUTPUT_LEN;
        let mut head = Vec::new();
        for record in everything(snapshot) {
            let length = encryption.sealed_len(record.key(), &record);
            head.clear();
            write_head(&record, length, &mut head);
            (records, size) = (records + 1, size + head.len() + length);
        }
        let format = crate::format::of(|resource| snapshot.0.has_any(resource));
        let pending = BackupHeader { revision: snapshot.revision(), records }.line(format).into_bytes();
        let size = (size + pending.len()) as u64;
        let digest = Some(Context::new(&SHA256));
        Self { size, pending, records: everything(snapshot), encryption, digest }
    }

    /// How many bytes it yields in all.
    pub fn size(&self) -> u64 {
        self.size
    }
}

impl Iterator for BackupWriter {
    type Item = Bytes;

    fn next(&mut self) -> Option<Bytes> {
        let mut digest = self.digest.take()?;
        let mut piece = std::mem::take(&mut self.pending);
        for record in &mut self.records {
            let stored = self.encryption.seal(record.key(), &record);
            write_head(&record, stored.len(), &mut piece);
            piece.extend_from_slice(&stored);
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
    let start = out.len();
    out.extend([0; 4]);
    record.key().write(out);
    let length = u32::try_from(out.len() - start - 4 + length).expect("requests are limited to far less than 4 GiB");
    out[start..start + 4].copy_from_slice(&length.to_be_bytes());
}
