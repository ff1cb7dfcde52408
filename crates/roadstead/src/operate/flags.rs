//! The command lines.

use std::time::Duration;

use clap::{Args, Subcommand};
use roadstead_kinds::settled::Goal;

use crate::client::ConnectionFlags;
use crate::flags::duration;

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
    /// Wait until an object is ready, is gone or has a condition, or until an operation ends
    #[command(after_help = examples!(
        "roadstead wait deployment/web -n shop",
        "roadstead wait namespace/shop --for=deleted --timeout=2m",
        "roadstead wait node/one --for=condition=MemoryPressure=False"
    ))]
    Wait(WaitFlags),

    /// Cordon a node, and evict its pods within their disruption budgets
    #[command(after_help = examples!(
        "roadstead drain one",
        "roadstead drain node/one --force --delete-emptydir-data --timeout=1h --detach"
    ))]
    Drain {
        /// Also evict pods that no controller will bring back
        #[arg(long)]
        force: bool,

        /// Also evict pods that have emptyDir volumes, whose data is lost
        #[arg(long)]
        delete_emptydir_data: bool,

        /// How long each pod has to shut down [default: its own period]
        #[arg(long, value_name = "SECONDS")]
        grace_period: Option<i64>,

        #[command(flatten)]
        flags: ActionFlags,
    },

    /// Replace every pod of a Deployment, StatefulSet or DaemonSet
    #[command(after_help = examples!("roadstead restart web", "roadstead restart statefulset/db -n shop"))]
    Restart {
        #[command(flatten)]
        flags: ActionFlags,
    },

    /// Take a Deployment, StatefulSet or DaemonSet back to an earlier revision
    #[command(after_help = examples!("roadstead rollback web", "roadstead rollback daemonset/agent --to-revision=3"))]
    Rollback {
        /// A revision that `kubectl rollout history` lists [default: the previous one]
        #[arg(long, value_name = "NUMBER")]
        to_revision: Option<i64>,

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
    /// KIND/NAME or KIND NAME, as for kubectl. `drain` takes a bare name for a node, `restart` and `rollback` for a Deployment
    #[arg(value_name = "TARGET", required = true, num_args = 1..=2)]
    pub words: Vec<String>,

    /// The target's namespace [default: the context's]
    #[arg(short, long)]
    pub namespace: Option<String>,
}

#[derive(Args)]
pub struct WaitFlags {
    #[command(flatten)]
    pub target: TargetFlags,

    /// ready, deleted, condition=TYPE or condition=TYPE=False
    #[arg(long = "for", value_name = "GOAL", default_value = "ready", value_parser = goal)]
    pub goal: String,

    /// When to give up; 0 looks once
    #[arg(long, value_name = "DURATION", default_value = "10m", value_parser = duration)]
    pub timeout: Duration,

    #[command(flatten)]
    pub connection: ConnectionFlags,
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

fn goal(text: &str) -> Result<String, &'static str> {
    // kubectl's word for it.
    let text = if text == "delete" { "deleted" } else { text };
    text.parse::<Goal>().map(|_| text.into())
}
