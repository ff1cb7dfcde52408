//! Reading entries, newest first, and finding the state that each led to.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::fmt;
use std::str::FromStr;

use roadstead_model::time::Timestamp;

use super::name::{self, RowId, bits_of, under};
use super::row::second_of;
use super::walk::{Loaded, Names, Walk, aside};
use super::{Item, Recorded, RowName, Section};
use crate::{Encryption, Key, Revision, Snapshot, StoreError};

const USUAL_ENTRIES: usize = 500;
const MOST_ENTRIES: usize = 1000;
/// A page ends once its entries pass this size.
const PAGE_BYTES: usize = 16 << 20;
/// A page is shortened if the entries that follow its own pass this size.
const FOLLOWING_BYTES: usize = 64 << 20;

/// Whose entries are asked for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Subject {
    /// Those of one key.
    Key(Key),
    /// Those of the keys in a namespace. The empty one has the cluster-scoped keys.
    Namespace(String),
    /// Those of all keys.
    All,
}

/// Asks for one page of entries.
#[derive(Clone, Debug)]
pub struct Query {
    /// Whose entries.
    pub subject: Subject,
    /// The time of the oldest entry that is wanted.
    pub since: Option<Timestamp>,
    /// The most entries in the page, from 1 to 1,000. It also ends at about 16 MiB.
    pub limit: usize,
    /// Where the page before has ended.
    pub cursor: Option<Cursor>,
}

impl Query {
    /// Asks for the newest 500 entries.
    pub fn new(subject: Subject) -> Self {
        Self { subject, since: None, limit: USUAL_ENTRIES, cursor: None }
    }
}

/// Some entries, newest first.
#[derive(Clone, Debug)]
pub struct Page {
    /// The entries. Across pages, those of different keys that were committed together may be out of order.
    pub entries: Vec<Recorded>,
    /// Where to go on, if there may be more.
    pub next: Option<Cursor>,
    /// Changes up to this revision may lack their entries, for another reason than their age. 0 if none are known to.
    pub complete_after: Revision,
}

/// The place of an entry. As text it is safe in a URL.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Cursor {
    row: RowId,
    index: usize,
}

impl fmt::Display for Cursor {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}-{}", self.row, self.index)
    }
}

impl FromStr for Cursor {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        let (row, index) = text.split_once('-').ok_or(())?;
        Ok(Self { row: RowId::parse(row).ok_or(())?, index: index.parse().map_err(drop)? })
    }
}

type Placed = (Cursor, Item);

/// The reading of one page.
struct Reading<'a> {
    section: &'a Section,
    query: &'a Query,
    /// The live records. Entries of later revisions are passed over, so that the two agree.
    live: Snapshot,
    /// What the names of the subject's rows start with.
    prefix: String,
    /// Up to here, entries are missing from among the others.
    dropped: Revision,
}

impl Section {
    pub(super) async fn read(&self, live: Snapshot, query: &Query) -> Result<Page, StoreError> {
        let prefix = match &query.subject {
            Subject::Key(key) => name::lane(&self.owner, &key.namespace),
            Subject::Namespace(namespace) => name::lane(&self.owner, namespace),
            Subject::All => self.prefix(),
        };
        let gaps = self.log.gaps(&prefix).await?;
        let mut reading = Reading { section: self, query, live, prefix, dropped: gaps.dropped };

        let (mut found, mut next) = reading.find().await?;
        let following = loop {
            if let Some(following) = reading.following(&found).await? {
                break following;
            }
            found.truncate(found.len() / 2);
            next = found.last().map(|(place, _)| *place);
        };

        let Reading { live, mut dropped, .. } = reading;
        let encryption = self.log.policy.encryption.clone();
        aside(move || {
            let entries = open_all(found, following, &live, &encryption, &mut dropped);
            Page { entries, next, complete_after: dropped.max(gaps.trimmed).min(live.revision()) }
        })
        .await
    }
}

