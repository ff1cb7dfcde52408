//! The bindings, by subject and namespace.
//!
//! No task keeps the index fresh, so it cannot lag. Each reader compares it with the store's snapshot, and the first one to
//! find it behind applies the changes in between.

use std::sync::Arc;

use arc_swap::ArcSwap;
use equivalent::Equivalent;
use futures_util::FutureExt;
use parking_lot::Mutex;
use roadstead_model::{Str, User};
use roadstead_store::{Record, Revision, Scope, Snapshot, Store};

use super::binding::{BindingSubject, ParsedBinding, RoleRef};
use super::{BINDINGS, CLUSTER_BINDINGS, Rbac};

const RESOURCES: [&str; 2] = [CLUSTER_BINDINGS, BINDINGS];

/// The latest index.
#[derive(Default)]
pub(crate) struct BindingIndex {
    latest: ArcSwap<GrantsBySubject>,
    /// Taken only after a binding has changed, so that one reader does the work for all.
    refreshing: Mutex<()>,
}

impl BindingIndex {
    pub fn policy(&self, store: &Store) -> Rbac {
        // The index is read first: a newer index with older roles could show a grant that never existed.
        let read = || Rbac { index: self.latest.load_full(), snapshot: store.snapshot() };
        let policy = read();
        if policy.index.shows(&policy.snapshot) {
            return policy;
        }
        let _turn = self.refreshing.lock();
        let Rbac { mut index, snapshot } = read();
        if !index.shows(&snapshot) {
            index = Arc::new(index.advanced(store, &snapshot).unwrap_or_else(|| GrantsBySubject::new(&snapshot)));
            self.latest.store(index.clone());
        }
        Rbac { index, snapshot }
    }
}

#[derive(Clone, Default)]
pub(super) struct GrantsBySubject {
    /// The revision of the snapshot that the index was made from; 0 if there was none.
    revision: Revision,
    /// The roles that each subject has. Each list is sorted by role.
    grants: imbl::HashMap<SubjectKey<Str>, Arc<Vec<Grant>>>,
}

/// A subject in a namespace, or with an empty one in the whole cluster.
#[derive(Clone, PartialEq, Eq, Hash)]
struct SubjectKey<S> {
    is_group: bool,
    name: S,
    namespace: S,
}

impl SubjectKey<Str> {
    fn new(subject: &BindingSubject, binding: &Record) -> Self {
        Self { is_group: subject.is_group, name: subject.name.clone(), namespace: binding.key().namespace.clone() }
    }
}

impl Equivalent<SubjectKey<Str>> for SubjectKey<&str> {
    fn equivalent(&self, key: &SubjectKey<Str>) -> bool {
        self.is_group == key.is_group && self.name == key.name && self.namespace == key.namespace
    }
}

/// A role that a subject has. However many bindings grant it, a decision looks at it once.
#[derive(Clone)]
pub(super) struct Grant {
    pub role: RoleRef,
    /// The bindings that grant the role, sorted by name.
    bindings: imbl::Vector<Record>,
}

impl Grant {
    pub fn binding(&self) -> &Record {
        self.bindings.front().expect("a grant goes with its last binding")
    }

    fn position(&self, binding: &Record) -> Result<usize, usize> {
        self.bindings.binary_search_by(|other| other.key().name.cmp(&binding.key().name))
    }
}

impl GrantsBySubject {
    pub fn new(snapshot: &Snapshot) -> Self {
        let mut index = Self { revision: snapshot.revision(), ..Self::default() };
        for resource in RESOURCES {
            snapshot.scan(&Scope::resource(resource), None).for_each(|binding| index.add(&binding));
        }
        index
    }

    /// Whether no binding has changed between the index and a later snapshot.
    fn shows(&self, snapshot: &Snapshot) -> bool {
        RESOURCES.iter().all(|resource| snapshot.changed_at(resource) <= self.revision)
    }

    /// The index for a later snapshot, unless the store has forgotten some of the changes that lead there.
    fn advanced(&self, store: &Store, snapshot: &Snapshot) -> Option<Self> {
        let mut next = Self { revision: snapshot.revision(), ..self.clone() };
        for resource in RESOURCES.into_iter().filter(|resource| snapshot.changed_at(resource) > self.revision) {
            let (mut reached, goal) = (self.revision, snapshot.changed_at(resource));
            let mut watch = store.watch(Scope::resource(resource), reached).ok()?;
            while reached < goal {
                for event in watch.next().now_or_never()?.ok()? {
                    reached = event.revision;
                    if reached <= goal {
                        event.previous.iter().for_each(|binding| next.remove(binding));
                        event.current.iter().for_each(|binding| next.add(binding));
                    }
                }
            }
        }
        Some(next)
    }

    fn add(&mut self, binding: &Record) {
        let ParsedBinding { role, subjects } = ParsedBinding::of(binding);
        for subject in subjects {
            let grants = Arc::make_mut(self.grants.entry(SubjectKey::new(subject, binding)).or_default());
            let place = grants.binary_search_by(|grant| grant.role.cmp(role)).unwrap_or_else(|place| {
                grants.reserve_exact(1);
                grants.insert(place, Grant { role: role.clone(), bindings: imbl::Vector::new() });
                place
            });
            if let Err(position) = grants[place].position(binding) {
                grants[place].bindings.insert(position, binding.clone());
            }
        }
    }

    fn remove(&mut self, binding: &Record) {
        let ParsedBinding { role, subjects } = ParsedBinding::of(binding);
        for holder in subjects.iter().map(|subject| SubjectKey::new(subject, binding)) {
            // A binding may name a subject twice, so its grant may have gone already.
            let Some(grants) = self.grants.get_mut(&holder).map(Arc::make_mut) else { continue };
            let Ok(place) = grants.binary_search_by(|grant| grant.role.cmp(role)) else { continue };
            if let Ok(position) = grants[place].position(binding) {
                grants[place].bindings.remove(position);
            }
            if grants[place].bindings.is_empty() {
                grants.remove(place);
            }
            if grants.is_empty() {
                self.grants.remove(&holder);
            }
        }
    }

    /// What a user holds in a namespace: first the cluster's grants, then the namespace's own.
    pub fn grants<'a, 'q>(&'a self, user: &'q User, namespace: &'q str) -> impl Iterator<Item = &'a Grant> {
        let namespaces = [""].into_iter().chain(Some(namespace).filter(|it| !it.is_empty()));
        let holders = namespaces.flat_map(move |namespace| {
            let groups =
                user.groups.iter().map(move |name| SubjectKey { is_group: true, name: name.as_str(), namespace });
            [SubjectKey { is_group: false, name: user.name.as_str(), namespace }].into_iter().chain(groups)
        });
        holders.filter_map(|holder| self.grants.get(&holder)).flat_map(|grants| grants.iter())
    }
}
