//! What a controller may look at.

use std::any::Any;
use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use roadstead_access::authz::Attributes;
use roadstead_api::{Api, Catalog};
use roadstead_model::time::Timestamp;
use roadstead_model::{Selector, Status, User, Value};
use roadstead_store::{Key, Record, Scope, Snapshot, stored};
use tokio::sync::watch;

use super::index::{IndexCache, IndexName, Indexer, RecordIndex};
use super::pool::ComputePool;
use crate::ManagedElsewhere;

/// What the controllers of one term have in common.
#[derive(Default)]
pub(crate) struct ControllerContext {
    pub(super) root_ca: watch::Sender<String>,
    pub(super) managed_elsewhere: Option<Arc<dyn ManagedElsewhere>>,
    pub(super) pool: ComputePool,
    pub(super) indexes: IndexCache,
    /// What the last decision about a key has left for the next.
    pub(super) memos: Mutex<HashMap<Key, Box<dyn Any + Send>>>,
}

/// One moment of the cluster. Resources go by their names in the store, such as `pods` or `deployments.apps`.
pub struct World {
    /// Every object, as of one revision.
    pub snapshot: Snapshot,
    /// The resources that exist.
    pub catalog: Arc<Catalog>,
    /// The time.
    pub now: Timestamp,
    /// Why the last plan for this key failed, if it did.
    pub last_failure: Option<Status>,
    shared: Arc<ControllerContext>,
    /// The indexes that have been brought to this snapshot.
    indexes: Mutex<Vec<(IndexName, RecordIndex)>>,
    pub(crate) api: Api,
    /// Why a record could not be read, if that has happened.
    pub(super) unreadable: OnceLock<Status>,
}

impl World {
    pub(super) fn now(api: &Api, shared: &Arc<ControllerContext>) -> Self {
        let (snapshot, catalog) = (api.store().snapshot(), api.catalog());
        Self {
            snapshot,
            catalog,
            now: api.now(),
            last_failure: None,
            shared: shared.clone(),
            indexes: Mutex::default(),
            api: api.clone(),
            unreadable: OnceLock::new(),
        }
    }

    /// The state of a handle that [stages](Api::stage) its writes. Nothing that is derived from it is kept.
    pub(crate) fn staged(api: &Api) -> Self {
        Self { snapshot: api.snapshot(), ..Self::now(api, &Arc::default()) }
    }

    /// A record's object, in the version that it is stored in. Parsing is the costly step: a record's key, labels,
    /// selectable fields, owners and [digest](Record::digest) are there without it.
    pub fn read(&self, record: &Record) -> Value {
        let mut object = stored::decode(record).unwrap_or_else(|error| {
            self.unreadable.get_or_init(|| error);
            Value::Null
        });
        if let Some(resource) = self.catalog.stored_as(&record.key().resource) {
            object.set("kind", &resource.form.kind);
            resource.upgrade(&mut object);
        }
        object
    }

    /// Fails if [`read`](Self::read) has had to give an empty object for a record. A plan that was decided from it must
    /// be dropped.
    pub(super) fn require_readable(&self) -> Result<(), Status> {
        match self.unreadable.get() {
            Some(failure) => Err(failure.clone()),
            None => Ok(()),
        }
    }

    /// The object under a key.
    pub fn get(&self, key: &Key) -> Option<Value> {
        self.find(&key.resource, &key.namespace, &key.name)
    }

    /// The object under a key that is given by its parts.
    pub fn find(&self, resource: &str, namespace: &str, name: &str) -> Option<Value> {
        self.snapshot.find(resource, namespace, name).map(|record| self.read(record))
    }

    /// The resources that have objects, whether or not they are served.
    pub fn stored_resources(&self) -> impl Iterator<Item = &Arc<roadstead_api::Resource>> {
        self.snapshot.resources().filter_map(|(name, _)| self.catalog.stored_as(name))
    }

    /// Every record of a resource.
    pub fn all(&self, resource: &str) -> impl Iterator<Item = Record> + use<> {
        self.snapshot.scan(&Scope::resource(resource), None)
    }

