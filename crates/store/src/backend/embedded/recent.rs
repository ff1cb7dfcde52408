//! The journal's newest entries, until enough have come to be worth a write to its table.
//!
//! A write to that table adds three or four pages to a commit, which for a lone write is a fifth of its cost. Every commit
//! rewrites the page of the table `meta`, so the entries of small commits wait in the free part of that. They are as durable
//! there, and are *filed* as rows when the page is full, and before anything reads or edits the journal.
//!
//! The entries of one commit are a *line*. It is all in the key, since the values of `meta` are numbers: `recent NNN `, and in
//! base64 an LZ4 block behind its length, whose dictionary is the line before it. A first line would take most of the page for
//! lack of one, so after a full page it only names the row that was filed last. That row stays until the next errand.

use std::ops::Range;

use base64::prelude::{BASE64_STANDARD_NO_PAD, Engine};
use lz4_flex::block;
use redb::{Database, ReadableDatabase, ReadableTable, Table};

use super::tables::META;
use super::{DiskError, journal};
use crate::journal::{Gathered, Packed, Policy, Row};

const LINES: Range<&str> = "recent ".."recent!";

/// What comes before the name of a row in a first line.
const ROW_SIGN: char = '@';

/// How much of the page the lines may take, and what each takes beside its text.
const ROOM: usize = 3 << 10;
const LINE_OVERHEAD: usize = 12;

/// Entries of more bytes than this are not even tried.
const MOST_BYTES: usize = 32 << 10;

/// The entries that wait in `meta`.
#[derive(Default)]
pub(super) struct Recent {
    runs: Vec<Gathered>,
    lines: usize,
    room_taken: usize,
    /// The last line before it was compressed.
    dictionary: Vec<u8>,
    /// Whether some are from an earlier run, which may have had other rules of encryption.
    is_inherited: bool,
}

/// The entries of one commit, in the form in which they wait.
pub(super) struct Line {
    text: String,
    plain: Vec<u8>,
    entries: Gathered,
}

/// What a commit does to the lines.
#[derive(Default)]
pub(super) enum RecentChange {
    #[default]
    Keep,
    Add(Line),
    /// Their entries are in the commit's rows, or are given up.
    Clear,
    /// Their entries are in the commit's rows, and this is the new first line.
    Replace(Line),
}

impl Line {
    /// A first line, which has no entries, and makes the last entry of a row the dictionary.
    fn naming(row: &Row) -> Option<Self> {
        let text = format!("{}000 {ROW_SIGN}{}", LINES.start, row.name);
        Some(Self { text, plain: row.items()?.pop()?.content.to_vec(), entries: Gathered::default() })
    }
}

impl Recent {
    pub fn load(database: &Database) -> Result<Self, DiskError> {
        let meta = database.begin_read().map_err(DiskError::database)?.open_table(META).map_err(DiskError::database)?;
        let mut recent = Self::default();
        for row in meta.range(LINES).map_err(DiskError::database)? {
            let (text, _) = row.map_err(DiskError::database)?;
            let line = match text.value().split_once(ROW_SIGN) {
                Some((_, name)) => {
                    journal::row(database, name).map_err(DiskError::database)?.as_ref().and_then(Line::naming)
                }
                None => recent.parse(text.value()),
            };
            recent.add(line.ok_or_else(|| DiskError::Damaged("its recent history is unreadable".to_owned()))?);
            recent.is_inherited = true;
        }
        Ok(recent)
    }

    fn parse(&self, text: &str) -> Option<Line> {
        let packed = BASE64_STANDARD_NO_PAD.decode(text.rsplit_once(' ')?.1).ok()?;
        let (length, compressed) = block::uncompressed_size(&packed).ok().filter(|(it, _)| *it <= MOST_BYTES)?;
        let plain = block::decompress_with_dict(compressed, length, &self.dictionary).ok()?;
        Some(Line { text: text.to_owned(), entries: Gathered::from_bytes(&plain)?, plain })
    }

    pub fn is_empty(&self) -> bool {
        self.lines == 0
    }

    /// The next line, or the entries back if the page has no room for them.
    pub fn line_for(&self, entries: Gathered) -> Result<Line, Gathered> {
        let Some(plain) = entries.to_bytes_within(MOST_BYTES) else { return Err(entries) };
        let mut text = format!("{}{:03} ", LINES.start, self.lines);
        BASE64_STANDARD_NO_PAD
            .encode_string(block::compress_prepend_size_with_dict(&plain, &self.dictionary), &mut text);

        let fits = self.room_taken + text.len() + LINE_OVERHEAD <= ROOM;
        if fits { Ok(Line { text, plain, entries }) } else { Err(entries) }
    }

    /// The rows of its entries and of these later ones.
    pub fn rows_with(&self, later: Gathered, policy: &Policy) -> Vec<Packed> {
        let mut runs = self.runs.clone();
        later.append_to(&mut runs);
        let mut rows: Vec<_> = runs.into_iter().flat_map(|run| run.pack(policy)).collect();
        if self.is_inherited {
            rows.iter_mut().for_each(|row| row.name.forget_sealing());
        }
        rows
    }

    /// The change that goes with writing these [rows](Self::rows_with). Large commits leave no lines to make room for.
    pub fn after_filing(&self, rows: &[Row]) -> RecentChange {
        let has_entries = self.runs.iter().any(|run| !run.is_empty());
        rows.last().filter(|_| has_entries).and_then(Line::naming).map_or(RecentChange::Clear, RecentChange::Replace)
    }

    /// Follows a change that has become durable.
    pub fn follow(&mut self, change: RecentChange) {
        match change {
            RecentChange::Keep => {}
            RecentChange::Add(line) => self.add(line),
            RecentChange::Clear => *self = Self::default(),
            RecentChange::Replace(first) => {
                *self = Self::default();
                self.add(first);
            }
        }
    }

    fn add(&mut self, Line { text, plain, entries }: Line) {
        entries.append_to(&mut self.runs);
        self.lines += 1;
        self.room_taken += text.len() + LINE_OVERHEAD;
        self.dictionary = plain;
    }
}

impl RecentChange {
    pub fn write(&self, meta: &mut Table<'_, &'static str, u64>) -> Result<(), redb::Error> {
        if let Self::Clear | Self::Replace(_) = self {
            meta.retain_in(LINES, |_, _| false)?;
        }
        if let Self::Add(line) | Self::Replace(line) = self {
            meta.insert(line.text.as_str(), 0)?;
        }
        Ok(())
    }
}
