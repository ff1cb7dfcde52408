//! What other objects have to say about one that is waited for: whether it has settled, and why not.

mod obstacle;

use roadstead_kinds::settled::{self, Goal, Standing};
use roadstead_model::Value;
use roadstead_store::{Key, Record, Snapshot};

use crate::{Api, stored};

const CLAIMS: &str = "persistentvolumeclaims";
const CLASSES: &str = "storageclasses.storage.k8s.io";

/// A resource whose changes can settle the object under `key`.
pub fn also_decided_by(key: &Key) -> Option<&'static str> {
    (key.resource == CLAIMS).then_some(CLASSES)
}

impl Api {
    /// How far an object is from a goal, given how far it is by its own status. A claim's StorageClass has a say, and so do
    /// the copies on other clusters.
    pub fn standing(&self, snapshot: &Snapshot, object: &Record, goal: &Goal, own: Standing) -> Standing {
        let own = match own {
            Standing::Pending(missing) if *goal == Goal::Ready && object.key().resource == CLAIMS => {
                self.standing_of_claim(snapshot, object, missing)
            }
            own => own,
        };
        self.with_copies(snapshot, object, goal, own)
    }

    fn standing_of_claim(&self, snapshot: &Snapshot, claim: &Record, missing: String) -> Standing {
        let claim = self.read_lean(claim).unwrap_or_default();
        let Some(name) = settled::class_of_unbound(&claim) else { return Standing::Pending(missing) };
        match snapshot.find(CLASSES, "", name).map(stored::cached) {
            Some(Ok(class)) if settled::awaits_consumer(&claim, class) => Standing::Settled,
            Some(_) => Standing::Pending(missing),
            None => Standing::Pending(format!("{missing}; that StorageClass does not exist")),
        }
    }

    /// A record's object in the version that it is stored in, with its `kind`.
    fn read_lean(&self, record: &Record) -> Option<Value> {
        let mut object = stored::decode_lean(record).ok()?;
        object.set("kind", &self.catalog().stored_as(&record.key().resource)?.form.kind);
        Some(object)
    }
}
