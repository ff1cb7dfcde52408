//! `roadstead diff`: a dry run of the apply, with each object before and after.

use std::process::ExitCode;

use roadstead_model::Value;

use super::change_set::{ChangeSet, Sending, describe};
use super::flags::DiffFlags;
use super::members;
use crate::{client, object_diff, terminal};

/// The exit codes of `kubectl diff`.
const DIFFERENT: u8 = 1;
const TROUBLE: u8 = 2;

pub fn run(flags: &DiffFlags) -> ExitCode {
    match client::block_on(diff(flags)) {
        Ok(false) => ExitCode::SUCCESS,
        Ok(true) => DIFFERENT.into(),
        Err(error) => {
            terminal::fail(&error);
            TROUBLE.into()
        }
    }
}

/// Prints the differences, and returns whether there are any.
async fn diff(flags: &DiffFlags) -> anyhow::Result<bool> {
    let change_set = ChangeSet::prepare(&flags.change, &flags.connection).await?;
    // A diff is the place to learn that a Namespace would go, so it shows what an apply would refuse.
    let rehearsed = change_set.send(Sending { includes_objects: true, prunes_data: true, ..Sending::DRY_RUN }).await?;

    let mut differs = false;
    for change in rehearsed["changes"].items() {
        let lines = show(change, flags.change.prune_data);
        object_diff::print(&lines);
        differs |= !lines.is_empty();
    }

    let on_members = members::diff(&change_set, rehearsed["changes"].items()).await?;
    object_diff::print(&on_members);
    Ok(differs || !on_members.is_empty())
}

fn show(change: &Value, prunes_data: bool) -> Vec<String> {
    let name = describe(change);
    let heading = match change["action"].str() {
        "Create" => format!("# create {name}"),
        "Update" => format!("# change {name}"),
        "Delete" if change["withData"].is_true() && !prunes_data => format!("# prune {name}, which needs --prune-data"),
        "Delete" => format!("# prune {name}"),
        _ => return Vec::new(),
    };
    if change["withheld"].is_true() {
        return vec![format!("{heading}: you may not get it")];
    }

    let (before, after) = (&change["before"], &change["after"]);
    match object_diff::unified(&name, before, after) {
        diff if !diff.is_empty() => [heading].into_iter().chain(diff).collect(),
        // A custom kind without the subresource keeps the status that its manifest has.
        _ if before["status"] != after["status"] => vec![format!("{heading}: its status differs")],
        _ => Vec::new(),
    }
}
