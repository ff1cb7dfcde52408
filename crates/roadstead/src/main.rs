//! A Kubernetes API server in one small binary.
//!
//! This crate is the command line. The server itself is the library `roadstead_server`.
//!
//! | Module | Holds |
//! |---|---|
//! | `serve`, `flags` | `roadstead serve`, and its flags by topic |
//! | `backup`, `verify`, `restore` | Saving, checking and loading a backup |
//! | `apply` | `apply` and `diff` |
//! | `operate` | `wait`, `drain`, `restart`, `rollback`, `history` and `undo` |
//! | `get` | `roadstead get` |
//! | `join` | Adding a cluster to a hub's fleet |
//! | `agent` | The tunnel from a member that dials in |
//! | `propagation` | `plan`, `status`, `approve`, the `rollback` of a policy, `pause`, `resume`, `cordon`, `uncordon` and `orphans` |
//! | `virtual_cluster` | `virtual create`, `kubeconfig`, `reset` and `delete` |
//! | `envtest` | The stand-ins for envtest's `kube-apiserver` and `etcd` |
//! | `completions` | Shell completions |
//! | `client`, `interruption` | What the commands that talk to a server share |
//! | `manifests` | The objects in the files that `-f` names |
//! | `object_diff` | Two versions of an object as a diff |
//! | `terminal`, `progress`, `standard_error` | Output, progress bars and the server's log |
//!
//! Start at `serve.rs`. The doc comments of commands and flags are the text of `--help`.

mod agent;
mod apply;
mod backup;
mod client;
mod completions;
mod envtest;
mod flags;
mod get;
mod interruption;
mod join;
mod manifests;
mod object_diff;
mod operate;
mod progress;
mod propagation;
mod restore;
mod serve;
mod standard_error;
mod terminal;
mod verify;
mod virtual_cluster;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// A Kubernetes API server in one small binary.
#[derive(Parser)]
#[command(name = "roadstead", version, args_override_self = true)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run the API server, and print the line that points kubectl at it
    Serve(Box<flags::ServeFlags>),
    /// Apply manifests in one commit: all of them, or none
    Apply(Box<apply::ApplyFlags>),
    /// Show what applying manifests would change, and on a hub what it would on the members
    Diff(Box<apply::DiffFlags>),
    #[command(flatten)]
    Operate(Box<operate::OperateCommand>),
    /// Print objects as kubectl does, filtered and sorted by the server, from one cluster or a fleet
    Get(Box<get::GetFlags>),
    #[command(flatten)]
    Propagation(Box<propagation::PropagationCommand>),
    /// Save a consistent snapshot of a running server in a file, or verify such a file
    Backup(backup::BackupFlags),
    /// Load a backup into an empty data directory or etcd prefix
    Restore(Box<restore::RestoreFlags>),
    /// Fill a folder for KUBEBUILDER_ASSETS, so that envtest runs Roadstead
    Envtest(envtest::EnvtestFlags),
    /// Add a cluster to the fleet of the hub in the kubeconfig
    Join(Box<join::JoinFlags>),
    /// Connect a member that the hub cannot reach, from beside or inside it
    Agent(Box<agent::AgentFlags>),
    /// Make, reset and delete virtual clusters: empty ones, forks and imports
    #[command(subcommand, after_help = virtual_cluster::EXAMPLES)]
    Virtual(Box<virtual_cluster::VirtualCommand>),
    /// Print a script that completes these commands in a shell
    Completions(completions::CompletionsFlags),
}

fn main() -> ExitCode {
    if let Some(outcome) = envtest::stand_in() {
        return exit_code(outcome);
    }
    let outcome = match parse().command {
        Command::Serve(flags) => serve::run(*flags),
        Command::Apply(flags) => return apply::run(&flags),
        Command::Diff(flags) => return apply::diff::run(&flags),
        Command::Operate(command) => return operate::run(*command),
        Command::Propagation(command) => return propagation::run(&command),
        Command::Get(flags) => return get::run(&flags),
        Command::Backup(flags) => backup::run(flags),
        Command::Restore(flags) => restore::run(*flags),
        Command::Envtest(flags) => envtest::fill(&flags),
        Command::Join(flags) => join::run(&flags),
        Command::Agent(flags) => agent::run(*flags),
        Command::Virtual(command) => virtual_cluster::run(&command),
        Command::Completions(flags) => completions::run(&flags),
    };
    if outcome.is_err() && is_for_eval() {
        terminal::fail_eval();
    }
    exit_code(outcome)
}

/// Whether the command prints lines for the shell's `eval`. This must be known even if its flags do not parse.
fn is_for_eval() -> bool {
    let word = |position| std::env::args_os().nth(position).unwrap_or_default();
    word(1) == "envtest" || (word(1) == "virtual" && (word(2) == "create" || word(2) == "kubeconfig"))
}

fn parse() -> Cli {
    Cli::try_parse().unwrap_or_else(|error| {
        if error.use_stderr() && is_for_eval() {
            terminal::fail_eval();
        }
        error.exit()
    })
}

fn exit_code(outcome: anyhow::Result<()>) -> ExitCode {
    outcome.map_or_else(|error| terminal::fail(&error), |()| ExitCode::SUCCESS)
}
