//! The server's own failures are logged.

use roadstead_store::{Backup, Envelope, Key};

use super::*;
use crate::harness::{Mock, roadstead, run};

#[track_caller]
fn await_line(server: &Server, parts: &[&str]) {
    let is_wanted = |line: &str| parts.iter().all(|part| line.contains(part));
    eventually(&format!("the log has {parts:?}"), || server.process().stderr().lines().any(is_wanted));
}

#[test]
fn a_500_is_logged_with_its_audit_id_and_its_cause() {
    let (server, mock) = (Server::start(), Mock::start(|_| (500, Value::object())));
    add_webhook(&server, "broken", &mock.url, "Fail");
    server.admin().get(&format!("{MAPS}/missing")).refused(404, "not found");

    let reply = server.admin().post(&format!("{MAPS}?fieldManager=private"), &map_for("broken"));
    assert_eq!(reply.code, 500);
    await_line(
        &server,
        &["ERROR", reply.header("audit-id"), "POST", MAPS, "admin", "broken.example.com", "certificate"],
    );
    let log = server.process().stderr();
    assert!(log.matches("has failed with 500").count() == 1 && !log.contains("private"), "{log}");
}

#[test]
fn an_unreadable_record_is_reported_and_nothing_is_decided_from_it() {
    let source = Server::start_with(&["--controllers=none"]);
    let mut backup = Backup::read(&source.admin().get("/backup").bytes[..]).unwrap();
    let body = br#"{"metadata":{"name":"web","namespace":"default","uid":"1"},"spec":{"#;
    let envelope = Envelope { version: "apps/v1", uid: "1", body, ..Envelope::default() };
    backup.add(Key::new("deployments.apps", "default", "web"), &envelope.encode());
    let mut server = Server::stopped();
    std::fs::create_dir_all(server.data_dir()).unwrap();
    backup.restore_to_directory(&server.data_dir(), |_| {}).unwrap();
    server.restart();

    await_line(&server, &["ERROR", "a stored record cannot be read", "deployments.apps/default/web"]);
    await_line(&server, &["still failing", "deployments.apps/default/web cannot be read"]);
    assert_eq!(server.process().stderr().matches("a stored record cannot be read").count(), 1);
    assert_eq!(Page::of(&server).sum("roadstead_store_unreadable_records", &[]), 1.0);
    assert!(server.admin().get("/apis/apps/v1/replicasets").ok()["items"].is_zero());

    let protobuf = server.admin().with_header("accept", "application/vnd.kubernetes.protobuf");
    protobuf.get("/apis/apps/v1/namespaces/default/deployments/web").refused(500, "cannot be read");

    // The head of a watch has gone by the time that it fails.
    let tables = server.admin().with_header("accept", "application/json;as=Table;v=v1;g=meta.k8s.io");
    let event = tables.with_header("audit-id", "my-watch").watch("/apis/apps/v1/deployments?watch=true").event();
    assert_eq!(event.at("object.code").int(), 500);
    await_line(&server, &["my-watch", "cannot be read"]);

    let file = server.dir.file("backup");
    server.back_up(&file, &[]).ok();
    run(roadstead().args(["backup", "--verify", &file])).fails("deployments.apps/default/web cannot be read");
}
