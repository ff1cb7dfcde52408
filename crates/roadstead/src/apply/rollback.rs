//! `--rollback-on-failure`. The server takes a change back in one commit, given the objects before and after it.

use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use roadstead_model::{Value, json};
use roadstead_outbound::escape;

use super::change_set::{ChangeSet, MAX_REQUEST_BYTES, Sending, describe};
use super::report;
use crate::client::ConnectionFlags;
use crate::operate::{OPERATIONS, attend, is_interruption};
use crate::terminal::{self, remark, say};

/// Fails if the change whose dry run has this status could not be taken back, for what it takes with it or for what the
/// command would have to send. Whether the way back is allowed, the server finds out when it makes the change.
pub fn require_reversible(rehearsed: &Value) -> anyhow::Result<()> {
    let mut bytes = 0;
    for change in made(rehearsed) {
        if change["withheld"].is_true() {
            bail!("--rollback-on-failure needs the right to get {}. Nothing is written", describe(change));
        }
        if change["withData"].is_true() {
            bail!(
                "no rollback would bring back the data of {}. Nothing is written\n\
                 prune it in an apply without --rollback-on-failure",
                describe(change)
            );
        }
        bytes += json::to_vec(change).len();
    }
    ensure!(
        bytes < MAX_REQUEST_BYTES,
        "to take this change back would need a request of more than {} MiB. Nothing is written\n\
         apply it in parts, or without --rollback-on-failure",
        MAX_REQUEST_BYTES >> 20
    );
    Ok(())
}

/// Takes a change back whose wait has ended with this code, if the change is known to be at fault.
pub async fn after(
    code: ExitCode,
    change_set: &ChangeSet<'_>,
    applied: &Value,
    flags: &ConnectionFlags,
    timeout: Duration,
) -> anyhow::Result<()> {
    if let Some(reason) = reason_to_keep(code, change_set, applied["operation"].str()).await {
        remark(format_args!("the change stays applied, since {reason}"));
        return Ok(());
    }
    let changes: Vec<_> = made(applied).collect();
    if changes.is_empty() {
        remark("nothing was changed, so there is nothing to take back");
        return Ok(());
    }

    say("taking the change back");
    let reverted = take_back(change_set, changes, timeout).await.context("the rollback has failed")?;
    report(&reverted, " (rollback)");

    let ended = attend(&change_set.connection, flags, reverted["operation"].str(), timeout).await;
    match ended.unwrap_or_else(|error| terminal::fail(&error)) {
        ExitCode::SUCCESS => remark("the change is taken back"),
        _ => remark("the change is taken back, but the earlier state has not settled"),
    }
    Ok(())
}

/// Reverts the changes in one commit, unless a webhook or a policy that they have brought stands in the way. That happens
/// when the webhook's own Deployment is what has failed. Those then go first, in a commit of their own.
async fn take_back(change_set: &ChangeSet<'_>, changes: Vec<&Value>, timeout: Duration) -> anyhow::Result<Value> {
    let revert = async |changes: &[&Value], follows| {
        let mut spec = Value::object();
        spec.set("revert", changes.iter().copied().cloned().collect::<Value>());
        change_set.send_spec(spec, Sending { follows, ..Sending::COMMIT }).await
    };
    let refusal = match revert(&changes, Some(timeout)).await {
        Ok(reverted) => return Ok(reverted),
        Err(refusal) => refusal,
    };

    let message = refusal.to_string();
    let (obstacles, others): (Vec<_>, Vec<_>) = changes.into_iter().partition(|change| has_refused(change, &message));
    if obstacles.is_empty() || others.is_empty() {
        return Err(refusal);
    }
    report(&revert(&obstacles, None).await?, " (rollback)");
    revert(&others, Some(timeout)).await.context("only the webhooks and policies above are taken back")
}

/// Whether a change is to a webhook, an admission policy or a binding that a refusal names.
fn has_refused(change: &Value, refusal: &str) -> bool {
    let after = &change["after"];
    let mut webhooks = after["webhooks"].items().iter().map(|webhook| format!("webhook \"{}\"", webhook["name"].str()));
    after["apiVersion"].str().starts_with("admissionregistration.k8s.io/")
        && (webhooks.any(|name| refusal.contains(&name)) || refusal.contains(&format!("'{}'", after.name())))
}

async fn reason_to_keep(code: ExitCode, change_set: &ChangeSet<'_>, operation: &str) -> Option<&'static str> {
    if is_interruption(code) {
        return Some("the wait was interrupted");
    }
    let operation = change_set.connection.api.get(&format!("{OPERATIONS}/{}", escape(operation))).await;
    let status = operation.unwrap_or_default().take("status");
    match (status["phase"].str(), status["reason"].str()) {
        ("Failed", "Superseded") => Some("a later change has overtaken it"),
        ("Failed", _) => None,
        ("Cancelled", _) => Some("the wait was cancelled"),
        _ => Some("it is not known to have failed"),
    }
}

/// The entries of a ChangeRequest's status that have changed something, that of the set's parent included.
fn made(status: &Value) -> impl Iterator<Item = &Value> {
    let all = status["changes"].items().iter().chain([&status["parent"]]);
    all.filter(|change| change.is_set() && change["action"] != "None")
}
