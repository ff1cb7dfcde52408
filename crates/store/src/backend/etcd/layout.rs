//! The keys under the prefix, and how etcd's revisions map to the store's.
//!
//! Every transaction puts the key `head` again, [unless etcd is full](super::tip). Its revision is thus that of the store's last write, whatever else goes on in
//! etcd, and its version counts the writes. etcd's progress notifications would tell the first without that put, but in
//! early 3.4 and 3.5 releases they can overtake events.

use percent_encoding::{AsciiSet, CONTROLS, percent_decode, utf8_percent_encode};

use super::FollowError;
use super::messages::{Compare, KeyValue, Operation, Relation};
use crate::backend::value;
use crate::format::NEWEST;
use crate::{Encryption, Key, Payload, Revision};

/// What every value of `head` starts with.
pub(super) const BRAND: &str = "roadstead ";
/// The value of `head` until a restore has finished.
pub(super) const RESTORING: &str = "roadstead restoring";
const ESCAPED: &AsciiSet = &CONTROLS.add(b'/').add(b'%');

/// The names of the keys, and the form of their values. A range ends in `0`, the byte after `/`.
#[derive(Clone)]
pub(super) struct EtcdKeys {
    pub start: String,
    pub chunks: String,
    pub chunks_end: String,
    pub compaction: String,
    pub head: String,
    pub records: String,
    pub records_end: String,
    /// Sorts after the records, where no replica watches.
    pub journal: String,
    pub journal_end: String,
    pub end: String,
    encryption: Encryption,
}

impl EtcdKeys {
    pub fn under(prefix: &str, encryption: Encryption) -> Result<Self, String> {
        let prefix = prefix.trim_matches('/');
        if matches!(prefix.split('/').next(), Some("" | "registry")) {
            return Err("the prefix may be neither empty nor within /registry, which is Kubernetes' own".into());
        }
        let key = |rest| format!("/{prefix}{rest}");
        Ok(Self {
            start: key("/"),
            chunks: key("/chunks/"),
            chunks_end: key("/chunks0"),
            compaction: key("/compaction"),
            head: key("/head"),
            records: key("/records/"),
            records_end: key("/records0"),
            journal: key("/revisions/"),
            journal_end: key("/revisions0"),
            end: key("0"),
            encryption,
        })
    }

    /// Where stores would have their `head` if this prefix lay within theirs.
    pub fn outer_heads(&self) -> Vec<String> {
        let prefix = self.start.trim_end_matches('/');
        prefix.match_indices('/').skip(1).map(|(end, _)| format!("{}/head", &prefix[..end])).collect()
    }

    /// The condition that nothing lies under the prefix.
    pub fn are_unused(&self) -> Compare {
        Compare::modified(&*self.start, Relation::Equal, 0).until(&*self.end)
    }

    pub fn of(&self, key: &Key) -> String {
        let [resource, namespace, name] =
            [&key.resource, &key.namespace, &key.name].map(|part| utf8_percent_encode(part, ESCAPED));
        format!("{}{resource}/{namespace}/{name}", self.records)
    }

    /// The record that a key in etcd stands for.
    pub fn parse(&self, key: &[u8]) -> Option<Key> {
        let parts = key.strip_prefix(self.records.as_bytes())?.splitn(3, |byte| *byte == b'/');
        let mut parts = parts.map(|part| percent_decode(part).decode_utf8().ok());
        Some(Key::new(&parts.next()??, &parts.next()??, &parts.next()??))
    }

