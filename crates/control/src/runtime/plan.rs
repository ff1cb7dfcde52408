//! What a controller decides: writes, as data.

use std::pin::Pin;
use std::sync::Arc;

use roadstead_admission::quota::Recount;
use roadstead_api::in_process::RewriteVerb;
pub use roadstead_api::in_process::WriteVerb;
use roadstead_api::{Call, DeleteOptions, Patch};
use roadstead_model::time::Timestamp;
use roadstead_model::{Status, Str, Value};
use roadstead_store::{Key, Record};

use super::events::{NewEvent, WriteEvent};

/// Writes in stages. Those of one stage are made together; the next stage starts when all have succeeded. After a failure
/// the key is decided again, with growing pauses.
#[derive(Debug, Default)]
pub struct Plan {
    pub(super) stages: Vec<Vec<Write>>,
    pub(super) events: Vec<NewEvent>,
    pub(super) again_at: Option<Timestamp>,
    pub(super) carries_on: bool,
    pub(super) task: Option<Task>,
}

/// Work that a decision cannot plan, because it depends on more than a snapshot. It must be safe to repeat.
pub struct Task(pub(super) Pin<Box<dyn Future<Output = Result<(), Status>> + Send>>);

impl Task {
    /// A task that does this work.
    pub fn new(work: impl Future<Output = Result<(), Status>> + Send + 'static) -> Self {
        Self(Box::pin(work))
    }
}

impl std::fmt::Debug for Task {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str("Task")
    }
}

impl Plan {
    /// Adds a write to the present stage.
    pub fn add(&mut self, write: Write) {
        match self.stages.last_mut() {
            Some(stage) => stage.push(write),
            None => self.stages.push(vec![write]),
        }
    }

    /// Starts a new stage.
    pub fn then(&mut self) -> &mut Self {
        self.stages.push(Vec::new());
        self
    }

    /// Runs a task once all stages have succeeded. If it fails, the key is decided again as after a failed write.
    pub fn finish_with(&mut self, task: Task) {
        self.task = Some(task);
    }

    /// Has every write of a stage tried, even after one has failed.
    pub fn carry_on_after_failures(&mut self) {
        self.carries_on = true;
    }

    /// Writes `object`'s status, if it differs from that of `old`.
    pub fn set_status(&mut self, resource: &str, old: &Value, object: Value) {
        if object["status"] != old["status"] {
            self.add(Write::update(resource, object).through("status"));
        }
    }

    /// Asks for another look at this time, even if nothing changes. The earliest such time counts.
    pub fn again_at(&mut self, time: Timestamp) {
        self.again_at = Some(self.again_at.map_or(time, |other| other.min(time)));
    }

    /// Records an Event of type `Normal`.
    pub fn note(&mut self, about: &Value, reason: &'static str, message: impl Into<String>) {
        self.events.push(NewEvent::new(about, false, reason, message.into()));
    }

    /// Records an Event of type `Warning`.
    pub fn warn(&mut self, about: &Value, reason: &'static str, message: impl Into<String>) {
        self.events.push(NewEvent::new(about, true, reason, message.into()));
    }

    /// The writes, in order.
    pub fn writes(&self) -> impl Iterator<Item = &Write> {
        self.stages.iter().flatten()
    }

    #[cfg(test)]
    pub(crate) fn into_writes(self) -> impl Iterator<Item = Write> {
        self.stages.into_iter().flatten()
    }
}

impl Extend<Write> for Plan {
    fn extend<I: IntoIterator<Item = Write>>(&mut self, writes: I) {
        writes.into_iter().for_each(|write| self.add(write));
    }
}

impl FromIterator<Write> for Plan {
    fn from_iter<I: IntoIterator<Item = Write>>(writes: I) -> Self {
        Self { stages: vec![writes.into_iter().collect()], ..Self::default() }
    }
}

/// A user for whom a controller makes a write.
pub trait Caller: std::fmt::Debug + Send + Sync {
    /// The call to submit for this write.
    fn call(&self, verb: &WriteVerb) -> Call;
}

