//! `roadstead apply` and `diff`.

mod diff;
mod rollback;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::harness::{Client, Mock, Outcome, Server, Value, value};

const MAPS: &str = "/api/v1/namespaces/default/configmaps";
const WEB: &str = "/apis/apps/v1/namespaces/default/deployments/web";

fn map(name: &str, content: &str) -> Value {
    value!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": {"k": content}})
}

fn secret(password: &str) -> Value {
    value!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "db"}, "stringData": {"password": password}})
}

fn namespace(name: &str) -> Value {
    value!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}})
}

fn inside(namespace: &str, mut object: Value) -> Value {
    object.set("metadata.namespace", namespace);
    object
}

fn stream(objects: &[Value]) -> String {
    objects.iter().map(Value::to_string).collect()
}

/// Runs a command with these objects on its standard input.
#[track_caller]
fn with(server: &Server, line: &str, objects: &[Value]) -> Outcome {
    server.roadstead_with_input(&format!("{line} -f -"), &stream(objects))
}

#[track_caller]
fn exits(outcome: &Outcome, code: i32, part: &str) {
    let says = outcome.stderr.contains(part) || outcome.stdout.contains(part);
    assert!(outcome.status.code() == Some(code) && says, "{code} {part:?}: {outcome:#?}");
}

/// The ConfigMap's value, or null if there is none.
fn content(admin: &Client, name: &str) -> Value {
    admin.get(&format!("{MAPS}/{name}")).body.take("data.k")
}

#[test]
fn each_object_is_reported_and_a_set_prunes_its_own() {
    let server = Server::start();
    let admin = server.admin();
    let first = [map("a", "1"), map("b", "1"), map("old", "1")];
    with(&server, "apply --set web --dry-run", &first).prints("configmap/default/a created (server dry run)\n");
    assert!(content(&admin, "a").is_null());

    with(&server, "apply", &[map("other", "1")]).ok();
    with(&server, "apply --set web", &first).ok();
    assert_eq!(
        with(&server, "apply --set web", &[map("a", "1"), map("b", "2")]).ok(),
        "configmap/default/a unchanged\nconfigmap/default/b configured\nconfigmap/default/old pruned\n"
    );
    assert!(content(&admin, "old").is_null() && content(&admin, "other").is_set());
    exits(&with(&server, "apply --set web", &[]), 1, "there are no objects");
}

#[test]
fn a_refusal_names_the_file_of_each_object_at_fault() {
    let server = Server::start();
    server.dir.write("one.json", &stream(&[map("good", "1"), map("Bad_One", "1")]));
    server.dir.write("two.json", &stream(&[map("Bad_Two", "1")]));
    let refused = server.roadstead("apply -f one.json -f two.json");
    exits(&refused, 1, "one.json, document 2: ConfigMap default/Bad_One");
    exits(&refused, 1, "two.json, document 1: ConfigMap default/Bad_Two");
    assert!(content(&server.admin(), "good").is_null());

    server.dir.write("three.json", &stream(&[map("other", "1"), map("good", "2")]));
    let twice =
        "three.json, document 2: ConfigMap default/good: it is given twice, and differs from one.json, document 1";
    exits(&server.roadstead("apply -f one.json -f three.json"), 1, twice);

    exits(&with(&server, "apply -n staging", &[inside("default", map("a", "1"))]), 1, "but -n says \"staging\"");
    exits(&with(&server, "apply --rollback-on-failure", &[map("a", "1")]), 2, "--wait");
}

#[test]
fn it_takes_over_from_kubectl_but_from_other_managers_only_by_force() {
    let server = Server::start();
    let admin = server.admin();
    let mut fuller = map("a", "1");
    fuller.set("data.dropped", "x");
    server.kubectl_with_input("apply -f -", &fuller.to_string()).ok();
    with(&server, "apply", &[map("a", "2")]).ok();
    assert_eq!(admin.get(&format!("{MAPS}/a")).ok()["data"], value!({"k": "2"}));

    exits(&with(&server, "apply --field-manager=other", &[map("a", "3")]), 1, "--force-conflicts");
    with(&server, "apply --field-manager=other --force-conflicts", &[map("a", "3")]).ok();
    assert_eq!(content(&admin, "a"), "3");
}

#[test]
fn a_forgotten_flag_prunes_nothing() {
    let server = Server::start();
    std::fs::create_dir_all(server.dir.path().join("app/more")).unwrap();
    server.dir.write("app/a.json", &stream(&[map("a", "1")]));
    server.dir.write("app/more/b.json", &stream(&[map("b", "1")]));
    server.roadstead("apply -f app -R --set app").ok();
    exits(&server.roadstead("apply -f app --set app"), 1, "give -R");
    server.roadstead("apply -f app --set app --recursive=false").prints("configmap/default/b pruned");

    let [staging, production] = ["staging", "production"].map(|name| [inside(name, map("a", "1"))]);
    with(&server, "apply", &[namespace("staging"), namespace("production")]).ok();
    with(&server, "apply --set web", &production).ok();
    exits(&with(&server, "apply --set web", &staging), 1, "would prune configmap/production/a");
    with(&server, "apply --set web --set-namespace=default", &staging).prints("configmap/production/a pruned");

    with(&server, "apply --set data", &[namespace("data"), map("c", "1")]).ok();
    exits(&with(&server, "apply --set data", &[map("c", "1")]), 1, "--prune-data");
    with(&server, "apply --set data --prune-data", &[map("c", "1")]).prints("namespace/data pruned");
}

#[test]
fn a_refusal_does_not_show_a_secrets_value() {
    let server = Server::start();
    let policy = "
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: loud}
spec:
  matchConstraints: {resourceRules: [{apiGroups: [''], apiVersions: [v1], operations: [CREATE], resources: [secrets]}]}
  validations: [{expression: 'false', messageExpression: \"'weak: ' + string(object.data.password)\"}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: loud}
spec: {policyName: loud, validationActions: [Deny]}";
    server.roadstead_with_input("apply -f -", policy).ok();
    exits(&with(&server, "apply", &[secret("hunter2")]), 1, "weak: ***");
    exits(&with(&server, "diff", &[secret("hunter2")]), 2, "weak: ***");
}

#[test]
fn another_server_is_named_and_gets_no_write() {
    let writes = Arc::new(AtomicUsize::new(0));
    let counted = writes.clone();
    let mock = Mock::start(move |request| {
        counted.fetch_add(usize::from(request.method() != "GET"), Ordering::SeqCst);
        (200, Value::object())
    });
    let server = Server::stopped();
    let cluster = value!({"server": &mock.url, "certificate-authority": server.dir.write("ca.crt", &mock.ca_bundle)});
    let kubeconfig = value!({
        "contexts": [{"name": "a", "context": {"cluster": "a"}}],
        "clusters": [{"name": "a", "cluster": cluster}],
    });
    server.dir.write("kubeconfig", &kubeconfig.to_string());

    exits(&with(&server, "apply", &[map("a", "1")]), 1, "it is not Roadstead");
    exits(&with(&server, "diff", &[map("a", "1")]), 2, "it is not Roadstead");
    assert_eq!(writes.load(Ordering::SeqCst), 0);
}
