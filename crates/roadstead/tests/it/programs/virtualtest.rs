//! The Go package `go/virtualtest`, which gives each test a fork: its own tests, and a suite on controller-runtime.

use std::process::Command;

use super::{built, fill_with_stand_ins, isolated, passes, source};
use crate::harness::{Endpoint, PATIENCE, Process, Reference, Scratch, Server};

/// By default Go runs no more tests at once than there are cores.
const FLAGS: [&str; 2] = ["-test.v", "-test.parallel=16"];

/// The suite on controller-runtime, which itself checks that it leaves no cluster.
fn forks(dir: &Scratch) -> Command {
    let mut suite = isolated("sh", dir);
    suite.current_dir(source("go/forks")).env("KUBEBUILDER_CONTROLPLANE_START_TIMEOUT", "2m");
    suite.args(["-c", r#"eval "$EXPORTS" && exec "$0" "$@""#]).arg(built("go/forks.test")).args(FLAGS);
    suite
}

fn forks_on(host: &Endpoint) -> Command {
    let mut suite = forks(&host.dir);
    suite.env("USE_EXISTING_CLUSTER", "true").env("KUBECONFIG", host.kubeconfig());
    suite
}

#[track_caller]
fn assert_passes(suite: &mut Command) {
    let report = passes(suite);
    assert!(report.contains("--- PASS"), "{report}");
}

#[test]
fn the_packages_own_tests_pass() {
    let server = Server::start();
    let mut suite = isolated(built("go/virtualtest.test"), &server.dir);
    assert_passes(suite.args(FLAGS).env("VIRTUALTEST_KUBECONFIG", server.data_dir().join("admin.kubeconfig")));
}

#[test]
fn operators_run_in_forks_of_a_server() {
    let server = Server::start();
    assert_passes(&mut forks_on(&server));
}

#[test]
fn operators_run_in_forks_of_the_stand_ins() {
    let dir = Scratch::new();
    assert_passes(forks(&dir).env("EXPORTS", fill_with_stand_ins(&dir.path().join("assets"))));
}

#[test]
fn the_reference_is_refused_with_advice() {
    let reference = Reference::start();
    let outcome = Process::spawn(&mut forks_on(&reference)).finish_within(PATIENCE);
    let is_explained = ["has no virtual clusters", "`roadstead serve`"].iter().all(|it| outcome.stderr.contains(it));
    assert!(!outcome.status.success() && is_explained, "{}", outcome.stderr);
}
