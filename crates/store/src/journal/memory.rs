//! The journal of stores in memory.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use parking_lot::Mutex;

use super::mark::marks_under;
use super::name::{HOST, under};
use super::{Answer, Edit, Fetched, Filed, Gathered, Listing, Log, Policy, Section, Shelf};
use crate::{Options, Revision};

/// The most that a journal in memory holds.
const MOST_BYTES: u64 = 32 << 20;
const LISTED_NAMES: usize = 512;

/// One owner's part of a journal in memory, which is freed with this.
pub(crate) struct MemoryJournal {
    shelf: Arc<MemoryShelf>,
    pub section: Section,
}

impl MemoryJournal {
    pub fn new(options: &Options) -> Self {
        let shelf = Arc::new(MemoryShelf::default());
        Self { section: Log::open(Policy::new(options, MOST_BYTES), shelf.clone()), shelf }
    }

    /// A part for a guest, which shares the room with the others.
    pub fn for_guest(&self) -> Self {
        let section = self.section.of_guest(&format!("{:016x}", fastrand::u64(..)));
        Self { shelf: self.shelf.clone(), section }
    }

    /// Keeps the entries of a transaction that is about to be published.
    pub fn keep(&self, mut entries: Vec<Filed>, revision: Revision) {
        if entries.is_empty() {
            return;
        }
        // Those that a durable guest has passed on to this store stay its own.
        for filed in entries.iter_mut().filter(|filed| filed.owner == HOST) {
            filed.owner.clone_from(&self.section.owner);
        }
        let policy = &self.section.log.policy;
        let mut gathered = Gathered::default();
        gathered.add(&entries, revision, policy);
        let rows = gathered.pack(policy);
        policy.count(&rows);
        self.shelf.apply(Edit::putting(rows.iter().map(|row| row.to_row()).collect()));
    }
}

impl Drop for MemoryJournal {
    fn drop(&mut self) {
        let prefix = self.section.prefix();
        self.shelf.apply(Edit { cleared: vec![under(&prefix), marks_under(&prefix)], ..Edit::default() });
    }
}

#[derive(Default)]
struct MemoryShelf(Mutex<BTreeMap<String, Bytes>>);

impl MemoryShelf {
    fn apply(&self, edit: Edit) -> bool {
        let mut rows = self.0.lock();
        if !edit.taken.iter().all(|name| rows.contains_key(name)) {
            return false;
        }
        let mut removed = edit.taken;
        for range in edit.cleared {
            removed.extend(rows.range(range).map(|(name, _)| name.clone()));
        }
        for name in &removed {
            rows.remove(name);
        }
        rows.extend(edit.puts.into_iter().map(|row| (row.name, row.value)));
        true
    }
}

impl Shelf for MemoryShelf {
    fn list(&self, range: Range<String>) -> Answer<'_, Listing> {
        Box::pin(async move {
            // A walk over many pages would otherwise never let the other tasks of its thread run.
            tokio::task::yield_now().await;
            let names: Vec<_> = self.0.lock().range(range).take(LISTED_NAMES).map(|(name, _)| name.clone()).collect();
            Ok(Listing { has_more: names.len() == LISTED_NAMES, names })
        })
    }

    fn fetch(&self, names: Vec<String>) -> Answer<'_, Vec<Option<Fetched>>> {
        Box::pin(async move {
            let rows = self.0.lock();
            let fetch = |name| Some(Fetched { value: rows.get(name)?.clone(), written: Revision::default() });
            Ok(names.iter().map(fetch).collect())
        })
    }

    fn edit(&self, edit: Edit) -> Answer<'_, bool> {
        Box::pin(async move { Ok(self.apply(edit)) })
    }
}
