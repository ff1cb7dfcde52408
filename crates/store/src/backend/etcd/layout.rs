//! The keys under the prefix, and how etcd's revisions map to the store's.
//!
//! Every transaction puts the key `head` again. Its revision is thus that of the store's last write, whatever else goes on in
//! etcd, and its version counts the writes. etcd's progress notifications would tell the first without that put, but in
//! early 3.4 and 3.5 releases they can overtake events.

use percent_encoding::{AsciiSet, CONTROLS, percent_decode, utf8_percent_encode};

use super::Fault;
use super::messages::{Compare, Entry, Operation, Relation};
use crate::backend::value;
use crate::{Encryption, Key, Payload, Revision};

/// The version of everything under the prefix, payloads included.
const FORMAT: u32 = 1;
/// What every value of `head` starts with.
pub(super) const BRAND: &str = "roadstead ";
/// The value of `head` until a restore has finished.
pub(super) const RESTORING: &str = "roadstead restoring";
const ESCAPED: &AsciiSet = &CONTROLS.add(b'/').add(b'%');

/// The names of the keys, and the form of their values. A range ends in `0`, the byte after `/`.
#[derive(Clone)]
pub(super) struct Keys {
    pub start: String,
    pub compaction: String,
    pub head: String,
    pub records: String,
    pub records_end: String,
    pub end: String,
    encryption: Encryption,
}

impl Keys {
    pub fn under(prefix: &str, encryption: Encryption) -> Result<Self, String> {
        let prefix = prefix.trim_matches('/');
        if matches!(prefix.split('/').next(), Some("" | "registry")) {
            return Err("the prefix may be neither empty nor within /registry, which is Kubernetes' own".into());
        }
        let [start, compaction, head, records, records_end, end] =
            ["/", "/compaction", "/head", "/records/", "/records0", "0"].map(|rest| format!("/{prefix}{rest}"));
        Ok(Self { start, compaction, head, records, records_end, end, encryption })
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

    /// The checksum leaves out the prefix, so that a mirror under another one can be read.
    fn checksummed<'a>(&self, key: &'a [u8]) -> &'a [u8] {
        &key[self.records.len()..]
    }

    pub fn write(&self, key: &Key, payload: Option<&Payload>) -> Operation {
        match payload {
            Some(payload) => self.put(key, &self.encryption.seal(key, payload)),
            None => Operation::delete(self.of(key)),
        }
    }

    pub fn put(&self, key: &Key, stored: &[u8]) -> Operation {
        let (key, mut packed) = (self.of(key), Vec::new());
        value::pack(self.checksummed(key.as_bytes()), stored, &mut packed);
        Operation::put(key, packed)
    }

    pub fn read(&self, entry: &Entry) -> Result<(Key, Payload), Fault> {
        let read = || Some((self.parse(&entry.key)?, value::unpack(self.checksummed(&entry.key), &entry.value)?));
        let damaged = || format!("the key {:?} is damaged, or not Roadstead's", String::from_utf8_lossy(&entry.key));
        let (key, stored) = read().ok_or_else(|| Fault::Unusable(damaged()))?;
        let payload = self.encryption.open(&key, &stored).map_err(|error| Fault::Unusable(error.to_string()))?;
        Ok((key, payload))
    }
}

/// The value of `head` in a store whose first revision is `first`.
pub(super) fn marker(first: Revision) -> String {
    format!("{BRAND}format={FORMAT} first={first}")
}

/// One store under a prefix, from the creation of its `head` on.
pub(super) struct Layout {
    pub keys: Keys,
    /// The revision of etcd that created `head`, and the store's name for that revision.
    pub created: u64,
    first: Revision,
}

impl Layout {
    pub fn new(keys: Keys, head: &Entry) -> Result<Self, Fault> {
        let text = String::from_utf8_lossy(&head.value);
        let field = |name| text.strip_prefix(BRAND)?.split(' ').find_map(|word| word.strip_prefix(name));
        match [field("format="), field("first=")].map(|number| number?.parse::<i64>().ok()?.try_into().ok()) {
            [Some(format), _] if format > u64::from(FORMAT) => Err(Fault::Unusable(format!(
                "the store has format {format}, and this release reads up to {FORMAT}; use a newer release"
            ))),
            [Some(_), Some(first @ 1..)] => Ok(Self { keys, created: head.created, first: Revision(first) }),
            _ if text == RESTORING => {
                Err(Fault::Unusable("a restore into it has not finished; wait for that, or restore again".into()))
            }
            _ => Err(Fault::foreign(&head.key)),
        }
    }

    /// The store's name for a revision of etcd.
    pub fn revision(&self, in_etcd: u64) -> Revision {
        Revision(self.first.0 + in_etcd.saturating_sub(self.created))
    }

    /// etcd's name for a revision that the store has had.
    pub fn in_etcd(&self, revision: Revision) -> u64 {
        self.created + (revision.0 - self.first.0)
    }

    /// What every write requires: that the prefix has not been emptied or replaced since the store was opened.
    pub fn is_same_store(&self) -> Compare {
        Compare::created(&*self.keys.head, self.created)
    }

    /// The random word tells this write from one that an etcd which has gone back makes under the same revision.
    pub fn advance_head(&self) -> Operation {
        Operation::put(&*self.keys.head, format!("{} write={:016x}", marker(self.first), fastrand::u64(..)))
    }

    /// Accepts what a read of `head` has found, if that is this store's.
    pub fn own_head(&self, found: Option<Entry>) -> Result<Entry, Fault> {
        found.filter(|head| head.created == self.created).ok_or(Fault::REPLACED)
    }
}
