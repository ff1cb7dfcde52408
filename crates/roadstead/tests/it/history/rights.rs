//! Who may read, purge and undo, and what the audit log says about it.

use roadstead_model::json;

use super::*;
use crate::authorization::grant;
use crate::harness::Scratch;

/// Gives alice these verbs on a resource of the core group, in `shop`.
fn grant_in_shop(server: &Server, name: &str, verbs: &[&str], resource: &str) {
    let rule = value!({"apiGroups": [""], "resources": [resource], "verbs": Value::from_iter(verbs.iter().copied())});
    let roles = "/apis/rbac.authorization.k8s.io/v1/namespaces/shop/roles";
    server.admin().post(roles, &value!({"metadata": {"name": name}, "rules": [rule]})).ok();
    server.kubectl(&format!("create rolebinding {name} -n shop --role={name} --user=alice")).ok();
}

#[test]
fn reading_takes_the_verb_history_and_shows_only_what_it_covers() {
    let (server, admin) = shop(&[]);
    let (alice, contents) = (server.alice(), format!("{SHOP}?history=true&contents=true"));
    write_map(&admin, &["1", "2"]);
    admin.post(SECRETS, &named("db")).ok();
    server.kubectl("create rolebinding admin -n shop --clusterrole=admin --user=alice").ok();
    eventually("the role is aggregated", || alice.get(MAP).code == 200);
    for path in [format!("{MAP}?history=true"), format!("{MAPS}?history=true"), contents.clone()] {
        alice.get(&path).refused(403, "cannot history");
    }
    alice.post(OPERATIONS, &undo_of("ConfigMap", "a")).refused(403, "cannot history");

    grant_in_shop(&server, "past", &["history"], "configmaps");
    assert_eq!(history(&alice, MAP).len(), 2);
    let seen = alice.get(&contents).ok();
    let mut resources = column(seen["items"].items(), "resource");
    resources.dedup();
    assert_eq!(resources, ["configmaps"]);
    alice.get("/api/v1/configmaps?history=true").refused(403, "cluster scope");
}

#[test]
fn a_right_in_a_namespace_does_not_reach_an_earlier_one_of_its_name() {
    let (server, admin) = shop(&[]);
    let version = write_map(&admin, &["theirs"]).remove(0);
    delete_and_wait(&admin, SHOP);
    admin.post(NAMESPACES, &named("shop")).ok();
    grant_in_shop(&server, "all", &["*"], "*");

    let alice = server.alice();
    alice.get(&format!("{MAP}?history=true")).refused(404, "not found");
    for path in [format!("{MAPS}?history=true"), format!("{SHOP}?history=true&contents=true")] {
        assert!(!alice.get(&path).ok().to_string().contains("theirs"));
    }
    let mut operation = undo_of("ConfigMap", "a");
    alice.post(OPERATIONS, &operation).refused(422, "no such object");
    operation.set("spec.toResourceVersion", version);
    alice.post(OPERATIONS, &operation).refused(422, "no state");
    alice.post(OPERATIONS, &undo_of("Namespace", "shop")).refused(422, "no earlier state");
    assert_eq!(history(&admin, MAP).len(), 2);
}

#[test]
fn an_undo_writes_with_its_creators_rights() {
    let (server, admin) = shop(&[]);
    let alice = server.alice();
    write_map(&admin, &["1", "2"]);
    admin.post(SECRETS, &named("unseen")).ok();
    admin.post(SERVICES, &value!({"metadata": {"name": "web"}, "spec": {"ports": [{"port": 80}]}})).ok();
    grant(&server, "past", &["history core configmaps,namespaces,services"]);
    alice.post(OPERATIONS, &undo_of("ConfigMap", "a")).refused(403, "cannot update");

    grant(&server, "write", &["create core configmaps,namespaces"]);
    delete_and_wait(&admin, SHOP);
    let status = undo(&alice, "Namespace", "shop", "Incomplete");
    assert_eq!(history(&admin, MAP)[0]["user"], "alice");
    let missed = status["unrestored"].to_string();
    assert!(missed.contains("cannot create") && missed.contains("secrets") && !missed.contains("unseen"), "{missed}");

    undo(&admin, "Namespace", "shop", "Succeeded");
    admin.get(&format!("{SERVICES}/web")).ok();
}

#[test]
fn a_purge_is_for_administrators_and_the_audit_log_tells_it_from_a_deletion() {
    let dir = Scratch::new();
    let policy =
        "{apiVersion: audit.k8s.io/v1, kind: Policy, omitStages: [RequestReceived], rules: [{level: Metadata}]}";
    let (policy, log) = (dir.write("policy.yaml", policy), dir.file("audit.log"));
    let (server, admin) = shop(&["--audit-policy-file", &policy, "--audit-log-path", &log]);
    write_map(&admin, &["1"]);
    grant_in_shop(&server, "all", &["*"], "*");

    let audited = |reply: crate::harness::Reply| {
        let log = dir.read("audit.log");
        let line = log.lines().find(|line| line.contains(reply.header("audit-id"))).unwrap();
        let event = json::parse(line.as_bytes()).unwrap().value;
        Value::from_iter(["verb", "objectRef.subresource", "responseStatus.code"].map(|path| event.at(path)))
    };
    assert_eq!(audited(server.alice().get(&format!("{MAP}?history=true"))), value!(["history", Value::Null, 200]));
    assert_eq!(audited(server.alice().delete(&format!("{MAP}/history"))), value!(["delete", "history", 403]));
    assert_eq!(audited(admin.delete(&format!("{MAP}/history"))), value!(["delete", "history", 200]));
}
