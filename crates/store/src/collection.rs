//! The records of one resource, in order and by secondary index.

use std::cmp::Ordering;
use std::collections::VecDeque;
use std::ops::Bound;
use std::sync::Arc;

use equivalent::{Comparable, Equivalent};
use imbl::ordmap::DiffItem;
use imbl::{OrdMap, OrdSet};

use crate::key::NamespacedName;
use crate::scope::IndexTerm;
use crate::{Index, Key, Record, Revision, Scope};

/// How many records a [`Scan`] takes from the map for each descent from the root.
const SCAN_CHUNK: usize = 128;

/// With more records than this, the two maps are built on two threads.
const LARGE: usize = 10_000;

/// Persistent maps, so a clone costs nothing and shares all that does not change afterwards.
#[derive(Clone, Default)]
pub(crate) struct Collection {
    pub changed_at: Revision,
    records: OrdMap<CollectionKey, Record>,
    /// The secondary index: the digest of each [`IndexTerm`], with the keys of the records that have it.
    postings: OrdSet<(u64, CollectionKey)>,
}

impl Collection {
    /// Fills both maps in their own order. A large store would otherwise spend its start on cache misses.
    pub fn new(sorted: &[Record], changed_at: Revision, indexed_fields: &[String]) -> Self {
        let records = || sorted.iter().map(|record| (CollectionKey::of(record), record.clone())).collect();
        std::thread::scope(|scope| {
            let aside = (sorted.len() > LARGE).then(|| std::thread::Builder::new().spawn_scoped(scope, records));
            let mut postings: Vec<_> = (sorted.iter().enumerate())
                .flat_map(|(index, record)| terms(record, indexed_fields).map(move |term| (term.digest(), index)))
                .collect();
            postings.sort_unstable();
            let postings =
                postings.into_iter().map(|(digest, index)| (digest, CollectionKey::of(&sorted[index]))).collect();
            let records = aside.and_then(|thread| thread.ok()?.join().ok()).unwrap_or_else(records);
            Self { changed_at, records, postings }
        })
    }

    pub fn len(&self) -> usize {
        self.records.len()
    }

    pub fn records(&self) -> impl Iterator<Item = &Record> {
        self.records.values()
    }

    pub fn get(&self, place: NamespacedName<'_>) -> Option<&Record> {
        self.records.get(&Probe(place))
    }

    pub fn first_after(&self, key: Option<&Key>) -> Option<&Record> {
        self.ordered(key.map_or(Bound::Unbounded, |key| Bound::Excluded(key.place()))).next()
    }

    /// Replaces `old`, which is what the collection holds under the key, with `new`.
    pub fn replace(&mut self, old: Option<&Record>, new: Option<&Record>, indexed_fields: &[String]) {
        let Some(record) = new.or(old) else { return };
        let slot = CollectionKey::of(record);
        let same_terms = old.zip(new).is_some_and(|(old, new)| {
            old.same_labels_and_owners(new)
                && IndexTerm::fields(old, indexed_fields).eq(IndexTerm::fields(new, indexed_fields))
        });
        if !same_terms {
            for term in old.into_iter().flat_map(|old| terms(old, indexed_fields)) {
                self.postings.remove(&(term.digest(), slot.clone()));
            }
            for term in new.into_iter().flat_map(|new| terms(new, indexed_fields)) {
                self.postings.insert((term.digest(), slot.clone()));
            }
        }
        match new {
            Some(new) => self.records.insert(slot, new.clone()),
            None => self.records.remove(&slot),
        };
    }

    pub fn changes_since<'a>(
        &'a self,
        other: &'a Self,
    ) -> impl Iterator<Item = (Option<&'a Record>, Option<&'a Record>)> {
        other.records.diff(&self.records).map(|item| match item {
            DiffItem::Add(_, new) => (None, Some(new)),
            DiffItem::Update { old: (_, old), new: (_, new) } => (Some(old), Some(new)),
            DiffItem::Remove(_, old) => (Some(old), None),
        })
    }

    pub fn dependents<'a>(&'a self, owner: &str, digest: u64) -> impl Iterator<Item = &'a Record> {
        self.posted(digest, Bound::Unbounded).filter(move |record| record.owners().any(|uid| uid == owner))
    }

    pub fn count(&self, query: &IndexQuery, after: Option<&Key>) -> usize {
        match (&query.scope, after) {
            (Scope { namespace: None, name: None, index: None, .. }, None) => self.len(),
            (Scope { namespace: None, name: None, index: None, .. }, Some(after)) => {
                self.ordered(Bound::Excluded(after.place())).count()
            }
            _ => self.select(query, after).count(),
        }
    }

    /// The records in scope that come after a key, through an index if there is one for the scope.
    fn select<'a>(&'a self, query: &'a IndexQuery, after: Option<&'a Key>) -> impl Iterator<Item = &'a Record> {
        let IndexQuery { scope, digest } = query;
        let namespace = scope.namespace.as_deref();
        let name = scope.name.as_deref();
        let first = namespace.map(|namespace| NamespacedName { namespace, name: name.unwrap_or_default() });
        let start = match (first, after.map(Key::place)) {
            (Some(first), after) if after < Some(first) => Bound::Included(first),
            (_, Some(after)) => Bound::Excluded(after),
            (_, None) => Bound::Unbounded,
        };
        let posted = digest.map(|digest| self.posted(digest, start));
        let ordered = digest.is_none().then(|| self.ordered(start));
        (posted.into_iter().flatten())
            .chain(ordered.into_iter().flatten())
            .take_while(move |record| {
                let key = record.key();
                namespace.is_none_or(|namespace| key.namespace == namespace && name.is_none_or(|name| key.name == name))
            })
            .filter(|record| scope.matches(record))
    }

    fn ordered<'a>(&'a self, start: Bound<NamespacedName<'_>>) -> impl Iterator<Item = &'a Record> + use<'a> {
        self.records.range((start.map(Probe), Bound::Unbounded)).map(|(_, record)| record)
    }

    fn posted<'a>(
        &'a self,
        digest: u64,
        start: Bound<NamespacedName<'_>>,
    ) -> impl Iterator<Item = &'a Record> + use<'a> {
        let start = match start {
            Bound::Unbounded => Bound::Included(Probe((digest, None))),
            bounded => bounded.map(|place| Probe((digest, Some(place)))),
        };
        (self.postings.range((start, Bound::Unbounded)))
            .take_while(move |(posted, _)| *posted == digest)
            .filter_map(|(_, slot)| self.records.get(slot))
    }
}

