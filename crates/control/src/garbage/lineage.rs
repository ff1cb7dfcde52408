//! Following owner references, up and down.

use std::collections::HashSet;

use roadstead_api::DeletionPropagation;
use roadstead_model::{GroupVersion, Value};
use roadstead_store::{Key, Record, stored};

use crate::World;

pub(super) const ORPHAN: &str = "orphan";
pub(super) const FOREGROUND: &str = "foregroundDeletion";

/// Where an owner reference leads.
pub(super) enum OwnerLookup<'a> {
    Found(&'a Record),
    /// The owner does not exist: this resource has no such object where the dependent could have its owner.
    Absent(&'a str),
    /// The reference leads from a cluster-scoped object to a namespaced kind.
    OutOfReach,
    /// The owner's kind is not served from this store, so nothing can be said of the owner.
    UnknownKind,
}

pub(super) fn look_up<'a>(world: &'a World, dependent: &Key, reference: &Value) -> OwnerLookup<'a> {
    let (api_version, kind) = (reference["apiVersion"].str(), reference["kind"].str());
    // All versions of a kind share their objects, and a reference may outlive the version that it names.
    let exact = world.catalog.of_kind(api_version, kind);
    let in_another_version =
        || world.catalog.versions_of_kind(&GroupVersion::parse(api_version)?.group, kind).find(|it| it.served);
    let Some(resource) = exact.filter(|resource| resource.served).or_else(in_another_version).or(exact) else {
        return OwnerLookup::UnknownKind;
    };
    if resource.namespaced && dependent.namespace.is_empty() {
        return OwnerLookup::OutOfReach;
    }
    let namespace = if resource.namespaced { dependent.namespace.as_str() } else { "" };
    match world.snapshot.find(&resource.stored_as, namespace, reference["name"].str()) {
        Some(owner) if reference["uid"] == owner.uid() => OwnerLookup::Found(owner),
        _ if resource.served && resource.allows("delete") => OwnerLookup::Absent(&resource.stored_as),
        _ => OwnerLookup::UnknownKind,
    }
}

/// The propagation policy that an object's finalizers ask for.
pub(super) fn policy_of(object: &Value) -> Option<DeletionPropagation> {
    let policies = [(ORPHAN, DeletionPropagation::Orphan), (FOREGROUND, DeletionPropagation::Foreground)];
    policies.into_iter().find(|(finalizer, _)| object.has_finalizer(finalizer)).map(|(_, policy)| policy)
}

/// The propagation policy that an object's finalizers ask for, if its deletion has begun.
pub(super) fn deletion_of(record: &Record) -> Option<DeletionPropagation> {
    // Most deletions have neither finalizer, which a search shows far sooner than a parse.
    let may_wait = |body: &str| body.contains(FOREGROUND) || body.contains(ORPHAN);
    let is_candidate = record.is_deleting() && str::from_utf8(record.body()).is_ok_and(may_wait);
    is_candidate.then(|| Lineage::of(record).policy)?
}

/// The [digest](Record::digest) of the objects in a deletion that waits.
struct Lineage {
    policy: Option<DeletionPropagation>,
    references: Vec<Value>,
}

impl Lineage {
    fn of(record: &Record) -> &Self {
        record.digest(|record| {
            let object = stored::decode_lean(record).unwrap_or_default();
            Self { policy: policy_of(&object), references: object.owners().to_vec() }
        })
    }
}

/// The owners that cannot finish a deletion with this policy while `dependent` names them.
fn held_by<'a>(world: &'a World, dependent: &Record, policy: DeletionPropagation) -> impl Iterator<Item = &'a Record> {
    let holds =
        move |reference: &&Value| policy == DeletionPropagation::Orphan || reference["blockOwnerDeletion"].is_true();
    Lineage::of(dependent).references.iter().filter(holds).filter_map(move |reference| {
        match look_up(world, dependent.key(), reference) {
            OwnerLookup::Found(owner) if deletion_of(owner) == Some(policy) => Some(owner),
            _ => None,
        }
    })
}

/// The dependents that keep `owner` from finishing a deletion with this policy.
fn holding<'a>(world: &'a World, owner: &'a Record, policy: DeletionPropagation) -> impl Iterator<Item = &'a Record> {
    let dependents = (deletion_of(owner) == Some(policy)).then(|| world.snapshot.dependents(owner.uid()));
    let holding = dependents
        .into_iter()
        .flatten()
        .filter(move |it| held_by(world, it, policy).any(|held| held.uid() == owner.uid()));
    holding.filter_map(|it| world.snapshot.find(&it.key().resource, &it.key().namespace, &it.key().name))
}

/// Whether `owner` still has to wait for a dependent. One that waits for `owner` in turn does not count, which ends a cycle.
pub(super) fn is_held(world: &World, owner: &Record, policy: DeletionPropagation) -> bool {
    let mut above = Above { world, found: HashSet::from([owner.uid()]), unvisited: vec![owner] };
    holding(world, owner, policy)
        .any(|dependent| policy != DeletionPropagation::Foreground || !above.includes(dependent))
}

/// An owner and all that wait for it in a foreground deletion, searched no further than a question needs.
struct Above<'a> {
    world: &'a World,
    found: HashSet<&'a str>,
    unvisited: Vec<&'a Record>,
}

impl<'a> Above<'a> {
    /// Searches up from the owner and down from `dependent` by turns, until they meet or either runs out. A deletion
    /// works at one end of a chain, so one of the two is short.
    fn includes(&mut self, dependent: &'a Record) -> bool {
        let (world, policy) = (self.world, DeletionPropagation::Foreground);
        if self.found.contains(dependent.uid()) {
            return true;
        }
        let mut below = HashSet::from([dependent.uid()]);
        let mut unvisited_below = vec![holding(world, dependent, policy)];
        while let (Some(upper), Some(lower)) = (self.unvisited.last().copied(), unvisited_below.last_mut()) {
            match lower.next() {
                Some(next) if self.found.contains(next.uid()) => return true,
                Some(next) if below.insert(next.uid()) => unvisited_below.push(holding(world, next, policy)),
                Some(_) => {}
                None => drop(unvisited_below.pop()),
            }
            self.unvisited.pop();
            self.unvisited.extend(held_by(world, upper, policy).filter(|it| self.found.insert(it.uid())));
            if self.found.contains(dependent.uid()) {
                return true;
            }
        }
        false
    }
}
