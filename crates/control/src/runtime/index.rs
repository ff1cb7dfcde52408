//! Secondary indexes over the store, so that a controller finds its few objects among many without a walk.
//!
//! An index is built when it is first asked, and from then on takes in only what has changed. It is brought to the snapshot
//! of whoever asks, be that newer or older than its own, so it is never stale.

use std::collections::HashMap;
use std::hash::{BuildHasher, Hash, RandomState};
use std::sync::{Arc, LazyLock};

use imbl::OrdMap;
use imbl::ordmap::DiffItem;
use parking_lot::Mutex;
use roadstead_model::Str;
use roadstead_store::{Record, Snapshot, Table};

/// One way to index records, like the indexers of client-go.
pub(crate) struct Indexer {
    /// The name that tells this indexer from the others of a resource.
    pub name: &'static str,
    /// Adds the terms that a record is filed under. Records under one term must have distinct names, so a term includes
    /// the namespace.
    pub terms: fn(&Record, &mut Vec<IndexKey>),
    /// Whether a new version of a record makes no difference to the index's readers. The index then keeps the old one.
    pub is_same: fn(&Record, &Record) -> bool,
}

impl Indexer {
    /// An indexer that always holds the latest version of each record.
    pub const fn new(name: &'static str, terms: fn(&Record, &mut Vec<IndexKey>)) -> Self {
        Self { name, terms, is_same: |_, _| false }
    }
}

/// A term under which records are indexed. It is a hash with a secret key, so that no user can make two collide.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct IndexKey(u64);

impl IndexKey {
    pub fn of(parts: impl Hash) -> Self {
        static SECRET: LazyLock<RandomState> = LazyLock::new(RandomState::new);
        Self(SECRET.hash_one(parts))
    }
}

/// The records under one term, by name. A clone costs nothing, and does not change.
#[derive(Clone, Default)]
pub(crate) struct IndexGroup(OrdMap<Str, Record>);

impl IndexGroup {
    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn iter(&self) -> impl Iterator<Item = &Record> {
        self.0.values()
    }

    /// For each name whose record differs: the record in `other`, and the one here. The cost depends only on the number
    /// of differences.
    pub fn changes_since<'a>(
        &'a self,
        other: &'a Self,
    ) -> impl Iterator<Item = (Option<&'a Record>, Option<&'a Record>)> {
        other.0.diff(&self.0).map(|item| match item {
            DiffItem::Add(_, new) => (None, Some(new)),
            DiffItem::Update { old: (_, old), new: (_, new) } => (Some(old), Some(new)),
            DiffItem::Remove(_, old) => (Some(old), None),
        })
    }
}

/// An index at one revision.
#[derive(Clone, Default)]
pub(crate) struct RecordIndex {
    table: Table,
    groups: OrdMap<IndexKey, IndexGroup>,
}

impl RecordIndex {
    /// The records under a term.
    pub fn group(&self, term: IndexKey) -> IndexGroup {
        self.groups.get(&term).cloned().unwrap_or_default()
    }

    /// Whether no record is filed under any term.
    pub fn is_empty(&self) -> bool {
        self.groups.is_empty()
    }

    fn move_to(&mut self, table: Table, indexer: &Indexer) {
        let (mut former, mut present) = (Vec::new(), Vec::new());
        for (old, new) in table.changes_since(&self.table) {
            if old.zip(new).is_some_and(|(old, new)| (indexer.is_same)(old, new)) {
                continue;
            }
            if let Some(new) = new {
                (indexer.terms)(new, &mut present);
            }
            if let Some(old) = old {
                (indexer.terms)(old, &mut former);
                present.sort_unstable();
                for term in former.drain(..).filter(|term| present.binary_search(term).is_err()) {
                    let Some(group) = self.groups.get_mut(&term) else { continue };
                    group.0.remove(&old.key().name);
                    if group.0.is_empty() {
                        self.groups.remove(&term);
                    }
                }
            }
            if let Some(new) = new {
                for term in present.drain(..) {
                    self.groups.entry(term).or_default().0.insert(new.key().name.clone(), new.clone());
                }
            }
        }
        self.table = table;
    }
}

/// The resource, and the indexer's name.
pub(super) type IndexName = (&'static str, &'static str);

/// The indexes that have been asked for, which all controllers share.
#[derive(Default)]
pub(super) struct IndexCache(Mutex<HashMap<IndexName, Arc<LockedIndex>>>);

struct LockedIndex {
    indexer: &'static Indexer,
    index: Mutex<RecordIndex>,
}

impl IndexCache {
    /// An index as of a snapshot.
    pub fn at(&self, snapshot: &Snapshot, resource: &'static str, indexer: &'static Indexer) -> RecordIndex {
        let new = || Arc::new(LockedIndex { indexer, index: Mutex::default() });
        let shared = self.0.lock().entry((resource, indexer.name)).or_insert_with(new).clone();
        let (mut index, table) = (shared.index.lock(), snapshot.table(resource));
        if !table.is(&index.table) {
            // A panic on the way leaves an empty index, which is then built again.
            let mut moved = std::mem::take(&mut *index);
            moved.move_to(table, indexer);
            *index = moved;
        }
        index.clone()
    }

    pub fn is_empty(&self) -> bool {
        self.0.lock().is_empty()
    }

    /// Brings every index to a snapshot, so that one that nobody asks does not keep deleted records alive.
    pub fn refresh(&self, snapshot: &Snapshot) {
        let all: Vec<_> = self.0.lock().iter().map(|((resource, _), shared)| (*resource, shared.indexer)).collect();
        for (resource, indexer) in all {
            self.at(snapshot, resource, indexer);
        }
    }
}

#[cfg(test)]
mod tests {
    use roadstead_model::value;

    use super::*;
    use crate::runtime::bench::Bench;

    static BY_COLOR: Indexer =
        Indexer::new("color", |record, terms| terms.extend(record.label("color").map(IndexKey::of)));

    #[tokio::test]
    async fn each_world_finds_what_its_own_snapshot_has() {
        let bench = Bench::new().await;
        let map = |name: &str| value!({"metadata": {"name": name, "labels": {"color": "red"}}});
        let (a, b) = (bench.given("configmaps", map("a")).await, bench.given("configmaps", map("b")).await);
        let first = bench.world();
        bench.change(&a, value!({"metadata": {"labels": {"color": "blue"}}})).await;
        let second = bench.world();
        bench.delete(&b, Default::default()).await;

        for (world, expected) in [(second, ["b", "a"]), (first, ["ab", ""]), (bench.world(), ["", "a"])] {
            let names = |color: &str| -> String {
                let group = world.index("configmaps", &BY_COLOR).group(IndexKey::of(color));
                group.iter().map(|record| record.key().name.as_str()).collect()
            };
            assert_eq!(["red", "blue"].map(names), expected);
        }
    }
}
