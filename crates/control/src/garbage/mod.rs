//! The garbage collector: an object whose owners are gone goes too.
//!
//! Each object looks after itself. As a dependent it drops references or is deleted; as an owner with the `orphan` or
//! `foregroundDeletion` finalizer it lets go once no dependent holds it.

mod lineage;
#[cfg(test)]
mod tests;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use parking_lot::Mutex;
use roadstead_api::{DeleteOptions, DeletionPropagation};
use roadstead_model::time::SignedDuration;
use roadstead_model::{Str, Value};
use roadstead_store::{Event, Key, Record};

use self::lineage::{FOREGROUND, ORPHAN, OwnerLookup, deletion_of, is_held, look_up, policy_of};
use crate::{Controller, Plan, Trigger, World, Write};

const CRDS: &str = "customresourcedefinitions.apiextensions.k8s.io";

/// When to decide again about an owner of an unknown kind, since its CRD may be created during the very decision that
/// finds it unknown.
const SECOND_LOOK: SignedDuration = SignedDuration::from_secs(1);

#[derive(Default)]
pub(crate) struct Collector(Arc<Mutex<CollectorState>>);

/// What the collector remembers, so that its trigger need not parse objects. All of it is empty while nothing is being
/// deleted and every kind is known.
#[derive(Default)]
struct CollectorState {
    /// By uid, the owners that wait for their dependents.
    waiting: HashMap<Str, Key>,
    /// By uid, the owners that were seen to go and are still named. Their kind may go right after them.
    removed: HashMap<Str, Key>,
    /// The objects that name an owner of an unknown kind.
    unresolved: HashSet<Key>,
}

impl CollectorState {
    fn observe(&mut self, world: &World, event: &Event, keys: &mut Vec<Key>) {
        let dependents = |uid| world.snapshot.dependents(uid).map(|dependent| dependent.key().clone());
        for uid in event.previous.iter().flat_map(|previous| previous.owners()) {
            keys.extend(self.waiting.get(uid).cloned());
            if self.removed.contains_key(uid) && dependents(uid).next().is_none() {
                self.removed.remove(uid);
            }
        }
        let successor = |old: &Record| event.current.as_ref().is_some_and(|new| new.uid() == old.uid());
        if let Some(gone) = event.previous.as_ref().filter(|old| !successor(old)) {
            self.waiting.remove(gone.uid());
            let count = keys.len();
            keys.extend(dependents(gone.uid()));
            if keys.len() > count {
                self.removed.insert(gone.uid().into(), gone.key().clone());
            }
        }
        if event.key().resource == CRDS {
            keys.extend(self.unresolved.iter().cloned());
        }

        let Some(current) = &event.current else { return };
        let is_same = |old: &Record| old.uid() == current.uid() && old.owners().eq(current.owners());
        if current.owners().next().is_some() && !event.previous.as_ref().is_some_and(is_same) {
            keys.push(current.key().clone());
        }
        if let Some(policy) = deletion_of(current) {
            self.waiting.insert(current.uid().into(), current.key().clone());
            keys.push(current.key().clone());
            if event.previous.as_ref().and_then(deletion_of) != Some(policy) {
                keys.extend(dependents(current.uid()));
            }
        }
    }

    /// Whether this owner of `dependent` was seen to go, and its resource has gone since.
    fn went_with_its_kind(&self, world: &World, dependent: &Key, uid: &str) -> bool {
        self.removed.get(uid).is_some_and(|owner| {
            let is_in_reach = owner.namespace.is_empty() || owner.namespace == dependent.namespace;
            is_in_reach && world.catalog.stored_as(&owner.resource).is_none()
        })
    }
}

impl Controller for Collector {
    fn triggers(&self) -> Vec<Trigger> {
        let notes = self.0.clone();
        vec![Trigger::mapped(Trigger::ANY, move |world, event, keys| notes.lock().observe(world, event, keys))]
    }

    fn all_keys(&self, world: &World) -> Vec<Key> {
        let (mut keys, mut waiting) = (Vec::new(), HashMap::new());
        for record in world.stored_resources().flat_map(|resource| world.all(&resource.stored_as)) {
            if deletion_of(&record).is_some() {
                waiting.insert(record.uid().into(), record.key().clone());
            } else if record.owners().next().is_none() {
                continue;
            }
            keys.push(record.key().clone());
        }
        let mut notes = self.0.lock();
        notes.waiting = waiting;
        notes.removed.retain(|uid, _| world.snapshot.dependents(uid).next().is_some());
        keys
    }

