//! `roadstead rollback propagation/NAME`.

use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use roadstead_kinds::roadstead::propagation::rollout::{ROLLBACK, request};
use roadstead_model::Value;
use tokio::time::Instant;

use super::status::{INTERVAL, is_current};
use super::target::{HubKind, HubObject};
use crate::client::ServerConnection;
use crate::operate::{ActionFlags, TIMED_OUT, operation_timeout};
use crate::terminal::{remark, say};

/// How long the hub may take to store the last change as a revision, and to take in the request.
const PATIENCE: Duration = Duration::from_secs(40);

/// How long a policy's status may take to show a change of a source that was made just before.
const LAG: Duration = Duration::from_secs(1);

const AWAITS_RESUME: &str = "the rollback is stored, but waits for `roadstead resume`";

fn policy_of(flags: &ActionFlags) -> Option<HubObject> {
    flags.target.words.join("/").parse::<HubObject>().ok().filter(|target| target.kind != HubKind::Cluster)
}

pub fn is_for_policy(flags: &ActionFlags) -> bool {
    policy_of(flags).is_some()
}

pub async fn run(flags: &ActionFlags, to: Option<i64>) -> anyhow::Result<ExitCode> {
    let connection = flags.connection.connect()?;
    let target = policy_of(flags).context("give propagation/NAME or clusterpropagation/NAME")?;
    let target = target.in_namespace(flags.target.namespace.as_deref(), &connection);
    let aimed = aim(&connection, &target, |rollout| choose(&target, rollout, to)).await?;
    let policy = target.get(&connection).await?;
    let revision = aimed.unwrap_or_else(|| policy.at("status.rollout.revision").int());
    match aimed {
        Some(_) => say(format_args!("{target} returns to revision {revision}")),
        None => say(format_args!("{target} has been sent back to revision {revision} already; --to goes further")),
    }
    if flags.detach {
        require_running(&policy)?;
        return Ok(ExitCode::SUCCESS);
    }
    follow(&connection, &target, revision, operation_timeout(flags.timeout)).await
}

/// The revision to return to. `None` if the policy has been rolled back, so that running the command twice does no more.
fn choose(target: &HubObject, rollout: &Value, to: Option<i64>) -> anyhow::Result<Option<i64>> {
    let numbers: Vec<_> = rollout["revisions"].items().iter().map(|revision| revision["number"].int()).collect();
    match to.or(rollout["previous"].as_int()) {
        Some(number) if numbers.contains(&number) => Ok(Some(number)),
        Some(number) => bail!("{target} has no revision {number}; it has {numbers:?}"),
        None if rollout["phase"] == "RolledBack" => Ok(None),
        None => bail!("{target} has no earlier revision that was complete; it has {numbers:?}"),
    }
}

/// Makes the revision that `choose` picks from `status.rollout` the target, and returns it once the hub has stored that.
pub(super) async fn aim(
    connection: &ServerConnection,
    target: &HubObject,
    choose: impl Fn(&Value) -> anyhow::Result<Option<i64>>,
) -> anyhow::Result<Option<i64>> {
    let began = Instant::now();
    let mut asked: Option<(String, i64)> = None;
    loop {
        let policy = target.get(connection).await?;
        let rollout = policy.at("status.rollout");
        let id = rollout["id"].as_str().filter(|_| is_current(&policy));
        match (id, &asked) {
            (Some(id), Some((former, _))) if id == former => {}
            (Some(_), Some((_, number))) if rollout["revision"].int() == *number => return Ok(Some(*number)),
            // A request that a new revision has overtaken is void, and is made anew.
            (Some(id), _) => match choose(rollout) {
                Ok(Some(number)) => {
                    target.update(connection, |policy| policy.set_annotation(ROLLBACK, &request(id, number))).await?;
                    asked = Some((id.into(), number));
                }
                refusal if began.elapsed() >= LAG => return refusal,
                _ => {}
            },
            (None, _) if rollout.is_null() && is_current(&policy) && began.elapsed() >= LAG => {
                bail!("{target} has no revisions")
            }
            (None, _) => {}
        }
        let why = rollout["message"].as_str().unwrap_or("is propagation running?");
        ensure!(began.elapsed() < PATIENCE, "the hub has not changed the revision of {target}: {why}");
        tokio::time::sleep(INTERVAL).await;
    }
}

/// Fails if the policy or the hub is paused.
fn require_running(policy: &Value) -> anyhow::Result<()> {
    match policy.condition("Paused").filter(|it| it["status"] == "True") {
        Some(paused) => bail!("{AWAITS_RESUME}: {}", paused["message"].str()),
        None => Ok(()),
    }
}

/// Waits until each cluster has the revision, or cannot get it for now.
async fn follow(
    connection: &ServerConnection,
    target: &HubObject,
    revision: i64,
    timeout: Duration,
) -> anyhow::Result<ExitCode> {
    let deadline = Instant::now() + timeout;
    let mut failing_since = None;
    loop {
        let policy = target.get(connection).await?;
        let rollout = policy.at("status.rollout");
        ensure!(rollout["revision"].int() == revision, "revision {} has taken its place", rollout["revision"].int());
        if !["RolledBack", "Complete"].contains(&rollout["phase"].str()) && policy.has("spec.rollout") {
            require_running(&policy)?;
            say("It has never been complete, and so goes through the stages; `roadstead status --watch` follows it.");
            return Ok(ExitCode::SUCCESS);
        }

        let clusters = policy.at("status.clusters").items();
        let in_phase = |phases: &[&str]| clusters.iter().find(|it| phases.contains(&it["phase"].str()));
        let describe = |cluster: &Value| format!("cluster {}: {}", cluster["name"], cluster["message"].str());
        // A workload goes on saying that it has failed until its controller has seen it make progress.
        let failed = in_phase(&["Failed", "Conflict"]);
        failing_since = failed.map(|_| failing_since.unwrap_or_else(Instant::now));
        match (failed, in_phase(&["Pending", "Applied"])) {
            (Some(failed), _) if failing_since.is_some_and(|since| since.elapsed() > 5 * LAG) => {
                bail!(describe(failed))
            }
            (None, None) => {
                if let Some(paused) = in_phase(&["Paused"]) {
                    bail!("{AWAITS_RESUME}: {}", describe(paused));
                }
                // A cluster shows only its least advanced copy, so a held one hides those that are paused.
                if in_phase(&["Held"]).is_some() {
                    require_running(&policy)?;
                }
                if let Some(away) = clusters.first().filter(|_| clusters.iter().all(|it| it["phase"] == "Unreachable"))
                {
                    bail!("the rollback is stored, but no cluster can be reached: {}", describe(away));
                }
                let others = clusters.iter().filter(|cluster| cluster["phase"] != "Ready");
                others.for_each(|cluster| remark(format_args!("Warning: {}", describe(cluster))));
                say(format_args!("{target} is at revision {revision}"));
                return Ok(ExitCode::SUCCESS);
            }
            (Some(late), _) | (_, Some(late)) if Instant::now() >= deadline => {
                remark(format_args!("error: the rollback goes on, but is not over: {}", describe(late)));
                return Ok(TIMED_OUT.into());
            }
            _ => tokio::time::sleep(INTERVAL).await,
        }
    }
}
