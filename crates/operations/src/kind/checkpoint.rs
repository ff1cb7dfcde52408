//! `status.checkpoint`: all that the controller needs to take an Operation further, on any replica and after any crash.

use roadstead_api::Target;
use roadstead_model::time::Timestamp;
use roadstead_model::{Str, Value, value};
use roadstead_store::{Key, Record, Revision};

use super::Written;

/// An Operation's checkpoint. The names of its fields are part of the stored format, and whoever may read the Operation
/// sees it.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Checkpoint {
    /// The name of the target's resource in the store.
    pub resource: Str,
    /// The target's uid when the Operation began, or for a migration that of the CRD. Empty if there was none.
    pub uid: Str,
    /// Settle: whether it follows a write of its creator, and so needs no further right.
    pub follows_write: bool,
    /// Settle: the generation that this write began.
    pub generation: Option<i64>,
    /// Settle: the uids of the owners between a deleted target and its furthest dependents.
    pub descendants: Vec<Str>,
    /// Settle: if it follows many objects in place of its target, those that have yet to settle.
    pub awaited: Option<Vec<AwaitedObject>>,
    /// Settle: the field manager as which the `awaited` objects were written.
    pub manager: Option<Str>,
    /// Drain: when the node was first seen cordoned.
    pub cordoned_at: Option<Timestamp>,
    /// Restart: the `restartedAt` that the template had. Rollback: the template's fingerprint. Undo: the target's.
    pub from: Option<Str>,
    /// Restart and Rollback: what is to take the place of `from`. Undo: the `resourceVersion` to put back.
    pub to: Option<Str>,
    /// Restart and Rollback: the fingerprint of the template whose rollout is followed.
    pub applied: Option<Str>,
    /// MigrateStorage: the revision after which a record needs no rewriting. Undo: when it was asked for.
    pub revision: Option<Revision>,
}

/// One of the many objects that a Settle follows.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct AwaitedObject {
    pub key: Key,
    pub uid: Str,
    /// Whether it is to go, rather than to become ready.
    pub is_deleted: bool,
    /// The uids of the owners between a deleted object and its furthest dependents.
    pub descendants: Vec<Str>,
    /// What was written to it. `None` for a deletion, and for a Secret, whose values a fingerprint could give away.
    pub written: Option<Written>,
}

impl AwaitedObject {
    fn of(stored: &Value) -> Self {
        Self {
            key: Key::new(stored["resource"].str(), stored["namespace"].str(), stored["name"].str()),
            uid: stored["uid"].str().into(),
            is_deleted: stored["deleted"].is_true(),
            descendants: stored["descendants"].strs().map(Str::from).collect(),
            written: stored["applied"]
                .as_str()
                .map(|fingerprint| Written { fingerprint: fingerprint.into(), replicas: stored["replicas"].as_int() }),
        }
    }

    fn to_value(&self) -> Value {
        let Key { resource, namespace, name } = &self.key;
        let mut stored = value!({"resource": resource, "namespace": namespace, "name": name, "uid": &self.uid});
        stored.set("deleted", self.is_deleted.then_some(true));
        stored.set("descendants", (!self.descendants.is_empty()).then(|| Value::from_iter(&self.descendants)));
        if let Some(Written { fingerprint, replicas }) = &self.written {
            stored.set("applied", fingerprint);
            stored.set("replicas", *replicas);
        }
        stored
    }

    /// The checkpoint of an Operation that follows this object alone.
    pub fn checkpoint(&self) -> Checkpoint {
        let (resource, uid, descendants) = (self.key.resource.clone(), self.uid.clone(), self.descendants.clone());
        Checkpoint { resource, uid, descendants, follows_write: true, ..Checkpoint::default() }
    }
}

impl Checkpoint {
    /// What every Operation begins with.
    pub fn new(target: &Target, record: Option<&Record>) -> Self {
        let uid = record.map_or("", |record| record.uid()).into();
        Self { resource: target.resource.stored_as.clone(), uid, ..Self::default() }
    }

    pub fn of(operation: &Value) -> Self {
        Self::from_value(operation.at("status.checkpoint"))
    }

    pub fn from_value(stored: &Value) -> Self {
        let text = |field: &str| stored[field].as_str().map(Str::from);
        Self {
            resource: stored["resource"].str().into(),
            uid: stored["uid"].str().into(),
            follows_write: stored["followsWrite"].is_true(),
            generation: stored["generation"].as_int(),
            descendants: stored["descendants"].strs().map(Str::from).collect(),
            awaited: stored["awaited"].as_array().map(|objects| objects.iter().map(AwaitedObject::of).collect()),
            manager: text("manager"),
            cordoned_at: stored["cordonedAt"].time(),
            from: text("from"),
            to: text("to"),
            applied: text("applied"),
            revision: stored["revision"].str().parse().ok(),
        }
    }

    pub fn store_in(&self, operation: &mut Value) {
        operation.set("status.checkpoint", self.to_value());
    }

    pub fn to_value(&self) -> Value {
        let mut stored = value!({"resource": &self.resource, "uid": &self.uid});
        stored.set("followsWrite", self.follows_write.then_some(true));
        stored.set("generation", self.generation);
        stored.set("descendants", (!self.descendants.is_empty()).then(|| Value::from_iter(&self.descendants)));
        stored
            .set("awaited", self.awaited.as_ref().map(|all| Value::from_iter(all.iter().map(AwaitedObject::to_value))));
        stored.set("manager", self.manager.as_ref());
        stored.set("cordonedAt", self.cordoned_at);
        stored.set("from", self.from.as_ref());
        stored.set("to", self.to.as_ref());
        stored.set("applied", self.applied.as_ref());
        stored.set("revision", self.revision.map(|revision| revision.to_string()));
        stored
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stored_checkpoint_is_written_back_as_it_was() {
        for stored in [
            value!({"resource": "nodes", "uid": ""}),
            value!({
                "resource": "deployments.apps", "uid": "u", "followsWrite": true, "generation": 2, "descendants": ["d"],
                "cordonedAt": "2026-01-02T03:04:05Z", "from": "a", "to": "b", "applied": "c", "revision": "17",
            }),
        ] {
            let operation = value!({"status": {"checkpoint": stored}});
            let mut written = Value::Null;
            Checkpoint::of(&operation).store_in(&mut written);
            assert_eq!(written, operation);
        }
    }
}
