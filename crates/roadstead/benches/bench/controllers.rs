//! The server's own controllers, beside kube-controller-manager and kube-scheduler on kube-apiserver.

use std::thread;
use std::time::Duration;

use crate::harness::{Client, Endpoint, Process, Reference, Server, Value, value};
use crate::load::{fill, seconds};

const DEPLOYMENTS: &str = "/apis/apps/v1/namespaces/default/deployments";
const NODES: usize = 10;

/// The reference with its controllers and scheduler, whose client rate limits are raised to 200 a second.
fn upstream() -> (Reference, [Process; 2]) {
    let reference = Reference::start();
    let start = |name, flags: &[&str]| {
        let mut command = reference.command(name);
        command.arg("--kubeconfig").arg(reference.kubeconfig());
        Process::spawn(
            command
                .args(["--secure-port=0", "--leader-elect=false", "--kube-api-qps=200", "--kube-api-burst=400"])
                .args(flags),
        )
    };
    let components =
        [start("kube-controller-manager", &["--controllers=*,-nodelifecycle"]), start("kube-scheduler", &[])];
    let admin = reference.admin();
    wait(|| admin.get("/api/v1/namespaces/default/serviceaccounts/default").code == 200);
    (reference, components)
}

/// Unlike the harness, it is patient enough for the reference.
pub fn wait(mut holds: impl FnMut() -> bool) {
    for _ in 0..60_000 {
        if holds() {
            return;
        }
        thread::sleep(Duration::from_millis(10));
    }
    panic!("waited ten minutes in vain");
}

/// Nodes whose pods become ready as soon as they are bound, and go as soon as they are deleted.
fn stand_in_for_kubelets(reference: &Endpoint) {
    let room = value!({"cpu": "64", "memory": "256Gi", "pods": "1000"});
    for index in 0..NODES {
        let (admin, node) = (reference.admin(), format!("node-{index}"));
        let status = value!({"capacity": &room, "conditions": [{"type": "Ready", "status": "True"}]});
        admin.post("/api/v1/nodes", &value!({"metadata": {"name": &node}, "status": status})).ok();
        admin.patch("merge", &format!("/api/v1/nodes/{node}"), &value!({"spec": {"taints": null}})).ok();
        let mut pods = admin.watch(&format!("/api/v1/pods?watch=1&fieldSelector=spec.nodeName%3D{node}"));
        thread::spawn(move || {
            while let Some(event) = pods.next_unless_broken() {
                act_as_kubelet(&admin, &event);
            }
        });
    }
}

fn act_as_kubelet(admin: &Client, event: &Value) {
    let pod = &event["object"];
    let path = format!("/api/v1/namespaces/default/pods/{}", pod.name());
    if pod.is_deleting() && pod.at("metadata.deletionGracePeriodSeconds").int() > 0 {
        drop(admin.try_send("DELETE", &format!("{path}?gracePeriodSeconds=0"), "", ""));
    } else if !pod.is_deleting() && pod.at("status.phase") == "Pending" {
        let running = value!({"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}});
        drop(admin.try_send(
            "PATCH",
            &format!("{path}/status"),
            "application/strategic-merge-patch+json",
            running.to_string(),
        ));
    }
}

/// Seconds from changing the image of a ready Deployment until it is rolled out.
fn roll(server: &Endpoint, replicas: i64) -> f64 {
    let (admin, path) = (server.admin(), format!("{DEPLOYMENTS}/web"));
    let template = |image| value!({"metadata": {"labels": {"app": "web"}}, "spec": {"containers": [{"name": "app", "image": image}]}});
    let is_rolled_out = || {
        let deployment = admin.get(&path).ok();
        let counts =
            ["replicas", "updatedReplicas", "availableReplicas"].map(|count| deployment["status"][count].int());
        deployment.at("status.observedGeneration").int() == deployment.generation() && counts == [replicas; 3]
    };
    let spec =
        value!({"replicas": replicas, "selector": {"matchLabels": {"app": "web"}}, "template": template("app:1")});
    admin.post(DEPLOYMENTS, &value!({"metadata": {"name": "web"}, "spec": spec})).ok();
    wait(is_rolled_out);
    seconds(|| {
        admin.patch("merge", &path, &value!({"spec": {"template": template("app:2")}})).ok();
        wait(is_rolled_out);
    })
}

fn report(what: &str, size: usize, [ours, tenfold, theirs]: [f64; 3]) {
    println!("{size} {what}: {ours:.2} s, and {theirs:.1} s upstream ({:.0} times)", theirs / ours);
    println!("{} {what}: {tenfold:.2} s ({:.1} times as long)", size * 10, tenfold / ours);
}

pub fn rollout() {
    let ours = |replicas| roll(&Server::start_with(&[&format!("--simulated-nodes={NODES}")]), replicas);
    let (small, large) = (ours(1000), ours(10_000));
    let (reference, _components) = upstream();
    stand_in_for_kubelets(&reference);
    report("replicas", 1000, [small, large, roll(&reference, 1000)]);
}

/// Seconds from deleting a namespace of config maps until it is gone.
fn empty(server: &Endpoint, objects: usize) -> f64 {
    let (admin, path) = (server.admin(), "/api/v1/namespaces/full");
    admin.post("/api/v1/namespaces", &value!({"metadata": {"name": "full"}})).ok();
    fill(
        server,
        &format!("{path}/configmaps"),
        objects,
        |index| value!({"metadata": {"name": format!("m{index}")}, "data": {"k": "v"}}),
    );
    seconds(|| {
        admin.delete(path).ok();
        wait(|| admin.get(path).code == 404);
    })
}

pub fn namespace() {
    let [small, large] = [10_000, 100_000].map(|objects| empty(&Server::start(), objects));
    let (reference, _components) = upstream();
    report("objects", 10_000, [small, large, empty(&reference, 10_000)]);
}
