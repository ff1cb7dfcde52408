//! From the entries of a commit to rows, and back.
//!
//! A row's value is a CRC-32 of its lane and the rest, the length of its items (`u32`), and an LZ4 block of them. An item
//! is its key, its revision (`u64`), its time in microseconds (`i64`), and its content behind its length (`u32`).

use std::collections::{BTreeMap, HashSet};

use bytes::{Buf, BufMut, Bytes};
use lz4_flex::block;

use super::entry::{put_part, take_part};
use super::name::{self, RowId, RowName};
use super::{Filed, Item, Mark, Policy};
use crate::payload::Strings;
use crate::{Encryption, Key, Revision};

/// A row ends at either limit, so that reading one entry unpacks few others.
const MOST_ITEMS: usize = 64;
const MOST_BYTES: usize = 256 << 10;

/// What a row weighs beside its value: its name, and its place in an index.
const OVERHEAD: usize = 512;
/// A row weighs at least its items divided by this, which bounds the work of unpacking a whole journal.
const MOST_GAIN: usize = 8;
/// No LZ4 block unpacks to more than this many times its size.
const LZ4_GAIN: usize = 255;

/// A name and a value, as a shelf has them.
#[derive(Clone)]
pub(crate) struct Row {
    pub name: String,
    pub value: Bytes,
}

impl Row {
    /// Its items, each with its revision. A mark has none. `None` if the row is damaged.
    pub fn items(&self) -> Option<Vec<Item>> {
        if Mark::read(self).is_some() {
            return Some(Vec::new());
        }
        let name = RowName::parse(&self.name)?;
        unpack(&name.lane, &self.value, name.id.order)
    }

    pub fn size(&self) -> usize {
        self.name.len() + self.value.len()
    }
}

/// A row of entries, whose name can still be changed.
#[derive(Clone)]
pub(crate) struct Packed {
    pub name: RowName,
    pub value: Bytes,
}

impl Packed {
    pub(super) fn new(lane: &str, id: RowId, items: &[Item], encryption: &Encryption) -> Self {
        let mut plain = Vec::with_capacity(items.iter().map(|item| 128 + item.content.len()).sum());
        items.iter().for_each(|item| write_item(item, &mut plain));
        let block = block::compress_prepend_size(&plain);
        let value = [&checksum(lane, &block)[..], &block].concat();

        let name = RowName {
            lane: lane.into(),
            id,
            second: items.iter().map(|item| second_of(item.microseconds)).max().unwrap_or_default(),
            weight: (OVERHEAD + value.len().max(plain.len() / MOST_GAIN)) as u64,
            keys: items.iter().fold(0, |bits, item| bits | name::bits_of(&item.key)),
            sealing: encryption.digest(),
            edition: 1,
        };
        Self { name, value: value.into() }
    }

    pub fn to_row(&self) -> Row {
        Row { name: self.name.to_string(), value: self.value.clone() }
    }
}

pub(super) fn second_of(microseconds: i64) -> u64 {
    (microseconds / 1_000_000).try_into().unwrap_or_default()
}

fn checksum(lane: &str, block: &[u8]) -> [u8; 4] {
    let mut hasher = crc32fast::Hasher::new();
    hasher.update(lane.as_bytes());
    hasher.update(block);
    hasher.finalize().to_le_bytes()
}

/// The items of a row that has this revision, oldest first. `None` if it is damaged, or belongs in another lane.
pub(super) fn unpack(lane: &str, value: &[u8], revision: Revision) -> Option<Vec<Item>> {
    let (_, mut block) = value.split_first_chunk().filter(|(sum, block)| **sum == checksum(lane, block))?;
    let length = block.try_get_u32_le().ok()? as usize;
    if length > block.len().saturating_mul(LZ4_GAIN) {
        return None;
    }
    let plain = Bytes::from(block::decompress(block, length).ok()?);

    let mut items = Vec::new();
    let mut rest = Strings(&plain);
    while !rest.0.is_empty() {
        let item = read_item(&mut rest, &plain)?;
        items.push(if item.revision.0 == 0 { Item { revision, ..item } } else { item });
    }
    Some(items)
}