    /// The records of a resource in one namespace.
    pub fn within(&self, resource: &str, namespace: &str) -> impl Iterator<Item = Record> + use<> {
        self.snapshot.scan(&Scope::resource(resource).in_namespace(namespace), None)
    }

    /// The records of a resource in one namespace that a selector chooses.
    pub fn selected(&self, resource: &str, namespace: &str, selector: &Selector) -> impl Iterator<Item = Record> {
        let scope = Scope::resource(resource).in_namespace(namespace);
        let by_label = selector.equalities().map(|(key, value)| scope.clone().with_label(key, value));
        let mut scopes: Vec<_> = by_label.collect();
        if scopes.len() > 1 {
            // A label may be on every object. Walking all in step finds the rarest, at the cost of that one.
            let mut scans: Vec<_> = scopes.iter().map(|scope| self.snapshot.scan(scope, None)).collect();
            let rarest = std::iter::repeat(()).find_map(|()| scans.iter_mut().position(|scan| scan.next().is_none()));
            scopes.swap(0, rarest.unwrap_or(0));
        }
        let candidates = self.snapshot.scan(scopes.first().unwrap_or(&scope), None);
        candidates.filter(|record| selector.matches_by(|key| record.label(key)))
    }

    /// The records of a resource as an indexer files them.
    pub(crate) fn index(&self, resource: &'static str, indexer: &'static Indexer) -> RecordIndex {
        let (name, mut known) = ((resource, indexer.name), self.indexes.lock());
        if let Some((_, index)) = known.iter().find(|(known, _)| *known == name) {
            return index.clone();
        }
        let index = self.shared.indexes.at(&self.snapshot, resource, indexer);
        known.push((name, index.clone()));
        index
    }

    /// Takes what an earlier decision about this key has [remembered](Self::remember).
    pub(crate) fn recall<T: Any>(&self, key: &Key) -> Option<T> {
        let memo = self.shared.memos.lock().remove(key)?;
        memo.downcast().ok().map(|memo| *memo)
    }

    /// Leaves something for the next decision about this key. It may spare that decision work, but never change its plan.
    pub(crate) fn remember(&self, key: &Key, memo: impl Any + Send) {
        self.shared.memos.lock().insert(key.clone(), Box::new(memo));
    }

    /// Drops what was remembered for a key.
    pub(crate) fn forget(&self, key: &Key) {
        self.recall::<()>(key);
    }

    /// The records of a resource that name this object among their owners.
    pub fn owned_by(&self, owner: &Value, resource: &str) -> impl Iterator<Item = Record> {
        let is_wanted = move |key: &Key| key.resource == resource && key.namespace == owner.namespace();
        self.snapshot.dependents(owner.uid()).filter(move |record| is_wanted(record.key()))
    }

    /// A token for a ServiceAccount that holds once the Secret of this name has it.
    pub fn secret_token(&self, account: &Value, secret: &str) -> Result<String, Status> {
        self.api.authenticator().issuer().secret_token(account, secret)
    }

    /// Succeeds if the user may do this.
    pub fn authorize(&self, user: &User, asked: &Attributes<'_>) -> Result<(), Status> {
        self.api.authorize(user, asked)
    }

    /// Whether new objects can be created in this namespace.
    pub fn is_open(&self, namespace: &str) -> bool {
        self.snapshot.find("namespaces", "", namespace).is_some_and(|record| !record.is_deleting())
    }

    /// The API, for questions that it answers from the world's snapshot. Writes belong in the [`Plan`](crate::Plan).
    pub fn api(&self) -> &Api {
        &self.api
    }

    /// Whether the cluster is a copy of another, whose objects were made by other controllers than these.
    pub(crate) fn is_imported(&self) -> bool {
        self.api.outbound().is_imported()
    }

    /// Whether the workload under this key is to run somewhere else.
    pub fn is_managed_elsewhere(&self, key: &Key) -> bool {
        let Some(elsewhere) = &self.shared.managed_elsewhere else { return false };
        self.snapshot.get(key).is_some_and(|workload| elsewhere.claims(&self.api, &self.snapshot, &workload))
    }
}
