//! The objects of one resource in the form that admission uses, exactly as of a write's snapshot.

use std::sync::Arc;

use arc_swap::ArcSwapOption;
use roadstead_api::Result;
use roadstead_api::admission::Request;
use roadstead_kinds::roadstead::propagation::is_members_only;
use roadstead_model::Value;
use roadstead_store::{Record, Revision, Scope, stored};

/// The compiled objects of one resource. Each stored version of an object is compiled once.
pub(super) struct CompiledCache<T> {
    resource: &'static str,
    compile: fn(&Value) -> T,
    latest: ArcSwapOption<CompiledSet<T>>,
}

/// Every object of the resource that is meant for this server, by name.
pub(super) struct CompiledSet<T> {
    changed_at: Revision,
    items: Vec<(Record, Arc<T>)>,
}

impl<T> CompiledCache<T> {
    pub fn new(resource: &'static str, compile: fn(&Value) -> T) -> Self {
        Self { resource, compile, latest: ArcSwapOption::empty() }
    }

    /// Whether any object is stored. One that cannot be read counts, so that the write fails on it.
    pub fn has_any(&self, request: &Request<'_>) -> bool {
        !matches!(self.at(request), Ok(None))
    }

    /// The objects that are in force for a write, unless there are none.
    pub fn at(&self, request: &Request<'_>) -> Result<Option<Arc<CompiledSet<T>>>> {
        let snapshot = request.committed_snapshot();
        let (changed_at, latest) = (snapshot.changed_at(self.resource), self.latest.load());
        if let Some(set) = latest.as_ref().filter(|set| set.changed_at == changed_at) {
            return Ok(set.unless_empty());
        }
        let compile = |record: Record| {
            let known = latest.as_ref().and_then(|set| set.entry(&record.key().name));
            if let Some(entry) = known.filter(|(known, _)| known.revision() == record.revision()) {
                return Ok(Some(entry.clone()));
            }
            let object = stored::decode(&record)?;
            Ok((!is_members_only(self.resource, &object)).then(|| (record, Arc::new((self.compile)(&object)))))
        };
        let records = snapshot.scan(&Scope::resource(self.resource), None);
        let items = records.map(compile).filter_map(Result::transpose).collect::<Result<_>>()?;
        let set = Arc::new(CompiledSet { changed_at, items });
        // A write that waited for a webhook may come with an older snapshot.
        if latest.as_ref().is_none_or(|latest| latest.changed_at < changed_at) {
            self.latest.store(Some(set.clone()));
        }
        Ok(set.unless_empty())
    }
}

impl<T> CompiledSet<T> {
    pub fn iter(&self) -> impl Iterator<Item = &T> {
        self.items.iter().map(|(_, item)| &**item)
    }

    fn entry(&self, name: &str) -> Option<&(Record, Arc<T>)> {
        let position = self.items.binary_search_by(|(record, _)| record.key().name.as_str().cmp(name));
        position.ok().map(|position| &self.items[position])
    }

    fn unless_empty(self: &Arc<Self>) -> Option<Arc<Self>> {
        (!self.items.is_empty()).then(|| self.clone())
    }
}
