//! The write hook that gives each change an entry in the store's journal, in the change's own transaction.

use roadstead_api::{Attempt, Change, Result, Target, WriteHook};
use roadstead_kinds::core::endpoints::follows_service;
use roadstead_store::journal::{After, Entry};
use roadstead_store::{Payload, Record, Txn};

use crate::note::{Action, Note};
use crate::{CLAIMS, SECRETS, Settings, content, secrets};

/// Events and Leases change all the time, and nobody wants their earlier states back. Operations cannot be undone, and since
/// anybody may create them, they would let anybody crowd the deletion of a namespace out of history.
const LEFT_OUT: [&str; 3] = ["events", "leases.coordination.k8s.io", "operations.roadstead.dev"];

pub(crate) struct Recorder {
    pub settings: Settings,
}

impl WriteHook for Recorder {
    fn applies(&self, target: &Target) -> bool {
        !LEFT_OUT.contains(&target.resource.stored_as.as_str())
    }

    fn before_commit(&self, attempt: &Attempt<'_>, change: &Change<'_>, txn: &mut Txn) -> Result<()> {
        let Some(action) = action_of(attempt.target, change) else { return Ok(()) };
        let is_controlled = |state: &Payload| is_controlled(&change.key.resource, state);
        // A controller may make its Secret again with another password, so an undo must know of the loss.
        let loses_secret = action == Action::Delete && change.key.resource == SECRETS;
        if !loses_secret && change.old.is_none_or(|old| is_controlled(old)) && change.new.is_none_or(is_controlled) {
            return Ok(());
        }

        let hides_values = change.key.resource == SECRETS && !self.settings.secrets;
        let mut note = Note::new(action, attempt.call);
        if hides_values && let (Action::Update, Some(old), Some(new)) = (action, change.old, change.new) {
            note.changed_keys = secrets::changed_keys(old, new);
        }

        let after = match change.new {
            None => After::Removed,
            // Readers take the state after a change from the next entry, and these objects may never get one.
            Some(new) if action == Action::Update && (new.is_deleting() || is_controlled(new)) => {
                After::Copy(if hides_values { secrets::redact(new) } else { new.clone() })
            }
            Some(_) => After::Stored,
        };
        let before = change.old.map(|old| if hides_values { secrets::redact_record(old) } else { Record::clone(old) });
        txn.record(Entry { key: change.key.clone(), time: attempt.now, note: note.encode(), before, after });
        Ok(())
    }
}

/// What a write does to its object, unless that is only status or bookkeeping.
fn action_of(target: &Target, change: &Change<'_>) -> Option<Action> {
    let Some(old) = change.old else { return Some(Action::Create) };
    let Some(new) = change.new.filter(|_| change.deletion.is_none()) else {
        // The first step has the user who wanted the object gone. Later ones only have a kubelet or a finalizer's owner.
        return (!old.is_deleting()).then_some(Action::Delete);
    };

    let is_change = match target.subresource_name() {
        "status" | "finalize" => content::differs_beside_status(old, new),
        _ => content::differs(old, new, target.resource.subresource("status").is_some()),
    };
    is_change.then_some(Action::Update)
}

/// Whether a controller makes this object from another, whose history is the one that matters.
fn is_controlled(resource: &str, state: &Payload) -> bool {
    match resource {
        _ if follows_service(resource, |name| state.label(name)) => true,
        // No controller can make a claim's data again. That of a pod's ephemeral volume is meant to go.
        CLAIMS => content::has_controller(state) && content::is_owned_by_pod(state),
        _ => content::has_controller(state),
    }
}
