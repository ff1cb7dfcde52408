//! A map in the hub's store that costs about as many bytes to change as the change has.
//!
//! It is a run of records. Each holds lines of JSON, `[key, value]`, where a null value removes the key. A change
//! appends a record. Once most lines are outdated, the whole map is appended and the earlier records are deleted. A
//! crash between any two of these writes leaves a map that can be read.

use std::collections::HashSet;

use roadstead_model::{Str, Value, json, value};
use roadstead_outbound::escape;
use roadstead_store::{CommitError, Envelope, Key, Record, Scope, Snapshot};

use super::batch::Batch;
use crate::Member;

pub(super) const RESOURCE: &str = super::LAST_SEEN;

/// A record is closed at this size, up to which the store compresses it.
const RECORD_BYTES: usize = 14 << 10;
/// A map with a longer line is not kept: with it, a transaction could pass etcd's limit.
const MAX_LINE_BYTES: usize = 256 << 10;
/// How many outdated lines a map may have beyond one for each entry.
const SLACK_LINES: u64 = 32;

/// One map, about one member.
pub(super) struct Journal {
    /// How the names of its records start.
    prefix: String,
    /// `status.id` of the member.
    id: Str,
}

/// What a journal's newest record says of the whole.
#[derive(Clone, Copy)]
pub(super) struct Head {
    number: u64,
    /// The record from which on the map is complete. `None` if it is not.
    base: Option<u64>,
    /// How many lines there are from `base` on.
    lines: u64,
}

/// Encodes one entry of a journal. The value `null` removes the key.
pub(super) fn line(key: &str, value: &[u8]) -> Vec<u8> {
    let mut line = vec![b'['];
    json::write_string(key, &mut line);
    line.push(b',');
    line.extend_from_slice(value);
    line.extend_from_slice(b"]\n");
    line
}

/// The records whose names start with `prefix`, in order.
pub(super) fn records(snapshot: &Snapshot, prefix: &str) -> impl Iterator<Item = Record> + use<> {
    let scan = snapshot.scan(&Scope::resource(RESOURCE), Some(&Key::new(RESOURCE, "", prefix)));
    let prefix = prefix.to_owned();
    scan.take_while(move |record| record.key().name.starts_with(&prefix))
}

/// The first word of the topic of a record's journal.
pub(super) fn topic(key: &Key) -> &str {
    key.name.split('/').nth(2).unwrap_or_default()
}

impl Head {
    fn of(record: &Record) -> Self {
        let text = Some(record.hidden()).filter(|text| !text.is_empty());
        let head = text.and_then(|text| roadstead_store::stored::parse_part(record, text).ok()).unwrap_or_default();
        let number = |name: &str| head[name].as_int().map(i64::unsigned_abs);
        Self { number: number("number").unwrap_or(0), base: number("base"), lines: number("lines").unwrap_or(0) }
    }

    pub fn is_complete(&self) -> bool {
        self.base.is_some()
    }

    /// Whether a map of so many entries can take more changes, or should be written anew.
    pub fn takes_changes(&self, entries: usize) -> bool {
        self.is_complete() && self.lines <= 2 * entries as u64 + SLACK_LINES
    }
}

impl Journal {
    /// The journal of a topic. Its records are named by the uid of the member's Cluster, the member's id and the topic.
    pub fn new(member: &Member, topic: &str) -> Self {
        Self::at(&format!("{}/{}/{topic}/", member.uid, escape(&member.id)), &member.id)
    }

    pub fn at(prefix: &str, id: &str) -> Self {
        Self { prefix: prefix.into(), id: id.into() }
    }

    pub fn prefix(&self) -> &str {
        &self.prefix
    }

    /// The head in the newest record. `None` if nothing was ever written.
    pub fn head(&self, snapshot: &Snapshot) -> Option<Head> {
        records(snapshot, &self.prefix).next().map(|record| Head::of(&record))
    }

