//! The `spec.object` of a Replace. It may be a Secret, so it lies beside its operation, where no request can read it.

use futures_util::future::BoxFuture;
use roadstead_model::{Fault, FaultReason, GroupResource, Status, Value, json};
use roadstead_store::{Envelope, Expect, Key, Snapshot, Txn};

use super::{Rider, invalid};
use crate::verbs::Attempt;
use crate::{Call, Result, Target};

/// By the uid of the operation.
pub(crate) const REPLACEMENTS: &str = "roadstead:operation-objects";

/// How far the replacement of a running operation is.
#[derive(Debug)]
pub enum Replacement {
    /// It has yet to be created.
    Waiting(Value),
    /// It was created, with this uid.
    Created(String),
}

impl Replacement {
    /// That of a Replace, until the operation ends.
    pub fn of(snapshot: &Snapshot, operation: &Value) -> Option<Self> {
        let record = snapshot.get(&key(operation))?;
        match record.uid() {
            "" => crate::stored::parse_part(&record, record.body()).ok().map(Self::Waiting),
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
    attempt: &Attempt<'_>,
    target: &Target,
    predecessor: Value,
    operation: &mut Value,
    txn: &mut Txn,
) -> Result<usize> {
    let object = operation.take("spec.object");
    let object = completed(operation, &object);
    let body = json::to_vec(&object);
    let mut call = Call::new(attempt.call.user.clone(), &attempt.call.manager);
    (call.dry_run, call.field_validation) = (true, attempt.call.field_validation);
    call.rider = Some(Rider::Rehearsal(predecessor).into());
    let collection = Target::new(target.resource.clone(), &target.namespace, "");
    let outcome = rehearse(attempt, &call, &collection, object).await;
    call.take_warnings().into_iter().for_each(|warning| attempt.call.warn(warning));
    outcome.map_err(|refusal| blame(attempt.target, operation.name(), refusal))?;
    txn.put(key(operation), Envelope { body: &body, ..Envelope::default() }.encode());
    Ok(body.len())
}

/// Boxed, because it is a create within a create.
fn rehearse<'a>(
    attempt: &'a Attempt<'_>,
    call: &'a Call,
    target: &'a Target,
    object: Value,
) -> BoxFuture<'a, Result<()>> {
    Box::pin(async move { attempt.api.create(call, target, object.into()).await.map(drop) })
}

/// The refusal of a replacement, as that of its operation.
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

/// Exchanges the kept object for the uid that it is created with. After a crash, that tells it from another's object.
pub(super) fn stage_receipt(snapshot: &Snapshot, key: &Key, uid: &str, txn: &mut Txn) -> Result<()> {
    let Some(kept) = snapshot.get(key).filter(|kept| kept.uid().is_empty()) else {
        let operations = GroupResource::new("roadstead.dev", "operations");
        return Err(Status::conflict(&operations, &key.name, "it has no replacement left to create"));
    };
    txn.require(key.clone(), Expect::At(kept.revision()));
    txn.put(key.clone(), Envelope { uid, ..Envelope::default() }.encode());
    Ok(())
}
