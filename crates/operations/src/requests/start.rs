//! What is checked and noted when an operation is created.

use roadstead_api::Result;
use roadstead_api::admission::Request;
use roadstead_model::{Fault, FaultReason, Status, Str, Value, json};
use roadstead_store::{Key, Record, Snapshot, Txn};

use super::allowance::{self, StoredAmount};
use super::{access, invalid, is_operations, locate, migration, replacement, rights, rollout, undo};
use crate::kind::{Checkpoint, OperationAction, acts_in_members, describe_target};
use crate::members;

/// How many dependents that have dependents of their own a deletion keeps track of.
const MAX_DESCENDANTS: usize = 256;

/// Authorizes and checks a new, valid operation against its target, and gives it its first checkpoint.
pub(crate) async fn start(request: &Request<'_>, operation: &mut Value, txn: &mut Txn) -> Result<()> {
    let Request { api, call, target: route, snapshot, now, .. } = *request;
    let name = operation.name().to_owned();
    let action = OperationAction::of(operation).expect("a valid Operation has a known action");
    // A caller who tries again must learn that the first try worked, whatever that has done to the target.
    if snapshot.get(&Key::new(&route.resource.stored_as, "", &name)).is_some() {
        return Err(Status::already_exists(&route.resource.name, &name));
    }
    let refuse = |fault| invalid(route, &name, fault);
    if acts_in_members(operation) {
        call.annotate("roadstead.dev/action", format!("{} {}", action.name(), describe_target(operation)));
        Box::pin(members::start(request, action, operation, txn)).await.map_err(|it| it.into_status(refuse))?;
        return store(request, operation, 0, txn);
    }
    let (reference, migrates) = (operation.at("spec.target"), action == OperationAction::MigrateStorage);
    let target = if migrates { migration::locate(api, reference) } else { locate(api, reference, "spec.target") };
    let target = target.map_err(refuse)?;
    if is_operations(&target) {
        return Err(refuse(Fault::new(FaultReason::Forbidden, "spec.target.kind", "an operation cannot be a target")));
    }
    call.annotate("roadstead.dev/action", format!("{} {}", action.name(), describe_target(operation)));
    rights(action, &target).iter().try_for_each(|asked| api.authorize(&call.user, asked))?;

    let (record, awaits_deletion) = (snapshot.get(&target.key()), *operation.at("spec.waitFor") == "deleted");
    let object = match &record {
        Some(record) => target.resource.read(record).await?,
        None if awaits_deletion || migrates || action == OperationAction::Undo => Value::Null,
        None => {
            return Err(refuse(Fault::new(FaultReason::NotFound, "spec.target.name", "").showing(&target.name.into())));
        }
    };
    let (mut checkpoint, mut bytes) = (Checkpoint::new(&target, record.as_ref()), 0);
    match action {
        OperationAction::Restart => rollout::plan_restart(&object, now, &mut checkpoint).map_err(refuse)?,
        OperationAction::Rollback => {
            let asked = operation.at("spec.toRevision").int();
            rollout::plan_rollback(&rollout::revisions(snapshot, &object), &object, asked, &mut checkpoint)
                .map_err(refuse)?;
        }
        OperationAction::Replace => bytes = replacement::stage(request, &target, object, operation, txn).await?,
        OperationAction::MigrateStorage => migration::plan(&target, snapshot, &mut checkpoint),
        OperationAction::Undo => undo::plan(request, &target, operation, &mut checkpoint).await?,
        OperationAction::Settle | OperationAction::Drain => {}
    }
    checkpoint.store_in(operation);
    store(request, operation, bytes, txn)
}

/// Completes a new operation, and charges its creator for it and for the bytes that are stored beside it.
fn store(request: &Request<'_>, operation: &mut Value, beside: usize, txn: &mut Txn) -> Result<()> {
    let Request { api, call, snapshot, .. } = *request;
    access::note_impersonator(call, operation);
    let bytes = beside + json::to_vec(operation).len();
    allowance::check_common_room(api, snapshot, &call.user)?;
    allowance::charge(snapshot, &call.user.name, StoredAmount { count: 1, bytes: bytes as u64 }, txn)
}

/// The uids of the owners between an object and its furthest dependents. In a background deletion they go first, and nothing
/// would then lead to what they leave.
pub(super) fn descendants(snapshot: &Snapshot, uid: &str) -> Vec<Str> {
    let (mut owners, mut next) = (vec![Str::from(uid)], 0);
    let is_doomed_owner = |it: &Record| it.owners().count() == 1 && snapshot.dependents(it.uid()).next().is_some();
    while let Some(owner) = owners.get(next) {
        let found = snapshot.dependents(owner).filter(is_doomed_owner).take(MAX_DESCENDANTS + 1 - owners.len());
        let found: Vec<_> = found.map(|record| Str::from(record.uid())).filter(|found| found != uid).collect();
        owners.extend(found);
        next += 1;
    }
    owners.split_off(1)
}
