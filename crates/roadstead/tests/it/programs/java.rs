//! fabric8 with its kube-api-test, the Java Operator SDK, and the official client.

use std::env;
use std::path::Path;
use std::process::Command;

use super::{built, fill_with_stand_ins, furnish, isolated, passes};
use crate::harness::{Reference, Scratch, Server};

const LIBRARIES: [&str; 3] = ["classes", "test-classes", "libraries/*"];

/// The official client and kube-api-test depend on it. fabric8 does not, and reads fewer kinds of keys without it.
const BOUNCY_CASTLE: &str = "bouncy-castle/*";

/// Runs the tests of some classes.
fn junit(dir: &Scratch, more_libraries: &[&str], classes: &[&str]) -> Command {
    let class_path = LIBRARIES.iter().chain(more_libraries).map(|name| built("java").join(name));

    let mut java = isolated("java", dir);
    // A run is too short to gain from the optimizing compiler or a parallel collector.
    java.args(["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"]).current_dir(dir.path());
    java.args(["user.home", "java.io.tmpdir"].map(|name| format!("-D{name}={}", dir.path().display())));
    java.arg("-classpath").arg(env::join_paths(class_path).unwrap());
    java.args(["org.junit.platform.console.ConsoleLauncher", "execute", "--fail-if-no-tests", "--disable-ansi-colors"]);
    java.args(classes.iter().map(|class| format!("--select-class=dev.roadstead.greeter.{class}")));
    java
}

fn run_clients(dir: &Scratch, kubeconfig: &Path) {
    passes(junit(dir, &[], &["Fabric8Test", "OperatorTest"]).env("KUBECONFIG", kubeconfig));
    passes(junit(dir, &[BOUNCY_CASTLE], &["OfficialClientTest"]).env("KUBECONFIG", kubeconfig));
}

#[test]
fn the_java_clients_work_with_the_servers_own_kubeconfig() {
    let server = Server::start();
    let _kubelet = furnish(&server);
    run_clients(&server.dir, &server.data_dir().join("admin.kubeconfig"));
}

#[test]
fn the_java_clients_do_the_same_on_the_reference() {
    let reference = Reference::start();
    let _kubelet = furnish(&reference);
    run_clients(&reference.dir, reference.kubeconfig());
}

#[test]
fn kube_api_test_starts_the_stand_ins() {
    let dir = Scratch::new();
    let architecture = if cfg!(target_arch = "aarch64") { "arm64" } else { "amd64" };
    fill_with_stand_ins(&dir.path().join(format!("k8s/1.34.3-linux-{architecture}")));

    passes(junit(&dir, &[BOUNCY_CASTLE], &["KubeApiTestTest"]).env("KUBE_API_TEST_DIR", dir.path()));
}
