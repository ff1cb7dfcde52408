//! Settle: writes nothing, and ends when the target has settled, or is gone with its dependents. One that
//! follows many objects ends when that is so for each.

use roadstead_kinds::settled::Goal;
use roadstead_model::{Str, Value};

use super::{ClusterView, Halt, Interest, NextStep, OperationRun, Procedure};
use crate::kind::{AwaitedObject, Checkpoint};

pub(super) struct Settle;

impl Procedure for Settle {
    fn interests(&self, operation: &Value) -> Vec<Interest> {
        let checkpoint = Checkpoint::of(operation);
        if let Some(awaited) = &checkpoint.awaited {
            let deleted = awaited.iter().filter(|object| object.is_deleted);
            let owners = deleted.flat_map(|object| object.descendants.iter().chain([&object.uid]));
            return owners.cloned().map(Interest::DependentsOf).collect();
        }
        if goal(operation) != Goal::Deleted {
            return Vec::new();
        }
        owners(&checkpoint).cloned().map(Interest::DependentsOf).collect()
    }

    fn advance(&self, run: &mut OperationRun<'_>) -> Result<NextStep, Halt> {
        settle(run)
    }
}

pub(super) fn settle(run: &mut OperationRun<'_, impl ClusterView>) -> Result<NextStep, Halt> {
    if let Some(awaited) = run.checkpoint.awaited.take() {
        return await_all(run, awaited);
    }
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

/// Forgets the objects that have settled, and tells of the first one that has not.
fn await_all(run: &mut OperationRun<'_, impl ClusterView>, awaited: Vec<AwaitedObject>) -> Result<NextStep, Halt> {
    run.count_down(awaited.len());
    let (mut left, mut first_message) = (Vec::new(), None);
    for object in awaited {
        let name = || describe(run, &object);
        let step = await_one(&mut run.about(&object), &object);
        let step = step.map_err(|halt| Halt::new(&halt.reason, format_args!("{}: {}", name(), halt.message)))?;
        if let NextStep::Running { message, .. } = step {
            first_message.get_or_insert_with(|| format!("{}: {message}", name()));
            left.push(object);
        }
    }
    run.count_down(left.len());
    run.checkpoint.awaited = Some(left);
    Ok(first_message.map_or_else(|| NextStep::Succeeded("every object has settled".into()), NextStep::wait))
}

fn await_one(run: &mut OperationRun<'_, impl ClusterView>, object: &AwaitedObject) -> Result<NextStep, Halt> {
    if object.is_deleted {
        return await_deletion(run);
    }
    let target = run.target()?;
    if target.is_deleting() {
        return Err(Halt::new("Deleted", "the target is being deleted"));
    }
    let manager = run.operation.at("status.checkpoint")["manager"].str();
    if object.written.as_ref().is_some_and(|written| written.is_replaced_in(&target, manager)) {
        return Err(Halt::superseded("a later change, before it had settled"));
    }
    run.follow(&target, &Goal::Ready)
}

/// An object, as `deployment/shop/web` or `node/one`.
fn describe(run: &OperationRun<'_, impl ClusterView>, AwaitedObject { key, .. }: &AwaitedObject) -> String {
    let resource = run.world.resource(&key.resource);
    let kind = resource.map_or_else(|| key.resource.clone(), |resource| resource.form.kind.to_lowercase());
    let slash = if key.namespace.is_empty() { "" } else { "/" };
    format!("{kind}/{}{slash}{}", key.namespace, key.name)
}

fn goal(operation: &Value) -> Goal {
    operation.at("spec.waitFor").str().parse().unwrap_or(Goal::Ready)
}

/// The uids of the target, and of the dependents that had their own when it was deleted.
fn owners(checkpoint: &Checkpoint) -> impl Iterator<Item = &Str> {
    checkpoint.descendants.iter().chain([&checkpoint.uid]).filter(|uid| !uid.is_empty())
}

fn await_deletion(run: &mut OperationRun<'_, impl ClusterView>) -> Result<NextStep, Halt> {
    let target = run.target().ok();
    let dependents: usize = owners(&run.checkpoint).map(|uid| run.world.count_dependents(uid)).sum();
    if run.may_read() {
        run.count_down(dependents + target.iter().len());
    }
    match target {
        Some(target) if dependents == 0 || !target.is_deleting() => run.follow(&target, &Goal::Deleted),
        None if dependents == 0 => Ok(NextStep::Succeeded("the target is gone".into())),
        _ if run.world.is_removing_copies(&run.checkpoint.uid) => {
            Ok(NextStep::wait("waiting for its copies on the members to go"))
        }
        _ => Ok(NextStep::wait("waiting for the target's dependents to go")),
    }
}
