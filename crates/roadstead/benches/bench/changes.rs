//! A release of 500 objects as one change set, beside `kubectl apply --server-side` on kube-apiserver.

use crate::harness::{Endpoint, Reference, Scratch, Server, Value, value};
use crate::load::{scaled, seconds};

const CHANGES: &str = "/apis/roadstead.dev/v1/changerequests?fieldManager=kubectl";
const ROUNDS: usize = 5;

/// Each round creates the objects in a new namespace, changes them all, and applies them again unchanged.
pub fn run() {
    let count = scaled(500);
    let (reference, server, dir) = (Reference::start(), Server::start_with(&["--controllers=none"]), Scratch::new());
    let file = |objects: &[Value]| {
        dir.write("release.json", &value!({"apiVersion": "v1", "kind": "List", "items": objects.to_vec()}).to_string())
    };
    let with_kubectl = |objects: &[Value]| {
        let line = format!("apply --server-side -f {}", file(objects));
        seconds(|| drop(reference.kubectl(&line).ok()))
    };
    // The time includes the connection and the encoding, as kubectl's does.
    let as_change_set = |server: &Endpoint, objects: &[Value]| {
        let request = value!({"spec": {"apply": objects.to_vec()}});
        seconds(|| drop(server.admin().post(CHANGES, &request).ok()))
    };

    let steps = [("create", 1), ("update", 2), ("unchanged", 2)];
    let mut times = steps.map(|_| [Vec::new(), Vec::new()]);
    for round in 0..ROUNDS {
        for ((_, version), [theirs, ours]) in steps.iter().zip(&mut times) {
            let objects = release(&format!("round-{round}"), count, *version);
            theirs.push(with_kubectl(&objects));
            ours.push(as_change_set(&server, &objects));
        }
    }
    for ((step, _), times) in steps.iter().zip(times) {
        let [theirs, ours] = times.map(|mut times| {
            times.sort_by(f64::total_cmp);
            times[ROUNDS / 2] * 1000.0
        });
        println!(
            "{count} objects, {step}: kubectl {theirs:.0} ms, change set {ours:.0} ms, {:.0} times faster",
            theirs / ours
        );
    }
}

/// A namespace, and in it applications of five objects each.
fn release(namespace: &str, count: usize, version: usize) -> Vec<Value> {
    let application = |index: usize| {
        let name = format!("app-{index}");
        let object = |api_version: &str, kind: &str, mut content: Value| {
            let labels = value!({"app": &name, "version": version.to_string()});
            content.set("metadata", value!({"name": &name, "namespace": namespace, "labels": labels}));
            content.set("apiVersion", api_version);
            content.set("kind", kind);
            content
        };
        let container = value!({
            "name": "app",
            "image": format!("example.com/app:{version}"),
            "ports": [{"containerPort": 8080}],
            "envFrom": [{"configMapRef": {"name": &name}}, {"secretRef": {"name": &name}}],
            "resources": {"requests": {"cpu": "100m", "memory": "64Mi"}},
        });
        let pod = value!({"metadata": {"labels": {"app": &name}}, "spec": {"serviceAccountName": &name, "containers": [container]}});
        [
            object("v1", "ServiceAccount", Value::object()),
            object("v1", "ConfigMap", value!({"data": {"LOG_LEVEL": "info", "VERSION": version.to_string()}})),
            object("v1", "Secret", value!({"data": {"PASSWORD": "c2VjcmV0"}})),
            object(
                "v1",
                "Service",
                value!({"spec": {"selector": {"app": &name}, "ports": [{"port": 80, "targetPort": 8080}]}}),
            ),
            object(
                "apps/v1",
                "Deployment",
                value!({"spec": {"selector": {"matchLabels": {"app": &name}}, "template": pod}}),
            ),
        ]
    };
    let first = value!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace}});
    [first].into_iter().chain((0..).flat_map(application)).take(count).collect()
}
