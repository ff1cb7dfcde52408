//! An operation's steps in one cluster: look, decide, store the checkpoint, write, and wait for a change.

use std::time::Duration;

use futures_util::{StreamExt, stream};
use roadstead_api::Patch;
use roadstead_control::{Write, WriteVerb};
use roadstead_kinds::settled;
use roadstead_model::{FaultReason, Status, Value, value};
use tokio::time::sleep;

use super::begin::{Objection, ROLLED_BACK_BY, begin, is_rolled_back_by, view_of};
use super::changes::Changes;
use super::driver::{Access, Driver, RETRY};
use super::obstacle::obstacle;
use super::report::DEADLINE_EXCEEDED;
use super::view::MemberView;
use super::writes;
use crate::controller::{ClusterView, Halt, NextStep, OperationRun, RETRYING, advance_anywhere, is_final};
use crate::kind::{Checkpoint, OperationAction};
use crate::requests::{OperationCreator, fingerprint};

const WRITES_AT_ONCE: usize = 16;

/// The pauses after a first failure, and after many.
const FIRST_BACK_OFF: Duration = Duration::from_millis(100);
const LAST_BACK_OFF: Duration = Duration::from_secs(5);

/// What follows a step.
enum Next {
    Succeed(String),
    /// Another step, after a change in the member or after this long.
    Look(Duration),
    /// Another step once the cluster may be open again.
    Hold,
}

/// Why a step was not taken.
enum Setback {
    /// The operation has failed in this cluster.
    Final(Halt),
    /// It may work the next time.
    Passing(Status),
}

impl From<Status> for Setback {
    fn from(failure: Status) -> Self {
        if !is_final(&failure) {
            return Self::Passing(failure);
        }
        let reason = if failure.reason.is_empty() { "Refused" } else { &failure.reason };
        Self::Final(Halt::new(reason, &failure.message))
    }
}

impl From<Halt> for Setback {
    fn from(halt: Halt) -> Self {
        // An authorization webhook that fails has not taken the creator's rights away.
        if halt.reason == "InternalError" {
            Self::Passing(Status::unavailable(halt.message))
        } else {
            Self::Final(halt)
        }
    }
}

impl From<Objection> for Setback {
    fn from(objection: Objection) -> Self {
        match objection {
            Objection::Unfit(fault) if fault.reason == FaultReason::NotFound => {
                Self::Final(Halt::new("NotFound", "the target does not exist"))
            }
            Objection::Unfit(fault) => Self::Final(Halt::new("Invalid", fault)),
            Objection::Refused(failure) => failure.into(),
        }
    }
}

pub(super) struct Turn<'a> {
    driver: &'a Driver,
    /// The cluster's place in the report.
    index: usize,
    /// `None` until the member has said which resource the target is of.
    view: Option<MemberView>,
    /// What the last decision has said.
    doing: String,
    /// What has held up the steps since the last one that worked.
    trouble: Option<String>,
}

impl<'a> Turn<'a> {
    pub fn new(driver: &'a Driver, index: usize) -> Self {
        Self { driver, index, view: None, doing: "beginning".into(), trouble: None }
    }

    /// Takes steps until the operation has ended in this cluster, and reports how.
    pub async fn run(mut self) {
        let _permit = self.driver.permits.acquire().await;
        let outcome = self.take_steps().await;
        self.driver.report.end(self.index, outcome);
    }

    async fn take_steps(&mut self) -> Result<String, Halt> {
        let (mut back_off, mut changes) = (FIRST_BACK_OFF, None);
        loop {
            let step = self.step().await;
            let time_left = self.driver.time_left();
            match step {
                Ok(Next::Succeed(message)) => return Ok(message),
                Err(Setback::Final(halt)) => return Err(halt),
                _ if time_left.is_zero() => return Err(self.timed_out().await),
                Ok(Next::Hold) => sleep(RETRY.min(time_left)).await,
                Ok(Next::Look(at_most)) => {
                    back_off = FIRST_BACK_OFF;
                    if self.trouble.take().is_some() {
                        self.tell();
                    }
                    if let Some(view) = &self.view {
                        changes.get_or_insert_with(|| self.changes_of(view)).next(at_most.min(time_left)).await;
                    }
                }
                Err(Setback::Passing(failure)) => {
                    // A write that has lost a race is no news.
                    if !matches!(failure.code, 404 | 409) {
                        self.trouble = Some(failure.message.clone());
                        self.tell();
                    }
                    sleep(back_off.min(time_left)).await;
                    back_off = (back_off * 2).min(LAST_BACK_OFF);
                }
            }
        }
    }

    fn changes_of(&self, view: &MemberView) -> Changes {
        match self.driver.action {
            OperationAction::Drain => Changes::of_drain(&view.fleet, &view.object),
            _ => Changes::of(&view.fleet, &view.object),
        }
    }

    fn tell(&self) {
        let message = match &self.trouble {
            Some(trouble) => format!("{}{RETRYING}{trouble}", self.doing),
            None => self.doing.clone(),
        };
        self.driver.report.tell(self.index, &message);
    }

