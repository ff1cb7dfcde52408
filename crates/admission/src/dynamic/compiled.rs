//! The objects of one kind in the form that admission uses: the stored ones exactly as of a write's snapshot, and
//! those of static manifests as they were last loaded.

use std::sync::Arc;

use arc_swap::ArcSwapOption;
use roadstead_api::Result;
use roadstead_api::admission::Request;
use roadstead_kinds::roadstead::propagation::is_members_only;
use roadstead_model::Value;
use roadstead_store::{Record, Revision, Scope, stored};

use super::Kind;
use super::manifests::Manifests;

/// Compiled objects, by name.
pub(super) type CompiledSet<T> = Arc<[Arc<T>]>;

/// The compiled objects of one kind. Each version of an object is compiled once.
pub(super) struct CompiledCache<T> {
    kind: &'static Kind,
    compile: Box<dyn Fn(&Value) -> T + Send + Sync>,
    stored: ArcSwapOption<Stored<T>>,
    from_files: ArcSwapOption<(Manifests, CompiledSet<T>)>,
}

/// Every stored object of the kind that is meant for this server.
struct Stored<T> {
    changed_at: Revision,
    /// The record of each item, in the same order.
    records: Vec<Record>,
    items: CompiledSet<T>,
}

impl<T> CompiledCache<T> {
    pub fn new(kind: &'static Kind, compile: impl Fn(&Value) -> T + Send + Sync + 'static) -> Self {
        Self { kind, compile: Box::new(compile), stored: ArcSwapOption::empty(), from_files: ArcSwapOption::empty() }
    }

    /// Whether any object is stored. One that cannot be read counts, so that the write fails on it.
    pub fn has_any(&self, request: &Request<'_>) -> bool {
        !matches!(self.at(request), Ok(None))
    }

    /// The stored objects that are in force for a write, unless there are none.
    pub fn at(&self, request: &Request<'_>) -> Result<Option<CompiledSet<T>>> {
        let (snapshot, resource) = (request.committed_snapshot(), self.kind.stored_as);
        let (changed_at, latest) = (snapshot.changed_at(resource), self.stored.load());
        if let Some(set) = latest.as_ref().filter(|set| set.changed_at == changed_at) {
            return Ok(set.unless_empty());
        }

        let (mut records, mut items) = (Vec::new(), Vec::new());
        for record in snapshot.scan(&Scope::resource(resource), None) {
            if let Some(known) = latest.as_ref().and_then(|set| set.item_of(&record)) {
                items.push(known.clone());
            } else {
                let object = stored::decode(&record)?;
                if is_members_only(resource, &object) {
                    continue;
                }
                items.push(Arc::new((self.compile)(&object)));
            }
            records.push(record);
        }

        let set = Arc::new(Stored { changed_at, records, items: items.into() });
        // A write that waited for a webhook may come with an older snapshot.
        if latest.as_ref().is_none_or(|latest| latest.changed_at < changed_at) {
            self.stored.store(Some(set.clone()));
        }
        Ok(set.unless_empty())
    }

    /// The objects of the kind among these manifests.
    pub fn among(&self, manifests: &Manifests) -> CompiledSet<T> {
        if let Some((known, items)) = self.from_files.load().as_deref()
            && Arc::ptr_eq(known, manifests)
        {
            return items.clone();
        }
        let objects = manifests.iter().filter(|object| object["kind"] == self.kind.name);
        let items: CompiledSet<T> = objects.map(|object| Arc::new((self.compile)(object))).collect();
        self.from_files.store(Some(Arc::new((manifests.clone(), items.clone()))));
        items
    }
}

impl<T> Stored<T> {
    /// What was compiled from this very version of an object.
    fn item_of(&self, record: &Record) -> Option<&Arc<T>> {
        let position = self.records.binary_search_by(|known| known.key().name.cmp(&record.key().name)).ok()?;
        (self.records[position].revision() == record.revision()).then(|| &self.items[position])
    }

    fn unless_empty(&self) -> Option<CompiledSet<T>> {
        (!self.items.is_empty()).then(|| self.items.clone())
    }
}
