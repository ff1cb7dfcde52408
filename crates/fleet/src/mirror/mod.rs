//! One resource of every member, in a store in memory, which brings snapshots, history and watches with it.

pub(crate) mod entry;
mod partition;
mod reflector;
pub(crate) mod source;
mod sync_status;
#[cfg(test)]
mod tests;
pub(crate) mod versions;
pub(crate) mod views;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Weak};
use std::time::Duration;

use futures_util::FutureExt;
use parking_lot::Mutex;
use roadstead_api::Result;
use roadstead_model::{GroupVersion, Status, Str, Value};
use roadstead_store::{Envelope, Key, Options, Payload, Record, Revision, Scan, Scope, Store, Txn};
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::Instant;
use tokio_util::sync::DropGuard;

use self::entry::{Encoder, Mirrored, RESOURCE};
use self::sync_status::SyncStatus;
pub(crate) use self::sync_status::{Knowledge, SyncState};
use self::views::Views;
use crate::last_seen::Unsaved;
use crate::names::CLUSTER_LABEL;
use crate::tenure::Tenure;
use crate::tenure::counter::Counter;
use crate::{ApiResource, Fleet};

/// How long a mirror outlives its last use.
pub(crate) const IDLE: Duration = Duration::from_secs(10 * 60);
/// How many selectable fields of a custom resource are kept. One CRD may declare eight, and members may differ.
const MAX_FIELDS: usize = 32;

/// The mirrors that exist.
#[derive(Default)]
pub(crate) struct Mirrors {
    open: Mutex<HashMap<(GroupVersion, Str), Open>>,
    /// The size of the whole objects in all of them.
    bytes: Arc<AtomicUsize>,
}

struct Open {
    mirror: Arc<Mirror>,
    guards: Weak<()>,
    used: Instant,
    _following: DropGuard,
}

/// A reference that keeps a mirror from being dropped as idle.
#[derive(Clone)]
pub(crate) struct MirrorGuard {
    mirror: Arc<Mirror>,
    _held: Arc<()>,
}

/// The cache of one resource in one version, across all members.
pub(crate) struct Mirror {
    pub api_resource: ApiResource,
    pub store: Store,
    pub counter: Arc<Counter>,
    pub views: Views,
    pub unsaved: Unsaved,
    /// The version at which it was made. Earlier ones get 410.
    first: Revision,
    sync_statuses: watch::Sender<BTreeMap<Str, SyncStatus>>,
    /// The selectable fields of a custom resource that have been asked for. The list only grows.
    fields: watch::Sender<Vec<Str>>,
    /// The clusters from which a reader was given objects without their bodies.
    missing_bodies: watch::Sender<HashSet<Str>>,
    /// The version's entry in its CustomResourceDefinition, and when that was read.
    pub crd: tokio::sync::Mutex<Option<(Instant, Value)>>,
    thin: AtomicUsize,
    bytes: AtomicUsize,
    all_bytes: Arc<AtomicUsize>,
}

impl std::ops::Deref for MirrorGuard {
    type Target = Mirror;

    fn deref(&self) -> &Mirror {
        &self.mirror
    }
}

impl Tenure {
    /// The mirror of a resource, which starts now if there is none.
    pub fn mirror(&self, fleet: &Fleet, api_resource: &ApiResource) -> MirrorGuard {
        let place = (api_resource.version.clone(), api_resource.plural.clone());
        let mut open = self.mirrors.open.lock();
        // A CRD can be replaced by one with the same plural.
        if open.get(&place).is_some_and(|it| {
            (&it.mirror.api_resource.kind, it.mirror.api_resource.namespaced)
                != (&api_resource.kind, api_resource.namespaced)
                && it.guards.strong_count() == 0
        }) {
            open.remove(&place);
        }
        let entry = open.entry(place).or_insert_with(|| {
            let mirror = Arc::new(Mirror::new(api_resource, self.counter.clone(), self.mirrors.bytes.clone()));
            let stop = self.ended.child_token();
            tokio::spawn(stop.clone().run_until_cancelled_owned(follow(fleet.clone(), mirror.clone())));
            Open { mirror, guards: Weak::new(), used: Instant::now(), _following: stop.drop_guard() }
        });
        let held = entry.guards.upgrade().unwrap_or_default();
        entry.guards = Arc::downgrade(&held);
        entry.used = Instant::now();
        MirrorGuard { mirror: entry.mirror.clone(), _held: held }
    }
}

impl Mirrors {
    /// The mirror of a resource, if there is one.
    pub fn find(&self, api_resource: &ApiResource) -> Option<Arc<Mirror>> {
        self.open.lock().get(&(api_resource.version.clone(), api_resource.plural.clone())).map(|it| it.mirror.clone())
    }

    pub fn all(&self) -> Vec<Arc<Mirror>> {
        self.open.lock().values().map(|it| it.mirror.clone()).collect()
    }

