//! `Prefer: respond-async`: an Operation that is stored together with a write, and follows what comes of it.

use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use roadstead_api::{Api, Attempt, Call, Change, MAX_OBJECT_BYTES, Pending, Result, Target, WriteHook};
use roadstead_model::{Status, User, Value, value};
use roadstead_store::{Expect, Key, Payload, Record, Revision, Snapshot, Txn, stored};

use super::allowance::{self, StoredAmount};
use super::{access, start};
use crate::kind::{
    AwaitedObject, Checkpoint, DEFAULT_TIMEOUT_SECONDS, MAX_TIMEOUT_SECONDS, OPERATIONS, OperationAction, Written,
};

/// How much an Operation grows at most, by its message and its progress.
const ROOM_FOR_STATUS: usize = 16 << 10;

/// The hook by which one call's write gets its Operation.
pub struct AsyncWriteHook {
    timeout_seconds: i64,
    /// The Operation of the attempt that is under way.
    staged: Mutex<Option<(Key, Payload)>>,
    stored: OnceLock<Record>,
}

/// Has a call's write stored together with an Operation that follows it. `None` for a dry run, which has nothing to
/// follow, and for an anonymous caller, who could not read the Operation.
pub fn follow(call: &mut Call, timeout_seconds: Option<i64>) -> Option<Arc<AsyncWriteHook>> {
    let timeout_seconds = timeout_of(call, timeout_seconds)?;
    let follower = Arc::new(AsyncWriteHook { timeout_seconds, staged: Mutex::default(), stored: OnceLock::new() });
    call.hook = Some(follower.clone());
    Some(follower)
}

/// Adds to the writes of a [staged](Api::stage) state one Operation that follows them all, and returns it. Each of
/// `objects` is a last state, and whether it was deleted. `target` says what they are together, and need not exist.
///
/// `None` for the calls that [`follow`] does not follow.
pub async fn follow_staged<'a>(
    staged: &Api,
    call: &Call,
    target: &Target,
    objects: impl Iterator<Item = (&'a Record, bool)>,
    timeout_seconds: Option<i64>,
) -> Result<Option<(Key, Payload)>> {
    let Some(timeout_seconds) = timeout_of(call, timeout_seconds) else { return Ok(None) };
    let (snapshot, form, mut txn) = (staged.snapshot(), target.form(), Txn::new());
    let catalog = staged.catalog();
    let written_to = |record: &Record| {
        let resource = catalog.stored_as(&record.key().resource).filter(|it| it.stored_as != "secrets")?;
        // The controller reads the object in the same way.
        let mut object = stored::decode(record).ok()?;
        object.set("kind", &resource.form.kind);
        resource.upgrade(&mut object);
        Some(Written::to(&object, &call.manager))
    };
    let awaited = objects.map(|(record, is_deleted)| AwaitedObject {
        key: record.key().clone(),
        uid: record.uid().into(),
        is_deleted,
        descendants: if is_deleted { start::descendants(&snapshot, record.uid()) } else { Vec::new() },
        written: if is_deleted { None } else { written_to(record) },
    });
    let checkpoint = Checkpoint {
        follows_write: true,
        awaited: Some(awaited.collect()),
        manager: Some(call.manager.as_str().into()),
        ..Checkpoint::new(target, None)
    };
    let reference = value!({"apiVersion": &form.api_version, "kind": &form.kind, "name": &target.name});
    let action = OperationAction::Settle.name();
    let spec = value!({"action": action, "target": reference, "timeoutSeconds": timeout_seconds});

    let (key, payload) = new_operation(staged, call, &snapshot, spec, &checkpoint, &mut txn)?;
    if payload.body().len() > MAX_OBJECT_BYTES - ROOM_FOR_STATUS {
        return Err(Status::too_large("these are too many objects for one operation to follow"));
    }
    txn.require(key.clone(), Expect::Absent).put(key.clone(), payload.clone());
    staged.commit_bookkeeping(txn).await?;
    Ok(Some((key, payload)))
}

