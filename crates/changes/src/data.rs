//! Which deletions take data with them that no manifest can bring back.

use std::collections::HashMap;

use parking_lot::Mutex;
use roadstead_api::CRDS;
use roadstead_kinds::roadstead::cluster::VIRTUAL_CLUSTERS;
use roadstead_model::{Str, effort};
use roadstead_store::{Key, Record, Snapshot};

pub(crate) const CLAIMS: &str = "persistentvolumeclaims";
pub(crate) const NAMESPACES: &str = "namespaces";
pub(crate) const VOLUMES: &str = "persistentvolumes";

const HOLDERS: [&str; 5] = [CRDS, NAMESPACES, CLAIMS, VOLUMES, VIRTUAL_CLUSTERS];

/// How long a chain of owners is followed.
const MAX_DEPTH: usize = 16;

/// The work of looking at one dependent.
const STEPS_PER_DEPENDENT: usize = 64;

pub(crate) struct DataOwners {
    snapshot: Snapshot,
    /// By uid, so that what many objects own is searched once.
    known: Mutex<HashMap<Str, bool>>,
}

impl DataOwners {
    pub fn in_snapshot(snapshot: Snapshot) -> Self {
        Self { snapshot, known: Mutex::default() }
    }

    /// Whether the object holds data, or owns one that does, as a StatefulSet may own its claims.
    pub fn goes_with(&self, key: &Key) -> bool {
        holds_data(key) || self.snapshot.get(key).is_some_and(|owner| self.is_owned_by(&owner, MAX_DEPTH))
    }

    fn is_owned_by(&self, owner: &Record, depth: usize) -> bool {
        // A pod's claims are ephemeral volumes.
        if depth == 0 || owner.key().resource == "pods" {
            return false;
        }
        if let Some(known) = self.known.lock().get(owner.uid()) {
            return *known;
        }

        // This ends a cycle of owners.
        self.known.lock().insert(owner.uid().into(), false);
        let owns_data = self.snapshot.dependents(owner.uid()).filter(|it| !it.is_deleting()).any(|dependent| {
            effort::spend(STEPS_PER_DEPENDENT);
            holds_data(dependent.key()) || self.is_owned_by(&dependent, depth - 1)
        });
        self.known.lock().insert(owner.uid().into(), owns_data);
        owns_data
    }
}

pub(crate) fn holds_data(key: &Key) -> bool {
    HOLDERS.contains(&key.resource.as_str())
}
