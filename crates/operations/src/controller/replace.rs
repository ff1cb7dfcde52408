//! Replace: delete the target with its dependents, create the replacement, and wait for that to settle.

use roadstead_api::{DeleteOptions, DeletionPropagation};
use roadstead_control::Write;
use roadstead_kinds::settled::Goal;
use roadstead_model::Status;

use super::{Halt, NextStep, OperationRun, Procedure, is_final};
use crate::requests::Replacement;

pub(super) struct Replace;

impl Procedure for Replace {
    fn advance(&self, run: &mut OperationRun<'_>) -> Result<NextStep, Halt> {
        let object = match Replacement::of(&run.world.snapshot, run.operation) {
            Some(Replacement::Waiting(object)) => object,
            Some(Replacement::Created(uid)) => {
                let created = run.target_with(&uid)?;
                return run.follow(&created, &Goal::Ready);
            }
            None => return Err(Halt::new("NotFound", "the replacement is no longer stored")),
        };
        match run.original() {
            Some(old) if old.is_deleting() => Ok(NextStep::wait("the target is being deleted")),
            Some(old) => {
                let options =
                    DeleteOptions { propagation: Some(DeletionPropagation::Foreground), ..Default::default() };
                Ok(NextStep::write("deleting the target", [Write::delete(&old, options)]))
            }
            None if run.world.snapshot.get(&run.key).is_some() => {
                Err(Halt::superseded("another object that has taken the target's name"))
            }
            None => {
                let create = Write::create(&run.key.resource, object);
                Ok(NextStep::write("the target is deleted; creating the replacement", [create]))
            }
        }
    }

    fn is_midway(&self, run: &OperationRun<'_>) -> bool {
        run.world.snapshot.get(&run.key).is_none()
    }

    /// Whether a refusal is final. A quota's is not: it goes on counting the deleted target until its controller has
    /// seen it go.
    fn gives_up_on(&self, refusal: &Status) -> bool {
        is_final(refusal) && !exceeds_quota(refusal)
    }

    /// A refusal may quote the replacement.
    fn explain(&self, refusal: &Status) -> String {
        if exceeds_quota(refusal) {
            return "the replacement would exceed a quota".into();
        }
        let fields = refusal.details["causes"].items().iter().map(|cause| cause["field"].str());
        let fields = fields.filter(|field| !field.is_empty()).collect::<Vec<_>>().join(", ");
        let about = if fields.is_empty() { "" } else { " about " };
        format!("a step of the replacement was answered with {} {}{about}{fields}", refusal.code, refusal.reason)
    }
}

/// Whether a quota has refused a write. Kubernetes gives that no `reason`, only a fixed wording.
fn exceeds_quota(refusal: &Status) -> bool {
    refusal.code == 403 && refusal.message.contains("exceeded quota: ")
}