    /// Drops the mirrors that have not been used for a while, unless their objects could not be loaded again.
    pub fn drop_idle(&self) {
        self.open.lock().retain(|_, open| {
            if open.guards.strong_count() > 0 {
                open.used = Instant::now();
            }
            open.used.elapsed() < IDLE || open.mirror.is_irreplaceable()
        });
    }
}

/// Keeps one reflector for each member.
async fn follow(fleet: Fleet, mirror: Arc<Mirror>) {
    let mut changes = fleet.changes();
    let mut reflectors = JoinSet::new();
    let mut followed = HashMap::new();
    loop {
        for name in changes.borrow_and_update().keys() {
            if !followed.contains_key(name) {
                followed.insert(
                    name.clone(),
                    reflectors.spawn(reflector::run(fleet.clone(), mirror.clone(), name.clone())),
                );
            }
        }
        tokio::select! {
            _ = changes.changed() => {}
            Some(ended) = reflectors.join_next_with_id() => {
                let id = ended.map_or_else(|failure| failure.id(), |(id, ())| id);
                followed.retain(|_, reflector| reflector.id() != id);
            }
        }
    }
}

impl Mirror {
    fn new(api_resource: &ApiResource, counter: Arc<Counter>, all_bytes: Arc<AtomicUsize>) -> Self {
        let numbering = counter.clone();
        let store = Store::in_memory_numbered(move || numbering.next(), Options::default());
        Self {
            api_resource: api_resource.clone(),
            first: store.revision(),
            store,
            counter,
            views: Default::default(),
            unsaved: Default::default(),
            sync_statuses: Default::default(),
            fields: Default::default(),
            missing_bodies: Default::default(),
            crd: Default::default(),
            thin: 0.into(),
            bytes: 0.into(),
            all_bytes,
        }
    }

    /// Where a cluster's records are.
    pub fn scope_of(cluster: &str) -> Scope {
        Scope::resource(RESOURCE).with_label(CLUSTER_LABEL, cluster)
    }

    fn records_of(&self, cluster: &str) -> Scan {
        self.store.snapshot().scan(&Self::scope_of(cluster), None)
    }

    /// The encoder of its records, with the custom fields that are kept so far.
    pub fn encoder(&self) -> Encoder {
        Encoder::new(&self.api_resource, self.fields.borrow().clone())
    }

    /// Has a selectable field of a custom resource kept in each record, so that a thin one can be selected by it. The
    /// members are listed again if it is new.
    pub fn keep_field(&self, field: &str) -> Result<()> {
        let mut outcome = Ok(());
        self.fields.send_if_modified(|fields| {
            if fields.iter().any(|kept| kept == field) {
                return false;
            }
            if fields.len() >= MAX_FIELDS {
                outcome = Err(Status::bad_request(format_args!("no more than {MAX_FIELDS} fields can be selected on")));
                return false;
            }
            fields.push(field.into());
            true
        });
        outcome
    }

    pub fn keeps_field(&self, field: &str) -> bool {
        self.fields.borrow().iter().any(|kept| kept == field)
    }

    /// Whether any record holds only metadata.
    pub fn has_thin(&self) -> bool {
        self.thin.load(Ordering::Relaxed) > 0
    }

    /// Has a cluster's thin records announced again once it answers, so that watchers get their bodies.
    pub fn request_resend(&self, cluster: &str) {
        self.missing_bodies.send_if_modified(|clusters| clusters.insert(cluster.into()));
    }

    /// Moves on to a new version, at which no object changes.
    pub async fn tick(&self) -> Revision {
        self.counter.room().await;
        self.commit(Key::new("tick", "", ""), Some(Envelope::default().encode()))
    }

    /// Makes one change, with a revision of its own: a watch can then resume after any event.
    fn write(&self, key: Key, old: Option<&Record>, new: Option<&Record>) {
        let thin = |record: Option<&Record>| usize::from(record.is_some_and(Mirrored::is_thin));
        let bytes = |record: Option<&Record>| record.filter(|it| !it.is_thin()).map_or(0, |it| it.body().len());
        // Adding a difference that has wrapped subtracts.
        self.thin.fetch_add(thin(new).wrapping_sub(thin(old)), Ordering::Relaxed);
        for total in [&self.bytes, &*self.all_bytes] {
            total.fetch_add(bytes(new).wrapping_sub(bytes(old)), Ordering::Relaxed);
        }
        self.commit(key, new.map(|record| record.payload().clone()));
    }

    /// Commits one change without yielding, so that a reflector that is stopped leaves none half made.
    fn commit(&self, key: Key, payload: Option<Payload>) -> Revision {
        let mut txn = Txn::new();
        match payload {
            Some(payload) => txn.put(key, payload),
            None => txn.delete(key),
        };
        let outcome = tokio::task::coop::unconstrained(self.store.commit(txn)).now_or_never();
        outcome.and_then(Result::ok).expect("the store is in memory and open, and the transaction has no condition")
    }
}

impl Drop for Mirror {
    fn drop(&mut self) {
        self.all_bytes.fetch_sub(*self.bytes.get_mut(), Ordering::Relaxed);
    }
}
