//! A Kubernetes 1.34 API server in one small binary.

mod flags;
mod serve;

use std::io::Write;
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
    Serve(flags::ServeFlags),
}

fn main() -> ExitCode {
    let outcome = match Cli::parse().command {
        Command::Serve(flags) => serve::run(flags),
    };
    let Err(error) = outcome else { return ExitCode::SUCCESS };
    writeln!(std::io::stderr(), "error: {error:#}").ok();
    ExitCode::FAILURE
}
