//! Operations: each is taken one step further from what is stored, so any server can resume it.

mod drain;
mod interests;
mod migrate;
mod replace;
mod rollout;
mod run;
mod settle;
#[cfg(test)]
mod tests;
mod undo;
mod view;

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use roadstead_api::Api;
use roadstead_control::{Controller, Plan, Task, Trigger, World, Write};
use roadstead_kinds::settled;
use roadstead_model::time::{SignedDuration, Timestamp};
use roadstead_model::{Status, Value, value};
use roadstead_store::Key;

use self::interests::{Interest, Interests};
pub(crate) use self::run::{Halt, NextStep, OperationRun};
pub(crate) use self::view::ClusterView;
use crate::kind::{OPERATIONS, OperationAction, PHASE, acts_in_members};
use crate::members::Drivers;

/// How long an operation stays after it has ended.
const TIME_TO_LIVE_SECONDS: i64 = 3600;

/// The pause after an authorizer has failed.
const ASK_AGAIN_AFTER: Duration = Duration::from_secs(2);

pub(crate) const MAX_MESSAGE_BYTES: usize = 1024;

/// What comes between a message and the failure that holds the operation up.
pub(crate) const RETRYING: &str = "; retrying after: ";

/// What one value of `spec.action` does.
trait Procedure: Sync {
    /// The changes that may let it go on, besides those to the operation and its target.
    fn interests(&self, _operation: &Value) -> Vec<Interest> {
        Vec::new()
    }

    /// What to do now. What it notes in the run's checkpoint and progress is stored before any of the step's writes are
    /// made, and it may be asked again at any time: before those writes, between them, or after.
    fn advance(&self, run: &mut OperationRun<'_>) -> Result<NextStep, Halt>;

    /// Work that follows each step while the operation runs, and that no snapshot is enough to plan.
    fn task(&self, _api: &Api, _operation: &Value) -> Option<Task> {
        None
    }

    /// Whether stopping now would lose data that the next step saves. That step then comes before a cancel or a timeout.
    fn is_midway(&self, _run: &OperationRun<'_>) -> bool {
        false
    }

    /// Whether a refused write ends the operation. Otherwise it is tried again.
    fn gives_up_on(&self, refusal: &Status) -> bool {
        is_final(refusal)
    }

    /// What to tell the operation's readers about a write that was refused.
    fn explain(&self, refusal: &Status) -> String {
        refusal.message.clone()
    }
}

/// Whether the same write would be refused again.
pub(crate) fn is_final(refusal: &Status) -> bool {
    matches!(refusal.code, 400 | 403 | 413 | 422)
}

fn procedure_of(operation: &Value) -> Option<&'static dyn Procedure> {
    Some(match OperationAction::of(operation)? {
        OperationAction::Settle => &settle::Settle,
        OperationAction::Drain => &drain::Drain,
        OperationAction::Restart => &rollout::Restart,
        OperationAction::Rollback => &rollout::Rollback,
        OperationAction::Replace => &replace::Replace,
        OperationAction::MigrateStorage => &migrate::MigrateStorage,
        OperationAction::Undo => &undo::Undo,
    })
}

/// The next step of one of the actions that can run in any cluster.
pub(crate) fn advance_anywhere(run: &mut OperationRun<'_, impl ClusterView>) -> Result<NextStep, Halt> {
    run.authorize()?;
    match OperationAction::of(run.operation) {
        Some(OperationAction::Settle) => settle::settle(run),
        Some(OperationAction::Drain) => drain::drain(run),
        Some(OperationAction::Restart) => rollout::restart(run),
        Some(OperationAction::Rollback) => rollout::roll_back(run),
        _ => Err(Halt::new("Invalid", "this action does not run in members")),
    }
}

#[derive(Default)]
pub(crate) struct Operations {
    interests: Arc<Mutex<Interests>>,
    drivers: Drivers,
}

impl Controller for Operations {
    fn triggers(&self) -> Vec<Trigger> {
        let interests = self.interests.clone();
        vec![Trigger::mapped(Trigger::ANY, move |world, event, keys| interests.lock().observe(world, event, keys))]
    }

    fn all_keys(&self, world: &World) -> Vec<Key> {
        *self.interests.lock() = Interests::of_all(world);
        world.all(OPERATIONS).map(|record| record.key().clone()).collect()
    }

