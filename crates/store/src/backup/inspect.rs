//! Looking through a backup without keeping it in memory.

use std::collections::HashSet;
use std::io::BufRead;

use super::read::walk;
use super::{Backup, BackupHeader};
use crate::encryption::Sealed;
use crate::{BackupError, Encryption, Key, Payload, RecordError};

/// One record of a backup.
pub struct BackupEntry<'a> {
    /// Where it belongs.
    pub key: &'a Key,
    stored: &'a [u8],
}

impl BackupEntry<'_> {
    /// How many bytes it takes, without its key.
    pub fn size(&self) -> usize {
        self.stored.len()
    }

    /// The name of the key that it is sealed with, if it is.
    pub fn key_name(&self) -> Option<&str> {
        Some(Sealed::parse(self.stored)?.key_name)
    }

    /// Decrypts and decodes the record. One that is not sealed needs no key.
    pub fn open(&self, encryption: &Encryption) -> Result<Payload, RecordError> {
        encryption.open_either(self.key, self.stored)
    }
}

impl Backup {
    /// Makes the checks of [`read`](Self::read), and passes each record to `visit`. The checksum comes last, so the
    /// records can be trusted only if this succeeds.
    pub fn inspect(source: impl BufRead, mut visit: impl FnMut(BackupEntry<'_>)) -> Result<BackupHeader, BackupError> {
        let mut keys = HashSet::new();
        let header = walk(source, |key, stored| {
            visit(BackupEntry { key: &key, stored });
            keys.insert(key);
        })?;
        if keys.len() as u64 != header.records {
            return Err(BackupError::Damaged("it has a record twice"));
        }
        Ok(header)
    }
}
