//! Settle: writes nothing, and ends when the target has settled, or is gone with its dependents.

use roadstead_kinds::settled::Goal;
use roadstead_model::{Str, Value};

use super::{Halt, Interest, NextStep, OperationRun, Procedure};
use crate::kind::Checkpoint;

pub(super) struct Settle;

impl Procedure for Settle {
    fn interests(&self, operation: &Value) -> Vec<Interest> {
        if goal(operation) != Goal::Deleted {
            return Vec::new();
        }
        owners(&Checkpoint::of(operation)).cloned().map(Interest::DependentsOf).collect()
    }

    fn advance(&self, run: &mut OperationRun<'_>) -> Result<NextStep, Halt> {
        let goal = goal(run.operation);
        if goal == Goal::Deleted {
            return await_deletion(run);
        }
        let target = run.target()?;
        match run.checkpoint.generation {
            Some(_) if target.is_deleting() => Err(Halt::new("Deleted", "the target is being deleted")),
            Some(followed) if followed < target.generation() => {
                Err(Halt::superseded(format_args!("a later change: the write was generation {followed}")))
            }
            _ => run.follow(&target, &goal),
        }
    }
}

fn goal(operation: &Value) -> Goal {
    operation.at("spec.waitFor").str().parse().unwrap_or(Goal::Ready)
}

/// The uids of the target, and of the dependents that had their own when it was deleted.
fn owners(checkpoint: &Checkpoint) -> impl Iterator<Item = &Str> {
    checkpoint.descendants.iter().chain([&checkpoint.uid]).filter(|uid| !uid.is_empty())
}

fn await_deletion(run: &mut OperationRun<'_>) -> Result<NextStep, Halt> {
    let (world, target) = (run.world, run.original());
    let dependents: usize = owners(&run.checkpoint).map(|uid| world.snapshot.dependents(uid).count()).sum();
    if run.may_read() {
        run.count_down(dependents + target.iter().len());
    }
    match target {
        Some(target) if dependents == 0 || !target.is_deleting() => run.follow(&world.read(&target), &Goal::Deleted),
        None if dependents == 0 => Ok(NextStep::Succeeded("the target is gone".into())),
        _ => Ok(NextStep::wait("waiting for the target's dependents to go")),
    }
}
