//! The undo of one object.

use super::*;

#[test]
fn an_undo_goes_to_the_previous_state_or_to_the_one_named() {
    let (_server, admin) = shop(&[]);
    let versions = write_map(&admin, &["1", "2", "3"]);
    let path = start(&admin, &undo_of("ConfigMap", "a"));
    ends(&admin, &path, "Succeeded");
    assert_eq!(map_value(&admin), "2");
    assert!(path.ends_with(history(&admin, MAP)[0]["operation"].as_str().unwrap()));

    let mut operation = undo_of("ConfigMap", "a");
    operation.set("spec.toResourceVersion", &versions[0]);
    ends(&admin, &start(&admin, &operation), "Succeeded");
    assert_eq!(map_value(&admin), "1");

    for (version, part) in [("1", "no state of the target"), ("latest", "must be a resourceVersion")] {
        operation.set("spec.toResourceVersion", version);
        admin.post(OPERATIONS, &operation).refused(422, part);
    }
    admin.post(OPERATIONS, &undo_of("ConfigMap", "typo")).refused(422, "no such object");
}

#[test]
fn the_next_apply_owns_what_it_owned_before() {
    let (_server, admin) = shop(&[]);
    write_map(&admin, &["1", "2"]);
    undo(&admin, "ConfigMap", "a", "Succeeded");
    write_map(&admin, &["3"]);
    admin.delete(MAP).ok();
    undo(&admin, "ConfigMap", "a", "Succeeded");
    write_map(&admin, &["4"]);
}

#[test]
fn a_change_that_is_older_than_history_does_not_hide_the_state_before_the_next() {
    let (mut server, admin) = shop(&["--history-retention=0"]);
    write_map(&admin, &["old"]);
    server.restart_with(&[]);
    write_map(&server.admin(), &["new"]);
    undo(&server.admin(), "ConfigMap", "a", "Succeeded");
    assert_eq!(map_value(&server.admin()), "old");
}

#[test]
fn a_change_after_the_request_supersedes_it_and_bookkeeping_does_not() {
    let (mut server, admin) = shop(&["--controllers=none"]);
    write_map(&admin, &["1", "2"]);
    let overtaken = start(&admin, &undo_of("ConfigMap", "a"));
    write_map(&admin, &["3", "2"]);

    admin.post(MAPS, &named("gone")).ok();
    admin.delete(&format!("{MAPS}/gone")).ok();
    let replaced = start(&admin, &undo_of("ConfigMap", "gone"));
    admin.post(MAPS, &named("gone")).ok();
    admin.delete(&format!("{MAPS}/gone")).ok();

    let held = format!("{MAPS}/held");
    admin.post(MAPS, &named("held")).ok();
    admin.patch("merge", &held, &value!({"data": {"k": "new"}})).ok();
    let untouched = start(&admin, &undo_of("ConfigMap", "held"));
    admin.patch("merge", &held, &value!({"metadata": {"finalizers": ["example.com/hold"]}})).ok();

    server.restart_with(&[]);
    let admin = server.admin();
    for (path, reason) in [(overtaken, "Superseded"), (replaced, "Superseded"), (untouched, "Succeeded")] {
        ends(&admin, &path, reason);
    }
    assert_eq!((map_value(&admin).as_str(), admin.get(&format!("{MAPS}/gone")).code), ("2", 404));
    let held = admin.get(&held).ok();
    assert!(!held.has("data") && held.has_finalizer("example.com/hold"), "{held}");
}

#[test]
fn an_undo_waits_for_a_deletion_that_is_under_way() {
    let (_server, admin) = shop(&[]);
    admin.post(MAPS, &value!({"metadata": {"name": "a", "finalizers": ["example.com/hold"]}, "data": {"k": "1"}})).ok();
    admin.delete(MAP).ok();
    let path = start(&admin, &undo_of("ConfigMap", "a"));
    eventually("it waits", || admin.get(&path).ok().at("status.message").str().contains("deletion to end"));

    admin.patch("merge", MAP, &value!({"metadata": {"finalizers": []}})).ok();
    ends(&admin, &path, "Succeeded");
    let map = admin.get(MAP).ok();
    assert!(!map.is_deleting() && map.has_finalizer("example.com/hold"), "{map}");
}

