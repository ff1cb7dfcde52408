//! The programs in Go, Java and JavaScript under `crates/roadstead/tests`, which use the published client libraries,
//! and the tests of `go/virtualtest`.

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

    build_go(root, &peers, &output.join("go"))?;
    build_java(&sources.join("java"), &peers, &output.join("java"))?;
    install_javascript(&sources.join("javascript"), &peers)
}

/// The test suites, and the kubelet. The two modules pin the same versions, so their libraries are compiled once.
fn build_go(root: &Path, peers: &Path, output: &Path) -> anyhow::Result<()> {
    let tools = toolchain::GO.install(peers)?;
    let modules = ["crates/roadstead/tests/go", "go/virtualtest"];
    let [programs, virtualtest] = modules.map(|module| root.join(module));
    unless_current(&output.join("built.txt"), &fingerprint(root, &modules)?, || {
        eprintln!("Building tests/go, which takes some minutes the first time");
        // Given a folder that exists, Go writes each suite into it as PACKAGE.test.
        fs::create_dir_all(output)?;
        for (module, packages) in [(&programs, &["./greeter", "./forks"][..]), (&virtualtest, &["."])] {
            let mut suites = go_command(&tools, "test", module, output)?;
            run(suites.args(QUICK_GO).args(["-c", "-vet=off"]).args(packages))?;
        }

        let mut kubelet = go_command(&tools, "build", &programs, &output.join("kubelet"))?;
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