    /// The entries, in no order. There are none unless the map is complete.
    pub fn entries(&self, snapshot: &Snapshot) -> impl Iterator<Item = (Str, Value)> + use<> {
        let base = self.head(snapshot).and_then(|head| head.base).unwrap_or(u64::MAX);
        let current = records(snapshot, &self.prefix).take_while(move |record| Head::of(record).number >= base);
        let mut seen = HashSet::new();
        current
            .flat_map(|record| entries_of(&record))
            .filter(move |(key, value)| seen.insert(key.clone()) && value.is_set())
    }

    /// Adds changes to a complete map. No key may come twice.
    pub async fn append(&self, head: Head, lines: &[Vec<u8>], batch: &mut Batch<'_>) -> Result<(), CommitError> {
        if !fits(lines, batch) {
            return self.abandon(Some(head), batch).await;
        }
        let mut head = head;
        for chunk in chunks(lines) {
            head = Head { number: head.number + 1, lines: head.lines + chunk.len() as u64, ..head };
            self.put(head, chunk, batch).await?;
        }
        Ok(())
    }

    /// Replaces the map.
    pub async fn rewrite(
        &self,
        old: Option<Head>,
        lines: &[Vec<u8>],
        batch: &mut Batch<'_>,
    ) -> Result<(), CommitError> {
        if !fits(lines, batch) {
            return self.abandon(old, batch).await;
        }
        let outdated = records(&batch.snapshot(), &self.prefix);
        let mut head = old.unwrap_or(Head { number: 0, base: None, lines: 0 });
        let base = head.number + 1;
        let mut chunks = chunks(lines);
        let last = chunks.pop().unwrap_or_default();
        // Until the last record is stored, the others count as changes to the old map.
        for chunk in chunks {
            head = Head { number: head.number + 1, lines: head.lines + chunk.len() as u64, ..head };
            self.put(head, chunk, batch).await?;
        }
        self.put(Head { number: head.number + 1, base: Some(base), lines: lines.len() as u64 }, last, batch).await?;
        batch.delete(outdated).await
    }

    /// Deletes a map that is too large, and leaves a record that says that there was one.
    pub async fn abandon(&self, old: Option<Head>, batch: &mut Batch<'_>) -> Result<(), CommitError> {
        if old.is_some_and(|old| !old.is_complete() && old.lines == 0) {
            return Ok(());
        }
        tracing::warn!(journal = self.prefix, "what was last seen of a member is too large to be stored");
        let outdated = records(&batch.snapshot(), &self.prefix);
        self.put(Head { number: old.map_or(0, |old| old.number) + 1, base: None, lines: 0 }, &[], batch).await?;
        batch.delete(outdated).await
    }

    async fn put(&self, head: Head, lines: &[Vec<u8>], batch: &mut Batch<'_>) -> Result<(), CommitError> {
        // The newest record sorts first.
        let key = Key::new(RESOURCE, "", &format!("{}{:016x}", self.prefix, u64::MAX - head.number));
        let hidden = json::to_vec(&value!({"number": head.number, "base": head.base, "lines": head.lines}));
        let envelope = Envelope { uid: &self.id, hidden: &hidden, body: &lines.concat(), ..Envelope::default() };
        batch.put(key, envelope.encode()).await
    }
}

fn fits(lines: &[Vec<u8>], batch: &Batch<'_>) -> bool {
    lines.iter().all(|line| line.len() <= MAX_LINE_BYTES) && batch.has_room_for(lines.iter().map(Vec::len).sum())
}

/// Splits lines into the groups that each fill one record.
fn chunks(lines: &[Vec<u8>]) -> Vec<&[Vec<u8>]> {
    let mut chunks = Vec::new();
    let mut start = 0;
    let mut bytes = 0;
    for (index, line) in lines.iter().enumerate() {
        bytes += line.len();
        if bytes >= RECORD_BYTES || index + 1 == lines.len() {
            chunks.push(&lines[start..=index]);
            start = index + 1;
            bytes = 0;
        }
    }
    chunks
}

fn entries_of(record: &Record) -> Vec<(Str, Value)> {
    let entry = |line: &[u8]| {
        let mut pair = roadstead_store::stored::parse_part(record, line).ok()?;
        let value = pair.make_array().pop()?;
        Some((pair[0].as_str()?.into(), value))
    };
    record.body().split(|byte| *byte == b'\n').filter(|line| !line.is_empty()).filter_map(entry).collect()
}
