//! The official JavaScript client.

use std::path::Path;

use super::{furnish, isolated, passes, source};
use crate::harness::{Endpoint, Reference, Server};

fn run_client(server: &Endpoint, kubeconfig: &Path) {
    let _kubelet = furnish(server);
    let mut node = isolated("node", &server.dir);
    node.current_dir(source("javascript")).env("KUBECONFIG", kubeconfig);

    // The client has no way to end a log that it follows.
    let report = passes(node.args(["--test-force-exit", "--test-reporter=spec", "test/clients.test.js"]));
    assert!(report.contains("ℹ fail 0") && !report.contains("ℹ pass 0"), "{report}");
}

#[test]
fn the_javascript_client_works_with_the_servers_own_kubeconfig() {
    let server = Server::start();
    run_client(&server, &server.data_dir().join("admin.kubeconfig"));
}

#[test]
fn the_javascript_client_does_the_same_on_the_reference() {
    let reference = Reference::start();
    run_client(&reference, reference.kubeconfig());
}
