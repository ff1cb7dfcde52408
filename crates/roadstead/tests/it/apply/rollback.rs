//! `--wait` and `--rollback-on-failure`

use super::*;
use crate::harness::{Process, eventually, roadstead};

const CAREFULLY: &str = "apply --set web --wait --rollback-on-failure";

fn web() -> Value {
    let template =
        value!({"metadata": {"labels": {"app": "web"}}, "spec": {"containers": [{"name": "app", "image": "app:1"}]}});
    let spec = value!({"selector": {"matchLabels": {"app": "web"}}, "template": template});
    value!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web"}, "spec": spec})
}

fn crashing(progress_deadline: i64) -> Value {
    let mut deployment = web();
    deployment.entry("spec.template").set_annotation("roadstead.dev/simulate", "crash");
    deployment.set("spec.progressDeadlineSeconds", progress_deadline);
    deployment
}

fn is_crashing(admin: &Client) -> bool {
    admin.get(WEB).ok().has("spec.template.metadata.annotations")
}

/// A server with a first release, which is ready.
fn released() -> (Server, Client, [Value; 3]) {
    let server = Server::start_with(&["--simulated-nodes=1"]);
    let admin = server.admin();
    let first = [web(), map("a", "1"), secret("kept")];
    with(&server, CAREFULLY, &first).ok();
    assert_eq!(admin.get(WEB).ok().at("status.availableReplicas").int(), 1);
    (server, admin, first)
}

#[test]
fn a_failure_or_a_timeout_takes_back_what_was_changed_created_and_pruned() {
    let (server, admin, first) = released();
    for (progress_deadline, timeout, code, cause) in
        [(1, "1m", 1, "ProgressDeadlineExceeded"), (600, "2s", 3, "timed out")]
    {
        let second = [crashing(progress_deadline), map("a", "2"), map("new", "1")];
        let failed = with(&server, &format!("{CAREFULLY} --timeout={timeout}"), &second);
        exits(&failed, code, cause);
        exits(&failed, code, "the change is taken back");
        assert!(!is_crashing(&admin) && content(&admin, "new").is_null());
        assert_eq!(with(&server, "diff --set web", &first).ok(), "");
    }
}

#[test]
fn without_the_flag_a_failed_change_stays() {
    let (server, admin, _) = released();
    exits(&with(&server, "apply --wait", &[crashing(1)]), 1, "the change stays applied");
    assert!(is_crashing(&admin));
}

#[test]
fn an_interruption_shows_progress_and_takes_nothing_back() {
    let (server, admin, _) = released();
    let mut command = roadstead();
    command.env("KUBECONFIG", server.kubeconfig()).args(CAREFULLY.split(' ')).args(["-f", "-"]);
    let applying = Process::spawn_with_input(&mut command, &stream(&[crashing(600)]));
    eventually("it says what it waits for", || applying.stdout().contains(" deployment/default/web: "));
    applying.signal("INT");
    exits(&applying.finish(), 130, "the change stays applied, since the wait was interrupted");
    assert!(is_crashing(&admin));
}

#[test]
fn a_change_that_could_not_be_taken_back_is_not_made() {
    let server = Server::start();
    with(&server, "apply --set web", &[namespace("data"), map("a", "1")]).ok();
    exits(&with(&server, &format!("{CAREFULLY} --prune-data"), &[map("a", "2")]), 1, "the data of namespace/data");

    server.kubectl("create role blind --verb=create,patch --resource=configmaps").ok();
    server.kubectl("create rolebinding blind --role=blind --user=bob").ok();
    let blind = with(&server, "apply --wait --rollback-on-failure --as=bob", &[map("a", "2")]);
    exits(&blind, 1, "needs the right to get configmap/default/a");
    assert_eq!(content(&server.admin(), "a"), "1");
}
