//! Keeps the catalog up to date with the stored CRDs.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use arc_swap::ArcSwap;
use parking_lot::Mutex;
use roadstead_model::Str;
use roadstead_store::{Record, Revision, Snapshot, Table};

use super::{Catalog, Resource, from_crd};
use crate::crd::{CONVERSIONS, CRDS, CrdOutline, CrdSurroundings, ServedCrd};

/// The catalog, and what it was made from.
pub(crate) struct CatalogRegistry {
    /// The resources that no CRD can change.
    compiled: Arc<Catalog>,
    whole: ArcSwap<Catalog>,
    /// The revision of the last change to a CRD or a Conversion that `whole` reflects.
    as_of: AtomicU64,
    served: Mutex<KnownCrds>,
    surroundings: CrdSurroundings,
}

#[derive(Default)]
struct KnownCrds {
    /// The stored CRDs and Conversions as of the last update, with which the next one compares the store.
    seen: [Table; 2],
    /// The served CRDs, by name.
    crds: BTreeMap<Str, Arc<ServedCrd>>,
}

/// The catalog of a staged state.
pub(crate) struct StagedCatalog {
    catalog: Arc<Catalog>,
    /// The CRDs and Conversions that it was made from.
    seen: [Table; 2],
}

impl CatalogRegistry {
    pub fn new(compiled: Arc<Catalog>, surroundings: CrdSurroundings) -> Self {
        let whole = ArcSwap::new(compiled.clone());
        Self { compiled, whole, as_of: AtomicU64::new(0), served: Mutex::default(), surroundings }
    }

    pub fn compiled(&self) -> &Catalog {
        &self.compiled
    }

    /// A catalog that is no older than any snapshot taken before the call.
    pub fn current(&self) -> Arc<Catalog> {
        if self.is_behind(&self.surroundings.store.snapshot()) {
            self.catch_up();
        }
        self.whole.load_full()
    }

    fn is_behind(&self, snapshot: &Snapshot) -> bool {
        last_change(snapshot).0 > self.as_of.load(Ordering::Acquire)
    }

    /// Brings the catalog up to date with the store, reading only the CRDs that have changed.
    fn catch_up(&self) {
        let (mut served, snapshot) = (self.served.lock(), self.surroundings.store.snapshot());
        if !self.is_behind(&snapshot) {
            return;
        }
        let tables = [CRDS, CONVERSIONS].map(|resource| snapshot.table(resource));
        let names = changed_names(&tables, &served.seen);
        served.seen = tables;

        let (mut changes, mut gone) = (Vec::new(), Vec::new());
        for name in names {
            let previous = served.crds.remove(&name);
            if let Some(record) = snapshot.find(CRDS, "", &name).filter(|record| self.may_serve(record)) {
                let conversion = snapshot.find(CONVERSIONS, "", &name);
                let crd = ServedCrd::new(record, conversion, previous.as_deref(), &self.surroundings);
                changes.push((name.clone(), from_crd::resources(&crd)));
                served.crds.insert(name, crd);
            } else if let Some(previous) = previous {
                changes.push((name, Vec::new()));
                gone.push(previous);
            }
        }
        if !changes.is_empty() {
            self.whole.store(Arc::new(self.whole.load().with(changes)));
        }
        self.as_of.store(last_change(&snapshot).0, Ordering::Release);
        gone.iter().for_each(|crd| crd.epoch.end(last_change(&snapshot)));
    }

    /// The catalog of exactly this snapshot, which may have staged writes. `last` keeps it for the next call.
    pub fn of_staged(&self, snapshot: &Snapshot, last: &mut Option<StagedCatalog>) -> Arc<Catalog> {
        let staged = last.get_or_insert_with(|| {
            self.current();
            let served = self.served.lock();
            StagedCatalog { catalog: self.whole.load_full(), seen: served.seen.clone() }
        });
        let tables = [CRDS, CONVERSIONS].map(|resource| snapshot.table(resource));
        if tables.iter().zip(&staged.seen).all(|(table, seen)| table.is(seen)) {
            return staged.catalog.clone();
        }

        // The served CRD is not given as the predecessor, since that would end its watches.
        let resources = |name: Str| {
            let record = snapshot.find(CRDS, "", &name).filter(|record| self.may_serve(record));
            let conversion = snapshot.find(CONVERSIONS, "", &name);
            let crd = record.map(|record| ServedCrd::new(record, conversion, None, &self.surroundings));
            (name, crd.as_ref().map(from_crd::resources).unwrap_or_default())
        };
        staged.catalog = Arc::new(staged.catalog.with(changed_names(&tables, &staged.seen).into_iter().map(resources)));
        staged.seen = tables;
        staged.catalog.clone()
    }

    /// Whether a CRD is established, has a version, and shares neither plural nor kind with a compiled-in resource of
    /// its group. Anyone who may write a CRD's status can call it established, so that alone is not enough.
    fn may_serve(&self, record: &Record) -> bool {
        let crd = CrdOutline::of(record);
        let names = crd.at("spec.names");
        let shadows = |it: &Arc<Resource>| names["plural"] == *it.name.resource || names["kind"] == *it.form.kind;
        crd.condition_holds("Established")
            && !crd.versions().is_empty()
            && !self.compiled.in_group(crd.group()).any(shadows)
    }
}

/// The names of the CRDs that differ, or whose Conversions do.
fn changed_names(tables: &[Table; 2], seen: &[Table; 2]) -> BTreeSet<Str> {
    let differences = tables.iter().zip(seen).flat_map(|(table, seen)| table.changes_since(seen));
    differences.filter_map(|(old, new)| Some(new.or(old)?.key().name.clone())).collect()
}

fn last_change(snapshot: &Snapshot) -> Revision {
    snapshot.changed_at(CRDS).max(snapshot.changed_at(CONVERSIONS))
}
