//! ApplySets, and their pruning.

use super::*;
use crate::harness::{Scratch, run};

fn apply_set(client: &Client, name: &str, objects: &[Value]) -> Reply {
    send(client, "", value!({"set": {"name": name}, "apply": objects.to_vec()}))
}

#[test]
fn a_set_prunes_its_own_members_of_any_kind_and_namespace() {
    let server = Server::start();
    let admin = server.admin();
    apply(&admin, &[map("stranger", "")]).ok();
    apply_set(&admin, "other", &[map("theirs", "")]).ok();
    apply_set(&admin, "app", &[map("kept", ""), secret("old"), inside("kube-public", map("far", ""))]).ok();

    let answer = apply_set(&admin, "app", &[map("kept", "")]).ok();
    assert_eq!(actions(&answer), ["None kept", "Delete far", "Delete old"]);
    assert_eq!(*answer.at("status.parent.action"), "Update");
    assert!(["stranger", "theirs", "kept"].iter().all(|name| exists(&admin, &format!("{MAPS}/{name}"))));
    assert_eq!(*apply_set(&admin, "app", &[map("kept", "")]).ok().at("status.parent.action"), "None");
}

#[test]
fn a_set_takes_nothing_that_is_anothers_and_no_data_without_being_told() {
    let server = Server::start();
    let admin = server.admin();
    let claim = value!({"spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}});
    let (claim, shop) = (object("v1", "PersistentVolumeClaim", "data", claim), inside("shop", map("a", "")));
    apply_set(&admin, "app", &[map("a", ""), shop.clone(), claim, namespace("shop")]).ok();
    apply(&admin, &[secret("db")]).ok();

    apply_set(&admin, "app", &[]).refused(422, "would prune the whole set");
    apply_set(&admin, "ap", &[map("a", "")]).refused(409, "belongs to another set");
    apply_set(&admin, "db", &[map("b", "")]).refused(409, "not the parent of a set");
    let refusal = apply_set(&admin, "app", &[map("a", "")]).refused(422, "pruneData");
    assert_eq!(refusal.at("details.causes").items().len(), 2);

    let prune =
        |objects: Value| send(&admin, "", value!({"set": {"name": "app"}, "apply": objects, "pruneData": true}));
    prune(value!([shop])).refused(422, "take ConfigMap shop/a with it");
    prune(value!([map("a", "")])).ok();
    assert!(!exists(&admin, "/api/v1/namespaces/shop"));
}

#[test]
fn the_owner_of_a_claim_is_pruned_only_with_prune_data() {
    let server = Server::start_with(&["--simulated-nodes=1"]);
    let admin = server.admin();
    apply_set(&admin, "app", &[map("a", ""), owner_of_claims()]).ok();
    admin.get("/apis/apps/v1/namespaces/default/statefulsets/db?waitFor=ready").ok();

    apply_set(&admin, "app", &[map("a", "")]).refused(422, "pruneData");
    let pruned = send(&admin, "", value!({"set": {"name": "app"}, "apply": [map("a", "")], "pruneData": true})).ok();
    assert!(pruned.at("status.changes")[1]["withData"].is_true(), "{pruned}");
}

#[test]
fn an_object_that_an_undo_has_brought_back_is_not_pruned_again() {
    let server = Server::start();
    let admin = server.admin();
    apply_set(&admin, "app", &[map("a", ""), map("old", "")]).ok();
    apply_set(&admin, "app", &[map("a", "")]).ok();

    server.roadstead("undo configmap/old").ok();
    assert_eq!(actions(&apply_set(&admin, "app", &[map("a", "")]).ok()), ["None a"]);
}

#[test]
fn pruning_needs_the_rights_to_list_and_to_delete() {
    let server = Server::start();
    let alice = server.alice();
    grant(&server, "", "configmaps", "create,patch");
    apply_set(&alice, "app", &[map("a", "")]).refused(403, "cannot get");
    grant(&server, "", "secrets", "get,create,patch");
    apply_set(&alice, "app", &[map("a", "")]).ok();

    apply_set(&alice, "app", &[map("b", "")]).refused(403, "cannot list");
    grant(&server, "", "configmaps", "list");
    apply_set(&alice, "app", &[map("b", "")]).refused(403, "cannot delete");
    grant(&server, "", "configmaps", "delete");
    assert_eq!(actions(&apply_set(&alice, "app", &[map("b", "")]).ok()), ["Create b", "Delete a"]);
}

#[test]
fn kubectl_and_change_sets_take_turns_on_one_set() {
    let (server, dir) = (Server::start(), Scratch::new());
    let admin = server.admin();
    let kubectl = |object: Value| {
        let mut command = server.command("kubectl");
        command.env("KUBECTL_APPLYSET", "true").args([
            "apply",
            "--server-side",
            "--prune",
            "--applyset=app",
            "-n=default",
            "-f",
        ]);
        run(command.arg(dir.write("app.json", &object.to_string())))
    };

    kubectl(map("first", "")).ok();
    assert_eq!(actions(&apply_set(&admin, "app", &[secret("second")]).ok()), ["Create second", "Delete first"]);
    kubectl(map("third", "")).prints("secret/second pruned");
}
