//! Chores of the Roadstead project.

mod peers;
mod table;

use std::ffi::OsString;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, ensure};
use clap::Parser;

/// Chores of the Roadstead project.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Install kube-apiserver, kubectl, helm and etcd under target/peers
    Peers,
    /// Rewrite the built-in type table and the standard roles from the peers' kube-apiserver
    Table,
    /// Run benchmarks of the release binary
    Bench {
        /// Which ones; all by default
        names: Vec<OsString>,
    },
    /// Install the peers, and run every test
    Test {
        /// Passed on to `cargo test`, such as a part of a test's name
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        arguments: Vec<OsString>,
    },
}

fn main() -> anyhow::Result<()> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask lies in the workspace");
    match Task::parse() {
        Task::Peers => peers::install(root).map(|programs| println!("{}", programs.display())),
        Task::Table => table::run(root, &peers::install(root)?),
        Task::Test { arguments } => cargo(root, &["test", "--workspace", "--no-fail-fast"], &arguments),
        Task::Bench { names } => cargo(root, &["bench", "--quiet", "--bench=bench", "--"], &names),
    }
}

/// Runs cargo once the peers are there.
fn cargo(root: &Path, command: &[&str], arguments: &[OsString]) -> anyhow::Result<()> {
    peers::install(root)?;
    let mut cargo = Command::new(env!("CARGO"));
    cargo.current_dir(root).args(command).args(arguments);
    ensure!(cargo.status().context("cannot run cargo")?.success(), "cargo {} failed", command[0]);
    Ok(())
}