impl Reading<'_> {
    /// The items of the page, and where the next one starts.
    async fn find(&mut self) -> Result<(Vec<Placed>, Option<Cursor>), StoreError> {
        let (section, query) = (self.section, self.query);
        let limit = query.limit.clamp(1, MOST_ENTRIES);
        let oldest = section.log.policy.horizon().max(query.since.map_or(i64::MIN, |since| since.as_microsecond()));
        let only = match &query.subject {
            Subject::Key(key) => Some(key),
            Subject::Namespace(_) | Subject::All => None,
        };
        let bits = only.map_or(0, bits_of);
        let is_wanted = |name: &RowName| {
            let is_next = query.cursor.is_none_or(|cursor| name.id <= cursor.row);
            is_next && name.second >= second_of(oldest) && name.may_have(bits)
        };

        let mut range = under(&self.prefix);
        let (mut walk, rest) = if query.subject == Subject::All {
            // The cursor's own row may have nothing left, so there must be another.
            let (names, has_more) = self.newest_of_all_lanes(limit + 1, &is_wanted).await?;
            let rest = names.last().filter(|_| has_more).map(|last| Cursor { row: last.id, index: 0 });
            (Walk::through(&section.log, names), rest)
        } else {
            range.start.extend(query.cursor.map(|cursor| cursor.row.to_string()));
            (Walk::over(&section.log, range), None)
        };

        let mut found: Vec<Placed> = Vec::new();
        let mut bytes = 0;
        while let Some(rows) = walk.next(&is_wanted).await? {
            for (place, item) in self.unpack(rows).await? {
                let is_next = query.cursor.is_none_or(|cursor| place < cursor);
                if !is_next || item.microseconds < oldest || only.is_some_and(|key| *key != item.key) {
                    continue;
                }
                if found.len() == limit || bytes >= PAGE_BYTES {
                    let last = found.last().map(|(place, _)| *place);
                    return Ok((found, last));
                }
                bytes += item.content.len();
                found.push((place, item.detached()));
            }
        }
        Ok((found, rest))
    }

    /// The newest rows that are wanted, newest first, and whether there are more.
    async fn newest_of_all_lanes(
        &self,
        count: usize,
        is_wanted: impl Fn(&RowName) -> bool,
    ) -> Result<(Vec<RowName>, bool), StoreError> {
        let mut newest = Vec::new();
        let mut has_more = false;
        let mut names = Names::over(&self.section.log, under(&self.prefix));
        while let Some(page) = names.next_parsed().await? {
            newest.extend(page.into_iter().filter(&is_wanted));
            newest.sort_by_key(|name| Reverse(name.id));
            has_more |= newest.len() > count;
            newest.truncate(count);
        }
        Ok((newest, has_more))
    }

    /// For the keys of a page, the oldest item that an earlier page has. `None` if those are too large together.
    async fn following(&mut self, found: &[Placed]) -> Result<Option<HashMap<Key, Item>>, StoreError> {
        let mut following = HashMap::new();
        let Some(cursor) = self.query.cursor else { return Ok(Some(following)) };

        let keys: HashSet<_> = found.iter().map(|(_, item)| &item.key).collect();
        let bits: HashSet<_> = keys.iter().map(|key| bits_of(key)).collect();
        let is_wanted = |name: &RowName| name.id >= cursor.row && bits.iter().any(|bits| name.may_have(*bits));
        let mut range = under(&self.prefix);
        if self.query.subject != Subject::All {
            range.end = format!("{}{}~", self.prefix, cursor.row);
        }

        let mut bytes = 0;
        let section = self.section;
        let mut walk = Walk::over(&section.log, range);
        while let Some(rows) = walk.next(&is_wanted).await? {
            for (place, item) in self.unpack(rows).await? {
                if place >= cursor && keys.contains(&item.key) {
                    bytes += item.content.len();
                    let newer = following.insert(item.key.clone(), item.detached());
                    bytes -= newer.map_or(0, |newer: Item| newer.content.len());
                }
            }
            if bytes > FOLLOWING_BYTES && found.len() > 1 {
                return Ok(None);
            }
        }
        Ok(Some(following))
    }

    /// The items of some rows, newest first. A damaged row counts as a gap.
    async fn unpack(&mut self, rows: Vec<Loaded>) -> Result<Vec<Placed>, StoreError> {
        let unpack = |row: Loaded| (row.name.id, row.revision, row.items());
        let mut placed = Vec::new();
        for (row, revision, items) in aside(move || Vec::from_iter(rows.into_iter().map(unpack))).await? {
            let Some(items) = items else {
                self.dropped = self.dropped.max(revision);
                continue;
            };
            let shown = items.into_iter().enumerate().rev().filter(|(_, item)| item.revision <= self.live.revision());
            placed.extend(shown.map(|(index, item)| (Cursor { row, index }, item)));
        }
        Ok(placed)
    }
}

/// Opens the items of a page, and gives each the state that the next one has replaced. One that cannot be opened, as
/// its key has been retired, counts as a gap.
fn open_all(
    mut found: Vec<Placed>,
    following: HashMap<Key, Item>,
    live: &Snapshot,
    encryption: &Encryption,
    dropped: &mut Revision,
) -> Vec<Recorded> {
    let replaced_by = |item: &Item| item.open(encryption).ok()?.before;
    let mut later: HashMap<_, _> = following.into_iter().map(|(key, item)| (key, replaced_by(&item))).collect();
    found.sort_by_key(|(_, item)| Reverse(item.revision));

    let mut entries = Vec::new();
    for (_, item) in found {
        let Ok(mut entry) = item.open(encryption) else {
            *dropped = item.revision.max(*dropped);
            later.insert(item.key, None);
            continue;
        };
        let next_state = later.insert(item.key, entry.before.clone()).unwrap_or_else(|| live.get(&entry.key));
        if entry.after.is_none() && !entry.is_removal {
            entry.after = next_state.filter(|state| state.revision() == entry.revision || entry.revision > *dropped);
        }
        entries.push(entry);
    }
    entries
}
