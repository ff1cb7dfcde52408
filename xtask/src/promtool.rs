//! promtool, which tests the alert rules. conda-forge's `prometheus` lacks it, so it comes from the `PATH` or from Debian.

use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, bail, ensure};

/// Puts it among the peers under `prefix`, unless it is there.
pub fn install(prefix: &Path) -> anyhow::Result<()> {
    let program = prefix.join("bin/promtool");
    if program.exists() {
        return Ok(());
    }
    fs::remove_file(&program).ok();
    let path = env::var_os("PATH").unwrap_or_default();
    if let Some(found) = env::split_paths(&path).map(|folder| folder.join("promtool")).find(|it| it.is_file()) {
        return Ok(symlink(found.canonicalize()?, &program)?);
    }

    eprintln!("Unpacking promtool in {}", prefix.display());
    let scratch = prefix.join("promtool.unpacking");
    // Since Debian 13 it is a package of its own.
    let is_unpacked = ["promtool", "prometheus"].iter().any(|package| unpack(package, &scratch, &program).is_ok());
    fs::remove_dir_all(&scratch).ok();
    if !is_unpacked {
        bail!(
            "promtool, which tests the alert rules, is not on the PATH. Get it with `brew install prometheus`, or on \
             Debian and Ubuntu run `apt-get update`, then run this again"
        );
    }
    Ok(())
}

/// Takes the program out of a package. That needs no root, and starts no service.
fn unpack(package: &str, scratch: &Path, program: &Path) -> anyhow::Result<()> {
    fs::remove_dir_all(scratch).ok();
    fs::create_dir_all(scratch)?;
    ensure!(Command::new("apt-get").args(["download", package]).current_dir(scratch).output()?.status.success());
    let archive = fs::read_dir(scratch)?.next().context("nothing was downloaded")??.path();
    ensure!(Command::new("dpkg-deb").arg("--extract").arg(archive).arg(scratch.join("root")).status()?.success());
    Ok(fs::rename(scratch.join("root/usr/bin/promtool"), program)?)
}
