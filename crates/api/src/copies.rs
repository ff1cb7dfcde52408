//! What the verbs need from whatever keeps copies of this server's objects on other clusters.

use std::fmt;

use futures_util::future::BoxFuture;
use roadstead_kinds::roadstead::propagation::{CLUSTER_PROPAGATIONS, PROPAGATIONS};
use roadstead_kinds::settled::{Goal, Standing};
use roadstead_model::{Status, Value};
use roadstead_store::{Key, Record, Scope, Snapshot, Txn};

use crate::{Api, Call, Propagation, Result};

/// The bookkeeping that says how far each object's copies are.
pub const PLACEMENTS: &str = "roadstead:placements";

/// Propagation's part in requests. Every replica has it, whichever of them writes the copies.
pub trait Copies: fmt::Debug + Send + Sync {
    /// How far an object is from having settled on all its clusters, given how far it is by its own status.
    fn standing(&self, api: &Api, snapshot: &Snapshot, object: &Record, own: Standing) -> Standing;

    /// Has a say in a create or an update, once its object is valid. It may add to the object's annotations.
    fn stage_write(&self, request: Request<'_>, key: &Key, object: &mut Value, txn: &mut Txn);

    /// What the reply to a committed write waits for, so that its client is not then shown the status from before.
    fn after_write(&self, api: &Api, old: Option<&Record>, new: &Record) -> Option<BoxFuture<'static, ()>>;

    /// Adds to a transaction that marks an object as being deleted, or removes it.
    fn stage_deletion(&self, request: Request<'_>, object: &Record, deletion: Deletion, txn: &mut Txn);

    /// The `status` for the `spec` of a PropagationPlan or an OrphanReview, as `kind` says.
    fn answer<'a>(&'a self, api: &'a Api, call: &'a Call, kind: &'a str, spec: Value) -> BoxFuture<'a, Result<Value>>;
}

/// One try at a write.
#[derive(Clone, Copy)]
pub struct Request<'a> {
    /// The API that is asked.
    pub api: &'a Api,
    /// Who asks. It takes warnings.
    pub call: &'a Call,
    /// The state that the write is based on.
    pub snapshot: &'a Snapshot,
}

/// One step of an object's deletion.
#[derive(Clone, Copy, Debug)]
pub struct Deletion {
    /// What is to become of its dependents. `None` for the update that removes its last finalizer.
    pub propagation: Option<Propagation>,
    /// Whether this transaction removes the object.
    pub is_final: bool,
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
    pub(crate) fn with_copies(&self, snapshot: &Snapshot, object: &Record, goal: &Goal, own: Standing) -> Standing {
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
