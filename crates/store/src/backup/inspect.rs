//! Looking through a backup without keeping it in memory.

use std::collections::HashSet;
use std::io::BufRead;

use super::read::{Part, walk};
use super::{Backup, BackupHeader};
use crate::encryption::Sealed;
use crate::journal::Item;
use crate::{BackupError, Encryption, Key, Payload, RecordError};

/// One record of a backup, or one entry of its journal.
pub struct BackupEntry<'a> {
    /// Where it belongs.
    pub key: &'a Key,
    stored: &'a [u8],
    item: Option<&'a Item>,
}

impl BackupEntry<'_> {
    /// Whether it is an entry of the journal.
    pub fn is_history(&self) -> bool {
        self.item.is_some()
    }

    /// How many bytes it takes, without its key. An entry of the journal takes fewer, as those are compressed.
    pub fn size(&self) -> usize {
        self.stored.len()
    }

    /// The name of the key that it is sealed with, if it is.
    pub fn key_name(&self) -> Option<&str> {
        Some(Sealed::parse(self.stored)?.key_name)
    }

    /// Decrypts and decodes the record, or the states that the entry keeps. What is not sealed needs no key.
    pub fn open(&self, encryption: &Encryption) -> Result<Vec<Payload>, RecordError> {
        let Some(item) = self.item else { return Ok(vec![encryption.open_either(self.key, self.stored)?]) };
        let entry = item.open(encryption)?;
        Ok(entry.before.iter().chain(&entry.after).map(|state| state.payload().clone()).collect())
    }
}

impl Backup {
    /// Makes the checks of [`read`](Self::read), and passes each record and entry to `visit`. The checksum comes last, so the
    /// records can be trusted only if this succeeds.
    pub fn inspect(source: impl BufRead, mut visit: impl FnMut(BackupEntry<'_>)) -> Result<BackupHeader, BackupError> {
        let mut keys = HashSet::new();
        let mut has_damaged_row = false;
        let header = walk(source, |part| match part {
            Part::Record(key, stored) => {
                visit(BackupEntry { key: &key, stored, item: None });
                keys.insert(key);
            }
            Part::Row(row) => {
                let items = row.items();
                has_damaged_row |= items.is_none();
                for item in items.iter().flatten() {
                    visit(BackupEntry { key: &item.key, stored: &item.content, item: Some(item) });
                }
            }
        })?;
        if has_damaged_row {
            return Err(BackupError::Damaged("a part of its history is unreadable, which a restore passes over"));
        }
        if keys.len() as u64 != header.records {
            return Err(BackupError::Damaged("it has a record twice"));
        }
        Ok(header)
    }
}
