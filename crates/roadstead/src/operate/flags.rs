//! The command lines.

use std::path::PathBuf;
use std::time::Duration;

use clap::builder::NonEmptyStringValueParser;
use clap::{Args, Subcommand, ValueEnum, ValueHint};
use roadstead_kinds::settled::Goal;
use roadstead_model::Selector;

use super::members::{ClusterFlags, cluster_selector};
use crate::client::{CHUNK_SIZE, ConnectionFlags};
use crate::flags::{GoSyntax, duration};

/// The end of a command's help.
macro_rules! examples {
    ($($line:literal),+) => {
        concat!(
            "Examples:\n",
            $("  ", $line, "\n",)+
            "\nExit codes: 0 success, 1 failure, 2 wrong command line, 3 timeout, 130 interrupted"
        )
    };
}

#[derive(Subcommand)]
pub enum OperateCommand {
    /// Wait until objects are ready, are gone or have a condition, or until an operation ends
    #[command(after_help = examples!(
        "roadstead wait deployment/web -n shop",
        "roadstead wait deployment/web statefulset/db job/migrate",
        "roadstead wait pods -l app=web",
        "roadstead wait -f manifests/",
        "roadstead wait deployment/web@eu",
        "roadstead wait deployment/web --clusters env=prod",
        "roadstead wait namespace/shop --for=deleted --timeout=2m",
        "roadstead wait node/one --for=condition=MemoryPressure=False"
    ))]
    Wait(WaitFlags),

    /// Cordon a node, and evict its pods within their disruption budgets; or move policies off a cluster
    #[command(after_help = examples!(
        "roadstead drain one",
        "roadstead drain node/n1@eu",
        "roadstead drain cluster/eu",
        "roadstead drain -l pool=old --ignore-daemonsets --dry-run",
        "roadstead drain node/one --force --delete-emptydir-data --timeout=1h --detach"
    ))]
    Drain(DrainFlags),

    /// Replace every pod of a Deployment, StatefulSet or DaemonSet
    #[command(after_help = examples!(
        "roadstead restart web",
        "roadstead restart statefulset/db@eu -n shop",
        "roadstead restart web --clusters env=prod --max-concurrent 25% --timeout=1h"
    ))]
    Restart {
        #[command(flatten)]
        clusters: ClusterFlags,

        #[command(flatten)]
        flags: ActionFlags,
    },

    /// Take a Deployment, StatefulSet or DaemonSet back to an earlier revision, or the clusters of a policy
    #[command(after_help = examples!("roadstead rollback web", "roadstead rollback daemonset/agent --to-revision=3", "roadstead rollback propagation/web -n shop --to=6"))]
    Rollback {
        /// A revision that `kubectl rollout history` or `roadstead status` lists [default: the previous one]
        #[arg(long, visible_alias = "to", value_name = "NUMBER")]
        to_revision: Option<i64>,

        #[command(flatten)]
        clusters: ClusterFlags,

        #[command(flatten)]
        flags: ActionFlags,
    },

    /// Show who changed an object, a kind or a namespace, and how, newest first
    #[command(after_help = "Examples:
  roadstead history deployment/web -n shop
  roadstead history -n shop --since=1h
  roadstead history configmap/settings --purge")]
    History(super::history::HistoryFlags),

    /// Take back an object's latest change, or bring back a deleted object or namespace
    #[command(after_help = examples!(
        "roadstead undo deployment/web -n shop",
        "roadstead undo configmap/settings --to=1234",
        "roadstead undo namespace/shop"
    ))]
    Undo(super::undo::UndoFlags),
}

#[derive(Args)]
pub struct TargetFlags {
    /// KIND/NAME or KIND NAME, as for kubectl. `restart` and `rollback` take a bare name for a Deployment, and NAME@CLUSTER
    #[arg(value_name = "TARGET", required = true, num_args = 1..=2)]
    pub words: Vec<String>,

    /// The target's namespace [default: the context's]
    #[arg(short, long)]
    pub namespace: Option<String>,
}

#[derive(Args)]
pub struct WaitFlags {
    /// KIND/NAME, or KIND and names, as for kubectl; NAME@CLUSTER is in a member. With --all or a selector, KIND or KIND,KIND
    #[arg(value_name = "TARGET", required_unless_present = "files")]
    pub words: Vec<String>,

    /// The targets' namespace [default: the context's]
    #[arg(short, long, value_parser = NonEmptyStringValueParser::new())]
    pub namespace: Option<String>,

    /// Wait for the objects of a file, a folder, or - for standard input; may be repeated
    #[arg(short = 'f', long = "filename", value_name = "FILE", value_hint = ValueHint::AnyPath)]
    #[arg(conflicts_with_all = ["words", "selector", "field_selector", "all", "all_namespaces"])]
    pub files: Vec<PathBuf>,

    /// Also read the folders within a folder, as `kubectl wait` does
    #[arg(short = 'R', long, switch = true)]
    pub recursive: bool,

