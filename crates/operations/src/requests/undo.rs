//! What a new Undo is to put back.

use roadstead_api::admission::Request;
use roadstead_api::{Result, Target, in_process};
use roadstead_history::undo::{NoState, UndoOrder};
use roadstead_model::{Fault, FaultReason, Value};

use super::invalid;
use crate::kind::Checkpoint;

/// Chooses the earlier state, if the creator may write it, and notes the choice in the checkpoint.
pub(super) async fn plan(
    request: &Request<'_>,
    target: &Target,
    operation: &Value,
    checkpoint: &mut Checkpoint,
) -> Result<()> {
    let Request { api, call, snapshot, .. } = *request;
    let stays = target.find(snapshot).is_some_and(|live| !live.is_deleting());
    let collection = Target::new(target.resource.clone(), &target.namespace, "");
    let write = if stays { in_process::attributes("update", target) } else { collection.attributes("create") };
    api.authorize(&call.user, &write)?;

    let asked = operation.at("spec.toResourceVersion");
    let order = UndoOrder::new(api, snapshot, &call.user, &target.key(), asked.str().parse().ok()).await?;
    let order = order.map_err(|why| {
        let fault = match why {
            NoState::Version(_) => Fault::new(FaultReason::Invalid, "spec.toResourceVersion", why).showing(asked),
            _ => Fault::new(FaultReason::Invalid, "spec.target", why).showing(&(&target.name).into()),
        };
        invalid(request.target, operation.name(), fault)
    })?;

    checkpoint.revision = Some(order.asked_at);
    checkpoint.to = Some(order.to.to_string().into());
    checkpoint.from = order.found;
    Ok(())
}