/// One request to the API.
#[derive(Debug)]
pub struct Write {
    /// The object; for a create by `generateName`, the name is empty.
    pub key: Key,
    /// The subresource, or `""`.
    pub subresource: Str,
    /// What is done to the object. A delete or a rewrite does not fail if the object is gone.
    pub verb: WriteVerb,
    /// The field manager of an apply.
    pub(super) manager: Option<&'static str>,
    pub(super) announcement: Option<Box<WriteEvent>>,
    pub(super) caller: Option<Arc<dyn Caller>>,
}

impl Write {
    fn new(key: Key, verb: WriteVerb) -> Self {
        Self { key, subresource: Str::default(), verb, manager: None, announcement: None, caller: None }
    }

    /// Creates an object, or [`through`](Self::through) a subresource posts a binding or an eviction.
    pub fn create(resource: &str, object: Value) -> Self {
        Self::new(Key::new(resource, object.namespace(), object.name()), WriteVerb::Create(object))
    }

    /// Replaces an object. If it has a `resourceVersion`, only if nothing has changed it since.
    pub fn update(resource: &str, object: Value) -> Self {
        Self::new(Key::new(resource, object.namespace(), object.name()), WriteVerb::Update(object))
    }

    /// Patches an object.
    pub fn patch(key: Key, kind: Patch, patch: Value) -> Self {
        Self::new(key, WriteVerb::Patch(kind, patch))
    }

    /// Forces `fields` on an object by server-side apply, if nothing has changed it since it was read.
    pub(crate) fn apply(resource: &str, object: &Value, manager: &'static str, mut fields: Value) -> Self {
        for path in ["metadata.name", "metadata.namespace", "metadata.resourceVersion"] {
            fields.copy_from(object, path);
        }

        let key = Key::new(resource, object.namespace(), object.name());
        Self { manager: Some(manager), ..Self::patch(key, Patch::Apply { force: true }, fields) }
    }

    /// Stores one field of `object`'s metadata, if nothing has changed the object since it was read. Unlike an update, this
    /// works whatever version it was read in.
    pub fn metadata(key: &Key, object: &Value, field: &str) -> Self {
        let mut patch = Value::Null;
        patch.copy_from(object, "metadata.resourceVersion");
        patch.entry("metadata").make_object().insert(field, object["metadata"][field].clone());
        Self::patch(key.clone(), Patch::Merge, patch)
    }

    /// Deletes this very object, and not a later one of the same name.
    pub fn delete(record: &Record, options: DeleteOptions) -> Self {
        Self::new(record.key().clone(), WriteVerb::Delete(DeleteOptions { uid: Some(record.uid().into()), ..options }))
    }

    /// [Deletes](Self::delete) an object that is at hand without its record.
    pub fn delete_object(resource: &str, object: &Value, options: DeleteOptions) -> Self {
        let key = Key::new(resource, object.namespace(), object.name());
        Self::new(key, WriteVerb::Delete(DeleteOptions { uid: Some(object.uid().into()), ..options }))
    }

    /// Stores an object again, in the storage version and under the present encryption key.
    pub fn rewrite(record: &Record, verb: RewriteVerb) -> Self {
        Self::new(record.key().clone(), WriteVerb::Rewrite(verb))
    }

    /// Stores the status that was counted for a quota.
    pub(crate) fn recount(key: &Key, seen: Value, status: Value) -> Self {
        Self::new(key.clone(), WriteVerb::Custom(Box::new(Recount { seen, status }))).through("status")
    }

    /// Has the write authorized, admitted and audited as somebody else's, and not as the controller's.
    #[must_use]
    pub fn on_behalf_of(self, caller: Arc<dyn Caller>) -> Self {
        Self { caller: Some(caller), ..self }
    }

    /// Sends the write to a subresource.
    pub fn through(self, subresource: &str) -> Self {
        Self { subresource: subresource.into(), ..self }
    }

    /// Records an Event about `about` once the write is made: with the first reason and `message`, in which `{}` stands for
    /// the written object's name; or, if it is refused, a warning with the second reason and the cause.
    pub fn announced(self, about: &Value, [done, failed]: [&'static str; 2], message: impl Into<String>) -> Self {
        let success = NewEvent::new(about, false, done, message.into());
        Self { announcement: Some(Box::new(WriteEvent { success, failed })), ..self }
    }
}
