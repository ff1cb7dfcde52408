//! The real programs that the tests run beside Roadstead.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, ensure};

use crate::conda::{self, Pin};
use crate::run;
use crate::stamp::{fingerprint, unless_current};
use crate::toolchain::{self, Tools};

/// From conda-forge. `kubernetes-server` has kube-apiserver, kube-controller-manager and kube-scheduler.
const PEERS: [Pin; 4] = [
    ("kubernetes-server", "1.34.3"),
    ("kubernetes-client", "1.34.3"),
    ("kubernetes-helm", "4.2.0"),
    ("etcd", "3.4.16"),
];

/// A member of another version for the fleet's tests, which goes into `older` beside the others.
const OLDER_PEERS: [Pin; 1] = [("kubernetes-server", "1.22.4")];

/// Checks the dependencies against `deny.toml`. It goes into `deny`, so that its libraries cannot replace the others'.
const CARGO_DENY: [Pin; 1] = [("cargo-deny", "0.19.0")];

/// From PyPI: the operator framework, and what lints the operator.
const PYTHON_PEERS: [Pin; 3] = [("kopf", "1.45.2"), ("mypy", "2.5.0"), ("ruff", "0.17.8")];

/// Installs the peers under `target/peers` unless they are there as pinned, and returns the directory of their programs.
pub fn install(root: &Path) -> anyhow::Result<PathBuf> {
    let prefix = root.join("target/peers");
    conda::install(&prefix, &PEERS)?;
    conda::install(&prefix.join("older"), &OLDER_PEERS)?;
    conda::install(&prefix.join("deny"), &CARGO_DENY)?;
    install_informer(root, &prefix)?;
    install_current_etcd(root, &prefix)?;
    install_from_pypi(&prefix)?;
    crate::promtool::install(&prefix)?;
    Ok(prefix.join("bin"))
}

/// kube-rs's reflector, as a program.
fn install_informer(root: &Path, prefix: &Path) -> anyhow::Result<()> {
    let sources = fingerprint(&root.join("xtask/informer"), &["Cargo.toml", "Cargo.lock", "src"])?;
    unless_current(&prefix.join("informer.txt"), &sources, || {
        eprintln!("Building xtask/informer");
        let mut cargo = Command::new(env!("CARGO"));
        cargo.args(["install", "--quiet", "--locked", "--debug", "--no-track", "--force", "--path", "xtask/informer"]);
        run(cargo.current_dir(root).args(["--target-dir", "target/informer", "--root"]).arg(prefix))
    })
}

/// The release of etcd that `xtask/etcd/go.mod` names, which goes into `current` beside the others.
fn install_current_etcd(root: &Path, prefix: &Path) -> anyhow::Result<()> {
    let tools = toolchain::GO.install(prefix)?;
    let source = root.join("xtask/etcd");
    unless_current(&prefix.join("current/installed.txt"), &fs::read_to_string(source.join("go.mod"))?, || {
        eprintln!("Building xtask/etcd");
        run(&mut go_command(&tools, "build", &source, &prefix.join("current/bin/etcd"))?)
    })
}

/// `go build` or `go test`. All modules and `.ci/run` have the same settings, so that they share Go's cache.
pub fn go_command(tools: &Tools, verb: &str, module: &Path, output: &Path) -> anyhow::Result<Command> {
    let mut go = tools.command("go")?;
    go.current_dir(module).env("CGO_ENABLED", "0");
    go.args([verb, "-trimpath", "-buildvcs=false", "-ldflags=-s -w", "-o"]).arg(output);
    Ok(go)
}

/// Into a virtual environment of their own, with links among the other programs.
fn install_from_pypi(prefix: &Path) -> anyhow::Result<()> {
    let environment = prefix.canonicalize()?.join("python");
    let wanted = PYTHON_PEERS.map(|(package, version)| format!("{package}=={version}"));
    unless_current(&environment.join("installed.txt"), &wanted.join("\n"), || {
        eprintln!("Installing {} in {}", wanted.join(", "), environment.display());
        let made = Command::new("python3").args(["-m", "venv", "--clear"]).arg(&environment).status();
        ensure!(made.is_ok_and(|it| it.success()), "the tests need python3, 3.11 or later, with its venv module");
        run(Command::new(environment.join("bin/pip")).args(["install", "--quiet"]).args(&wanted))?;

        for (program, _) in PYTHON_PEERS {
            let link = prefix.join("bin").join(program);
            if !link.is_symlink() {
                symlink(Path::new("../python/bin").join(program), &link)
                    .with_context(|| format!("cannot make {link:?}"))?;
            }
        }
        Ok(())
    })
}
