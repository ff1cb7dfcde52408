//! `Prefer: respond-async`, and whatever else an operation adds to another object's write.

use std::sync::{Arc, OnceLock};

use roadstead_kinds::roadstead::operation::{DEFAULT_TIMEOUT_SECONDS, MAX_TIMEOUT_SECONDS, OPERATIONS};
use roadstead_model::{User, Value, value};
use roadstead_store::{Expect, Key, Payload, Record, Revision, Snapshot, Txn};

use super::allowance::{self, Amount};
use super::{access, replacement, start};
use crate::verbs::Attempt;
use crate::{Api, Call, Result, Target, stored};

/// What an operation has to do with a call.
#[derive(Debug)]
pub(crate) enum Rider {
    /// An operation that follows the write is stored with it.
    Follow { timeout_seconds: i64, operation: OnceLock<Record> },
    /// The create is tried as if this object, which has the name now, were gone.
    Rehearsal(Value),
    /// The create is that of the replacement under this key, where it leaves a note of itself.
    Receipt(Key),
}

impl Call {
    /// Has this call's write stored together with an Operation that follows it, and tells whether it will be. A dry run has
    /// nothing to follow, and an anonymous caller could not read the operation.
    pub fn follow(&mut self, timeout_seconds: Option<i64>) -> bool {
        let follows = !self.dry_run && self.user.is_in(User::AUTHENTICATED);
        let timeout_seconds = timeout_seconds.unwrap_or(DEFAULT_TIMEOUT_SECONDS).clamp(1, MAX_TIMEOUT_SECONDS);
        self.rider = follows.then(|| Arc::new(Rider::Follow { timeout_seconds, operation: OnceLock::new() }));
        follows
    }

    /// The Operation that [follows](Self::follow) the write, once that is made.
    pub fn operation(&self) -> Option<&Record> {
        match self.rider.as_deref()? {
            Rider::Follow { operation, .. } => operation.get(),
            _ => None,
        }
    }

    /// For the rehearsal of a replacement: the object that will make room for it.
    pub(crate) fn predecessor(&self) -> Option<&Value> {
        match self.rider.as_deref()? {
            Rider::Rehearsal(object) => Some(object),
            _ => None,
        }
    }
}

impl Rider {
    /// Commits the transaction that writes or removes `written`, with what rides along.
    pub(crate) async fn commit(
        &self,
        attempt: &Attempt<'_>,
        written: Record,
        is_removal: bool,
        mut txn: Txn,
    ) -> Result<Option<Revision>> {
        let Attempt { api, call, target, snapshot, .. } = *attempt;
        match self {
            Self::Receipt(key) => replacement::stage_receipt(snapshot, key, written.uid(), &mut txn)?,
            // A deletion may take two commits, of which the first has the operation.
            Self::Follow { timeout_seconds, operation } if operation.get().is_none() => {
                // Whatever the verb, an object that is on its way out has no other end.
                let is_deletion = is_removal || written.is_deleting();
                let spec = value!({"timeoutSeconds": *timeout_seconds, "waitFor": is_deletion.then_some("deleted")});
                let (key, payload) = follower(api, call, target, snapshot, &written, spec, &mut txn).await?;
                txn.require(key.clone(), Expect::Absent).put(key.clone(), payload.clone());
                let committed = api.commit(txn).await?;
                return Ok(committed.inspect(|revision| _ = operation.set(Record::new(key, *revision, payload))));
            }
            _ => {}
        }
        api.commit(txn).await
    }
}

/// The Settle operation for a write. It passes no admission: that has had its say on the write.
async fn follower(
    api: &Api,
    call: &Call,
    target: &Target,
    snapshot: &Snapshot,
    written: &Record,
    mut spec: Value,
    txn: &mut Txn,
) -> Result<(Key, Payload)> {
    let (form, object) = (&target.resource.form, stored::decode(written)?);
    let mut reference = value!({"apiVersion": &form.api_version, "kind": &form.kind, "name": object.name()});
    reference.set("namespace", target.resource.namespaced.then(|| object.namespace()));
    spec.set("action", "Settle");
    spec.set("target", reference);
    let mut checkpoint = start::checkpoint(target, Some(written));
    checkpoint.set("followsWrite", true);
    match spec.has("waitFor") {
        true if object.has_finalizer("orphan") => {}
        true => start::note_descendants(snapshot, written.uid(), &mut checkpoint),
        false => checkpoint.set("generation", Some(object.generation()).filter(|generation| *generation > 0)),
    }

    let (own_call, operations) =
        (Call::new(call.user.clone(), &call.manager), Target::new(api.builtin(OPERATIONS), "", ""));
    let mut operation = api.create_unadmitted(&own_call, &operations, snapshot, value!({"spec": spec}), txn)?;
    operation.set("status.checkpoint", checkpoint);
    access::note_impersonator(call, &mut operation);
    let payload = operations.resource.encode(&operation).await?;
    allowance::check_common_room(api, snapshot, &call.user)?;
    allowance::charge(snapshot, &call.user.name, Amount { count: 1, bytes: payload.body().len() as u64 }, txn)?;
    Ok((Key::new(OPERATIONS, "", operation.name()), payload))
}
