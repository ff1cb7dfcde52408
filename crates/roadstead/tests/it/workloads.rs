//! Rollouts as kubectl drives them, with the tests in the part of the kubelet.

use crate::harness::{Server, Value, eventually, value};

const PODS: &str = "/api/v1/namespaces/default/pods";

/// A server with three nodes, and the workload `web` of this kind with three pods.
fn start(kind: &str) -> Server {
    let server = Server::start();
    let admin = server.admin();
    for name in ["a", "b", "c"] {
        admin.post("/api/v1/nodes", &value!({"metadata": {"name": name}})).ok();
    }
    let pod = value!({
        "containers": vec![value!({"name": "app", "image": "v1"})],
        "tolerations": vec![value!({"operator": "Exists"})],
    });
    let mut spec = value!({"selector": {"matchLabels": {"app": "web"}}});
    spec.set("template", value!({"metadata": {"labels": {"app": "web"}}, "spec": pod}));
    spec.set("replicas", (kind != "daemonset").then_some(3));
    let path = format!("/apis/apps/v1/namespaces/default/{kind}s");
    admin.post(&path, &value!({"metadata": {"name": "web"}, "spec": spec})).ok();
    server
}

fn pods(server: &Server) -> Vec<Value> {
    server.admin().get(PODS).ok()["items"].items().to_vec()
}

/// Makes pods ready until kubectl calls the rollout done, and then expects three with this image.
#[track_caller]
fn roll_out(server: &Server, kind: &str, image: &str) {
    let ready = value!({"phase": "Running", "conditions": vec![value!({"type": "Ready", "status": "True"})]});
    let (admin, patch) = (server.admin(), value!({"status": ready}));
    eventually("the rollout is done", || {
        for pod in pods(server).iter().filter(|pod| !pod.condition_holds("Ready")) {
            let reply = admin.patch("merge", &format!("{PODS}/{}/status", pod.name()), &patch);
            assert!(matches!(reply.code, 200 | 404), "{}", reply.text());
        }
        !server.kubectl(&format!("rollout status {kind}/web --watch=false")).ok().starts_with("Waiting")
    });
    let images: Vec<_> = pods(server).iter().map(|pod| pod.at("spec.containers")[0]["image"].clone()).collect();
    assert_eq!(images, [image; 3]);
}

fn check_history_and_undo_across_a_crash(kind: &str) {
    let mut server = start(kind);
    roll_out(&server, kind, "v1");
    server.kubectl(&format!("set image {kind}/web app=v2")).ok();
    server.kill();
    server.restart();
    roll_out(&server, kind, "v2");
    server.kubectl(&format!("rollout history {kind}/web --revision=1")).prints("v1");
    server.kubectl(&format!("rollout undo {kind}/web --to-revision=2")).prints("skipped rollback");
    server.kubectl(&format!("rollout undo {kind}/web")).prints("rolled back");
    roll_out(&server, kind, "v1");
    let history = server.kubectl(&format!("rollout history {kind}/web")).ok();
    let numbers: Vec<u32> = history.lines().filter_map(|line| line.split(' ').next()?.parse().ok()).collect();
    assert_eq!(numbers, [2, 3]);
}

#[test]
fn a_deployment_rolls_forth_and_back_across_a_crash() {
    check_history_and_undo_across_a_crash("deployment");
}

#[test]
fn a_stateful_set_rolls_forth_and_back_across_a_crash() {
    check_history_and_undo_across_a_crash("statefulset");
}

#[test]
fn a_daemon_set_rolls_forth_and_back_across_a_crash() {
    check_history_and_undo_across_a_crash("daemonset");
}

#[test]
fn a_crash_while_scaling_makes_no_pod_twice() {
    let mut server = start("deployment");
    server.kubectl("scale deployment/web --replicas=300").ok();
    eventually("scaling has begun", || pods(&server).len() > 3);
    server.kill();
    server.restart();
    let admin = server.admin();
    let made = admin.get(PODS).ok();
    let deployment = || admin.get("/apis/apps/v1/namespaces/default/deployments/web").ok();
    eventually("all pods are counted", || deployment().at("status.replicas").int() == 300);
    let all = pods(&server);
    assert_eq!(all.len(), 300);
    assert!(made["items"].items().iter().all(|early| all.iter().any(|pod| pod.uid() == early.uid())));
}

#[test]
fn pods_that_are_refused_show_on_the_deployment_until_they_are_made() {
    let server = start("deployment");
    let admin = server.admin();
    let path = "/apis/apps/v1/namespaces/default/deployments/web";
    let class = value!({"spec": {"template": {"spec": {"priorityClassName": "urgent"}}}});
    admin.patch("merge", path, &class).ok();
    eventually("the refusal shows", || admin.get(path).ok().condition_holds("ReplicaFailure"));
    server.kubectl("create priorityclass urgent --value=1").ok();
    roll_out(&server, "deployment", "v1");
    assert_eq!(admin.get(path).ok().condition("ReplicaFailure"), None);
    server.kubectl("describe deployment/web").prints("Scaled up replica set");
}
