//! The `spec.object` of a Replace. It may be a Secret, so it lies beside its operation, where no request can read it.

use roadstead_api::admission::Request;
use roadstead_api::{Attempt, Call, Change, Result, Target, WriteHook};
use roadstead_model::{Fault, FaultReason, GroupResource, Status, Value, json};
use roadstead_store::{Envelope, Expect, Key, Snapshot, Txn};

use super::invalid;

/// The name in the store of the objects that Replaces are to create. Each lies under the uid of its Operation.
pub const REPLACEMENTS: &str = "roadstead:operation-objects";

/// How far the replacement of a running operation is.
#[derive(Debug)]
pub enum Replacement {
    /// The replacement has yet to be created.
    Waiting(Value),
    /// The replacement was created, with this uid.
    Created(String),
}

impl Replacement {
    /// The replacement of a Replace, which is kept until the Operation ends.
    pub fn of(snapshot: &Snapshot, operation: &Value) -> Option<Self> {
        let record = snapshot.get(&key(operation))?;
        match record.uid() {
            "" => roadstead_store::stored::parse_part(&record, record.body()).ok().map(Self::Waiting),
            uid => Some(Self::Created(uid.into())),
        }
    }
}

pub(super) fn key(operation: &Value) -> Key {
    Key::new(REPLACEMENTS, "", operation.uid())
}

/// The object with the target's kind and name, and without the version that a copy of the target has.
pub(super) fn completed(operation: &Value, object: &Value) -> Value {
    let (target, mut object) = (operation.at("spec.target"), object.clone());
    object.copy_from(target, "apiVersion");
    object.copy_from(target, "kind");
    object.entry("metadata").copy_from(target, "name");
    object.entry("metadata").copy_from(target, "namespace");
    object.take("metadata.resourceVersion");
    object
}

/// Moves the object out of a new operation, if it could be created in place of `predecessor`. Returns its size.
pub(super) async fn stage(
    request: &Request<'_>,
    target: &Target,
    predecessor: Value,
    operation: &mut Value,
    txn: &mut Txn,
) -> Result<usize> {
    let object = operation.take("spec.object");
    let object = completed(operation, &object);
    let body = json::to_vec(&object);
    let mut call = Call::new(request.call.user.clone(), &request.call.manager);
    call.dry_run = true;
    call.field_validation = request.call.field_validation;
    call.in_place_of = Some(predecessor);
    let collection = Target::new(target.resource.clone(), &target.namespace, "");
    let outcome = request.api.create(&call, &collection, object.into()).await;
    call.take_warnings().into_iter().for_each(|warning| request.call.warn(warning));
    outcome.map_err(|refusal| blame(request.target, operation.name(), refusal))?;
    txn.put(key(operation), Envelope { body: &body, ..Envelope::default() }.encode());
    Ok(body.len())
}

/// Turns the refusal of a replacement into a refusal of its Operation.
fn blame(route: &Target, name: &str, refusal: Status) -> Status {
    if !matches!(refusal.code, 400 | 422) {
        return refusal;
    }
    let mut blamed = invalid(route, name, Fault::new(FaultReason::Invalid, "spec.object", &refusal.message));
    if refusal.details.has("causes") {
        blamed.details.copy_from(&refusal.details, "causes");
        for cause in blamed.details.each_mut("causes") {
            cause.set("field", format!("spec.object.{}", cause["field"].str()));
        }
    }
    blamed
}

/// The hook on the create of a replacement. It exchanges the kept object for the uid that it is created with. After a
/// crash, that tells it from somebody else's object.
pub(super) struct ReplacementHook {
    /// Where the object is kept.
    pub key: Key,
}

impl WriteHook for ReplacementHook {
    fn before_commit(&self, attempt: &Attempt<'_>, change: &Change<'_>, txn: &mut Txn) -> Result<()> {
        let Some(created) = change.new else { return Ok(()) };
        let Some(kept) = attempt.snapshot.get(&self.key).filter(|kept| kept.uid().is_empty()) else {
            let operations = GroupResource::new("roadstead.dev", "operations");
            return Err(Status::conflict(&operations, &self.key.name, "it has no replacement left to create"));
        };
        txn.require(self.key.clone(), Expect::At(kept.revision()));
        txn.put(self.key.clone(), Envelope { uid: created.uid(), ..Envelope::default() }.encode());
        Ok(())
    }
}