    /// Wait for the objects with these labels, such as app=web,tier!=cache
    #[arg(short = 'l', long, value_name = "LABELS", value_parser = selector)]
    pub selector: Option<String>,

    /// Wait for the objects with these fields, such as spec.nodeName=one
    #[arg(long, value_name = "FIELDS")]
    pub field_selector: Option<String>,

    /// Wait for every object of the kind
    #[arg(long, switch = false)]
    pub all: bool,

    /// Select in all namespaces
    #[arg(short = 'A', long, switch = false)]
    pub all_namespaces: bool,

    /// Wait in each of the members with these labels, such as env=prod
    #[arg(long, value_name = "LABELS", value_parser = cluster_selector)]
    pub clusters: Option<Selector>,

    /// ready, deleted, condition=TYPE or condition=TYPE=False
    #[arg(long = "for", value_name = "GOAL", default_value = "ready", value_parser = goal)]
    pub goal: String,

    /// When to give up; 0 looks once
    #[arg(long, value_name = "DURATION", default_value = "10m", value_parser = duration)]
    pub timeout: Duration,

    #[command(flatten)]
    pub connection: ConnectionFlags,
}

/// The flags of `kubectl drain`, and `--detach`.
#[derive(Args)]
pub struct DrainFlags {
    /// A node, as NAME or node/NAME, or in a member as NAME@CLUSTER. Several are all cordoned first, and then drained one by one. Or cluster/NAME
    #[arg(value_name = "NODE", required_unless_present = "selector", conflicts_with = "selector")]
    pub words: Vec<String>,

    /// Drain the nodes with these labels
    #[arg(short = 'l', long, value_name = "LABELS", value_parser = node_selector)]
    pub selector: Option<String>,

    /// Evict only the pods with these labels
    #[arg(long, value_name = "LABELS", value_parser = selector)]
    pub pod_selector: Option<String>,

    /// Also evict pods that no controller will bring back
    #[arg(long, switch = false)]
    pub force: bool,

    /// Also evict pods that have emptyDir volumes, whose data is lost
    #[arg(long, alias = "delete-local-data", switch = false)]
    pub delete_emptydir_data: bool,

    /// Leave the pods of DaemonSets where they are. With =false, they stop the drain
    #[arg(long, switch = true)]
    pub ignore_daemonsets: bool,

    /// Delete the pods instead of evicting them, whatever their disruption budgets say
    #[arg(long, switch = false)]
    pub disable_eviction: bool,

    /// How long each pod has to shut down. If negative, its own period
    #[arg(long, value_name = "SECONDS", default_value_t = -1, allow_negative_numbers = true)]
    pub grace_period: i64,

    /// Do not wait for a pod that should have been gone for this long. 0 waits for all
    #[arg(long, value_name = "SECONDS", default_value_t = 0, allow_negative_numbers = true)]
    pub skip_wait_for_delete_timeout: i64,

    /// Say what would happen, and change nothing. With =server, the server also tries each step
    #[arg(long, value_name = "MODE", value_enum, default_value = "none")]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "client")]
    pub dry_run: DryRun,

    /// When the drain of a node fails unless it has ended. 0 gives it the longest time, a week
    #[arg(long, value_name = "DURATION", default_value = "10m", value_parser = duration)]
    pub timeout: Duration,

    /// Print the name of each node's operation, and do not wait. Several nodes are then drained at once
    #[arg(short, long)]
    pub detach: bool,

    /// How many nodes or pods to list at a time. 0 lists all at once
    #[arg(long, value_name = "NUMBER", default_value_t = CHUNK_SIZE)]
    pub chunk_size: u32,

    #[command(flatten)]
    pub clusters: ClusterFlags,

    /// Nodes have none, but scripts pass it to every command
    #[arg(short, long, hide = true)]
    pub namespace: Option<String>,

    #[command(flatten)]
    pub connection: ConnectionFlags,
}

/// The values of kubectl's `--dry-run`.
#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum DryRun {
    #[value(alias = "false")]
    None,
    #[value(alias = "true")]
    Client,
    Server,
}

#[derive(Args)]
pub struct ActionFlags {
    #[command(flatten)]
    pub target: TargetFlags,

    /// When the operation fails unless it has ended
    #[arg(long, value_name = "DURATION", default_value = "10m", value_parser = duration)]
    pub timeout: Duration,

    /// Print the operation's name, and do not wait for it
    #[arg(short, long)]
    pub detach: bool,

    #[command(flatten)]
    pub connection: ConnectionFlags,
}

fn selector(text: &str) -> Result<String, String> {
    Selector::parse(text).map(|_| text.into()).map_err(|error| error.to_string())
}

/// An empty selector is a script's unset variable, and would drain every node.
fn node_selector(text: &str) -> Result<String, String> {
    if text.trim().is_empty() { Err("it is empty, and would select every node".into()) } else { selector(text) }
}

fn goal(text: &str) -> Result<String, &'static str> {
    // kubectl's word for it.
    let text = if text == "delete" { "deleted" } else { text };
    text.parse::<Goal>().map(|_| text.into())
}
