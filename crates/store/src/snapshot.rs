//! The whole store at one revision.

use std::sync::Arc;

use compact_str::CompactString;
use imbl::{OrdMap, OrdSet};

use crate::collection::{Collection, IndexQuery};
use crate::key::NamespacedName;
use crate::record::Change;
use crate::scope::IndexTerm;
use crate::txn::Draft;
use crate::{Key, Payload, Record, Revision, Scan, Scope, Table, Txn};

/// An unchanging view of the store. It holds no lock, and keeps the records that it shows alive.
#[derive(Clone)]
pub struct Snapshot(pub(crate) Arc<State>);

impl Snapshot {
    /// The revision that the snapshot shows.
    pub fn revision(&self) -> Revision {
        self.0.revision
    }

    /// The record under a key.
    pub fn get(&self, key: &Key) -> Option<Record> {
        self.0.get(key).cloned()
    }

    /// The record under a key that is given by its parts.
    pub fn find(&self, resource: &str, namespace: &str, name: &str) -> Option<&Record> {
        self.0.collections.get(resource)?.get(NamespacedName { namespace, name })
    }

    /// The records in scope, in key order, starting behind the namespace and name of `after`.
    pub fn scan(&self, scope: &Scope, after: Option<&Key>) -> Scan {
        let collection = self.0.collections.get(&scope.resource).cloned();
        Scan::new(collection, IndexQuery::new(scope, &self.0.indexed_fields), after)
    }

    /// One resource, to be compared with the same at another revision.
    pub fn table(&self, resource: &str) -> Table {
        Table(self.0.collections.get(resource).cloned())
    }

    /// How many records [`scan`](Self::scan) yields. Only a whole resource is counted without a walk.
    pub fn count(&self, scope: &Scope, after: Option<&Key>) -> usize {
        let collection = self.0.collections.get(&scope.resource);
        collection.map_or(0, |collection| collection.count(&IndexQuery::new(scope, &self.0.indexed_fields), after))
    }

    /// The records of any resource that name this owner, in key order.
    pub fn dependents(&self, owner_uid: &str) -> impl Iterator<Item = Record> {
        let digest = IndexTerm::Owner(owner_uid).digest();
        let collections = self.0.owned_resources.iter().filter_map(|resource| self.0.collections.get(resource));
        collections.flat_map(move |collection| collection.dependents(owner_uid, digest)).cloned()
    }

    /// The resources that have records, in order, and how many each has.
    pub fn resources(&self) -> impl Iterator<Item = (&str, usize)> {
        let sizes = self.0.collections.iter().map(|(resource, collection)| (resource.as_str(), collection.len()));
        sizes.filter(|&(_, size)| size > 0)
    }

    /// The snapshot as it would be with these records, in place of any others under their keys. No store changes.
    #[must_use]
    pub fn with(&self, records: impl IntoIterator<Item = Record>) -> Self {
        let (mut state, revision) = (State::clone(&self.0), self.revision().next());
        for record in records {
            state.write(revision, record.key().clone(), Some(record.payload().clone()));
        }
        Self(Arc::new(state))
    }

    /// The snapshot as it would be after a transaction's writes. No store changes, and the conditions are not checked.
    ///
    /// Its revision is made up: the store will give the same number to other writes. `None` if an amendment declines.
    pub fn after(&self, txn: Txn) -> Option<Self> {
        let mut draft = Draft { state: State::clone(&self.0), changes: Vec::new() };
        draft.commit(txn.without_conditions()).ok()?;
        Some(Self(Arc::new(draft.state)))
    }

    /// The last revision that changed the resource, or the one at which the store was opened if that is later.
    pub fn changed_at(&self, resource: &str) -> Revision {
        self.0.changed_at(resource)
    }
}

/// What a [`Snapshot`] shows. A writer changes a clone of it, which readers never see unfinished.
#[derive(Clone)]
pub(crate) struct State {
    pub revision: Revision,
    pub indexed_fields: Arc<[String]>,
    opened_at: Revision,
    collections: OrdMap<CompactString, Arc<Collection>>,
    /// The resources that have had a record with an owner. A search for dependents passes over all others.
    owned_resources: OrdSet<CompactString>,
}

