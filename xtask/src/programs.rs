//! The programs in Go, Java and JavaScript under `crates/roadstead/tests`, which use the published client libraries.

use std::fs;
use std::path::Path;

use crate::peers::go_command;
use crate::stamp::{fingerprint, unless_current};
use crate::{run, toolchain};

/// Kubernetes' libraries compile much faster without optimization and debug information. `.ci/run` has the same flags.
pub const QUICK_GO: [&str; 2] =
    ["-gcflags=k8s.io/...=-N -l -dwarf=false", "-gcflags=sigs.k8s.io/...=-N -l -dwarf=false"];

/// Builds into `target/programs` those whose sources have changed.
pub fn build(root: &Path) -> anyhow::Result<()> {
    let sources = root.join("crates/roadstead/tests");
    let peers = root.join("target/peers");
    let output = root.join("target/programs");

    build_go(&sources.join("go"), &peers, &output.join("go"))?;
    build_java(&sources.join("java"), &peers, &output.join("java"))?;
    install_javascript(&sources.join("javascript"), &peers)
}

/// The operator's envtest suite, and the kubelet.
fn build_go(source: &Path, peers: &Path, output: &Path) -> anyhow::Result<()> {
    let tools = toolchain::GO.install(peers)?;
    unless_current(&output.join("built.txt"), &fingerprint(source, &["."])?, || {
        eprintln!("Building tests/go, which takes some minutes the first time");
        let mut suite = go_command(&tools, "test", source, &output.join("greeter.test"))?;
        run(suite.args(QUICK_GO).args(["-c", "-vet=off", "./greeter"]))?;

        let mut kubelet = go_command(&tools, "build", source, &output.join("kubelet"))?;
        run(kubelet.args(QUICK_GO).arg("./kubelet"))
    })
}

/// The classes, and a copy of the libraries. `pom.xml` names the same output folder.
fn build_java(source: &Path, peers: &Path, output: &Path) -> anyhow::Result<()> {
    let tools = toolchain::JAVA.install(peers)?;
    unless_current(&output.join("built.txt"), &fingerprint(source, &["pom.xml", "src"])?, || {
        eprintln!("Building tests/java");
        // Maven would leave the jars of earlier pins on the class path.
        fs::remove_dir_all(output).ok();
        run(tools.command("mvn")?.current_dir(source).args(["--batch-mode", "--quiet", "test-compile"]))
    })
}

/// Node.js looks for packages beside the source, so they go there.
fn install_javascript(source: &Path, peers: &Path) -> anyhow::Result<()> {
    let tools = toolchain::NODE.install(peers)?;
    let pins = fingerprint(source, &["package.json", "package-lock.json"])?;
    unless_current(&source.join("node_modules/installed.txt"), &pins, || {
        eprintln!("Installing the packages of tests/javascript");
        run(tools.command("npm")?.current_dir(source).args(["ci", "--ignore-scripts", "--no-audit", "--no-fund"]))
    })
}
