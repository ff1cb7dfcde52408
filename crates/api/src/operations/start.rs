//! What is checked and noted when an operation is created.

use roadstead_kinds::roadstead::operation::describe_target;
use roadstead_model::{Fault, FaultReason, Status, Value, json, value};
use roadstead_store::{Key, Record, Snapshot, Txn};

use super::allowance::{self, Amount};
use super::{access, invalid, locate, migration, replacement, rights, rollout};
use crate::verbs::Attempt;
use crate::{Result, Target};

/// How many dependents that have dependents of their own a deletion keeps track of.
const MAX_DESCENDANTS: usize = 256;

/// Authorizes and checks a new, valid operation against its target, and gives it its first checkpoint.
pub(crate) async fn start(attempt: &Attempt<'_>, operation: &mut Value, txn: &mut Txn) -> Result<()> {
    let Attempt { api, call, target: route, snapshot, now, .. } = *attempt;
    let (name, action) = (operation.name().to_owned(), operation.at("spec.action").str().to_owned());
    // A caller who tries again must learn that the first try worked, whatever that has done to the target.
    if snapshot.get(&Key::new(&route.resource.stored_as, "", &name)).is_some() {
        return Err(Status::already_exists(&route.resource.name, &name));
    }
    let refuse = |fault| invalid(route, &name, fault);
    let (reference, migrates) = (operation.at("spec.target"), action == "MigrateStorage");
    let target = if migrates { migration::locate(api, reference) } else { locate(api, reference, "spec.target") };
    let target = target.map_err(refuse)?;
    if target.is_operations() {
        return Err(refuse(Fault::new(FaultReason::Forbidden, "spec.target.kind", "an operation cannot be a target")));
    }
    call.annotate("roadstead.dev/action", format!("{action} {}", describe_target(operation)));
    rights(&action, &target).iter().try_for_each(|asked| api.authorize(&call.user, asked))?;

    let (record, awaits_deletion) = (snapshot.get(&target.key()), *operation.at("spec.waitFor") == "deleted");
    let object = match &record {
        Some(record) => target.resource.read(record).await?,
        None if awaits_deletion || migrates => Value::Null,
        None => {
            return Err(refuse(Fault::new(FaultReason::NotFound, "spec.target.name", "").showing(&target.name.into())));
        }
    };
    let (mut checkpoint, mut bytes) = (checkpoint(&target, record.as_ref()), 0);
    match action.as_str() {
        "Restart" => rollout::plan_restart(&object, now, &mut checkpoint).map_err(refuse)?,
        "Rollback" => {
            let asked = operation.at("spec.toRevision").int();
            rollout::plan_rollback(snapshot, &object, asked, &mut checkpoint).map_err(refuse)?;
        }
        "Replace" => bytes = replacement::stage(attempt, &target, object, operation, txn).await?,
        "MigrateStorage" => migration::plan(&target, snapshot, &mut checkpoint),
        _ => {}
    }
    operation.set("status.checkpoint", checkpoint);
    access::note_impersonator(call, operation);
    bytes += json::to_vec(operation).len();
    allowance::check_common_room(api, snapshot, &call.user)?;
    allowance::charge(snapshot, &call.user.name, Amount { count: 1, bytes: bytes as u64 }, txn)
}

/// What every checkpoint starts with.
pub(super) fn checkpoint(target: &Target, record: Option<&Record>) -> Value {
    value!({"resource": &target.resource.stored_as, "uid": record.map_or("", |record| record.uid())})
}

/// Notes the owners between an object and its furthest dependents. In a background deletion they go first, and nothing
/// would then lead to what they leave.
pub(super) fn note_descendants(snapshot: &Snapshot, uid: &str, checkpoint: &mut Value) {
    let (mut owners, mut next) = (vec![uid.to_owned()], 0);
    let is_doomed_owner = |it: &Record| it.owners().count() == 1 && snapshot.dependents(it.uid()).next().is_some();
    while let Some(owner) = owners.get(next) {
        let found = snapshot.dependents(owner).filter(is_doomed_owner).take(MAX_DESCENDANTS + 1 - owners.len());
        let found: Vec<_> = found.map(|record| record.uid().to_owned()).filter(|found| found != uid).collect();
        owners.extend(found);
        next += 1;
    }
    checkpoint.set("descendants", Some(owners.split_off(1)).filter(|owners| !owners.is_empty()));
}