    async fn timed_out(&self) -> Halt {
        // A drain waits for other objects, and its own message says for which.
        let obstacle = match &self.view {
            Some(view) if self.driver.action != OperationAction::Drain => obstacle(view).await,
            _ => None,
        };
        let message = settled::explained(self.driver.report.entry(self.index)["message"].str(), obstacle);
        let seconds = self.driver.operation.at("spec.timeoutSeconds");
        Halt::new(DEADLINE_EXCEEDED, format_args!("timed out after {seconds}s at: {message}"))
    }

    async fn step(&mut self) -> Result<Next, Setback> {
        let (driver, index) = (self.driver, self.index);
        let entry = driver.report.entry(index);
        // Looking is what Settle does, and no pause is in its way.
        let member = match driver.access(&entry, OperationAction::Settle) {
            Access::Open(member) => member,
            Access::Held(why) => return Ok(self.held(&why)),
            Access::Closed(halt) => return Err(halt.into()),
        };

        let begun = entry["checkpoint"].is_set().then(|| Checkpoint::from_value(&entry["checkpoint"]));
        let view = match &mut self.view {
            Some(view) => view,
            unseen => unseen.insert(view_of(&driver.fleet, member, &driver.operation, begun.as_ref()).await?),
        };
        let checkpoint = match begun {
            Some(checkpoint) => checkpoint,
            None => begin(&driver.api, view, &driver.operation).await?,
        };

        let decision = view.look(|view| Decision::make(view, &driver.operation, &checkpoint, &entry)).await?;
        driver.report.edit(index, |entry| {
            entry.set("checkpoint", decision.status["checkpoint"].clone());
            entry.set("progress", decision.status["progress"].clone());
        });
        let (message, writes) = match decision.step? {
            NextStep::Succeeded(message) => return Ok(Next::Succeed(message)),
            NextStep::Running { message, writes } => (message, writes),
        };
        self.doing = message;

        if !writes.is_empty()
            && let Access::Held(why) = driver.access(&entry, driver.action)
        {
            return Ok(self.held(&why));
        }
        self.tell();
        if !writes.is_empty() && self.may_write(&entry).await? {
            self.write(writes).await?;
        }
        Ok(Next::Look(decision.again_in.unwrap_or(Duration::MAX)))
    }

    fn held(&self, why: &str) -> Next {
        self.driver.report.tell(self.index, why);
        Next::Hold
    }

    /// Waits until the checkpoint is stored. No fence stops a write to a member, so it then makes sure that this replica
    /// still leads, and that no cancel, pause or deadline has come meanwhile.
    async fn may_write(&self, entry: &Value) -> Result<bool, Status> {
        let driver = self.driver;
        driver.report.until_stored().await;
        let is_wanted = driver.is_wanted(&driver.api.latest().await?);
        Ok(is_wanted && !driver.time_left().is_zero() && matches!(driver.access(entry, driver.action), Access::Open(_)))
    }

    /// Tries every write. Of several failures, one that ends the operation counts first.
    async fn write(&self, writes: Vec<Write>) -> Result<(), Status> {
        let Some(view) = &self.view else { return Ok(()) };
        let creator = OperationCreator::of(&self.driver.operation);
        let sending: Vec<_> = writes.into_iter().map(|write| writes::send(view, &creator, write)).collect();
        let outcomes: Vec<_> = stream::iter(sending).buffer_unordered(WRITES_AT_ONCE).collect().await;
        let failures = outcomes.into_iter().filter_map(Result::err);
        failures.max_by_key(|failure| (is_final(failure), !matches!(failure.code, 404 | 409))).map_or(Ok(()), Err)
    }
}

/// What the action has made of one look at the member.
struct Decision {
    step: Result<NextStep, Halt>,
    /// The `checkpoint` and the `progress` afterwards.
    status: Value,
    again_in: Option<Duration>,
}

impl Decision {
    /// Asks the action as if the operation were about this cluster alone.
    fn make(view: &MemberView, operation: &Value, checkpoint: &Checkpoint, entry: &Value) -> Self {
        let is_rollback = OperationAction::of(operation) == Some(OperationAction::Rollback);
        let mut checkpoint = checkpoint.clone();
        if is_rollback
            && checkpoint.applied.is_none()
            && let Some(workload) = view.target(&view.key()).filter(|it| is_rolled_back_by(operation, it))
            && checkpoint.to.as_deref() != Some(&fingerprint(workload.at("spec.template")))
        {
            // The rollback was made, and somebody has changed the template since, perhaps back to what it was.
            checkpoint.applied = checkpoint.to.clone();
        }

        let mut local = operation.clone();
        checkpoint.store_in(&mut local);
        local.set("status.progress", entry["progress"].clone());
        let mut run = OperationRun::new(view, &local);
        let mut step = advance_anywhere(&mut run);
        if is_rollback && let Ok(NextStep::Running { writes, .. }) = &mut step {
            writes.iter_mut().for_each(|write| sign(write, operation));
        }

        let again_in = run.again_at.map(|time| view.now().duration_until(time).try_into().unwrap_or_default());
        Self { step, again_in, status: run.into_operation().take("status") }
    }
}

/// Has the patch of a rollback leave its operation's uid on the workload.
fn sign(write: &mut Write, operation: &Value) {
    if let WriteVerb::Patch(Patch::Json, patch) = &mut write.verb {
        let path = format!("/metadata/annotations/{}", ROLLED_BACK_BY.replace('/', "~1"));
        patch.make_array().push(value!({"op": "add", "path": path, "value": operation.uid()}));
    }
}
