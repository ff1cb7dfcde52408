//! A snapshot as one file, and a new store from such a file.
//!
//! The file is a line of text, the records, and the SHA-256 of all that. A record is its length (`u32`, big-endian), its
//! key, and its stored form, sealed as it would be at rest. The rows of the journal follow the records, each with its
//! name in place of a key.

mod inspect;
mod read;
#[cfg(test)]
pub(crate) mod tests;
mod write;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::time::SystemTime;

pub use self::inspect::BackupEntry;
pub use self::write::BackupWriter;
use crate::backend::{embedded, etcd};
use crate::encryption::Sealed;
use crate::journal::{self, Row};
use crate::{Encryption, EtcdOptions, Key, Payload, RecordError, RestoreError, Revision};

/// How far a restore advances the revision if the clock is behind the backup's revision.
const BLIND_JUMP: u64 = 1_000_000_000;

/// What a backup's first line says.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BackupHeader {
    /// The revision that it shows.
    pub revision: Revision,
    /// How many records follow.
    pub records: u64,
}

impl BackupHeader {
    /// What a backup of any format starts with.
    pub const MAGIC: &str = "roadstead backup ";

    fn line(self, format: u32, rows: usize) -> String {
        let history = if rows > 0 { format!(" history={rows}") } else { String::new() };
        format!("{}format={format} revision={} records={}{history}\n", Self::MAGIC, self.revision, self.records)
    }
}

/// The verified contents of a backup.
pub struct Backup {
    header: BackupHeader,
    /// The records in their stored forms, so that a restore needs no key.
    records: BTreeMap<Key, Vec<u8>>,
    history: Vec<Row>,
}

impl Backup {
    /// Its first line.
    pub fn header(&self) -> BackupHeader {
        self.header
    }

    /// The names of the keys that its records are sealed with.
    pub fn key_names(&self) -> BTreeSet<&str> {
        self.records.values().filter_map(|stored| Some(Sealed::parse(stored)?.key_name)).collect()
    }

    /// Whether it has a record of this resource.
    pub fn has_any(&self, resource: &str) -> bool {
        self.records.keys().any(|key| key.resource == resource)
    }

    /// Leaves the records whose keys `is_kept` refuses out of the restore.
    pub fn retain(&mut self, mut is_kept: impl FnMut(&Key) -> bool) {
        self.records.retain(|key, _| is_kept(key));
    }

    /// The keys of its records.
    pub fn keys(&self) -> impl Iterator<Item = &Key> {
        self.records.keys()
    }

    /// Adds a record that is restored with the others, unsealed.
    pub fn add(&mut self, key: Key, payload: &Payload) {
        self.records.insert(key, payload.as_bytes().to_vec());
    }

    /// Opens every record, and seals it as a store with this encryption would. So it does with the entries of the journal
    /// whose keys it has.
    pub fn reseal(&mut self, encryption: &Encryption) -> Result<(), RecordError> {
        for (key, stored) in &mut self.records {
            *stored = encryption.seal(key, &encryption.open_either(key, stored)?).into_owned();
        }
        for row in &mut self.history {
            if let Some(resealed) = journal::resealed(row, encryption) {
                *row = resealed;
            }
        }
        Ok(())
    }

    /// Makes a store in a directory that has none, and returns its revision. `progress` hears how many records are written.
    ///
    /// If this is interrupted, the directory cannot be opened, and takes another restore.
    pub fn restore_to_directory(&self, dir: &Path, progress: impl FnMut(u64)) -> Result<Revision, RestoreError> {
        embedded::restore(dir, &self.records, &self.history, self.first_revision(), progress)
    }

    /// Makes a store under an empty prefix in etcd, and returns its revision. `progress` is told how many records are
    /// written.
    pub async fn restore_to_etcd(
        &self,
        etcd: EtcdOptions,
        progress: impl FnMut(u64),
    ) -> Result<Revision, RestoreError> {
        etcd::restore(etcd, &self.records, &self.history, self.first_revision(), progress).await
    }

    /// The revision at which a restored store starts.
    ///
    /// Clients may hold resource versions from after the backup, or from an earlier restore of it. Each must lie before
    /// the new store's history, so that they list again. No store makes a million writes a second, so the clock in
    /// microseconds is ahead of them all, and stays so as long as no restore passes it.
    fn first_revision(&self) -> Revision {
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_micros() as u64;
        Revision(if now > self.header.revision.0 { now } else { self.header.revision.0 + BLIND_JUMP })
    }
}
