//! Waits, Operations, generated manifests, and the commands that use them.

mod causes;
mod commands;
mod crashes;
mod drain;
mod drain_command;
mod fleet;
mod following;
mod life;
mod manifests;
mod privacy;
mod readiness;
mod replace;
mod rollout;
mod wait_command;
mod waits;

use crate::harness::{Client, Server, Value, eventually, eventually_some, value};

const OPERATIONS: &str = "/apis/roadstead.dev/v1/operations";
const APPS: &str = "/apis/apps/v1/namespaces/default";
const WEB: &str = "/apis/apps/v1/namespaces/default/deployments/web";
const MAPS: &str = "/api/v1/namespaces/default/configmaps";
const PODS: &str = "/api/v1/namespaces/default/pods";
const BUDGETS: &str = "/apis/policy/v1/namespaces/default/poddisruptionbudgets";
const WORKLOADS: [&str; 3] = ["Deployment", "StatefulSet", "DaemonSet"];

/// The node that tests drain.
const NODE: &str = "simulated-1";

/// A server with two simulated nodes.
fn cluster() -> (Server, Client) {
    cluster_with(&[])
}

fn cluster_with(flags: &[&str]) -> (Server, Client) {
    let server =
        Server::start_with(&[&["--simulated-nodes=2", "--disable-admission-plugins=ServiceAccount"], flags].concat());
    let admin = server.admin();
    for node in [NODE, "simulated-2"] {
        eventually("the node is ready", || admin.get(&format!("/api/v1/nodes/{node}?waitFor=ready")).code == 200);
    }
    (server, admin)
}

fn asynchronous(client: &Client) -> Client {
    client.with_header("prefer", "respond-async")
}

fn named(name: &str) -> Value {
    value!({"metadata": {"name": name}})
}

fn pod(name: &str) -> Value {
    value!({"metadata": {"name": name}, "spec": {"containers": [{"name": "app", "image": "v1"}]}})
}

/// Two pods of the image `v1`, labelled `app=NAME`.
fn workload(kind: &str, name: &str) -> Value {
    let mut template = pod("");
    template.set("metadata", value!({"labels": {"app": name}}));
    let mut spec = value!({"selector": {"matchLabels": {"app": name}}, "template": template});
    spec.set("replicas", (kind != "DaemonSet").then_some(2));
    value!({"apiVersion": "apps/v1", "kind": kind, "metadata": {"name": name}, "spec": spec})
}

/// Creates a workload, waits for its rollout, and returns its path.
#[track_caller]
fn deploy(admin: &Client, workload: &Value) -> String {
    let collection = format!("{APPS}/{}s", workload["kind"].str().to_lowercase());
    admin.post(&collection, workload).ok();
    let path = format!("{collection}/{}", workload.name());
    ready(admin, &path);
    path
}

#[track_caller]
fn ready(client: &Client, path: &str) -> Value {
    client.get(&format!("{path}?waitFor=ready")).ok()
}

fn image_patch(image: &str) -> Value {
    value!({"spec": {"template": {"spec": {"containers": [{"name": "app", "image": image}]}}}})
}

/// Rolls a workload out with another image.
#[track_caller]
fn release(admin: &Client, path: &str, image: &str) -> Value {
    admin.patch("merge", path, &image_patch(image)).ok();
    ready(admin, path)
}

fn image_of(workload: &Value) -> &str {
    workload.at("spec.template.spec.containers")[0]["image"].str()
}

/// The patch after which a workload's new pods behave as the simulation is told.
fn simulate(behaviour: &str) -> Value {
    value!({"spec": {"template": {"metadata": {"annotations": {"roadstead.dev/simulate": behaviour}}}}})
}

#[track_caller]
fn pods(admin: &Client, query: &str) -> Vec<Value> {
    admin.get(&format!("{PODS}?{query}")).ok()["items"].items().to_vec()
}

fn pods_on_node(admin: &Client) -> Vec<Value> {
    pods(admin, &format!("fieldSelector=spec.nodeName={NODE}"))
}

/// A budget under which no pod labelled `app=NAME` may go.
fn protect(admin: &Client, name: &str) {
    let spec = value!({"maxUnavailable": 0, "selector": {"matchLabels": {"app": name}}});
    admin.post(BUDGETS, &value!({"metadata": {"name": name}, "spec": spec})).ok();
}

/// An Operation on an object of `default`, or on a node.
fn operation(action: &str, kind: &str, name: &str, options: Value) -> Value {
    let api_version = if WORKLOADS.contains(&kind) { "apps/v1" } else { "v1" };
    let mut target = value!({"apiVersion": api_version, "kind": kind, "name": name});
    target.set("namespace", (kind != "Node").then_some("default"));
    let mut spec = options;
    spec.set("action", action);
    spec.set("target", target);
    value!({"apiVersion": "roadstead.dev/v1", "kind": "Operation", "spec": spec})
}

/// Creates an Operation, and returns its path.
#[track_caller]
fn start(client: &Client, action: &str, kind: &str, name: &str, options: Value) -> String {
    format!("{OPERATIONS}/{}", client.post(OPERATIONS, &operation(action, kind, name, options)).ok().name())
}

/// The path of the Operation that follows an asynchronous write.
#[track_caller]
fn accepted(reply: crate::harness::Reply) -> String {
    assert_eq!((reply.code, reply.header("preference-applied")), (202, "respond-async"), "{reply:?}");
    let path = format!("{OPERATIONS}/{}", reply.body.name());
    assert_eq!(reply.header("location").trim_start_matches("/virtual/default/test"), path);
    path
}

/// Waits for an operation's end, expects this reason, and returns its status.
#[track_caller]
fn ends(client: &Client, path: &str, reason: &str) -> Value {
    let answer = client.get(&format!("{path}?waitFor=ready&timeoutSeconds=50"));
    assert_eq!(answer.code, if reason == "Succeeded" { 200 } else { 409 }, "{answer:?}");
    let status = client.get(path).ok().take("status");
    assert_eq!(status["reason"], reason, "{status}");
    status
}

/// Waits until a running operation's message has this part, and returns its status.
#[track_caller]
fn says(client: &Client, path: &str, part: &str) -> Value {
    eventually_some(part, || {
        let status = client.get(path).ok().take("status");
        assert_eq!(status["phase"], "Running", "{status}");
        status["message"].str().contains(part).then_some(status)
    })
}

#[track_caller]
fn count(client: &Client) -> usize {
    client.get(OPERATIONS).ok()["items"].items().len()
}