    fn decide(&self, world: &World, key: &Key) -> Plan {
        let mut plan = Plan::default();
        let Some(record) = world.snapshot.get(key).filter(|record| !record.is_deleting()) else { return plan };
        let old = world.read(&record);
        if *old.at(PHASE) != "Running" {
            match after(old.at("status.completionTime"), TIME_TO_LIVE_SECONDS) {
                expiry if expiry <= world.now => plan.add(Write::delete(&record, Default::default())),
                expiry => plan.again_at(expiry),
            }
            return plan;
        }
        // An action that this server does not know is left to the newer one that accepted it.
        let Some(action) = procedure_of(&old) else { return plan };
        if acts_in_members(&old) {
            return self.drivers.plan(world, &old);
        }
        let deadline = deadline_of(&old);
        let mut run = OperationRun::new(world, &old);
        let outcome = advance(action, &mut run, deadline);
        if let Some(time) = run.again_at {
            plan.again_at(time);
        }
        let (creator, mut new) = (Arc::new(run.creator.clone()), run.into_operation());
        let mut writes = Vec::new();
        match outcome {
            Ok(NextStep::Running { message, writes: next }) => {
                set_message(&mut new, &with_failure(action, world, message, old.at("status.message").str()));
                writes = next;
                plan.again_at(deadline);
                if let Some(task) = action.task(world.api(), &old) {
                    plan.finish_with(task);
                }
            }
            Ok(NextStep::Succeeded(message)) => end(&mut new, "Succeeded", "Succeeded", &message, world.now),
            Err(Halt { reason, message }) => {
                let phase =
                    if reason == "Cancelled" && old.at("spec.cancel").is_true() { "Cancelled" } else { "Failed" };
                end(&mut new, phase, &reason, &message, world.now);
            }
        }
        plan.set_status(OPERATIONS, &old, new);
        plan.carry_on_after_failures();
        plan.then().extend(writes.into_iter().map(|write| write.on_behalf_of(creator.clone())));
        plan
    }
}

/// The action's next step, unless something ends the operation first. Work that is done counts, however late.
fn advance(action: &dyn Procedure, run: &mut OperationRun<'_>, deadline: Timestamp) -> Result<NextStep, Halt> {
    let failure = run.world.last_failure.as_ref();
    if let Some(refusal) = failure.filter(|failure| action.gives_up_on(failure)) {
        let reason = if refusal.reason.is_empty() { "Refused" } else { &refusal.reason };
        return Err(Halt::new(reason, action.explain(refusal)));
    }
    let step = match run.authorize() {
        // An authorization webhook that fails has not taken the creator's rights away.
        Err(Halt { reason, message }) if reason == "InternalError" => {
            run.again_at = run.world.now.checked_add(ASK_AGAIN_AFTER).ok();
            NextStep::wait(format_args!("the creator's rights cannot be checked: {message}"))
        }
        verdict => verdict.and_then(|()| action.advance(run))?,
    };
    let NextStep::Running { message, .. } = &step else { return Ok(step) };
    if failure.is_none() && action.is_midway(run) {
        Ok(step)
    } else if run.spec("cancel").is_true() {
        Err(Halt::new("Cancelled", format_args!("cancelled at: {message}")))
    } else if deadline <= run.world.now {
        let message = settled::explained(message, run.obstacle());
        Err(Halt::new(
            "DeadlineExceeded",
            format_args!("timed out after {}s at: {message}", run.spec("timeoutSeconds")),
        ))
    } else {
        Ok(step)
    }
}

/// Adds why the last writes failed, unless they only lost a race.
fn with_failure(action: &dyn Procedure, world: &World, message: String, stored: &str) -> String {
    let Some(failure) = &world.last_failure else { return message };
    let start = format!("{message}{RETRYING}");
    // A webhook may word each refusal differently, and writing each would wake the controller ahead of its back-off.
    if stored.starts_with(&start) {
        stored.into()
    } else if matches!(failure.code, 404 | 409) {
        message
    } else {
        start + &action.explain(failure)
    }
}

pub(crate) fn set_message(operation: &mut Value, message: &str) {
    operation.set("status.message", &message[..message.floor_char_boundary(MAX_MESSAGE_BYTES)]);
}

pub(crate) fn end(operation: &mut Value, phase: &str, reason: &str, message: &str, now: Timestamp) {
    set_message(operation, message);
    let (status, reason) = (operation.entry("status"), &reason[..reason.floor_char_boundary(MAX_MESSAGE_BYTES)]);
    status.set("phase", phase);
    status.set("reason", reason);
    status.set("completionTime", now);
    status.take("checkpoint");
    let condition = value!({
        "type": if phase == "Succeeded" { "Complete" } else { "Failed" },
        "status": "True",
        "reason": reason,
        "message": &status["message"],
        "lastTransitionTime": now,
    });
    operation.set_condition(condition);
}

pub(crate) fn deadline_of(operation: &Value) -> Timestamp {
    // The stored time has lost its fraction of a second.
    after(operation.at("metadata.creationTimestamp"), operation.at("spec.timeoutSeconds").int() + 1)
}

fn after(time: &Value, seconds: i64) -> Timestamp {
    time.time().unwrap_or_default().checked_add(SignedDuration::from_secs(seconds)).unwrap_or(Timestamp::MAX)
}
