//! One entry: as a writer gives it, as it is stored, and as a reader gets it.
//!
//! An item's content is a byte of flags, the revision of the earlier state (`u64`), and three parts, each behind its
//! length (`u32`): the note, the earlier state, and the copy of the later one. A state that is not there is empty.

use bytes::{Buf, BufMut, Bytes};
use compact_str::CompactString;
use roadstead_model::time::Timestamp;

use crate::encryption::Sealed;
use crate::{Encryption, Key, Payload, Record, RecordError, Revision};

const REMOVAL: u8 = 1;

/// A change that is to be remembered.
#[derive(Clone, Debug)]
pub struct Entry {
    /// Whose change it is.
    pub key: Key,
    /// When it was made. This is kept to the microsecond.
    pub time: Timestamp,
    /// A few bytes that the store does not read, such as who made the change.
    pub note: Vec<u8>,
    /// The state that it replaces, or as much of that as may be kept. `None` for a creation.
    pub before: Option<Record>,
    /// The state that it leads to.
    pub after: After,
}

/// The state that a change leads to.
#[derive(Clone, Debug)]
pub enum After {
    /// What the transaction puts. It is not copied: readers find it in the next entry, or in the live record.
    Stored,
    /// This, which differs from the record or will not be in any later entry.
    Copy(Payload),
    /// None, as the record is deleted.
    Removed,
}

/// An entry that has been read.
#[derive(Clone, Debug)]
pub struct Recorded {
    /// Whose change it is.
    pub key: Key,
    /// The revision of its transaction.
    pub revision: Revision,
    /// When it was made.
    pub time: Timestamp,
    /// See [`Entry::note`].
    pub note: Vec<u8>,
    /// The state that it replaced.
    pub before: Option<Record>,
    /// The state that it led to, with the writes that have no entry up to the next that has one. `None` after a removal,
    /// and where entries are known to be missing.
    pub after: Option<Record>,
    /// Whether it deleted the record.
    pub is_removal: bool,
}

/// An entry in a transaction, with the store that it is for: the host, or one of its guests.
#[derive(Clone, Debug)]
pub(crate) struct Filed {
    pub owner: CompactString,
    pub entry: Entry,
}

impl Entry {
    /// The size of the states that it keeps.
    pub(crate) fn state_bytes(&self) -> usize {
        self.states().iter().map(|state| state.len()).sum()
    }

    fn states(&self) -> [&[u8]; 2] {
        let copy = match &self.after {
            After::Copy(payload) => Some(payload),
            After::Stored | After::Removed => None,
        };
        [self.before.as_deref(), copy].map(|state| state.map(Payload::as_bytes).unwrap_or_default())
    }
}

/// An entry as it is stored.
#[derive(Clone)]
pub(crate) struct Item {
    pub key: Key,
    /// 0 stands for the revision of its row, which etcd gives only as it takes the row.
    pub revision: Revision,
    pub microseconds: i64,
    pub content: Bytes,
}

impl Item {
    /// `is_repeat` says that the same transaction made the earlier state, whose revision is therefore made up.
    pub(super) fn of(entry: &Entry, revision: Revision, is_repeat: bool, encryption: &Encryption) -> Self {
        let [before, copy] = entry.states();
        let parts = [&entry.note[..], before, copy];
        let mut plain = Vec::with_capacity(32 + entry.note.len() + entry.state_bytes());
        plain.put_u8(if matches!(entry.after, After::Removed) { REMOVAL } else { 0 });
        plain.put_u64_le(entry.before.as_ref().filter(|_| !is_repeat).map_or(u64::MAX, |old| old.revision().0));
        for part in parts {
            put_part(part, &mut plain);
        }

        let content = seal(&entry.key, plain, encryption);
        Self { key: entry.key.clone(), revision, microseconds: entry.time.as_microsecond(), content }
    }

    /// Decrypts and decodes it. `after` is set only if the entry has a copy.
    pub fn open(&self, encryption: &Encryption) -> Result<Recorded, RecordError> {
        let plain = encryption.unseal(&binding(&self.key), &self.content)?;
        self.decode(&plain).ok_or_else(|| RecordError::Malformed(binding(&self.key)))
    }

    fn decode(&self, mut plain: &[u8]) -> Option<Recorded> {
        let flags = plain.try_get_u8().ok()?;
        let earlier = Revision(plain.try_get_u64_le().ok()?).min(self.revision);
        let note = take_part(&mut plain)?.to_vec();
        let mut state = |revision| match take_part(&mut plain)? {
            [] => Some(None),
            bytes => Some(Some(Record::new(self.key.clone(), revision, Payload::from_bytes(bytes)?))),
        };
        Some(Recorded {
            key: self.key.clone(),
            revision: self.revision,
            time: Timestamp::from_microsecond(self.microseconds).ok()?,
            note,
            before: state(earlier)?,
            after: state(self.revision)?,
            is_removal: flags & REMOVAL != 0,
        })
    }

    /// The name of the key that it is sealed with, if it is.
    pub fn key_name(&self) -> Option<&str> {
        Some(Sealed::parse(&self.content)?.key_name)
    }

    /// Seals it as a new entry would be, and returns whether that changed it. Without its key it stays as it is.
    pub(super) fn reseal(&mut self, encryption: &Encryption) -> bool {
        if self.key_name() == encryption.sealing_key(&self.key.resource).map(|sealing| sealing.name()) {
            return false;
        }
        let Ok(plain) = encryption.unseal(&binding(&self.key), &self.content) else { return false };
        self.content = seal(&self.key, plain.into_owned(), encryption);
        true
    }

    /// The same item, which no longer keeps the rest of its row alive.
    pub(super) fn detached(self) -> Self {
        Self { content: Bytes::copy_from_slice(&self.content), ..self }
    }
}

fn seal(key: &Key, plain: Vec<u8>, encryption: &Encryption) -> Bytes {
    match encryption.sealing_key(&key.resource) {
        Some(sealing) => sealing.seal(&binding(key), &plain).into(),
        None => plain.into(),
    }
}

/// What a sealed entry is bound to. No record has this key, so that neither can be passed off as the other.
fn binding(key: &Key) -> Key {
    Key::new("roadstead:history", "", &key.to_string())
}

pub(super) fn put_part(part: &[u8], out: &mut Vec<u8>) {
    out.put_u32_le(part.len().try_into().expect("requests are limited to far less than 4 GiB"));
    out.extend_from_slice(part);
}

pub(super) fn take_part<'a>(rest: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = rest.try_get_u32_le().ok()?;
    rest.split_off(..length as usize)
}
