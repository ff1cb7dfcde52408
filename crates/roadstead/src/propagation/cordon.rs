//! `roadstead cordon` and `roadstead uncordon`.

use clap::Args;
use roadstead_model::Value;

use super::target::{HubKind, HubObject};
use crate::client::{self, ConnectionFlags};
use crate::terminal::say;

#[derive(Args)]
pub struct CordonFlags {
    /// cluster/NAME
    #[arg(value_name = "CLUSTER", required = true, value_parser = cluster)]
    clusters: Vec<HubObject>,

    #[command(flatten)]
    connection: ConnectionFlags,
}

fn cluster(word: &str) -> Result<HubObject, &'static str> {
    let cluster = word.parse::<HubObject>().ok().filter(|it| it.kind == HubKind::Cluster);
    cluster.ok_or("give cluster/NAME; for a node, use kubectl")
}

/// Sets or clears `spec.unschedulable`. The hub ends a drain when that is cleared.
pub fn run(flags: &CordonFlags, is_cordon: bool) -> anyhow::Result<()> {
    let connection = flags.connection.connect()?;
    let change = |cluster: &mut Value| cluster.set("spec.unschedulable", is_cordon.then_some(true));
    client::block_on(async {
        // A mistyped name is found before any cluster is changed.
        for cluster in &flags.clusters {
            cluster.get(&connection).await?;
        }
        for cluster in &flags.clusters {
            let before = cluster.update(&connection, change).await?;
            say(match (before.at("spec.unschedulable").is_true(), is_cordon) {
                (false, true) => format!("{cluster} cordoned"),
                (true, true) => format!("{cluster} is cordoned already"),
                (true, false) => format!("{cluster} uncordoned"),
                (false, false) => format!("{cluster} is not cordoned"),
            });
        }
        Ok(())
    })
}
