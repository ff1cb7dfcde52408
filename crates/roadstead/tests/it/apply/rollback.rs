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

/// A CRD that is stored in the first of these versions.
fn definition(versions: &[&str]) -> Value {
    let schema = value!({"openAPIV3Schema": {"type": "object"}});
    let version =
        |name: &&str| value!({"name": *name, "served": true, "storage": *name == versions[0], "schema": &schema});
    let mut spec = value!({"group": "example.com", "scope": "Cluster", "names": {"plural": "gears", "kind": "Gear"}});
    spec.set("versions", versions.iter().map(version).collect::<Value>());
    let metadata = value!({"name": "gears.example.com"});
    value!({"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": metadata, "spec": spec})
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

#[test]
fn a_change_whose_way_back_would_be_refused_is_not_made() {
    let server = Server::start();
    let admin = server.admin();
    let changed = |mut object: Value, path: &str, field: Value| {
        object.set(path, field);
        object
    };
    let held = changed(map("held", "1"), "metadata.finalizers", value!(["example.com/hold"]));
    let first = [map("a", "1"), secret("hunter2"), definition(&["v1"]), held];
    with(&server, CAREFULLY, &first).ok();

    for (position, object, cause) in [
        (0, changed(map("a", "2"), "immutable", true.into()), "field is immutable"),
        (1, changed(secret("other"), "immutable", true.into()), "field is immutable"),
        (2, definition(&["v2", "v1"]), "storedVersions"),
        (3, map("new", "1"), "its deletion takes time"),
    ] {
        let mut second = first.clone();
        second[position] = object;
        for flags in ["", " --dry-run"] {
            let refused = with(&server, &format!("{CAREFULLY}{flags}"), &second);
            for part in ["could not be taken back", cause, "without --rollback-on-failure"] {
                exits(&refused, 1, part);
            }
            assert!(!refused.stderr.contains("hunter2"), "{refused:?}");
        }
    }
    assert_eq!(with(&server, "diff --set web", &first).ok(), "");

    server.kubectl("create role maker --verb=get,create,patch --resource=configmaps").ok();
    server.kubectl("create rolebinding maker --role=maker --user=bob").ok();
    let as_bob = "apply --wait --rollback-on-failure --as=bob";
    exits(&with(&server, as_bob, &[map("new", "1")]), 1, "cannot delete resource");
    assert!(content(&admin, "new").is_null());
    with(&server, as_bob, &[map("a", "3")]).ok();
}

#[test]
fn a_webhook_that_came_with_the_change_does_not_stop_its_rollback() {
    let (server, admin, first) = released();
    let mock = Mock::start(|_| (500, Value::object()));
    let entry = value!({
        "name": "broken.example.com",
        "clientConfig": {"url": &mock.url},
        "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["*"], "resources": ["configmaps"]}],
        "sideEffects": "None",
        "admissionReviewVersions": ["v1"],
    });
    let mut webhook =
        value!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingWebhookConfiguration"});
    webhook.set("metadata.name", "broken");
    webhook.set("webhooks", vec![entry]);

    let failed = with(&server, CAREFULLY, &[crashing(1), map("a", "2"), webhook]);
    exits(&failed, 1, "the change is taken back");
    assert_eq!(content(&admin, "a"), "1");
    assert_eq!(with(&server, "diff --set web", &first).ok(), "");
}

#[test]
fn on_a_hub_the_wait_lasts_until_the_copies_of_what_is_pruned_are_gone() {
    let (hub, member) = (Server::start(), Server::start());
    hub.join("eu", &member, Value::object());
    let there = member.admin();
    let policy = |names: &[&str]| {
        let resources: Value =
            names.iter().map(|name| value!({"apiVersion": "v1", "kind": "ConfigMap", "name": *name})).collect();
        value!({"apiVersion": "roadstead.dev/v1", "kind": "Propagation", "metadata": {"name": "p"}, "spec": {"resources": resources}})
    };
    with(&hub, "apply --set web --wait", &[policy(&["a", "b"]), map("a", "1"), map("b", "1")]).ok();

    // The second time, the policy is pruned together with its source.
    for (pruned, remaining) in [("b", vec![policy(&["a"]), map("a", "1")]), ("a", vec![map("own", "1")])] {
        let hold = |finalizers: Value| {
            there.patch("merge", &format!("{MAPS}/{pruned}"), &value!({"metadata": {"finalizers": finalizers}})).ok();
        };
        hold(value!(["example.com/hold"]));
        let mut command = roadstead();
        command.env("KUBECONFIG", hub.kubeconfig()).args("apply --set web --wait -f -".split(' '));
        let applying = Process::spawn_with_input(&mut command, &stream(&remaining));
        eventually("it waits for the copy", || {
            let shown = applying.stdout();
            shown.contains("its copies on the members to go") || shown.contains("its former copy is being removed")
        });
        hold(value!([]));
        applying.finish().ok();
        assert!(content(&there, pruned).is_null());
    }
}

#[test]
fn on_a_hub_a_definition_that_is_pruned_with_its_policy_leaves_the_members() {
    let (hub, member) = (Server::start(), Server::start());
    hub.join("eu", &member, Value::object());
    let definition = definition(&["v1"]);
    let source =
        value!({"apiVersion": &definition["apiVersion"], "kind": &definition["kind"], "name": definition.name()});
    let mut policy =
        value!({"apiVersion": "roadstead.dev/v1", "kind": "ClusterPropagation", "metadata": {"name": "p"}});
    policy.set("spec.resources", vec![source]);
    let copy = || member.admin().get("/apis/apiextensions.k8s.io/v1/customresourcedefinitions/gears.example.com").code;

    with(&hub, "apply --set web --wait", &[policy, definition]).ok();
    assert_eq!(copy(), 200);
    with(&hub, "apply --set web --wait --prune-data", &[map("own", "1")]).ok();
    assert_eq!(copy(), 404);
}
