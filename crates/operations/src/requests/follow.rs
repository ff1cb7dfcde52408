//! `Prefer: respond-async`: an Operation that is stored together with a write, and follows what comes of it.

use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use roadstead_api::{Attempt, Call, Change, Pending, Result, Target, WriteHook};
use roadstead_model::{User, value};
use roadstead_store::{Expect, Key, Payload, Record, Revision, Txn, stored};

use super::allowance::{self, StoredAmount};
use super::{access, start};
use crate::kind::{Checkpoint, DEFAULT_TIMEOUT_SECONDS, MAX_TIMEOUT_SECONDS, OPERATIONS, OperationAction};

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
    if call.dry_run || !call.user.is_in(User::AUTHENTICATED) {
        return None;
    }
    let timeout_seconds = timeout_seconds.unwrap_or(DEFAULT_TIMEOUT_SECONDS).clamp(1, MAX_TIMEOUT_SECONDS);
    let follower = Arc::new(AsyncWriteHook { timeout_seconds, staged: Mutex::default(), stored: OnceLock::new() });
    call.hook = Some(follower.clone());
    Some(follower)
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

/// The Settle operation for a write. It passes no admission: that has had its say on the write.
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
