//! What the verbs need from whatever keeps copies of this server's objects on other clusters.

use std::fmt;

use futures_util::future::BoxFuture;
use roadstead_kinds::roadstead::propagation::{CLUSTER_PROPAGATIONS, PROPAGATIONS};
use roadstead_kinds::settled::{Goal, Standing};
use roadstead_model::{Status, Value};
use roadstead_store::{Key, Record, Scope, Snapshot, Txn};

use crate::{Api, Call, Result};

/// The bookkeeping that says how far each object's copies are.
pub const PLACEMENTS: &str = "roadstead:placements";

/// Propagation's part in requests. Every replica has it, whichever of them writes the copies.
pub trait Copies: fmt::Debug + Send + Sync {
    /// How far an object is from having settled on all its clusters, given how far it is by its own status.
    fn standing(&self, api: &Api, snapshot: &Snapshot, object: &Record, own: Standing) -> Standing;

    /// Adds to the transaction that removes an object.
    fn stage_removal(&self, api: &Api, snapshot: &Snapshot, object: &Record, txn: &mut Txn);

    /// The `status` for the `spec` of a PropagationPlan.
    fn plan<'a>(&'a self, api: &'a Api, call: &'a Call, spec: Value) -> BoxFuture<'a, Result<Value>>;
}

/// Where the placement of the object under `key` is kept.
pub fn placement_key(key: &Key) -> Key {
    Key::new(PLACEMENTS, &key.namespace, &format!("{}:{}", key.resource, key.name))
}

/// The placements on which it depends whether the object under `key` has settled.
pub fn placements_behind(key: &Key) -> Scope {
    let nearby = Scope::resource(PLACEMENTS).in_namespace(&key.namespace);
    let is_policy = [PROPAGATIONS, CLUSTER_PROPAGATIONS].contains(&key.resource.as_str());
    if is_policy { nearby } else { nearby.named(&placement_key(key).name) }
}

impl Api {
    /// How far an object is from a goal, its copies included, given how far it is by itself.
    pub fn with_copies(&self, snapshot: &Snapshot, object: &Record, goal: &Goal, own: Standing) -> Standing {
        match &self.settings().copies {
            Some(copies) if *goal == Goal::Ready => copies.standing(self, snapshot, object, own),
            _ => own,
        }
    }

    /// Commits a transaction over records that are no objects. A failed condition is a conflict.
    pub async fn keep_books(&self, txn: Txn) -> Result<()> {
        let committed = self.commit(txn).await?;
        committed.map(drop).ok_or_else(|| Status::new(409, "Conflict", "a record has changed in the meantime"))
    }
}
