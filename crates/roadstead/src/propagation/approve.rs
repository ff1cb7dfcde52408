//! `roadstead approve`.

use std::time::Duration;

use anyhow::{bail, ensure};
use clap::Args;
use roadstead_kinds::roadstead::propagation::APPROVED;
use roadstead_model::Value;
use tokio::time::Instant;

use super::rollback;
use super::status::{INTERVAL, is_current};
use super::target::{HubKind, HubObject};
use crate::client::{self, ConnectionFlags, ServerConnection};
use crate::terminal::{remark, say};

/// How long the status of a policy may take to show an edit that was made just before.
const PATIENCE: Duration = Duration::from_secs(3);

#[derive(Args)]
#[command(after_help = "Examples:
  roadstead approve propagation/web -n shop
  roadstead approve propagation/web -n shop --revision=7
  roadstead approve propagation/web -n shop --retry")]
pub struct ApproveFlags {
    /// propagation/NAME or clusterpropagation/NAME
    #[arg(value_name = "POLICY")]
    target: HubObject,

    /// The policy's namespace [default: the context's]
    #[arg(short, long, value_name = "NAME")]
    namespace: Option<String>,

    /// Approve only a stage of this revision, and fail if another has come since
    #[arg(long, value_name = "NUMBER")]
    revision: Option<i64>,

    /// Send the newest revision through the stages again, after a halt or a rollback
    #[arg(long, conflicts_with = "revision")]
    retry: bool,

    #[command(flatten)]
    connection: ConnectionFlags,
}

pub fn run(flags: &ApproveFlags) -> anyhow::Result<()> {
    ensure!(flags.target.kind != HubKind::Cluster, "stages and removals are approved on the policy that holds them");
    let connection = flags.connection.connect()?;
    let target = flags.target.in_namespace(flags.namespace.as_deref(), &connection);
    client::block_on(async {
        if flags.retry {
            return retry(&connection, &target).await;
        }
        let status = waiting_status(&connection, &target).await?;
        match status.has("held") && flags.revision.is_none() {
            true => approve_removal(&connection, &target, &status).await,
            false => approve_stage(&connection, &target, &status["rollout"], flags.revision).await,
        }
    })
}

async fn approve_removal(connection: &ServerConnection, target: &HubObject, status: &Value) -> anyhow::Result<()> {
    let held = &status["held"];
    approve(connection, target, "status.held.id", held["id"].str()).await?;
    let (copies, remaining) = (held["copies"].int(), held["remaining"].int());
    say(format_args!("{target} approved: it gives up {copies} copies, and keeps {remaining}"));
    if status.has("rollout.approval") {
        remark(format_args!(
            "The stage {} waits too; approve once more to start it.",
            status.at("rollout.stage").str()
        ));
    }
    Ok(())
}

async fn approve_stage(
    connection: &ServerConnection,
    target: &HubObject,
    rollout: &Value,
    wanted: Option<i64>,
) -> anyhow::Result<()> {
    let revision = rollout["revision"].int();
    ensure!(rollout.has("approval"), "{target} has no stage that waits for approval");
    if let Some(wanted) = wanted {
        ensure!(wanted == revision, "{target} waits with revision {revision}, not {wanted}; nothing is approved");
    }
    approve(connection, target, "status.rollout.approval", rollout["approval"].str()).await?;
    say(format_args!("{target} approved: revision {revision} goes on to the stage {}", rollout["stage"].str()));
    Ok(())
}

/// Approves the id that a field of the status has. It returns once the status has moved on, since the next approval
/// takes this one's place.
async fn approve(connection: &ServerConnection, target: &HubObject, field: &str, id: &str) -> anyhow::Result<()> {
    target.update(connection, |policy| policy.set_annotation(APPROVED, id)).await?;
    let deadline = Instant::now() + PATIENCE;
    let is_waiting = |policy: Value| *policy.at(field) == id && !policy.condition_holds("Paused");
    while Instant::now() < deadline && target.get(connection).await.is_ok_and(is_waiting) {
        tokio::time::sleep(INTERVAL).await;
    }
    Ok(())
}

/// The policy's status, once that has something to approve.
async fn waiting_status(connection: &ServerConnection, target: &HubObject) -> anyhow::Result<Value> {
    let deadline = Instant::now() + PATIENCE;
    loop {
        let mut policy = target.get(connection).await?;
        if is_current(&policy) && (policy.has("status.held") || policy.has("status.rollout.approval")) {
            return Ok(policy.take("status"));
        }
        if Instant::now() >= deadline {
            ensure!(is_current(&policy), "the status of {target} is behind its spec: is propagation running?");
            match policy.at("status.clusters").items().iter().find(|cluster| cluster["phase"] == "Held") {
                Some(cluster) => bail!("no approval ends this hold of {target}: {}", cluster["message"].str()),
                None if policy.has("spec.rollout") => {
                    let why = policy.at("status.rollout.message").as_str().unwrap_or("its rollout is complete");
                    bail!("{target} has nothing that waits for approval: {why}")
                }
                None => bail!("{target} holds no removal back"),
            }
        }
        tokio::time::sleep(INTERVAL).await;
    }
}

async fn retry(connection: &ServerConnection, target: &HubObject) -> anyhow::Result<()> {
    let newest = |rollout: &Value| {
        let phase = rollout["phase"].str();
        ensure!(["Halted", "RolledBack"].contains(&phase), "{target} has not stopped: its rollout is {phase}");
        Ok(rollout["revisions"].items().last().map(|newest| newest["number"].int()))
    };
    if let Some(revision) = rollback::aim(connection, target, newest).await? {
        say(format_args!("{target} tries revision {revision} again"));
    }
    Ok(())
}