fn write_item(item: &Item, out: &mut Vec<u8>) {
    item.key.write(out);
    out.put_u64_le(item.revision.0);
    out.put_i64_le(item.microseconds);
    put_part(&item.content, out);
}

/// The item at the start of `rest`, which lies within `whole`.
fn read_item(rest: &mut Strings<'_>, whole: &Bytes) -> Option<Item> {
    let key = Key::read(rest)?;
    let revision = Revision(rest.0.try_get_u64_le().ok()?);
    let microseconds = rest.0.try_get_i64_le().ok()?;
    Some(Item { key, revision, microseconds, content: whole.slice_ref(take_part(&mut rest.0)?) })
}

/// The entries of one commit or of a few, by lane, oldest first.
#[derive(Clone, Default)]
pub(crate) struct Gathered(BTreeMap<String, Vec<Item>>);

impl Gathered {
    /// Adds the entries of one transaction, unless the journal is off.
    pub fn add(&mut self, entries: &[Filed], revision: Revision, policy: &Policy) {
        if !policy.is_on() {
            return;
        }
        let mut seen = HashSet::new();
        for Filed { owner, entry } in entries {
            let is_repeat = entries.len() > 1 && !seen.insert(&entry.key);
            let item = Item::of(entry, revision, is_repeat, &policy.encryption);
            self.0.entry(name::lane(owner, &entry.key.namespace)).or_default().push(item);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Adds it to the runs of the commits before it. It joins the last if both have the same one lane, since a reader of
    /// all lanes relies on rows not overlapping in time.
    pub fn append_to(self, runs: &mut Vec<Self>) {
        match runs.last_mut().filter(|last| self.0.len() == 1 && last.0.keys().eq(self.0.keys())) {
            Some(last) => last.0.values_mut().zip(self.0.into_values()).for_each(|(items, later)| items.extend(later)),
            None => runs.push(self),
        }
    }

    /// Each item behind its lane, and that behind its length (`u32`). `None` if that takes more than `most` bytes.
    pub fn to_bytes_within(&self, most: usize) -> Option<Vec<u8>> {
        let mut bytes = Vec::new();
        for (lane, items) in &self.0 {
            for item in items {
                if bytes.len() + item.content.len() > most {
                    return None;
                }
                put_part(lane.as_bytes(), &mut bytes);
                write_item(item, &mut bytes);
            }
        }
        (bytes.len() <= most).then_some(bytes)
    }

    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        let whole = Bytes::copy_from_slice(bytes);
        let mut gathered = Self::default();
        let mut rest = Strings(&whole);
        while !rest.0.is_empty() {
            let lane = str::from_utf8(take_part(&mut rest.0)?).ok()?;
            gathered.0.entry(lane.to_owned()).or_default().push(read_item(&mut rest, &whole)?);
        }
        Some(gathered)
    }

    pub fn pack(self, policy: &Policy) -> Vec<Packed> {
        let mut rows = Vec::new();
        for (lane, items) in &self.0 {
            let mut rest = &items[..];
            while !rest.is_empty() {
                let (own, later) = rest.split_at(row_length(rest));
                let id =
                    RowId { order: own[own.len() - 1].revision, part: rows.len() as u32, nonce: fastrand::u32(..) };
                rows.push(Packed::new(lane, id, own, &policy.encryption));
                rest = later;
            }
        }
        rows
    }
}

/// How many of these items go in the next row: one at least.
fn row_length(items: &[Item]) -> usize {
    let mut bytes = 0;
    let fitting = items.iter().take(MOST_ITEMS).take_while(|item| {
        bytes += item.content.len();
        bytes <= MOST_BYTES
    });
    fitting.count().max(1)
}
