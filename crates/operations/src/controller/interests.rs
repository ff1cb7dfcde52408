//! Which changes concern which running Operations.
//!
//! An Operation's interests are registered when its own creation is dispatched, in the order of all other changes, so
//! no change can be missed between a decision and the registration.

use std::collections::{HashMap, HashSet};

use roadstead_control::World;
use roadstead_model::Str;
use roadstead_store::{Event, Key, Record};

use super::procedure_of;
use super::run::target_key;
use crate::kind::{Checkpoint, OPERATIONS, PHASE, acts_in_members};
use crate::wait;

/// Changes that an operation is to be woken for.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Interest {
    Object(Key),
    /// Any object of the resource with this name in the store.
    Resource(Str),
    /// The pods of the node with this name.
    PodsOn(Str),
    /// What names the owner with this uid.
    DependentsOf(Str),
}

#[derive(Default)]
pub(super) struct Interests {
    /// The names of the operations that have each interest.
    holders: HashMap<Interest, HashSet<Str>>,
    by_operation: HashMap<Str, Vec<Interest>>,
}

impl Interests {
    pub fn of_all(world: &World) -> Self {
        let mut all = Self::default();
        world.all(OPERATIONS).filter(is_running).for_each(|operation| all.file(world, &operation));
        all
    }

    pub fn observe(&mut self, world: &World, event: &Event, keys: &mut Vec<Key>) {
        let key = event.key();
        if key.resource == OPERATIONS {
            keys.push(key.clone());
            match event.current.as_ref().filter(|operation| is_running(operation)) {
                Some(operation) if !self.by_operation.contains_key(&key.name) => self.file(world, operation),
                Some(_) => {}
                None => self.forget(&key.name),
            }
        }
        if self.holders.is_empty() {
            return;
        }
        let node = event.record().field("spec.nodeName").map(|node| Interest::PodsOn(node.into()));
        let owners = event.previous.iter().flat_map(|it| it.owners()).map(|uid| Interest::DependentsOf(uid.into()));
        let touched = [Interest::Object(key.clone()), Interest::Resource(key.resource.clone())];
        for interest in touched.into_iter().chain(node).chain(owners) {
            keys.extend(self.holders.get(&interest).into_iter().flatten().map(|name| Key::new(OPERATIONS, "", name)));
        }
    }

    fn file(&mut self, world: &World, record: &Record) {
        let (name, operation) = (&record.key().name, world.read(record));
        // Nothing on the hub concerns an operation in members.
        if acts_in_members(&operation) {
            self.by_operation.insert(name.clone(), Vec::new());
            return;
        }
        let mut interests = procedure_of(&operation).map(|action| action.interests(&operation)).unwrap_or_default();
        let awaited = Checkpoint::of(&operation).awaited.into_iter().flatten().map(|object| object.key);
        for target in awaited.chain([target_key(&operation)]) {
            interests.extend(wait::also_decided_by(world.api(), &target).map(|scope| match &scope.name {
                Some(name) => {
                    Interest::Object(Key::new(&scope.resource, scope.namespace.as_deref().unwrap_or(""), name))
                }
                None => Interest::Resource(scope.resource.clone()),
            }));
            interests.push(Interest::Object(target));
        }
        for interest in &interests {
            self.holders.entry(interest.clone()).or_default().insert(name.clone());
        }
        self.by_operation.insert(name.clone(), interests);
    }

    fn forget(&mut self, name: &str) {
        for interest in self.by_operation.remove(name).unwrap_or_default() {
            if self.holders.get_mut(&interest).is_some_and(|names| names.remove(name) && names.is_empty()) {
                self.holders.remove(&interest);
            }
        }
    }
}

fn is_running(operation: &Record) -> bool {
    operation.field(PHASE) == Some("Running")
}