    fn decide(&self, world: &World, key: &Key) -> Plan {
        let (mut plan, was_unresolved) = (Plan::default(), self.0.lock().unresolved.remove(key));
        let Some(record) = world.snapshot.get(key) else { return plan };
        let mut object = world.read(&record);
        let owners = self.sort_owners(world, &record, &object, &mut plan);
        if owners.has_unknown {
            self.0.lock().unresolved.insert(key.clone());
            if !was_unresolved {
                plan.again_at(world.now + SECOND_LOOK);
            }
        }

        // What is being deleted goes on blocking the owners that wait for it.
        let is_settled = record.is_deleting();
        let kept = if is_settled { owners.unless_orphaning } else { owners.living };
        if kept.is_empty() && !is_settled && !owners.has_orphaning && !object.owners().is_empty() {
            let passes_on = owners.has_waiting && world.snapshot.dependents(record.uid()).next().is_some();
            let propagation = passes_on.then_some(DeletionPropagation::Foreground).or_else(|| policy_of(&object));
            let options = DeleteOptions {
                resource_version: Some(object.resource_version().into()),
                propagation: propagation.or(Some(DeletionPropagation::Background)),
                ..DeleteOptions::default()
            };
            plan.add(Write::delete(&record, options));
        } else if kept.len() < object.owners().len() {
            object.set("metadata.ownerReferences", kept);
            plan.add(Write::metadata(key, &object, "ownerReferences"));
        } else if let Some(policy) = deletion_of(&record).filter(|policy| !is_held(world, &record, *policy)) {
            object.set_finalizer(if policy == DeletionPropagation::Orphan { ORPHAN } else { FOREGROUND }, false);
            plan.add(Write::metadata(key, &object, "finalizers"));
        }
        plan
    }
}

/// An object's owner references, by what has become of the owners.
#[derive(Default)]
struct Owners {
    /// The references to owners that keep the object alive, or might.
    living: Vec<Value>,
    /// All references but those to owners that are orphaning the object.
    unless_orphaning: Vec<Value>,
    has_orphaning: bool,
    has_waiting: bool,
    has_unknown: bool,
}

impl Collector {
    fn sort_owners(&self, world: &World, record: &Record, object: &Value, plan: &mut Plan) -> Owners {
        let (key, mut owners) = (record.key(), Owners::default());
        let mut warn = |reference: &Value, problem| {
            let (kind, name) = (reference["kind"].str(), reference["name"].str());
            plan.warn(object, "OwnerRefInvalidNamespace", format!("the ownerRef to {kind} {name:?} {problem}"));
        };
        for reference in object.owners() {
            let uid = reference["uid"].str();
            let is_living = match look_up(world, key, reference) {
                OwnerLookup::Found(owner) => match deletion_of(owner) {
                    Some(DeletionPropagation::Orphan) => {
                        owners.has_orphaning = true;
                        continue;
                    }
                    policy => {
                        owners.has_waiting |= policy.is_some();
                        policy.is_none()
                    }
                },
                OwnerLookup::Absent(resource) => {
                    let is_there = |namespace: Record| {
                        let namesake = world.snapshot.find(resource, &namespace.key().name, reference["name"].str());
                        namesake.is_some_and(|namesake| namesake.uid() == uid)
                    };
                    let was_removed = self.0.lock().removed.contains_key(uid);
                    if !was_removed && !record.is_deleting() && world.all("namespaces").any(is_there) {
                        warn(reference, "leads to another namespace, so the owner counts as absent");
                    }
                    false
                }
                OwnerLookup::OutOfReach => {
                    warn(reference, "is ignored: a cluster-scoped object cannot have a namespaced owner");
                    true
                }
                OwnerLookup::UnknownKind => {
                    let may_exist = !self.0.lock().went_with_its_kind(world, key, uid);
                    owners.has_unknown |= may_exist;
                    may_exist
                }
            };
            if is_living {
                owners.living.push(reference.clone());
            }
            owners.unless_orphaning.push(reference.clone());
        }
        owners
    }
}