#[test]
fn a_secret_comes_back_with_its_values_or_not_at_all() {
    let (mut server, admin) = shop(&[]);
    let path = format!("{SECRETS}/db");
    admin.post(SECRETS, &value!({"metadata": {"name": "db"}, "data": {"k": "MQ=="}})).ok();
    admin.patch("merge", &path, &value!({"data": {"k": "Mg=="}})).ok();
    admin.post(OPERATIONS, &undo_of("Secret", "db")).refused(422, "--history-secrets");

    server.restart_with(&["--history-secrets"]);
    let admin = server.admin();
    admin.post(OPERATIONS, &undo_of("Secret", "db")).refused(422, "none of its values");
    admin.delete(&path).ok();
    undo(&admin, "Secret", "db", "Succeeded");
    assert_eq!(*admin.get(&path).ok().at("data.k"), "Mg==");
}

#[test]
fn a_service_gets_the_addresses_that_are_still_free() {
    let (_server, admin) = shop(&[]);
    let service =
        |name: &str, spec: Value| admin.post(SERVICES, &value!({"metadata": {"name": name}, "spec": spec})).ok();
    let old =
        service("web", value!({"type": "NodePort", "ports": [{"name": "a", "port": 1}, {"name": "b", "port": 2}]}));
    let path = format!("{SERVICES}/web");
    admin.delete(&path).ok();
    undo(&admin, "Service", "web", "Succeeded");
    assert_eq!(admin.get(&path).ok()["spec"], old["spec"]);

    admin.delete(&path).ok();
    let ports = old.at("spec.ports");
    service("thief", value!({"type": "NodePort", "clusterIP": old.at("spec.clusterIP"), "ports": [&ports[1]]}));
    let status = undo(&admin, "Service", "web", "Succeeded");
    assert_eq!(admin.get(&path).ok().at("spec.ports")[0], ports[0]);
    assert_eq!(status["caveats"].items().len(), 2, "{status}");
}

#[test]
fn an_owner_that_is_gone_does_not_take_the_object_with_it_again() {
    let (_server, admin) = shop(&[]);
    let owner = admin.post(MAPS, &named("owner")).ok();
    let reference = value!({"apiVersion": "v1", "kind": "ConfigMap", "name": "owner", "uid": owner.uid()});
    admin.post(MAPS, &value!({"metadata": {"name": "a", "ownerReferences": [reference]}})).ok();
    admin.delete(&format!("{MAPS}/owner")).ok();
    admin.get(&format!("{MAP}?waitFor=deleted")).ok();

    let status = undo(&admin, "ConfigMap", "a", "Succeeded");
    assert!(admin.get(MAP).ok().owners().is_empty() && status["caveats"].to_string().contains("owners"));
}

#[test]
fn a_state_that_the_verbs_refuse_is_not_forced() {
    let (_server, admin) = shop(&[]);
    write_map(&admin, &["1"]);
    admin.patch("merge", MAP, &value!({"immutable": true, "data": {"k": "2"}})).ok();
    assert!(undo(&admin, "ConfigMap", "a", "Invalid")["message"].str().contains("immutable"));
    assert_eq!(map_value(&admin), "2");
}

#[test]
fn an_apply_that_takes_over_from_kubectl_can_be_undone() {
    let (server, admin) = shop(&[]);
    let map = |text: &str| {
        value!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}, "data": {"k": text}}).to_string()
    };
    server.kubectl_with_input("apply -n shop -f -", &map("old")).ok();
    let first = admin.get(MAP).ok();
    server.roadstead_with_input("apply -n shop -f -", &map("new")).ok();

    let changes = history(&admin, MAP);
    assert_eq!(column(&changes, "previous.metadata.resourceVersion"), [first.resource_version(), ""]);
    undo(&admin, "ConfigMap", "a", "Succeeded");
    assert_eq!(map_value(&admin), "old");
}
