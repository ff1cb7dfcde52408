//! `roadstead apply` and `roadstead diff`: the objects of some files as one ChangeRequest.

mod change_set;
pub mod diff;
mod flags;
mod members;
mod pruning;
mod redaction;
mod rollback;

use std::process::ExitCode;

use roadstead_model::Value;

use self::change_set::{ChangeSet, Sending, describe};
pub use self::flags::{ApplyFlags, DiffFlags};
use crate::client;
use crate::operate::{DryRun, attend, operation_timeout};
use crate::terminal::{self, remark, say};

pub fn run(flags: &ApplyFlags) -> ExitCode {
    client::block_on(apply(flags)).unwrap_or_else(|error| terminal::fail(&error))
}

async fn apply(flags: &ApplyFlags) -> anyhow::Result<ExitCode> {
    let change_set = ChangeSet::prepare(&flags.change, &flags.connection).await?;

    // Some mistakes show only in what the change would do.
    let doubts = pruning::Doubts::about(&change_set);
    if doubts.exist() || flags.rollback_on_failure {
        let rehearsal = Sending { includes_objects: flags.rollback_on_failure, is_quiet: true, ..Sending::DRY_RUN };
        let rehearsed = change_set.send(rehearsal).await?;
        doubts.settle(&rehearsed)?;
        if flags.rollback_on_failure {
            rollback::require_reversible(&rehearsed)?;
        }
    }

    let is_revertible = flags.rollback_on_failure;
    if flags.dry_run != DryRun::None {
        report(&change_set.send(Sending { is_revertible, ..Sending::DRY_RUN }).await?, " (server dry run)");
        return Ok(ExitCode::SUCCESS);
    }

    let timeout = operation_timeout(flags.timeout);
    let follows = (flags.wait || flags.rollback_on_failure).then_some(timeout);
    let sending = Sending { is_revertible, follows, ..Sending::COMMIT };
    let applied = change_set.send(sending).await?;
    report(&applied, "");
    if follows.is_none() {
        return Ok(ExitCode::SUCCESS);
    }

    let operation = applied["operation"].str();
    let ending = attend(&change_set.connection, &flags.connection, operation, timeout).await;
    let code = ending.unwrap_or_else(|error| terminal::fail(&error));
    if code == ExitCode::SUCCESS {
        return Ok(code);
    }
    if flags.rollback_on_failure {
        rollback::after(code, &change_set, &applied, &flags.connection, timeout).await?;
    } else {
        remark("the change stays applied");
    }
    Ok(code)
}

/// Prints a line for each object of a ChangeRequest's status, in kubectl's words.
fn report(status: &Value, suffix: &str) {
    for change in status["changes"].items() {
        let outcome = match change["action"].str() {
            "Create" => "created",
            "Update" => "configured",
            "Delete" if change["pruned"].is_true() => "pruned",
            "Delete" => "deleted",
            _ => "unchanged",
        };
        say(format_args!("{} {outcome}{suffix}", describe(change)));
    }
}
