//! Programs in other languages, on the published client libraries. Their sources are in `tests/{go,java,javascript}`.
//!
//! Each has tests of its own. They run on kube-apiserver too, which shows that they expect the right things.

mod go;
mod java;
mod javascript;
mod kubectl;
mod virtualtest;

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::harness::{Endpoint, PATIENCE, Process, Scratch, eventually, eventually_some, peer, roadstead, run, value};

const PODS: &str = "/api/v1/namespaces/default/pods";

fn source(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests").join(name)
}

fn built(name: &str) -> PathBuf {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../target/programs").join(name);
    assert!(path.exists(), "{name} is not in target/programs: run `cargo xtask test`, which builds it");
    path
}

/// A program that sees none of the user's variables and settings, and leaves its files in `dir`.
fn isolated(program: impl AsRef<Path>, dir: &Scratch) -> Command {
    let toolchains = ["java", "node"].map(|name| peer("..").join(name).join("bin"));
    let path = env::var_os("PATH").unwrap_or_default();

    let mut command = Command::new(program.as_ref());
    command.env_clear().env("HOME", dir.path()).env("TMPDIR", dir.path());
    command.env("PATH", env::join_paths(toolchains.into_iter().chain(env::split_paths(&path))).unwrap());
    command
}

/// Runs a program's tests, expects them to pass, and returns its report.
#[track_caller]
fn passes(suite: &mut Command) -> String {
    let outcome = Process::spawn(suite).finish_within(10 * PATIENCE);
    assert!(outcome.status.success(), "{}\n{}", outcome.stderr, outcome.stdout);
    outcome.stdout
}

/// Fills a folder with the stand-ins and kubectl, and returns the lines that name it to a shell.
fn fill_with_stand_ins(folder: &Path) -> String {
    run(roadstead().arg("envtest").arg(folder).env("PATH", peer(""))).ok()
}

/// Gives a server what the clients expect: Greetings, and the pod `web`, whose kubelet is returned.
fn furnish(server: &Endpoint) -> Process {
    let admin = server.admin();
    server.kubectl_with_input("create -f -", include_str!("greetings.yaml")).ok();
    eventually("Greetings are served", || {
        admin.get("/apis/example.com/v1/greetings").code == 200 && admin.get("/apis/example.com/v1").code == 200
    });

    let kubelet = Process::spawn(&mut Command::new(built("go/kubelet")));
    let port: u16 = eventually_some("the kubelet listens", || kubelet.stdout().strip_suffix('\n')?.parse().ok());
    let status = value!({
        "addresses": [{"type": "InternalIP", "address": "127.0.0.1"}],
        "daemonEndpoints": {"kubeletEndpoint": {"Port": port}},
    });
    admin.post("/api/v1/nodes", &value!({"metadata": {"name": "node"}, "status": status})).ok();

    let spec = value!({"nodeName": "node", "containers": [{"name": "web", "image": "app"}]});
    let status = value!({"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]});
    let pod = value!({"metadata": {"name": "web"}, "spec": spec});
    eventually("the pod is admitted", || admin.post(PODS, &pod).code == 201);
    admin.patch("merge", &format!("{PODS}/web/status"), &value!({"status": status})).ok();
    kubelet
}