/// How long a call's Operation may take, if the call is to have one.
fn timeout_of(call: &Call, asked: Option<i64>) -> Option<i64> {
    let is_followed = !call.dry_run && call.user.is_in(User::AUTHENTICATED);
    is_followed.then(|| asked.unwrap_or(DEFAULT_TIMEOUT_SECONDS).clamp(1, MAX_TIMEOUT_SECONDS))
}

impl AsyncWriteHook {
    /// The Operation, once the write is made. A request that stores nothing, such as a review, has none.
    pub fn operation(&self) -> Option<&Record> {
        self.stored.get()
    }
}

impl WriteHook for AsyncWriteHook {
    /// A deletion may take two commits, of which the first has the Operation.
    fn applies(&self, _: &Target) -> bool {
        self.stored.get().is_none()
    }

    fn before_commit(&self, attempt: &Attempt<'_>, change: &Change<'_>, txn: &mut Txn) -> Result<()> {
        let (key, payload) = settle_operation(attempt, change, self.timeout_seconds, txn)?;
        txn.require(key.clone(), Expect::Absent).put(key.clone(), payload.clone());
        *self.staged.lock() = Some((key, payload));
        Ok(())
    }

    fn after_commit<'a>(&'a self, _: &'a Attempt<'a>, _: &Change<'_>, revision: Revision) -> Pending<'a, ()> {
        if let Some((key, payload)) = self.staged.lock().take() {
            self.stored.get_or_init(|| Record::new(key, revision, payload));
        }
        None
    }
}

/// The Settle operation for a write.
fn settle_operation(
    attempt: &Attempt<'_>,
    change: &Change<'_>,
    timeout_seconds: i64,
    txn: &mut Txn,
) -> Result<(Key, Payload)> {
    let Attempt { api, call, target, snapshot, .. } = *attempt;
    let last_state = change.new.or(change.old.map(Record::payload)).expect("a change has an old or a new record");
    let written = Record::new(change.key.clone(), Revision::default(), last_state.clone());
    let (form, object) = (&target.resource.form, stored::decode(&written)?);

    let mut reference = value!({"apiVersion": &form.api_version, "kind": &form.kind, "name": object.name()});
    reference.set("namespace", target.resource.namespaced.then(|| object.namespace()));
    let action = OperationAction::Settle.name();
    let mut spec = value!({"action": action, "target": reference, "timeoutSeconds": timeout_seconds});
    let mut checkpoint = Checkpoint { follows_write: true, ..Checkpoint::new(target, Some(&written)) };

    // Whatever the verb, an object that is being deleted can only end by going.
    if change.new.is_none() || written.is_deleting() {
        spec.set("waitFor", "deleted");
        if !object.has_finalizer("orphan") {
            checkpoint.descendants = start::descendants(snapshot, written.uid());
        }
    } else {
        checkpoint.generation = Some(object.generation()).filter(|generation| *generation > 0);
    }

    new_operation(api, call, snapshot, spec, &checkpoint, txn)
}

/// An Operation of the caller's. It passes no admission: that has had its say on what is followed.
fn new_operation(
    api: &Api,
    call: &Call,
    snapshot: &Snapshot,
    spec: Value,
    checkpoint: &Checkpoint,
    txn: &mut Txn,
) -> Result<(Key, Payload)> {
    let own_call = Call::new(call.user.clone(), &call.manager);
    let operations = Target::new(api.builtin(OPERATIONS), "", "");
    let mut operation = api.prepare_unadmitted(&own_call, &operations, snapshot, value!({"spec": spec}), txn)?;
    checkpoint.store_in(&mut operation);
    access::note_impersonator(call, &mut operation);

    let payload = operations.resource.form.encode(&operation);
    allowance::check_common_room(api, snapshot, &call.user)?;
    allowance::charge(snapshot, &call.user.name, StoredAmount { count: 1, bytes: payload.body().len() as u64 }, txn)?;
    Ok((Key::new(OPERATIONS, "", operation.name()), payload))
}
