//! `roadstead approve`.

use std::time::Duration;

use anyhow::{bail, ensure};
use clap::Args;
use roadstead_kinds::roadstead::propagation::APPROVED;
use roadstead_model::Value;
use tokio::time::Instant;

use super::target::{HubKind, HubObject};
use crate::client::{self, ConnectionFlags, ServerConnection};
use crate::terminal::say;

/// How long the status of a policy may take to show an edit that was made just before.
const PATIENCE: Duration = Duration::from_secs(3);
const INTERVAL: Duration = Duration::from_millis(100);

#[derive(Args)]
#[command(after_help = "Examples:\n  roadstead approve propagation/web -n shop")]
pub struct ApproveFlags {
    /// propagation/NAME or clusterpropagation/NAME
    #[arg(value_name = "POLICY")]
    target: HubObject,

    /// The policy's namespace [default: the context's]
    #[arg(short, long, value_name = "NAME")]
    namespace: Option<String>,

    #[command(flatten)]
    connection: ConnectionFlags,
}

pub fn run(flags: &ApproveFlags) -> anyhow::Result<()> {
    ensure!(flags.target.kind != HubKind::Cluster, "removals are approved on the policy that holds them");
    let connection = flags.connection.connect()?;
    let target = flags.target.in_namespace(flags.namespace.as_deref(), &connection);
    client::block_on(async {
        let held = hold_of(&connection, &target).await?;
        target.update(&connection, |policy| policy.set_annotation(APPROVED, held["id"].str())).await?;
        let (copies, remaining) = (held["copies"].int(), held["remaining"].int());
        say(format_args!("{target} approved: it gives up {copies} copies, and keeps {remaining}"));
        Ok(())
    })
}

/// The policy's `status.held`.
async fn hold_of(connection: &ServerConnection, target: &HubObject) -> anyhow::Result<Value> {
    let deadline = Instant::now() + PATIENCE;
    loop {
        let mut policy = target.get(connection).await?;
        let is_current = policy.at("status.observedGeneration").int() == policy.generation();
        if is_current && policy.has("status.held") {
            return Ok(policy.take("status.held"));
        }
        if Instant::now() >= deadline {
            ensure!(is_current, "the status of {target} is behind its spec: is propagation running?");
            match policy.at("status.clusters").items().iter().find(|cluster| cluster["phase"] == "Held") {
                Some(cluster) => bail!("no approval ends this hold of {target}: {}", cluster["message"].str()),
                None => bail!("{target} holds no removal back"),
            }
        }
        tokio::time::sleep(INTERVAL).await;
    }
}
