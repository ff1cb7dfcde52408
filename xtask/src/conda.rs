//! Programs from conda-forge.

use std::fs;
use std::io::ErrorKind;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, bail, ensure};

/// The name of a package, and its whole version.
pub type Pin = (&'static str, &'static str);

/// Brings the environment at `prefix` to these versions, unless it has them.
pub fn install(prefix: &Path, pins: &[Pin]) -> anyhow::Result<()> {
    if pins.iter().all(|pin| is_installed(prefix, *pin)) {
        return Ok(());
    }

    let packages: Vec<String> = pins.iter().map(|(name, version)| format!("{name}=={version}")).collect();
    eprintln!("Installing {} in {}", packages.join(", "), prefix.display());
    let installed = Command::new("micromamba")
        .arg(if prefix.join("conda-meta").exists() { "install" } else { "create" })
        .args(["--yes", "--quiet", "--override-channels", "--channel", "conda-forge", "--prefix"])
        .arg(prefix)
        .args(packages)
        .status();
    if installed.as_ref().is_err_and(|error| error.kind() == ErrorKind::NotFound) {
        bail!(
            "micromamba, which installs the programs that the tests need, is not on the PATH. Get it with \
             `brew install micromamba` or as https://mamba.readthedocs.io describes, then run this again"
        );
    }
    ensure!(installed.context("cannot run micromamba")?.success(), "micromamba could not install the peers");
    Ok(())
}

/// An environment has a file `conda-meta/NAME-VERSION-BUILD.json` for each of its packages.
fn is_installed(prefix: &Path, (name, version): Pin) -> bool {
    let Ok(records) = fs::read_dir(prefix.join("conda-meta")) else {
        return false;
    };
    let start = format!("{name}-{version}-");
    records.flatten().any(|record| record.file_name().to_string_lossy().starts_with(&start))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_package_counts_only_in_the_pinned_version() {
        let prefix = tempfile::tempdir().unwrap();
        assert!(!is_installed(prefix.path(), ("etcd", "3.4.16")));

        fs::create_dir(prefix.path().join("conda-meta")).unwrap();
        fs::write(prefix.path().join("conda-meta/etcd-3.4.16-ha8f183a_0.json"), "{}").unwrap();
        let found = ["3.4.16", "3.4.1", "3.5.0"].map(|version| is_installed(prefix.path(), ("etcd", version)));
        assert_eq!(found, [true, false, false]);
    }
}
