//! Undo: `roadstead-history` does the work, as the Operation's creator.
//!
//! Earlier states lie on disk, where a decision cannot read them. So each plan ends with a task that carries the undo out,
//! and writes its progress and its end to the Operation.

use futures_util::future::BoxFuture;
use roadstead_api::in_process::WriteVerb;
use roadstead_api::{Api, Call, Result, Target};
use roadstead_control::{Task, own_account};
use roadstead_history::undo::{self, Remark, Sponsor, UndoOrder, UndoOutcome, UndoReport};
use roadstead_model::time::Timestamp;
use roadstead_model::{Value, value};
use roadstead_store::{Key, stored};

use super::run::target_key;
use super::{Halt, NextStep, OperationRun, Procedure, deadline_of, end};
use crate::CONTROLLER;
use crate::kind::{Checkpoint, OPERATIONS, PHASE};
use crate::requests::OperationCreator;

/// How many objects a status names as unrestored, how many caveats it has, and how long each one's message is.
const MAX_UNRESTORED: usize = 1000;
const MAX_CAVEATS: usize = 200;
const MAX_REMARK_BYTES: usize = 300;

/// How many of the unrestored objects the message names.
const MAX_NAMED: usize = 10;

pub(super) struct Undo;

impl Procedure for Undo {
    fn advance(&self, run: &mut OperationRun<'_>) -> Result<NextStep, Halt> {
        Ok(NextStep::wait(match run.original() {
            Some(target) if target.is_deleting() => "waiting for the target's deletion to end",
            _ => "putting the earlier state back",
        }))
    }

    fn task(&self, api: &Api, operation: &Value) -> Option<Task> {
        let running =
            RunningUndo { api: api.clone(), creator: OperationCreator::of(operation), operation: operation.clone() };
        Some(Task::new(async move { running.carry_out().await }))
    }
}

struct RunningUndo {
    api: Api,
    creator: OperationCreator,
    /// The Operation when the task began.
    operation: Value,
}

impl RunningUndo {
    async fn carry_out(&self) -> Result<()> {
        let Checkpoint { revision, from, to, .. } = Checkpoint::of(&self.operation);
        let to = to.and_then(|version| version.parse().ok()).unwrap_or_default();
        let order = UndoOrder { asked_at: revision.unwrap_or_default(), to, found: from };

        let outcome = undo::carry_out(&self.api, self, &target_key(&self.operation), &order).await?;
        let now = self.api.now();
        self.write_status(&|operation| conclude(operation, &outcome, &order, now)).await
    }

    /// The Operation as it is now, if it is still this one and has not ended.
    fn current(&self) -> Option<Value> {
        let record = self.api.snapshot().get(&Key::new(OPERATIONS, "", self.operation.name()))?;
        let is_running = record.uid() == self.operation.uid() && record.field(PHASE) == Some("Running");
        let mut operation = stored::decode(&record).ok().filter(|_| is_running)?;
        operation.copy_from(&self.operation, "kind");
        Some(operation)
    }

    async fn write_status(&self, edit: &(dyn Fn(&mut Value) + Sync)) -> Result<()> {
        let target = Target::new(self.api.builtin(OPERATIONS), "", self.operation.name()).subresource("status");
        let target = target.expect("an Operation has a status");

        while let Some(old) = self.current() {
            let mut new = old.clone();
            edit(&mut new);
            if new == old {
                break;
            }
            let call = Call::new(own_account(CONTROLLER.name), "kube-controller-manager");
            match self.api.submit(call, &target, WriteVerb::Update(new)).await {
                Err(failure) if failure.is_conflict() => {}
                outcome => return outcome.map(drop),
            }
        }
        Ok(())
    }
}

impl Sponsor for RunningUndo {
    fn name(&self) -> &str {
        self.operation.name()
    }

    fn call(&self) -> Call {
        self.creator.plain_call()
    }

    fn goes_on(&self) -> bool {
        let is_wanted = self.current().is_some_and(|operation| !operation.at("spec.cancel").is_true());
        is_wanted && self.api.now() < deadline_of(&self.operation)
    }

    fn show<'a>(&'a self, report: &'a UndoReport) -> BoxFuture<'a, Result<()>> {
        Box::pin(async move { self.write_status(&|operation| set_report(operation, report)).await })
    }
}

fn conclude(operation: &mut Value, outcome: &UndoOutcome, order: &UndoOrder, now: Timestamp) {
    match outcome {
        UndoOutcome::Undecided => {}
        UndoOutcome::Superseded => {
            let Halt { reason, message } = Halt::superseded("a change to the target after the undo was asked for");
            end(operation, "Failed", &reason, &message, now);
        }
        UndoOutcome::Refused(refusal) => {
            let reason = if refusal.reason.is_empty() { "Refused" } else { &refusal.reason };
            end(operation, "Failed", reason, &refusal.message, now);
        }
        UndoOutcome::Done(report) => {
            set_report(operation, report);
            let (phase, reason) =
                if report.unrestored.is_empty() { ("Succeeded", "Succeeded") } else { ("Failed", "Incomplete") };
            end(operation, phase, reason, &summary(report, order), now);
        }
    }
}

fn summary(report: &UndoReport, order: &UndoOrder) -> String {
    let mut summary = format!("the target is as it was at the resourceVersion {}", order.to);
    if report.total > 1 {
        summary += &format!(", with {} of the {} objects that went with it", report.done - 1, report.total - 1);
    }
    if !report.unrestored.is_empty() {
        let names: Vec<_> = report.unrestored.iter().take(MAX_NAMED).map(|remark| short_name(&remark.key)).collect();
        summary += &format!("; could not bring back {}", names.join(", "));
    }
    if report.unrestored.len() > MAX_NAMED {
        summary += &format!(" and {} more", report.unrestored.len() - MAX_NAMED);
    }
    summary
}

fn short_name(key: &Key) -> String {
    if key.name.is_empty() { key.resource.to_string() } else { format!("{}/{}", key.resource, key.name) }
}

fn set_report(operation: &mut Value, report: &UndoReport) {
    let listed = |remarks: &[Remark], most: usize| {
        (!remarks.is_empty()).then(|| remarks.iter().take(most).map(entry).collect::<Value>())
    };
    operation.set("status.progress", value!({"done": report.done, "total": report.total}));
    operation.set("status.unrestored", listed(&report.unrestored, MAX_UNRESTORED));
    operation.set("status.caveats", listed(&report.caveats, MAX_CAVEATS));
}

fn entry(Remark { key, message }: &Remark) -> Value {
    let message = &message[..message.floor_char_boundary(MAX_REMARK_BYTES)];
    let mut entry = value!({"resource": &key.resource, "message": message});
    entry.set("namespace", Some(&key.namespace).filter(|namespace| !namespace.is_empty()));
    entry.set("name", Some(&key.name).filter(|name| !name.is_empty()));
    entry
}
