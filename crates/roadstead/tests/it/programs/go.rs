//! The envtest suite of an operator on controller-runtime.

use std::process::Command;

use super::{built, fill_with_stand_ins, isolated, passes, source};
use crate::harness::{EtcdRelease, Scratch, peer};

/// Runs the suite as `go test` would, and returns the version of the server that it met.
fn run_suite(dir: &Scratch, point_at_server: impl FnOnce(&mut Command) -> &mut Command) -> String {
    let mut suite = isolated("sh", dir);
    point_at_server(&mut suite).current_dir(source("go/greeter"));
    suite.args(["-c", r#"eval "$EXPORTS" && exec "$0" -test.v"#]).arg(built("go/greeter.test"));
    let report = passes(suite.env("KUBEBUILDER_CONTROLPLANE_START_TIMEOUT", "2m"));

    assert!(report.contains("--- PASS"), "{report}");
    report.lines().find_map(|line| line.strip_prefix("The server is ")).unwrap().into()
}

#[test]
fn an_envtest_suite_passes_on_the_stand_ins() {
    let dir = Scratch::new();
    let exports = fill_with_stand_ins(&dir.path().join("assets"));
    let version = run_suite(&dir, |suite| suite.env("EXPORTS", exports));
    assert!(version.contains("+roadstead"), "{version}");
}

#[test]
fn the_same_suite_passes_on_the_reference() {
    let version = run_suite(&Scratch::new(), |suite| {
        suite.env("KUBEBUILDER_ASSETS", peer("")).env("TEST_ASSET_ETCD", EtcdRelease::Current.program())
    });
    assert!(version.starts_with("v1.34") && !version.contains("roadstead"), "{version}");
}
