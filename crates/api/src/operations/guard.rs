//! The rules for changing or deleting an operation.

use roadstead_kinds::roadstead::operation::{CREATOR, PHASE};
use roadstead_model::{Value, json};
use roadstead_store::Txn;

use super::allowance::{self, Amount};
use super::replacement::{self, Replacement};
use crate::Result;
use crate::admission::{Operation, Plugin, Request};
use crate::authn::service_account::account_of;

/// The name of the controller that runs operations.
pub const CONTROLLER: &str = "operation-controller";

/// That controller's service account. Only it writes an operation's status, and only from inside the server.
pub const ACCOUNT: &str = "roadstead-operation-controller";

/// What an update may add free of charge, so that a user who is at their cap can still cancel.
const SLACK_BYTES: usize = 512;

pub(crate) struct Guard;

impl Plugin for Guard {
    fn applies(&self, request: &Request<'_>) -> bool {
        request.operation != Operation::Create && request.target.is_operations()
    }

    /// Whoever sends the same operation again sends `spec.object` too, which is stored elsewhere.
    fn mutate(&self, request: &Request<'_>, object: &mut Value) -> Result<()> {
        if let Some(old) = request.old.filter(|old| object.has("spec.object") && *old.at("spec.action") == "Replace") {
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

    fn validate(&self, request: &Request<'_>, object: &Value, txn: &mut Txn) -> Result<()> {
        let (user, Some(old)) = (&request.call.user, request.old) else { return Ok(()) };
        if request.target.subresource.is_some() {
            if !user.is_built_in || account_of(&user.name) != Some(("kube-system", ACCOUNT)) {
                return Err(request.forbid(object, "only the server writes the status of an operation"));
            }
        } else {
            let growth = json::to_vec(object).len().saturating_sub(json::to_vec(old).len());
            let is_cancelling = object.at("spec.cancel").is_true() && !old.at("spec.cancel").is_true();
            if growth > if is_cancelling { SLACK_BYTES } else { 0 } {
                let added = Amount { count: 0, bytes: growth as u64 };
                allowance::check_common_room(request.api, request.snapshot, &request.call.user)?;
                allowance::charge(request.snapshot, old.at(CREATOR).str(), added, txn)?;
            }
        }
        // The object of a delete is null.
        if *object.at(PHASE) != "Running" && *old.at("spec.action") == "Replace" {
            txn.delete(replacement::key(old));
        }
        Ok(())
    }
}
