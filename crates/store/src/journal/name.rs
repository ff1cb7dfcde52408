//! The names of rows. They tell enough for a reader to pass over most rows, and for trimming to read none.
//!
//! A name is `OWNER/NAMESPACE/ID-TIME-WEIGHT-KEYS-SEALING-EDITION`, with its numbers in hex.

use std::fmt;
use std::ops::Range;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::{Key, Revision};

/// The owner of a store's own entries. A guest's have its id, which is in hex.
pub(crate) const HOST: &str = "host";

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-');

/// What the names of one namespace's rows start with.
pub(super) fn lane(owner: &str, namespace: &str) -> String {
    format!("{owner}/{}/", utf8_percent_encode(namespace, ESCAPED))
}

/// The names that start with a prefix. No name has a `~`, or anything that sorts after it.
pub(super) fn under(prefix: &str) -> Range<String> {
    prefix.to_owned()..format!("{prefix}~")
}

/// The names of all rows but the marks.
pub(super) fn all_lanes() -> Range<String> {
    "0".to_owned().."~".to_owned()
}

/// The least name that comes after this one.
pub(super) fn successor(name: &str) -> String {
    format!("{name}\0")
}

/// The bits that a key sets in the Bloom filter of its row.
pub(super) fn bits_of(key: &Key) -> u64 {
    let mut hasher = crc32fast::Hasher::new();
    hasher.update(key.resource.as_bytes());
    hasher.update(key.name.as_bytes());
    let digest = hasher.finalize();
    [0, 8, 16].into_iter().fold(0, |bits, shift| bits | 1 << ((digest >> shift) % 64))
}

/// A row's place in time, which stays when it is rewritten. A newer row has a greater one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct RowId {
    /// The revision of its last entry. On etcd, the earliest that its transaction could get, which orders the entries of
    /// any one key just as well.
    pub order: Revision,
    /// Counts the rows of one commit.
    pub part: u32,
    /// Tells apart the rows of commits that were under way together.
    pub nonce: u32,
}

impl RowId {
    pub fn parse(text: &str) -> Option<Self> {
        let number = u128::from_str_radix(text, 16).ok().filter(|_| text.len() == 32)?;
        let number = !number;
        Some(Self { order: Revision((number >> 64) as u64), part: (number >> 32) as u32, nonce: number as u32 })
    }
}

/// The bits are inverted, so that the newest row sorts first. etcd is quick only in ascending order.
impl fmt::Display for RowId {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{:016x}{:08x}{:08x}", !self.order.0, !self.part, !self.nonce)
    }
}

/// What a row's name says.
#[derive(Clone, Debug)]
pub(crate) struct RowName {
    pub lane: String,
    pub id: RowId,
    /// The time of its newest entry, in seconds since 1970.
    pub second: u64,
    /// How many bytes it counts for.
    pub weight: u64,
    /// A Bloom filter of its entries' keys.
    pub keys: u64,
    /// The digest of the rules of encryption that it was written under.
    pub sealing: u64,
    /// Rises when it is rewritten. At 0, its revision is the one at which etcd took it, and not `id.order`.
    pub edition: u64,
}

impl RowName {
    pub fn parse(text: &str) -> Option<Self> {
        let (lane, rest) = text.split_at(text.rfind('/')? + 1);
        let mut words = rest.split('-');
        let id = RowId::parse(words.next()?)?;
        let mut number = || u64::from_str_radix(words.next()?, 16).ok();
        let [second, weight, keys, sealing, edition] = [number()?, number()?, number()?, number()?, number()?];
        Some(Self { lane: lane.into(), id, second, weight, keys, sealing, edition })
    }

    /// Whether the row may have an entry for the key with these [bits](bits_of).
    pub fn may_have(&self, bits: u64) -> bool {
        self.keys & bits == bits
    }

    /// Gives it a digest that no rules of encryption have, so that the next resealing looks at its entries.
    pub fn forget_sealing(&mut self) {
        self.sealing = u64::MAX;
    }

    /// Who its room is counted against: a namespace of the host, or a whole guest.
    pub fn holder(&self) -> &str {
        holder_of(&self.lane)
    }
}

pub(super) fn holder_of(lane: &str) -> &str {
    match lane.split_once('/') {
        Some((guest, _)) if guest != HOST => guest,
        _ => lane,
    }
}

impl fmt::Display for RowName {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { lane, id, second, weight, keys, sealing, edition } = self;
        write!(out, "{lane}{id}-{second:x}-{weight:x}-{keys:x}-{sealing:x}-{edition:x}")
    }
}
