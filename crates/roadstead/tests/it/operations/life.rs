//! What holds for every Operation: its checks, cancelling, caps and columns.

use super::*;
use crate::authorization::grant;

/// An operation that runs until the namespace `default` is gone.
pub fn endless() -> Value {
    let target = value!({"apiVersion": "v1", "kind": "Namespace", "name": "default"});
    value!({"spec": {"action": "Settle", "waitFor": "deleted", "target": target}})
}

#[test]
fn a_bad_request_is_refused_with_its_field_and_changes_nothing() {
    let (_server, admin) = cluster();
    let before = admin.get(&deploy(&admin, &workload("Deployment", "web"))).ok();
    let on_web = |action, options| operation(action, "Deployment", "web", options);
    let with = |path: &str, value: Value| {
        let mut changed = on_web("Settle", Value::Null);
        changed.set(path, value);
        changed
    };
    for (bad, field, reason) in [
        (on_web("Explode", Value::Null), "spec.action", "supported values"),
        (on_web("", Value::Null), "spec.action", "Required"),
        (on_web("Drain", Value::Null), "spec.target.kind", "\"Node\""),
        (operation("Restart", "Node", NODE, Value::Null), "spec.target.kind", "\"Deployment\""),
        (operation("Settle", "Gadget", "a", Value::Null), "spec.target.kind", "no such kind"),
        (operation("Restart", "Deployment", "absent", Value::Null), "spec.target.name", "Not found"),
        (with("spec.target.namespace", Value::Null), "spec.target.namespace", "lives in a namespace"),
        (with("spec.target.name", "a/b".into()), "spec.target.name", "/"),
        (with("spec.timeoutSeconds", (-1).into()), "spec.timeoutSeconds", "-1"),
        (with("spec.waitFor", "soon".into()), "spec.waitFor", "must be ready"),
        (with("metadata.finalizers", value!(["example.com/hold"])), "metadata.finalizers", "cannot have"),
        (on_web("Restart", value!({"force": true})), "spec.force", "only for the action Drain"),
        (on_web("Rollback", Value::Null), "spec.toRevision", "no earlier revision"),
        (on_web("Rollback", value!({"toRevision": 7})), "spec.toRevision", "it has [1]"),
        (on_web("Replace", Value::Null), "spec.object", "Required"),
        (on_web("Replace", value!({"object": named("other")})), "spec.object.metadata.name", "spec.target.name"),
    ] {
        let status = admin.post(OPERATIONS, &bad).refused(422, reason);
        assert!(status.at("details.causes").items().iter().any(|cause| cause["field"] == field), "{status}");
    }
    admin.post(&format!("{OPERATIONS}?dryRun=All"), &on_web("Restart", Value::Null)).ok();
    assert_eq!((count(&admin), admin.get(WEB).ok().generation()), (0, before.generation()));
}

#[test]
fn cancel_is_the_only_change_and_cannot_be_taken_back() {
    let server = Server::start();
    let admin = server.admin();
    let path = format!("{OPERATIONS}/{}", admin.post(OPERATIONS, &endless()).ok().name());
    let change = |spec: Value| admin.patch("merge", &path, &value!({"spec": spec}));
    change(value!({"timeoutSeconds": 5})).refused(422, "only spec.cancel can change");
    change(value!({"cancel": true})).ok();
    assert_eq!(ends(&admin, &path, "Cancelled")["phase"], "Cancelled");
    change(value!({"cancel": false})).refused(422, "cannot be taken back");
    server.kubectl("wait --for=condition=Failed operations --all").ok();
}

#[test]
fn an_operation_that_is_sent_again_under_its_name_acts_once() {
    let (_server, admin) = cluster();
    deploy(&admin, &workload("Deployment", "web"));
    let mut restart = operation("Restart", "Deployment", "web", Value::Null);
    restart.set("metadata.name", "once");
    ends(&admin, &accepted(asynchronous(&admin).post(OPERATIONS, &restart)), "Succeeded");
    admin.post(OPERATIONS, &restart).refused(409, "already exists");
    admin.patch("apply", &format!("{OPERATIONS}/once?fieldManager=test"), &restart).ok();
    assert_eq!((count(&admin), ready(&admin, WEB).generation()), (1, 2));
}

#[test]
fn kubectl_shows_progress_in_columns() {
    let (server, admin) = cluster();
    deploy(&admin, &workload("Deployment", "web"));
    says(&admin, &accepted(asynchronous(&admin).patch("merge", WEB, &simulate("unready"))), "1 of 2");
    let table = server.kubectl("get op").ok();
    let rows: Vec<Vec<_>> = table.lines().map(|line| line.split_whitespace().collect()).collect();
    assert_eq!(rows[0], ["NAME", "ACTION", "TARGET", "PHASE", "PROGRESS", "AGE", "MESSAGE"]);
    assert_eq!(rows[1][1..5], ["Settle", "deployment/default/web", "Running", "0/2"]);
    server.kubectl("explain operation.spec.toRevision").prints("Rollback");
}

#[test]
fn a_user_at_the_cap_is_refused_with_the_write_and_others_are_not() {
    let server = Server::start_with(&["--in-memory", "--controllers=none"]);
    grant(&server, "a", &["get,create core namespaces,configmaps"]);
    let alice = server.alice();
    let create =
        || std::iter::repeat_with(|| alice.post(OPERATIONS, &endless())).take_while(|it| it.code == 201).count();
    let made: usize =
        std::thread::scope(|scope| [(); 4].map(|()| scope.spawn(create)).map(|it| it.join().unwrap()).iter().sum());
    assert_eq!(made, 1000);
    asynchronous(&alice).post(MAPS, &named("a")).refused(429, "limit of 1000 operations");
    assert_eq!(alice.get(&format!("{MAPS}/a")).code, 404);
    server.admin().post(OPERATIONS, &endless()).ok();

    let first = alice.get(&format!("{OPERATIONS}?limit=1")).ok()["items"][0].name().to_owned();
    alice.patch("merge", &format!("{OPERATIONS}/{first}"), &value!({"spec": {"cancel": true}})).ok();
    alice.delete(&format!("{OPERATIONS}/{first}")).ok();
    accepted(asynchronous(&alice).post(MAPS, &named("a")));
}

#[test]
fn the_objects_of_replacements_count_towards_the_cap_in_bytes() {
    let server = Server::start_with(&["--in-memory", "--controllers=none"]);
    let admin = server.admin();
    admin.post(MAPS, &named("a")).ok();
    let large = operation("Replace", "ConfigMap", "a", value!({"object": {"data": {"k": "x".repeat(1_000_000)}}}));
    (0..16).for_each(|_| drop(admin.post(OPERATIONS, &large).ok()));
    admin.post(OPERATIONS, &large).refused(429, "16 MiB");
}
