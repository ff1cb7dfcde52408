//! The real programs that the tests run beside Roadstead.

use std::fs;
use std::io::ErrorKind;
use std::os::unix::fs::symlink;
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

/// A member of another version for the fleet's tests, which goes into `older` beside the others.
const OLDER_PEERS: [(&str, &str); 1] = [("kube-apiserver", "kubernetes-server=1.22")];

/// What builds the current etcd on a machine that has no Go.
const GO: [(&str, &str); 1] = [("go", "go-nocgo=1.26")];

/// From PyPI: the operator framework, and what lints the operator.
const PYTHON_PEERS: [(&str, &str); 3] = [("kopf", "1.45.2"), ("mypy", "2.5.0"), ("ruff", "0.17.8")];

/// Installs the peers under `target/peers` unless they are there, and returns the directory of their programs.
pub fn install(root: &Path) -> anyhow::Result<PathBuf> {
    let prefix = root.join("target/peers");
    install_from_conda(&prefix, &PEERS)?;
    install_from_conda(&prefix.join("older"), &OLDER_PEERS)?;
    install_informer(root, &prefix)?;
    install_current_etcd(root, &prefix)?;
    install_from_pypi(&prefix)?;
    crate::promtool::install(&prefix)?;
    Ok(prefix.join("bin"))
}

fn install_from_conda(prefix: &Path, peers: &[(&str, &str)]) -> anyhow::Result<()> {
    if peers.iter().all(|(program, _)| prefix.join("bin").join(program).exists()) {
        return Ok(());
    }
    eprintln!("Installing programs for the tests in {}", prefix.display());
    let installed = Command::new("micromamba")
        .arg(if prefix.join("conda-meta").exists() { "install" } else { "create" })
        .args(["--yes", "--quiet", "--override-channels", "--channel", "conda-forge", "--prefix"])
        .arg(prefix)
        .args(peers.iter().map(|(_, package)| package))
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

/// kube-rs's reflector, as a program.
fn install_informer(root: &Path, prefix: &Path) -> anyhow::Result<()> {
    if prefix.join("bin/informer").exists() {
        return Ok(());
    }
    eprintln!("Building xtask/informer");
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["install", "--quiet", "--locked", "--debug", "--no-track", "--path", "xtask/informer"]);
    cargo.current_dir(root).args(["--target-dir", "target/informer", "--root"]).arg(prefix);
    ensure!(cargo.status().context("cannot run cargo")?.success(), "cargo could not build xtask/informer");
    Ok(())
}

/// The release of etcd that `xtask/etcd/go.mod` names, which goes into `current` beside the others.
fn install_current_etcd(root: &Path, prefix: &Path) -> anyhow::Result<()> {
    let go = find_go(prefix)?;
    let source = root.join("xtask/etcd");
    let wanted = fs::read_to_string(source.join("go.mod"))?;
    // Written last, so that a build that was cut short starts over.
    let record = prefix.join("current/installed.txt");
    if fs::read_to_string(&record).is_ok_and(|installed| installed == wanted) {
        return Ok(());
    }

    eprintln!("Building xtask/etcd");
    let mut build = Command::new(go);
    build.current_dir(source).env("CGO_ENABLED", "0");
    build.args(["build", "-trimpath", "-buildvcs=false", "-ldflags=-s -w", "-o"]).arg(prefix.join("current/bin/etcd"));
    let built = build.status().context("cannot run go")?;
    ensure!(built.success(), "go could not build xtask/etcd, which needs Go 1.26 or later");
    Ok(fs::write(record, wanted)?)
}

/// The Go on the `PATH`, or else one that is installed in `go` beside the peers.
fn find_go(prefix: &Path) -> anyhow::Result<PathBuf> {
    if Command::new("go").arg("version").output().is_ok() {
        return Ok("go".into());
    }
    install_from_conda(&prefix.join("go"), &GO)?;
    Ok(prefix.join("go/bin/go"))
}

/// Into a virtual environment of their own, with links among the other programs.
fn install_from_pypi(prefix: &Path) -> anyhow::Result<()> {
    let environment = prefix.canonicalize()?.join("python");
    let wanted = PYTHON_PEERS.map(|(package, version)| format!("{package}=={version}"));
    // Written last, so that an installation that was cut short starts over.
    let record = environment.join("installed.txt");
    if fs::read_to_string(&record).is_ok_and(|installed| installed == wanted.join("\n")) {
        return Ok(());
    }
    eprintln!("Installing {} in {}", wanted.join(", "), environment.display());
    let made = Command::new("python3").args(["-m", "venv", "--clear"]).arg(&environment).status();
    ensure!(made.is_ok_and(|status| status.success()), "the tests need python3, 3.11 or later, with its venv module");
    let installed = Command::new(environment.join("bin/pip")).args(["install", "--quiet"]).args(&wanted).status();
    ensure!(installed.context("cannot run pip")?.success(), "pip could not install the peers");
    for (program, _) in PYTHON_PEERS {
        let link = prefix.join("bin").join(program);
        if !link.is_symlink() {
            symlink(Path::new("../python/bin").join(program), &link)
                .with_context(|| format!("cannot make {link:?}"))?;
        }
    }
    Ok(fs::write(record, wanted.join("\n"))?)
}
