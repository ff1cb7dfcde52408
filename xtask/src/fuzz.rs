//! Runs the `fuzz` crate under libFuzzer, on the stable compiler.

use std::path::Path;
use std::process::Command;

use anyhow::Context;

const COVERAGE: &str = "-Copt-level=1 -Cpasses=sancov-module -Cllvm-args=-sanitizer-coverage-level=3 \
    -Cllvm-args=-sanitizer-coverage-inline-8bit-counters -Cllvm-args=-sanitizer-coverage-pc-table \
    -Cllvm-args=-sanitizer-coverage-trace-compares";

/// The corpus grows from run to run in `target/fuzz/corpus`. An input that fails is written beside it.
pub fn command(root: &Path, seconds: u32) -> anyhow::Result<Command> {
    let folder = root.join("target/fuzz");
    std::fs::create_dir_all(&folder).with_context(|| format!("cannot make {}", folder.display()))?;
    let mut cargo = Command::new(env!("CARGO"));
    cargo.current_dir(folder).env("RUSTFLAGS", COVERAGE);
    // With a target named, build scripts are left without the flags.
    cargo.args(["run", "--package=roadstead-fuzz", "--features=libfuzzer", "--target=host-tuple", "--"]);
    cargo.args(["corpus", "-max_len=8192", "-timeout=10", "-rss_limit_mb=1024", &format!("-max_total_time={seconds}")]);
    Ok(cargo)
}
