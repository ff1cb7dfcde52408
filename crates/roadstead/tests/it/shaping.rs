//! The admission plugins that complete objects.

use crate::harness::{Server, Value, value};

const PODS: &str = "/api/v1/namespaces/default/pods?dryRun=All";
const CLAIMS: &str = "/api/v1/namespaces/default/persistentvolumeclaims";

fn pod(mut spec: Value) -> Value {
    spec.set("containers", value!([{"name": "app", "image": "app"}]));
    value!({"metadata": {"name": "a"}, "spec": spec})
}

#[test]
fn a_pod_right_behind_its_namespace_gets_the_default_account_and_its_token() {
    let server = Server::start();
    let admin = server.admin();
    admin.post("/api/v1/namespaces", &value!({"metadata": {"name": "new"}})).ok();
    let spec = admin.post("/api/v1/namespaces/new/pods", &pod(value!({}))).ok().take("spec");
    assert_eq!(spec["serviceAccountName"], "default");
    assert_eq!(spec["containers"][0]["volumeMounts"][0]["name"], spec["volumes"][0]["name"]);
    assert_eq!(spec["volumes"][0].at("projected.sources").items().len(), 3);
    assert_eq!(spec["tolerations"].items().len(), 2);
}

#[test]
fn a_pod_follows_its_account() {
    let server = Server::start();
    let (admin, named) = (server.admin(), pod(value!({"serviceAccountName": "bot"})));
    admin.post(PODS, &named).refused(403, r#"serviceaccount "bot" not found"#);
    let account = value!({
        "metadata": {"name": "bot", "annotations": {"kubernetes.io/enforce-mountable-secrets": "true"}},
        "automountServiceAccountToken": false,
        "imagePullSecrets": [{"name": "pull"}],
    });
    admin.post("/api/v1/namespaces/default/serviceaccounts", &account).ok();
    let spec = admin.post(PODS, &named).ok().take("spec");
    assert_eq!((&spec["imagePullSecrets"], spec.has("volumes")), (&account["imagePullSecrets"], false));
    let greedy =
        pod(value!({"serviceAccountName": "bot", "volumes": [{"name": "v", "secret": {"secretName": "other"}}]}));
    admin.post(PODS, &greedy).refused(403, "does not reference");
}

#[test]
fn priority_comes_from_the_named_class_or_the_only_default() {
    let server = Server::start();
    let (admin, classes) = (server.admin(), "/apis/scheduling.k8s.io/v1/priorityclasses");
    let priority = |spec| admin.post(PODS, &pod(spec)).ok().at("spec.priority").int();
    assert_eq!(priority(value!({"priorityClassName": "system-node-critical"})), 2_000_001_000);
    admin.delete(&format!("{classes}/system-node-critical")).refused(403, "cannot be deleted");
    admin.post(PODS, &pod(value!({"priorityClassName": "none"}))).refused(403, "no PriorityClass");
    admin.post(classes, &value!({"metadata": {"name": "usual"}, "value": 7, "globalDefault": true})).ok();
    admin
        .post(classes, &value!({"metadata": {"name": "second"}, "value": 8, "globalDefault": true}))
        .refused(403, "Only one default");
    assert_eq!(priority(value!({})), 7);
    admin.post(PODS, &pod(value!({"priority": 9}))).refused(403, "must not be provided");
}

#[test]
fn a_runtime_class_adds_its_overhead_and_placement() {
    let server = Server::start();
    let admin = server.admin();
    let scheduling =
        value!({"nodeSelector": {"sandbox": "yes"}, "tolerations": [{"key": "sandbox", "operator": "Exists"}]});
    let class = value!({"metadata": {"name": "box"}, "handler": "box", "overhead": {"podFixed": {"cpu": "1"}}, "scheduling": scheduling});
    admin.post("/apis/node.k8s.io/v1/runtimeclasses", &class).ok();
    let spec = admin.post(PODS, &pod(value!({"runtimeClassName": "box"}))).ok().take("spec");
    let added = value!([&spec["overhead"], &spec["nodeSelector"], &spec["tolerations"][2]["key"]]);
    assert_eq!(added, value!([{"cpu": "1"}, {"sandbox": "yes"}, "sandbox"]));
    admin
        .post(PODS, &pod(value!({"runtimeClassName": "box", "nodeSelector": {"sandbox": "no"}})))
        .refused(403, "conflict");
    admin.post(PODS, &pod(value!({"overhead": {"cpu": "1"}}))).refused(403, "Overhead");
}

#[test]
fn a_claim_gets_the_default_class_and_grows_only_if_that_allows() {
    let server = Server::start_with(&["--controllers=none"]);
    let (admin, classes, path) = (server.admin(), "/apis/storage.k8s.io/v1/storageclasses", format!("{CLAIMS}/data"));
    let marked = value!({"name": "usual", "annotations": {"storageclass.kubernetes.io/is-default-class": "true"}});
    admin.post(classes, &value!({"metadata": marked, "provisioner": "example.com/disk"})).ok();
    let spec = value!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}});
    let claim = admin.post(CLAIMS, &value!({"metadata": {"name": "data"}, "spec": spec})).ok();
    assert_eq!(*claim.at("spec.storageClassName"), "usual");
    assert!(claim.has_finalizer("kubernetes.io/pvc-protection"));

    let grow = || admin.patch("merge", &path, &value!({"spec": {"resources": {"requests": {"storage": "2Gi"}}}}));
    admin.patch("merge", &format!("{path}/status"), &value!({"status": {"phase": "Bound"}})).ok();
    grow().refused(403, "must support resize");
    admin.patch("merge", &format!("{classes}/usual"), &value!({"allowVolumeExpansion": true})).ok();
    grow().ok();
}
