//! `roadstead pause` and `roadstead resume`.

use std::collections::BTreeSet;

use anyhow::ensure;
use clap::Args;
use futures_util::{StreamExt, stream};
use roadstead_model::{Value, value};

use super::plan;
use super::target::{HubKind, HubObject};
use crate::client::{self, ConnectionFlags, ServerConnection};
use crate::terminal::{confirm, remark, say};

const UPDATES_AT_ONCE: usize = 16;

#[derive(Args)]
#[command(after_help = "Examples:
  roadstead pause propagation/web -n shop
  roadstead pause cluster/eu cluster/us
  roadstead pause --all")]
pub struct PauseFlags {
    /// Pause every cluster
    #[arg(long, conflicts_with_all = ["targets", "namespace"])]
    all: bool,

    #[command(flatten)]
    selection: TargetSelection,
}

#[derive(Args)]
#[command(after_help = "Examples:\n  roadstead resume propagation/web -n shop\n  roadstead resume --all")]
pub struct ResumeFlags {
    /// Resume every cluster and every policy, after showing what that will change
    #[arg(long, conflicts_with_all = ["targets", "namespace"])]
    all: bool,

    /// Do not ask before resuming all
    #[arg(short, long)]
    yes: bool,

    #[command(flatten)]
    selection: TargetSelection,
}

#[derive(Args)]
struct TargetSelection {
    /// propagation/NAME, clusterpropagation/NAME or cluster/NAME
    #[arg(value_name = "TARGET", required_unless_present = "all")]
    targets: Vec<HubObject>,

    /// The namespace of the propagations [default: the context's]
    #[arg(short, long, value_name = "NAME")]
    namespace: Option<String>,

    #[command(flatten)]
    connection: ConnectionFlags,
}

impl TargetSelection {
    fn named(&self, connection: &ServerConnection) -> Vec<HubObject> {
        self.targets.iter().map(|target| target.in_namespace(self.namespace.as_deref(), connection)).collect()
    }
}

pub fn pause(PauseFlags { all, selection }: &PauseFlags) -> anyhow::Result<()> {
    let connection = selection.connection.connect()?;
    client::block_on(async {
        let mut targets = selection.named(&connection);
        if *all {
            targets.extend(HubKind::Cluster.list(&connection).await?.into_iter().map(|(target, _)| target));
            ensure!(!targets.is_empty(), "the hub has no clusters to pause");
        }
        set_paused(&connection, &targets, true).await
    })
}

pub fn resume(ResumeFlags { all, yes, selection }: &ResumeFlags) -> anyhow::Result<()> {
    let connection = selection.connection.connect()?;
    client::block_on(async {
        match all {
            true => resume_all(&connection, *yes).await,
            false => set_paused(&connection, &selection.named(&connection), false).await,
        }
    })
}

fn is_paused(object: &Value) -> bool {
    object.at("spec.paused").is_true()
}

async fn resume_all(connection: &ServerConnection, is_confirmed: bool) -> anyhow::Result<()> {
    let mut paused = Vec::new();
    for kind in [HubKind::ClusterPropagation, HubKind::Propagation, HubKind::Cluster] {
        paused.extend(kind.list(connection).await?.into_iter().filter(|(_, object)| is_paused(object)));
    }
    if paused.is_empty() {
        say("nothing is paused");
        return Ok(());
    }

    match connection.api.post(plan::PLANS, &value!({"spec": {"all": true}})).await {
        Ok(answer) => plan::show(&answer["status"]).iter().for_each(say),
        Err(error) if error.code() == Some(413) => {
            say(format_args!("# the changes cannot be shown: {}; `roadstead plan` shows those of a policy", error));
        }
        Err(error) => return Err(connection.explain(error)),
    }
    let causes: BTreeSet<_> = paused.iter().filter_map(|(_, it)| it.at("status.pausedBecause").as_str()).collect();
    for cause in causes {
        say(format_args!("# note: the hub paused itself, because {cause}"));
        say("# note: copies that it has no source for stay as they are; `roadstead orphans` lists them");
    }

    let targets: Vec<_> = paused.into_iter().map(|(target, _)| target).collect();
    targets.iter().for_each(|target| say(format_args!("# paused: {target}")));
    if !is_confirmed {
        confirm("Resume all of these?")?;
    }
    set_paused(connection, &targets, false).await
}

/// Goes on after a failure, so that one cluster keeps no other from being paused.
async fn set_paused(connection: &ServerConnection, targets: &[HubObject], paused: bool) -> anyhow::Result<()> {
    let change = |object: &mut Value| object.set("spec.paused", paused.then_some(true));
    let update = async |target: &HubObject| (target.clone(), target.update(connection, change).await);
    let (mut updates, mut failures) = (stream::iter(targets).map(update).buffered(UPDATES_AT_ONCE), 0);
    while let Some((target, outcome)) = updates.next().await {
        let before = match outcome {
            Ok(before) => before,
            Err(error) if targets.len() == 1 => return Err(error),
            Err(error) => {
                remark(format_args!("{target}: {error}"));
                failures += 1;
                continue;
            }
        };
        say(match (is_paused(&before), paused) {
            (false, true) => format!("{target} paused"),
            (true, true) => format!("{target} is paused already"),
            (true, false) => format!("{target} resumed"),
            (false, false) => format!("{target} is not paused"),
        });
        if let Some(of_hub) = before.condition("Paused").filter(|it| !paused && it["reason"] == "HubWentBack") {
            remark(format_args!("Warning: {}", of_hub["message"].str()));
        }
    }
    ensure!(failures == 0, "{failures} of {} are not {}", targets.len(), if paused { "paused" } else { "resumed" });
    Ok(())
}
