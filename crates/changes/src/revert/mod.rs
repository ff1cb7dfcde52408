//! Taking a change set back, from the changes in its answer.
//!
//! A version would be too strict a precondition, since controllers write to most objects at once. So the object as the
//! change set left it is compared with the object as it is now, field by field.

mod contents;
mod fields;
pub(crate) mod rehearsal;

use std::sync::Arc;

use roadstead_api::in_process::WriteVerb;
use roadstead_api::{Call, Patch, Result, Target};
use roadstead_history::recreation::{self, EarlierManagers};
use roadstead_model::{Cursor, Status, Value};

use crate::apply_set::require;
use crate::item::Write;
use crate::managers::MANAGED_FIELDS;
use crate::pass::Pass;

const OWNERS: &str = "metadata.ownerReferences";

/// How one change is taken back.
#[derive(PartialEq)]
pub(crate) enum Reversal {
    /// The object was created.
    Remove { after: Value },
    /// The object was updated.
    Restore { before: Value, after: Value },
    /// The object was deleted.
    Recreate { before: Value },
}

impl Reversal {
    /// Validates an entry of `spec.revert`. A null stands for the parent of a change set that had none.
    pub fn validate(change: Cursor<'_>) {
        if change.is_null() || !change.field("action").one_of(&["Create", "Update", "Delete", "None"]) {
            return;
        }
        let needed: &[&str] = match change["action"].str() {
            "Create" => &["after"],
            "Update" => &["before", "after"],
            "Delete" => &["before"],
            _ => &[],
        };
        for state in needed.iter().filter(|state| change[**state].uid().is_empty()) {
            change.field(state).missing("the change set must have had includeObjects, and the right to get the object");
        }
    }

    /// `None` for an entry that has changed nothing.
    pub fn of(mut change: Value) -> Option<Self> {
        let (before, after) = (change.take("before"), change.take("after"));
        match change["action"].str() {
            "Create" => Some(Self::Remove { after }),
            "Update" => Some(Self::Restore { before, after }),
            "Delete" => Some(Self::Recreate { before }),
            _ => None,
        }
    }

    /// The object as it is to be again, unless it is to go.
    pub fn earlier(&self) -> Option<&Value> {
        match self {
            Self::Restore { before, .. } | Self::Recreate { before } => Some(before),
            Self::Remove { .. } => None,
        }
    }

    /// Whether the object is to have owners, which are looked up by their names.
    pub fn names_owners(&self) -> bool {
        self.earlier().is_some_and(|before| before.has(OWNERS))
    }

    /// The write that takes the change back, unless there is nothing to do.
    pub async fn write(&self, pass: &Pass<'_>, call: &Call, target: &Target) -> Result<Option<Write>> {
        let conflict = |why: String| Status::conflict(&target.resource.name, &target.name, why);
        let changed_since = |path| conflict(format!("somebody has changed {path} since, and that would be lost"));
        let has_status = target.resource.subresource("status").is_some();

        match self {
            Self::Recreate { before } => recreate(pass, target, before).map(Some),
            Self::Restore { before, after } => {
                let current = current(pass, call, target, after).await?;
                let current = current.ok_or_else(|| conflict("somebody has deleted it since".into()))?;
                let mut before = before.clone();
                if before.at(OWNERS) != after.at(OWNERS) {
                    recreation::find_owners(
                        &target.key(),
                        &mut before,
                        &pass.staged.catalog(),
                        &pass.staged.snapshot(),
                    );
                }
                let patch = fields::undoing_patch(&before, after, &current, has_status).map_err(changed_since)?;
                let hook = Arc::new(EarlierManagers(fields::earlier_managers(&before, after, &current)));
                Ok(Some(Write { verb: WriteVerb::Patch(Patch::Merge, patch), hook: Some(hook) }))
            }
            Self::Remove { after } => {
                let current = current(pass, call, target, after).await?;
                let Some(current) = current.filter(|current| !current.is_deleting()) else { return Ok(None) };
                if let Some(why) = contents::worth_keeping(pass, target, &current).filter(|_| !pass.options.prunes_data)
                {
                    call.warn(format!("it stays, since {why}; pruneData would delete it"));
                    return Ok(None);
                }
                match fields::later_edit(after, &current, has_status) {
                    Some(path) => Err(changed_since(path)),
                    None => Write::delete(None, None).map(Some),
                }
            }
        }
    }
}

/// The object as it is now, which must be the one that the change set left `after` it.
async fn current(pass: &Pass<'_>, call: &Call, target: &Target, after: &Value) -> Result<Option<Value>> {
    // Comparing the object with what the caller has sent tells them about it.
    require(pass.staged, call, "get", target).await?;
    let Some(record) = pass.staged.snapshot().get(&target.key()) else { return Ok(None) };
    if record.uid() != after.uid() {
        return Err(Status::conflict(&target.resource.name, &target.name, "another object has taken its name since"));
    }
    target.resource.read(&record).await.map(Some)
}

fn recreate(pass: &Pass<'_>, target: &Target, before: &Value) -> Result<Write> {
    let mut object = before.clone();
    object.set("metadata.name", &target.name);
    recreation::prepare(&target.key(), &mut object, &pass.staged.catalog(), &pass.staged.snapshot())?;
    let hook = Arc::new(EarlierManagers(before.at(MANAGED_FIELDS).items().to_vec()));
    Ok(Write { verb: WriteVerb::Create(object), hook: Some(hook) })
}