    /// The part of a key that the checksum covers. It leaves out the prefix, so that a mirror under another prefix can
    /// be read.
    fn checksummed<'a>(&self, key: &'a [u8]) -> &'a [u8] {
        &key[self.records.len()..]
    }

    /// The value for a record, whose key in etcd is `in_etcd`.
    pub fn seal(&self, key: &Key, in_etcd: &str, payload: &Payload) -> Vec<u8> {
        self.pack(in_etcd, &self.encryption.seal(key, payload))
    }

    /// The value for a record whose key in etcd is `in_etcd`, from a stored form that is sealed already.
    pub fn pack(&self, in_etcd: &str, stored: &[u8]) -> Vec<u8> {
        let mut packed = Vec::new();
        value::pack(self.checksummed(in_etcd.as_bytes()), stored, &mut packed);
        packed
    }

    /// The puts that make the prefix a store whose first revision is `first`.
    pub fn found(&self, format: u32, first: Revision) -> Vec<Operation> {
        vec![Operation::put(&*self.head, marker(format, first)), Operation::put(&*self.compaction, "")]
    }

    pub fn read(&self, entry: &KeyValue) -> Result<(Key, Payload), FollowError> {
        let read = || Some((self.parse(&entry.key)?, value::unpack(self.checksummed(&entry.key), &entry.value)?));
        let damaged = || format!("the key {:?} is damaged, or not Roadstead's", String::from_utf8_lossy(&entry.key));
        let (key, stored) = read().ok_or_else(|| FollowError::Unusable(damaged()))?;
        let payload = self.encryption.open(&key, &stored).map_err(|error| FollowError::Unusable(error.to_string()))?;
        Ok((key, payload))
    }
}

/// The value of `head` in a store whose first revision is `first`.
fn marker(format: u32, first: Revision) -> String {
    format!("{BRAND}format={format} first={first}")
}

/// The number that follows `name` in the value of `head`.
fn field(head: &KeyValue, name: &str) -> Option<u64> {
    let mut words = str::from_utf8(&head.value).ok()?.strip_prefix(BRAND)?.split(' ');
    words.find_map(|word| word.strip_prefix(name))?.parse::<i64>().ok()?.try_into().ok()
}

/// How many bytes of records a write has put, replaced and deleted, if its value of `head` says so.
pub(super) fn size_of_write(head: &KeyValue) -> Option<u64> {
    field(head, "bytes=")
}

/// One store under a prefix, from the creation of its `head` on.
pub(super) struct StoreLayout {
    pub keys: EtcdKeys,
    /// The revision of etcd that created `head`. `first` is the store's revision for it.
    pub created: u64,
    first: Revision,
}

impl StoreLayout {
    pub fn new(keys: EtcdKeys, head: &KeyValue) -> Result<Self, FollowError> {
        match [field(head, "format="), field(head, "first=")] {
            [Some(format), _] if format > u64::from(NEWEST) => Err(FollowError::Unusable(format!(
                "the store has format {format}, and this release reads up to {NEWEST}; use a newer release"
            ))),
            [Some(_), Some(first @ 1..)] => Ok(Self { keys, created: head.created, first: Revision(first) }),
            _ if head.value == RESTORING => {
                Err(FollowError::Unusable("a restore into it has not finished; wait for that, or restore again".into()))
            }
            _ => Err(FollowError::foreign(&head.key)),
        }
    }

    /// Converts a revision of etcd to the store's.
    pub fn revision(&self, in_etcd: u64) -> Revision {
        Revision(self.first.0 + in_etcd.saturating_sub(self.created))
    }

    /// Converts a revision that the store has had to etcd's.
    pub fn in_etcd(&self, revision: Revision) -> u64 {
        self.created + (revision.0 - self.first.0)
    }

    /// What every write requires: that the prefix has not been emptied or replaced since the store was opened.
    pub fn is_same_store(&self) -> Compare {
        Compare::created(&*self.keys.head, Relation::Equal, self.created)
    }

    /// The puts that update `head` for a write, with its size and its [note](super::lookback::note). `is_counted` says
    /// whether the write before it was [counted](super::tip).
    pub fn count_write(&self, format: u32, bytes: usize, note: &str, is_counted: bool) -> Vec<Operation> {
        // The random word tells this write from one that an etcd which has gone back makes under the same revision.
        let head = format!("{} write={:016x} bytes={bytes}{note}", marker(format, self.first), fastrand::u64(..));
        let mut puts = vec![Operation::put(&*self.keys.head, head)];
        if !is_counted {
            puts.push(Operation::put(&*self.keys.compaction, ""));
        }
        puts
    }

    /// Accepts what a read of `head` has found, if that is this store's.
    pub fn own_head(&self, found: Option<KeyValue>) -> Result<KeyValue, FollowError> {
        found.filter(|head| head.created == self.created).ok_or(FollowError::REPLACED)
    }
}