impl State {
    /// The state that a store opens with: these records, one for each key, in any order.
    pub fn new(revision: Revision, mut records: Vec<Record>, indexed_fields: &[String]) -> Self {
        records.sort_unstable_by(|a, b| a.key().cmp(b.key()));
        let collections = (records.chunk_by(|a, b| a.key().resource == b.key().resource))
            .map(|sorted| {
                (sorted[0].key().resource.clone(), Arc::new(Collection::new(sorted, revision, indexed_fields)))
            })
            .collect();
        let mut owned_resources = OrdSet::<CompactString>::new();
        for resource in records.chunk_by(|a, b| a.key().resource == b.key().resource) {
            owned_resources.extend(resource.iter().find(|it| has_owner(it)).map(|it| it.key().resource.clone()));
        }
        Self { revision, indexed_fields: indexed_fields.into(), opened_at: revision, collections, owned_resources }
    }

    pub fn get(&self, key: &Key) -> Option<&Record> {
        self.collections.get(&key.resource)?.get(key.place())
    }

    /// The first record of a resource that comes after a key.
    pub fn first_after(&self, resource: &str, key: Option<&Key>) -> Option<&Record> {
        self.collections.get(resource)?.first_after(key)
    }

    /// Whether a resource has any record.
    pub fn has_any(&self, resource: &str) -> bool {
        self.collections.get(resource).is_some_and(|collection| collection.len() > 0)
    }

    pub fn changed_at(&self, resource: &str) -> Revision {
        self.collections.get(resource).map_or(self.opened_at, |collection| collection.changed_at)
    }

    /// Every record, in key order.
    pub fn records(&self) -> impl Iterator<Item = &Record> {
        self.collections.values().flat_map(|collection| collection.records())
    }

    /// For each resource that has records, the revision of the newest.
    pub fn last_writes(&self) -> impl Iterator<Item = (&str, Revision)> {
        self.collections.iter().filter_map(|(resource, collection)| {
            Some((resource.as_str(), collection.records().map(Record::revision).max()?))
        })
    }

    /// The state with every other resource left out.
    pub fn only(&self, resource: &str) -> Self {
        let collections = self.collections.get(resource).map(|kept| OrdMap::unit(resource.into(), kept.clone()));
        Self { collections: collections.unwrap_or_default(), ..self.clone() }
    }

    /// Puts or deletes a record, and tells what that changed.
    pub fn write(&mut self, revision: Revision, key: Key, payload: Option<Payload>) -> Option<Change> {
        let previous = self.get(&key).cloned();
        if previous.is_none() && payload.is_none() {
            return None;
        }
        let follows = self.changed_at(&key.resource);
        let key = previous.as_ref().map_or_else(|| Arc::new(key), |previous| previous.shared_key().clone());
        let current = payload.map(|payload| Record::sharing(key, revision, payload));
        self.replace(previous.as_ref(), current.as_ref(), revision);
        self.revision = revision;
        Some(Change { revision, previous, current, follows })
    }

    /// Takes back a change, which must be the latest of its resource.
    pub fn undo(&mut self, change: &Change) {
        self.replace(change.current.as_ref(), change.previous.as_ref(), change.follows);
    }

    fn replace(&mut self, old: Option<&Record>, new: Option<&Record>, changed_at: Revision) {
        let Some(record) = new.or(old) else { return };
        let collection = Arc::make_mut(self.collections.entry(record.key().resource.clone()).or_default());
        collection.replace(old, new, &self.indexed_fields);
        collection.changed_at = changed_at;
        if has_owner(record) && !self.owned_resources.contains(&record.key().resource) {
            self.owned_resources.insert(record.key().resource.clone());
        }
    }
}

fn has_owner(record: &Record) -> bool {
    record.is_indexed() && record.owners().next().is_some()
}
