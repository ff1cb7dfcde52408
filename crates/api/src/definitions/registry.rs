//! From the stored definitions to the catalog.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use arc_swap::ArcSwap;
use parking_lot::Mutex;
use roadstead_model::Str;
use roadstead_store::{Record, Revision, Scope, Snapshot, Store};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::family::Family;
use super::outline::Outline;
use super::{CONVERSIONS, DEFINITIONS, resources};
use crate::{Catalog, Resource};

/// The catalog, and what it was made from.
pub(crate) struct Registry {
    /// The resources that no definition can change.
    pub fixed: Arc<Catalog>,
    whole: ArcSwap<Catalog>,
    /// The last change to a definition or a Conversion that `whole` has taken in.
    as_of: AtomicU64,
    /// By the definitions' names.
    served: Mutex<BTreeMap<Str, Served>>,
    /// The revision up to which every definition's status has been seen to.
    pub(super) tended: watch::Sender<Revision>,
    store: Store,
    stopping: CancellationToken,
}

struct Served {
    family: Arc<Family>,
    resources: Vec<Arc<Resource>>,
}

impl Registry {
    pub fn new(fixed: Catalog, store: Store, stopping: CancellationToken) -> Self {
        let fixed = Arc::new(fixed);
        let (whole, tended) = (ArcSwap::new(fixed.clone()), watch::Sender::default());
        Self { fixed, whole, as_of: AtomicU64::new(0), served: Mutex::default(), tended, store, stopping }
    }

    /// A catalog that is no older than any snapshot taken before the call.
    pub fn catalog(&self) -> Arc<Catalog> {
        if self.is_behind(&self.store.snapshot()) {
            self.catch_up();
        }
        self.whole.load_full()
    }

    /// The resources of a group that are compiled in, served or not.
    pub(super) fn compiled_in(&self, group: &str) -> impl Iterator<Item = &Arc<Resource>> {
        self.fixed.all().iter().filter(move |resource| resource.name.group == group)
    }

    fn is_behind(&self, snapshot: &Snapshot) -> bool {
        last_change(snapshot).0 > self.as_of.load(Ordering::Acquire)
    }

    /// Only the definitions that have changed are read.
    fn catch_up(&self) {
        let (mut served, snapshot) = (self.served.lock(), self.store.snapshot());
        if !self.is_behind(&snapshot) {
            return;
        }
        let (mut earlier, mut has_changed) = (std::mem::take(&mut *served), false);
        for record in snapshot.scan(&Scope::resource(DEFINITIONS), None) {
            let name = &record.key().name;
            let conversion = snapshot.find(CONVERSIONS, "", name);
            if earlier.get(name).is_some_and(|it| it.family.is_made_from(&record, conversion)) {
                served.extend(earlier.remove_entry(name));
            } else if self.may_serve(&record) {
                let previous = earlier.remove(name).map(|it| it.family);
                let family = Family::new(&record, conversion, previous.as_deref(), &self.store, &self.stopping);
                let resources = resources::of(&family, &self.stopping);
                served.insert(name.clone(), Served { family, resources });
                has_changed = true;
            }
        }
        if has_changed || !earlier.is_empty() {
            self.whole.store(Arc::new(self.fixed.with(served.values().flat_map(|it| &it.resources))));
        }
        self.as_of.store(last_change(&snapshot).0, Ordering::Release);
        earlier.values().for_each(|gone| gone.family.term.end(last_change(&snapshot)));
    }

    /// Anyone who may write a definition's status can call it established, so that alone must not let it shadow a resource.
    fn may_serve(&self, record: &Record) -> bool {
        let definition = Outline::of(record);
        let names = definition.at("spec.names");
        let shadows = |it: &Arc<Resource>| names["plural"] == *it.name.resource || names["kind"] == *it.form.kind;
        definition.condition_holds("Established")
            && !definition.versions().is_empty()
            && !self.compiled_in(definition.group()).any(shadows)
    }
}

fn last_change(snapshot: &Snapshot) -> Revision {
    snapshot.changed_at(DEFINITIONS).max(snapshot.changed_at(CONVERSIONS))
}
