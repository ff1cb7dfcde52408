//! A Kubernetes 1.34 API server in one small binary.

mod backup;
mod client;
mod completions;
mod flags;
mod operate;
mod progress;
mod restore;
mod serve;
mod terminal;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// A Kubernetes 1.34 API server in one small binary.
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
    #[command(flatten)]
    Operate(Box<operate::Command>),
    /// Save a consistent snapshot of a running server in a file
    Backup(backup::BackupFlags),
    /// Load a backup into an empty data directory or etcd prefix
    Restore(Box<restore::RestoreFlags>),
    /// Print a script that completes these commands in a shell
    Completions(completions::CompletionsFlags),
}

fn main() -> ExitCode {
    let outcome = match Cli::parse().command {
        Command::Serve(flags) => serve::run(*flags),
        Command::Operate(command) => return operate::run(*command),
        Command::Backup(flags) => backup::run(flags),
        Command::Restore(flags) => restore::run(*flags),
        Command::Completions(flags) => completions::run(&flags),
    };
    outcome.map_or_else(|error| terminal::fail(&error), |()| ExitCode::SUCCESS)
}
