//! `roadstead status`.

use std::time::Duration;

use anyhow::{bail, ensure};
use clap::Args;
use roadstead_kinds::roadstead::propagation::rollout::REST;
use roadstead_model::Value;
use tokio::time::Instant;

use super::target::{HubKind, HubObject};
use crate::client::{self, ConnectionFlags, ServerConnection};
use crate::terminal::{say, table};

/// How often a command that follows a policy reads it. A watch would need another right than `get`.
pub(super) const INTERVAL: Duration = Duration::from_millis(200);

/// For how long `--watch` goes on trying when the policy cannot be read, as while the hub restarts.
const PATIENCE: Duration = Duration::from_secs(30);

#[derive(Args)]
#[command(
    after_help = "Examples:\n  roadstead status propagation/web -n shop\n  roadstead status clusterpropagation/crds --watch"
)]
pub struct StatusFlags {
    /// propagation/NAME or clusterpropagation/NAME
    #[arg(value_name = "POLICY")]
    target: HubObject,

    /// The policy's namespace [default: the context's]
    #[arg(short, long, value_name = "NAME")]
    namespace: Option<String>,

    /// Print each change until the rollout is complete, and fail if it halts or is rolled back
    #[arg(short, long)]
    watch: bool,

    #[command(flatten)]
    connection: ConnectionFlags,
}

/// Whether a policy's status is about its present spec.
pub(super) fn is_current(policy: &Value) -> bool {
    policy.at("status.observedGeneration").int() == policy.generation()
}

pub fn run(flags: &StatusFlags) -> anyhow::Result<()> {
    ensure!(flags.target.kind != HubKind::Cluster, "give a policy: propagation/NAME or clusterpropagation/NAME");
    let connection = flags.connection.connect()?;
    let target = flags.target.in_namespace(flags.namespace.as_deref(), &connection);
    client::block_on(async {
        let policy = target.get(&connection).await?;
        show(&target, &policy);
        if flags.watch { watch(&connection, &target, policy).await } else { Ok(()) }
    })
}

fn show(target: &HubObject, policy: &Value) {
    say(format_args!("{target}: {}", headline(policy)));
    let doubts =
        ["Ready", "Placed"].into_iter().filter_map(|kind| policy.condition(kind)).filter(|it| it["status"] != "True");
    for condition in doubts.chain(policy.condition("Paused")) {
        if condition["message"] != *policy.at("status.rollout.message") {
            say(format_args!("{}: {}", condition["reason"].str(), condition["message"].str()));
        }
    }
    section(&["STAGE", "STATE", "UPDATED", "READY", "SETTINGS"], stages(policy));
    section(&["CLUSTER", "STAGE", "REVISION", "PHASE", "MESSAGE"], clusters(policy));
    section(&["REVISION", "CREATED", "OUTCOME"], revisions(policy));
}

fn section(headings: &[&str], rows: Vec<Vec<String>>) {
    if !rows.is_empty() {
        say("");
        table(std::iter::once(headings.iter().map(|heading| heading.to_string()).collect()).chain(rows));
    }
}

fn headline(policy: &Value) -> String {
    let rollout = policy.at("status.rollout");
    match (rollout["phase"].as_str(), rollout["message"].as_str()) {
        _ if !is_current(policy) => "its status is behind its spec".into(),
        (None, _) => "it has no revisions".into(),
        (Some(phase), Some(message)) => format!("{phase}: {message}"),
        (Some(phase), None) => format!("{phase} at revision {}", rollout["revision"].int()),
    }
}

fn stages(policy: &Value) -> Vec<Vec<String>> {
    let rollout = policy.at("status.rollout");
    let members_of = |stage: &str| -> Vec<&Value> {
        policy.at("status.clusters").items().iter().filter(|cluster| cluster["stage"] == stage).collect()
    };
    let mut listed: Vec<_> = policy.at("spec.rollout.stages").items().iter().map(|it| (it["name"].str(), it)).collect();
    if !members_of(REST).is_empty() {
        listed.push((REST, &Value::Null));
    }
    let current = listed.iter().position(|(name, _)| rollout["stage"] == *name);

    let row = |(position, (name, stage)): (usize, &(&str, &Value))| {
        let members = members_of(name);
        let updated: Vec<_> =
            members.iter().filter(|it| it.has("revision") && it["revision"] == rollout["revision"]).collect();
        let ready = updated.iter().filter(|cluster| cluster["phase"] == "Ready").count();
        let state = match (current, rollout["phase"].str()) {
            (Some(current), phase) if current == position => phase,
            _ if members.is_empty() => "Empty",
            (Some(current), _) if position < current => "Complete",
            (None, phase @ ("Complete" | "RolledBack")) => phase,
            _ => "Waiting",
        };
        let of_all = |count: usize| format!("{count}/{}", members.len());
        vec![name.to_string(), state.into(), of_all(updated.len()), of_all(ready), settings(stage)]
    };
    listed.iter().enumerate().map(row).collect()
}

fn settings(stage: &Value) -> String {
    let given = ["approval", "maxConcurrent", "maxUnreachable", "soakSeconds"].into_iter().filter(|it| stage.has(it));
    given.map(|field| format!("{field}={}", cell(&stage[field]))).collect::<Vec<_>>().join(",")
}

fn clusters(policy: &Value) -> Vec<Vec<String>> {
    let row = |cluster: &Value| {
        let mut row = ["name", "stage", "revision", "phase"].map(|field| cell(&cluster[field])).to_vec();
        row.push(cluster["message"].str().into());
        row
    };
    policy.at("status.clusters").items().iter().map(row).collect()
}

fn revisions(policy: &Value) -> Vec<Vec<String>> {
    let row = |revision: &Value| ["number", "created", "outcome"].map(|field| cell(&revision[field])).to_vec();
    policy.at("status.rollout.revisions").items().iter().map(row).collect()
}

fn cell(value: &Value) -> String {
    match value.as_str() {
        Some(text) => text.into(),
        None if value.is_null() => "-".into(),
        None => value.to_string(),
    }
}

/// Prints a line for each change, until the rollout is over.
async fn watch(connection: &ServerConnection, target: &HubObject, mut shown: Value) -> anyhow::Result<()> {
    let mut last_read = Instant::now();
    say("");
    loop {
        match shown.at("status.rollout.phase").str() {
            _ if !is_current(&shown) => {}
            "Complete" => return Ok(()),
            "Halted" | "RolledBack" => bail!("{}", shown.at("status.rollout.message").str()),
            "" if shown.condition_holds("Ready") => return Ok(()),
            _ => {}
        }
        tokio::time::sleep(INTERVAL).await;
        let policy = match target.find(connection).await {
            Ok(Some(policy)) => policy,
            Ok(None) => bail!("{target} has been deleted"),
            Err(_) if last_read.elapsed() < PATIENCE => continue,
            Err(error) => return Err(error),
        };
        last_read = Instant::now();
        show_changes(&shown, &policy);
        shown = policy;
    }
}

fn show_changes(old: &Value, new: &Value) {
    let before: std::collections::HashSet<_> = clusters(old).into_iter().collect();
    for row in clusters(new).into_iter().filter(|row| !before.contains(row)) {
        if let [name, _, revision, phase, message] = &row[..] {
            let at = if revision == "-" { String::new() } else { format!(" at revision {revision}") };
            let why = if message.is_empty() { String::new() } else { format!(": {message}") };
            say(format_args!("  cluster {name} is {phase}{at}{why}"));
        }
    }
    if headline(old) != headline(new) {
        say(headline(new));
    }
}
