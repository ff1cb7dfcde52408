//! Settle: writes nothing, and ends when the target has settled, or is gone with its dependents.

use roadstead_kinds::settled::Goal;
use roadstead_model::Value;

use super::{Action, Halt, Interest, Run, Step};

pub(super) struct Settle;

impl Action for Settle {
    fn interests(&self, operation: &Value) -> Vec<Interest> {
        let owners = owners(operation).filter(|_| goal(operation) == Goal::Deleted);
        owners.map(|uid| Interest::DependentsOf(uid.into())).collect()
    }

    fn advance(&self, run: &mut Run<'_>) -> Result<Step, Halt> {
        let goal = goal(run.operation);
        if goal == Goal::Deleted {
            return await_deletion(run);
        }
        let target = run.target()?;
        match run.checkpoint["generation"].as_int() {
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
fn owners(operation: &Value) -> impl Iterator<Item = &str> {
    let checkpoint = operation.at("status.checkpoint");
    checkpoint["descendants"].strs().chain([checkpoint["uid"].str()]).filter(|uid| !uid.is_empty())
}

fn await_deletion(run: &mut Run<'_>) -> Result<Step, Halt> {
    let (world, target) = (run.world, run.original());
    let dependents: usize = owners(run.operation).map(|uid| world.snapshot.dependents(uid).count()).sum();
    if run.may_read() {
        run.count_down(dependents + target.iter().len());
    }
    match target {
        Some(target) if dependents == 0 || !target.is_deleting() => run.follow(&world.read(&target), &Goal::Deleted),
        None if dependents == 0 => Ok(Step::Succeeded("the target is gone".into())),
        _ => Ok(Step::wait("waiting for the target's dependents to go")),
    }
}
