//! One look at a running operation: what an action is given, and what it answers.

use std::fmt::Display;

use roadstead_access::authz::Attributes;
use roadstead_api::Target;
use roadstead_control::{World, Write};
use roadstead_kinds::settled::{self, Goal, Standing};
use roadstead_model::time::Timestamp;
use roadstead_model::{Status, Value, value};
use roadstead_store::{Key, Record};

use super::ClusterView;
use crate::kind::{AwaitedObject, Checkpoint, OperationAction};
use crate::requests::{self, OperationCreator};
use crate::wait;

/// What stands in for details of a target that the creator may not read.
const UNREADABLE: &str = "details need the right to get the target";

pub(crate) enum NextStep {
    /// The Operation goes on. The writes are made as its creator.
    Running {
        message: String,
        writes: Vec<Write>,
    },
    Succeeded(String),
}

impl NextStep {
    pub fn wait(message: impl Display) -> Self {
        Self::write(message, [])
    }

    pub fn write(message: impl Display, writes: impl IntoIterator<Item = Write>) -> Self {
        Self::Running { message: message.to_string(), writes: writes.into_iter().collect() }
    }
}

/// Why an operation ends without success.
pub(crate) struct Halt {
    pub reason: String,
    pub message: String,
}

impl Halt {
    pub fn new(reason: &str, message: impl Display) -> Self {
        Self { reason: reason.into(), message: message.to_string() }
    }

    pub fn superseded(by: impl Display) -> Self {
        Self::new("Superseded", format_args!("superseded by {by}"))
    }
}

impl From<Status> for Halt {
    fn from(refusal: Status) -> Self {
        Self::new(&refusal.reason, &refusal.message)
    }
}

pub(crate) struct OperationRun<'a, V = World> {
    /// The cluster that the target is in.
    pub world: &'a V,
    /// The operation as it is stored.
    pub operation: &'a Value,
    pub creator: OperationCreator,
    /// Where the target is stored.
    pub key: Key,
    /// What the action remembers between steps. Whoever reads the operation sees it.
    pub checkpoint: Checkpoint,
    /// When to look again, even if nothing changes.
    pub again_at: Option<Timestamp>,
    progress: Value,
}

/// Where an operation's target is stored.
pub(super) fn target_key(operation: &Value) -> Key {
    let target = operation.at("spec.target");
    Key::new(&Checkpoint::of(operation).resource, target["namespace"].str(), target["name"].str())
}

impl<'a, V: ClusterView> OperationRun<'a, V> {
    pub fn new(world: &'a V, operation: &'a Value) -> Self {
        Self {
            world,
            operation,
            creator: OperationCreator::of(operation),
            key: target_key(operation),
            checkpoint: Checkpoint::of(operation),
            again_at: None,
            progress: operation.at("status.progress").clone(),
        }
    }

    /// A look at one of the many objects that the operation follows, as if that were its target.
    pub fn about(&self, object: &AwaitedObject) -> Self {
        Self {
            world: self.world,
            operation: self.operation,
            creator: self.creator.clone(),
            key: object.key.clone(),
            checkpoint: object.checkpoint(),
            again_at: None,
            progress: Value::Null,
        }
    }

    /// The operation with the checkpoint and progress that it has now.
    pub fn into_operation(self) -> Value {
        let mut operation = self.operation.clone();
        self.checkpoint.store_in(&mut operation);
        operation.set("status.progress", self.progress);
        operation
    }

    pub fn spec(&self, field: &str) -> &'a Value {
        &self.operation["spec"][field]
    }

    pub fn set_progress(&mut self, done: i64, total: i64) {
        self.progress = value!({"done": done, "total": total});
    }

    /// Sets the progress of work that is known only by what is left of it, and may grow.
    pub fn count_down(&mut self, left: usize) {
        let left = i64::try_from(left).unwrap_or(i64::MAX);
        let total = self.progress["total"].int().max(self.progress["done"].int().saturating_add(left));
        self.set_progress(total - left, total);
    }

    /// The target as a request would name it, unless its kind is gone.
    fn route(&self) -> Option<Target> {
        let resource = self.world.resource(&self.key.resource)?;
        Some(Target::new(resource, &self.key.namespace, &self.key.name))
    }

    /// Requires the creator to still have this right.
    pub fn require(&self, asked: &Attributes<'_>) -> Result<(), Halt> {
        Ok(self.world.require(self.creator.user(), asked)?)
    }

    /// Requires the creator to still have the rights that the action needs. Following one's own write needs none.
    pub fn authorize(&self) -> Result<(), Halt> {
        let (Some(route), Some(action)) = (self.route(), OperationAction::of(self.operation)) else { return Ok(()) };
        if self.checkpoint.follows_write {
            return Ok(());
        }
        requests::rights(action, &route).iter().try_for_each(|asked| self.require(asked))
    }

    /// Whether the operation may tell of the target's state. A patch answers with the object too.
    pub fn may_read(&self) -> bool {
        let may = |route: &Target, verb| self.require(&route.attributes(verb)).is_ok();
        self.route().is_some_and(|route| may(&route, "get") || may(&route, "patch"))
    }

    /// The target, which must still be the object that the operation began with.
    pub fn target(&self) -> Result<Value, Halt> {
        self.target_with(&self.checkpoint.uid)
    }

    /// The target, which must have this uid.
    pub fn target_with(&self, uid: &str) -> Result<Value, Halt> {
        match self.world.target(&self.key) {
            Some(target) if target.uid() == uid => Ok(target),
            Some(_) => Err(Halt::superseded("another object that has taken the target's name")),
            None => Err(Halt::new("Deleted", "the target was deleted")),
        }
    }

    /// The step that waits for the target to meet a goal.
    pub fn follow(&mut self, target: &Value, goal: &Goal) -> Result<NextStep, Halt> {
        let may_read = self.may_read();
        if let Some((done, total)) = settled::progress(target).filter(|_| may_read && *goal == Goal::Ready) {
            self.set_progress(done, total);
        }
        match self.world.standing(&self.key, target, goal) {
            Standing::Settled => Ok(NextStep::Succeeded("the target has settled".into())),
            Standing::Pending(missing) if may_read => Ok(NextStep::wait(missing)),
            Standing::Pending(_) => Ok(NextStep::wait(format_args!("waiting for the target; {UNREADABLE}"))),
            Standing::Failed { reason, message } if may_read => Err(Halt { reason, message }),
            Standing::Failed { .. } => Err(Halt::new("Failed", format_args!("the target has failed; {UNREADABLE}"))),
        }
    }
}

impl OperationRun<'_> {
    /// The target, if it is still the object that the operation began with.
    pub fn original(&self) -> Option<Record> {
        self.world.snapshot.get(&self.key).filter(|record| self.checkpoint.uid == record.uid())
    }

    /// What else is known of why the target is not there yet, as far as the creator may know it.
    pub fn obstacle(&self) -> Option<String> {
        // These actions wait for other objects, and their own messages say for which.
        if matches!(OperationAction::of(self.operation), Some(OperationAction::Drain | OperationAction::MigrateStorage))
        {
            return None;
        }
        if let Some(awaited) = &self.checkpoint.awaited {
            return self.about(awaited.first()?).obstacle();
        }
        let target = self.original().filter(|_| self.may_read())?;
        wait::obstacle(self.world.api(), &self.world.snapshot, self.creator.user(), &target)
    }
}
