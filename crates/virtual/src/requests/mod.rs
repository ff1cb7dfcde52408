//! What happens within a request to the host: creating, changing, resetting and deleting a VirtualCluster.
//!
//! Each is one transaction, with the object, its state and the heads of its layers. So a crash leaves all of it or none.

mod create;
mod furnish;
mod reset;
mod templates;

use roadstead_api::admission::{Operation, Request};
use roadstead_api::{Attempt, Builder, Change, Pending, Result, Target, WriteHook};
use roadstead_model::{Fault, FaultReason, GroupKind, Status, Value};
use roadstead_store::{Expect, Txn};

pub(crate) use self::furnish::{BINDINGS, CREATOR_BINDING};
pub(crate) use self::templates::Templates;
use crate::VirtualClusters;
use crate::kind::{KIND, VIRTUAL_CLUSTERS};
use crate::stored::ClusterState;

pub(crate) fn install(builder: &mut Builder) {
    builder.write_hook(Contents);
    builder.action("virtualclusters.roadstead.dev/reset", |api, call, target, body| {
        Box::pin(reset::reset(api, call, target, body))
    });
}

/// Makes and removes a virtual cluster's contents together with its object.
struct Contents;

impl WriteHook for Contents {
    fn applies(&self, target: &Target) -> bool {
        target.resource.stored_as == VIRTUAL_CLUSTERS
    }

    fn after_validation<'a>(
        &'a self,
        request: &'a Request<'a>,
        object: &'a mut Value,
        txn: &'a mut Txn,
    ) -> Pending<'a> {
        if request.operation == Operation::Delete {
            return None;
        }
        Some(Box::pin(async move {
            let clusters = VirtualClusters::serving(request.api)?;
            let controllers = object.at("spec.controllers");
            if controllers.is_set() && request.old.is_none_or(|old| old.at("spec.controllers") != controllers) {
                let checked = clusters.0.assembler.check_controllers(controllers.str());
                checked.map_err(|error| invalid(object, "spec.controllers", FaultReason::Invalid, error.problem()))?;
            }
            match request.old {
                None => create::create(&clusters, request, object, txn).await,
                Some(_) => Ok(()),
            }
        }))
    }

    fn before_commit(&self, attempt: &Attempt<'_>, change: &Change<'_>, txn: &mut Txn) -> Result<()> {
        let key = ClusterState::key(&change.key.namespace, &change.key.name);
        let Some(state) = attempt.snapshot.get(&key).filter(|_| change.removed().is_some()) else { return Ok(()) };
        txn.require(key.clone(), Expect::At(state.revision())).delete(key);
        if let Some(overlay) = &ClusterState::of(&state).overlay {
            VirtualClusters::serving(attempt.api)?.0.guests.stage_removal(overlay, txn);
        }
        Ok(())
    }
}

/// The 422 for one field of a VirtualCluster.
pub(crate) fn invalid(cluster: &Value, field: &str, reason: FaultReason, why: impl std::fmt::Display) -> Status {
    let fault = Fault::new(reason, field, why).showing(cluster.at(field));
    Status::invalid(&GroupKind::new("roadstead.dev", KIND.kind), cluster.name(), &[fault])
}
