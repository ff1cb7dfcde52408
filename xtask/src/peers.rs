//! The real programs that the tests run beside Roadstead.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, bail, ensure};

/// Each program, and the conda-forge package that has it.
const PEERS: [(&str, &str); 6] = [
    ("kube-apiserver", "kubernetes-server=1.34"),
    ("kube-controller-manager", "kubernetes-server=1.34"),
    ("kube-scheduler", "kubernetes-server=1.34"),
    ("kubectl", "kubernetes-client=1.34"),
    ("helm", "kubernetes-helm"),
    ("etcd", "etcd"),
];

/// Installs the peers under `target/peers` unless they are there, and returns the directory of their programs.
pub fn install(root: &Path) -> anyhow::Result<PathBuf> {
    let prefix = root.join("target/peers");
    let programs = prefix.join("bin");
    if PEERS.iter().all(|(program, _)| programs.join(program).exists()) {
        return Ok(programs);
    }
    eprintln!("Installing Kubernetes, helm and etcd in {}", prefix.display());
    let installed = Command::new("micromamba")
        .arg(if prefix.join("conda-meta").exists() { "install" } else { "create" })
        .args(["--yes", "--quiet", "--override-channels", "--channel", "conda-forge", "--prefix"])
        .arg(&prefix)
        .args(PEERS.map(|(_, package)| package))
        .status();
    if installed.as_ref().is_err_and(|error| error.kind() == ErrorKind::NotFound) {
        bail!(
            "micromamba, which installs the programs that the tests need, is not on the PATH. Get it with \
             `brew install micromamba` or as https://mamba.readthedocs.io describes, then run this again"
        );
    }
    ensure!(installed.context("cannot run micromamba")?.success(), "micromamba could not install the peers");
    Ok(programs)
}
