//! Chores of the Roadstead project.

mod conda;
mod fuzz;
mod inside;
mod peers;
mod programs;
mod promtool;
mod stamp;
mod table;
mod toolchain;

use std::ffi::OsString;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, ensure};
use clap::Parser;

/// Chores of the Roadstead project.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Install kube-apiserver, kubectl, helm, two releases of etcd, kopf and cargo-deny under target/peers
    Peers,
    /// Rewrite the built-in type table from the Go modules of each Kubernetes release
    Table,
    /// Check that each release's round-trip fixtures in k8s.io/api decode and encode alike
    Fixtures,
    /// Write samples of the present stored formats to crates/roadstead/tests/formats/new
    Samples,
    /// Run benchmarks of the release binary
    Bench {
        /// Which ones; all by default
        names: Vec<OsString>,
    },
    /// Inject faults into replicas on etcd and into the embedded store, and check what clients saw
    Faults {
        /// How many for each
        #[arg(default_value_t = 200)]
        count: u32,
        /// Chooses the faults; by default a new one, which is printed
        #[arg(long)]
        seed: Option<u32>,
    },
    /// Edit, restore and crash a hub at random, and check that it removes nothing from its members without an order
    Model {
        /// How many rounds of ten steps
        #[arg(default_value_t = 200)]
        rounds: u32,
        /// Chooses the steps; by default a new one, which is printed
        #[arg(long)]
        seed: Option<u32>,
    },
    /// Run the tests of a cluster's behaviour again inside a virtual cluster
    Inside {
        /// Parts of the tests' names; by default all that apply there
        filters: Vec<String>,
    },
    /// Fuzz the parsers, the patches and each kind's validation; needs a C++ compiler
    Fuzz {
        /// For how long
        #[arg(default_value_t = 600)]
        seconds: u32,
    },
    /// Install the peers, build the programs in Go, Java and JavaScript, and run every test and doctest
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
        Task::Table => table::run(root),
        Task::Fixtures => {
            let mut tests =
                cargo(root, &["test", "--workspace", "--test=it", "--", "--ignored", "releases::fixtures"])?;
            run(tests.env("API_MODULES", std::env::join_paths(table::api_modules(root)?)?))
        }
        Task::Samples => run(&mut cargo(root, &["test", "--workspace", "--test=it", "--", "--ignored", "formats::"])?),
        Task::Test { arguments } => {
            let mut tests = cargo(root, &["test", "--workspace", "--no-fail-fast"])?;
            programs::build(root)?;
            run(tests.args(arguments))
        }
        Task::Faults { count, seed } => run_seeded(root, "faults::", ("FAULTS", count), ("FAULT_SEED", seed)),
        Task::Model { rounds, seed } => {
            run_seeded(root, "propagation::model::", ("MODEL_ROUNDS", rounds), ("MODEL_SEED", seed))
        }
        Task::Inside { filters } => {
            run(inside::select(&mut cargo(root, &["test", "--workspace", "--test=it"])?, &filters))
        }
        Task::Fuzz { seconds } => run(&mut fuzz::command(root, seconds)?),
        Task::Bench { names } => run(cargo(root, &["bench", "--quiet", "--bench=bench", "--"])?.args(names)),
    }
}

/// Runs the tests that match a filter, with their length and their seed each in a variable.
fn run_seeded(root: &Path, filter: &str, length: (&str, u32), seed: (&str, Option<u32>)) -> anyhow::Result<()> {
    let mut tests = cargo(root, &["test", "--test=it", "--", filter, "--nocapture"])?;
    tests.env(length.0, length.1.to_string());
    run(tests.env(seed.0, seed.1.unwrap_or_else(std::process::id).to_string()))
}

/// A command of cargo, once the peers are there.
fn cargo(root: &Path, words: &[&str]) -> anyhow::Result<Command> {
    peers::install(root)?;
    let mut cargo = Command::new(env!("CARGO"));
    cargo.current_dir(root).args(words);
    Ok(cargo)
}

fn run(command: &mut Command) -> anyhow::Result<()> {
    let program = Path::new(command.get_program()).display().to_string();
    ensure!(command.status().with_context(|| format!("cannot run {program}"))?.success(), "{program} failed");
    Ok(())
}
