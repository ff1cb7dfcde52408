//! The rules for creating, changing and deleting an Operation.

use roadstead_api::admission::{Operation, Plugin, Request};
use roadstead_api::{Pending, Result, Target, WriteHook};
use roadstead_control::own_account;
use roadstead_model::{Value, json};
use roadstead_store::Txn;

use super::allowance::{self, StoredAmount};
use super::replacement::{self, Replacement};
use super::{is_operations, start};
use crate::kind::{CREATOR, OperationAction, PHASE, acts_in_members};
use crate::{CONTROLLER, members};

/// What an update may add free of charge, so that a user who is at their cap can still cancel.
const SLACK_BYTES: usize = 512;

pub(crate) struct OperationGuard;

impl Plugin for OperationGuard {
    fn applies(&self, request: &Request<'_>) -> bool {
        request.operation != Operation::Create && is_operations(request.target)
    }

    /// Whoever sends the same operation again sends `spec.object` too, which is stored elsewhere.
    fn mutate(&self, request: &Request<'_>, object: &mut Value) -> Result<()> {
        if let Some(old) = request.old.filter(|old| object.has("spec.object") && is_replace(old)) {
            let is_other = match Replacement::of(request.snapshot, old) {
                Some(Replacement::Waiting(kept)) => kept != replacement::completed(old, object.at("spec.object")),
                _ => false,
            };
            if !is_other {
                object.take("spec.object");
            }
        }
        Ok(())
    }
}

impl WriteHook for OperationGuard {
    fn applies(&self, target: &Target) -> bool {
        is_operations(target)
    }

    fn after_validation<'a>(
        &'a self,
        request: &'a Request<'a>,
        object: &'a mut Value,
        txn: &'a mut Txn,
    ) -> Pending<'a> {
        Some(Box::pin(async move {
            match request.old {
                None => start::start(request, object, txn).await,
                Some(old) => check_change(request, old, object, txn),
            }
        }))
    }
}

fn is_replace(operation: &Value) -> bool {
    OperationAction::of(operation) == Some(OperationAction::Replace)
}

/// Checks an update or a delete. Only the controller writes the status, and only from inside the server.
fn check_change(request: &Request<'_>, old: &Value, object: &Value, txn: &mut Txn) -> Result<()> {
    let user = &request.call.user;
    if request.target.subresource.is_some() {
        if !user.is_built_in || user.name != own_account(CONTROLLER.name).name {
            return Err(request.forbid(object, "only the server writes the status of an operation"));
        }
    } else {
        let growth = json::to_vec(object).len().saturating_sub(json::to_vec(old).len());
        let is_cancelling = object.at("spec.cancel").is_true() && !old.at("spec.cancel").is_true();
        if growth > if is_cancelling { SLACK_BYTES } else { 0 } {
            let added = StoredAmount { count: 0, bytes: growth as u64 };
            allowance::check_common_room(request.api, request.snapshot, &request.call.user)?;
            allowance::charge(request.snapshot, old.at(CREATOR).str(), added, txn)?;
        }
    }
    // The object of a delete is null.
    if *object.at(PHASE) != "Running" && is_replace(old) {
        txn.delete(replacement::key(old));
    }
    if *object.at(PHASE) != "Running" && *old.at(PHASE) == "Running" && acts_in_members(old) {
        txn.delete(members::format_marker(old));
    }
    Ok(())
}