fn terms<'a>(record: &'a Record, indexed_fields: &'a [String]) -> impl Iterator<Item = IndexTerm<'a>> {
    let all = || {
        (record.labels().map(|(key, value)| IndexTerm::Label(key, value)))
            .chain(IndexTerm::fields(record, indexed_fields))
            .chain(record.owners().map(IndexTerm::Owner))
    };
    record.is_indexed().then(all).into_iter().flatten()
}

/// A scope, and the term to look its records up by.
pub(crate) struct IndexQuery {
    scope: Scope,
    digest: Option<u64>,
}

impl IndexQuery {
    pub fn new(scope: &Scope, indexed_fields: &[String]) -> Self {
        let term = match &scope.index {
            Some(Index::Label(key, value)) => Some(IndexTerm::Label(key, value)),
            _ => scope.field_term(indexed_fields),
        };
        Self { scope: scope.clone(), digest: term.map(IndexTerm::digest) }
    }
}

/// The records of a scope in key order. It keeps its own view of the resource alive, and borrows nothing.
pub struct Scan {
    /// Dropped once the last record is in `ready`.
    collection: Option<Arc<Collection>>,
    query: IndexQuery,
    after: Option<Key>,
    ready: VecDeque<Record>,
}

impl Scan {
    pub(crate) fn new(collection: Option<Arc<Collection>>, query: IndexQuery, after: Option<&Key>) -> Self {
        Self { collection, query, after: after.cloned(), ready: VecDeque::new() }
    }
}

impl Iterator for Scan {
    type Item = Record;

    fn next(&mut self) -> Option<Record> {
        if self.ready.is_empty() {
            let collection = self.collection.take()?;
            self.ready.extend(collection.select(&self.query, self.after.as_ref()).take(SCAN_CHUNK).cloned());
            if let Some(last) = self.ready.get(SCAN_CHUNK - 1) {
                self.after = Some(last.key().clone());
                self.collection = Some(collection);
            }
        }
        self.ready.pop_front()
    }
}

/// The key of a record in its collection. All have the same resource, so comparisons skip that part.
#[derive(Clone, PartialEq, Eq)]
struct CollectionKey(Arc<Key>);

impl CollectionKey {
    fn of(record: &Record) -> Self {
        Self(record.shared_key().clone())
    }
}

impl Ord for CollectionKey {
    fn cmp(&self, other: &Self) -> Ordering {
        self.0.place().cmp(&other.0.place())
    }
}

impl PartialOrd for CollectionKey {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

/// Stands for a map's key in a look-up, so that none has to be allocated.
struct Probe<T>(T);

impl Comparable<CollectionKey> for Probe<NamespacedName<'_>> {
    fn compare(&self, slot: &CollectionKey) -> Ordering {
        self.0.cmp(&slot.0.place())
    }
}

impl Equivalent<CollectionKey> for Probe<NamespacedName<'_>> {
    fn equivalent(&self, slot: &CollectionKey) -> bool {
        self.compare(slot).is_eq()
    }
}

impl Comparable<(u64, CollectionKey)> for Probe<(u64, Option<NamespacedName<'_>>)> {
    fn compare(&self, (digest, slot): &(u64, CollectionKey)) -> Ordering {
        self.0.0.cmp(digest).then_with(|| self.0.1.cmp(&Some(slot.0.place())))
    }
}

impl Equivalent<(u64, CollectionKey)> for Probe<(u64, Option<NamespacedName<'_>>)> {
    fn equivalent(&self, posting: &(u64, CollectionKey)) -> bool {
        self.compare(posting).is_eq()
    }
}
