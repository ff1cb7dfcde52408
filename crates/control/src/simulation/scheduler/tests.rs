use super::demand::REQUIRED;
use super::*;
use crate::simulation::tests::{cluster, pod};

/// Schedules four equal pods on two nodes, of which the first has `changes`. Each pod's outcome is its node's number, or a
/// part of the reason why it has none.
async fn check(changes: Value, spec: Value, expected: [&str; 4]) {
    let bench = cluster(2).await;
    bench.change(&Key::new("nodes", "", "simulated-1"), changes).await;
    bench.given("nodes", value!({"metadata": {"name": "real", "labels": {"real": "yes"}}})).await;
    let mut pods = Vec::new();
    for name in ["a", "b", "c", "d"] {
        pods.push(bench.given("pods", pod(name, spec.clone())).await);
        // The first is placed by itself, so that the others meet both a stored pod and each other.
        if matches!(name, "a" | "d") {
            bench.settle(&Scheduler::default()).await;
        }
    }
    for (pod, expected) in pods.iter().map(|key| bench.get(key)).zip(expected) {
        let why = pod.condition("PodScheduled").map_or("untouched", |condition| condition["message"].str());
        let is_right = match pod.at("spec.nodeName").as_str() {
            Some(node) => node == format!("simulated-{expected}"),
            None => expected.len() > 1 && why.contains(expected),
        };
        assert!(is_right, "{} is not {expected:?}: {pod}", pod.name());
    }
}

fn term(key: &str) -> Value {
    value!({"labelSelector": {"matchLabels": {"app": "web"}}, "topologyKey": key})
}

#[tokio::test]
async fn pods_spread_over_the_nodes_that_will_have_them() {
    check(value!({}), value!({}), ["1", "2", "1", "2"]).await;
    check(value!({"spec": {"unschedulable": true}}), value!({}), ["2"; 4]).await;
    let tainted = value!({"spec": {"taints": [{"key": "gpu", "effect": "NoSchedule"}]}});
    check(tainted.clone(), value!({}), ["2"; 4]).await;
    check(tainted, value!({"tolerations": [{"key": "gpu", "operator": "Exists"}]}), ["1", "2", "1", "2"]).await;
    let wants_ssd = value!({"nodeSelector": {"disk": "ssd"}});
    check(value!({"metadata": {"labels": {"disk": "ssd"}}}), wants_ssd.clone(), ["1"; 4]).await;
    check(value!({}), wants_ssd, ["0/2 nodes are available: 2 node(s) didn't match Pod's node affinity"; 4]).await;
}

#[tokio::test]
async fn a_node_is_never_overcommitted() {
    for (field, wanted, why) in [
        ("resources", value!({"requests": {"cpu": "6k"}}), "2 Insufficient cpu"),
        ("ports", value!([{"containerPort": 80, "hostPort": 80}]), "free ports"),
    ] {
        let spec = value!({"containers": [{"name": "app", "image": "app", (field): wanted}]});
        check(value!({}), spec, ["1", "2", why, why]).await;
    }
}

#[tokio::test]
async fn pods_attract_and_repel_each_other() {
    let affinity = |side: &str| value!({"affinity": {(side): {REQUIRED: [term("kubernetes.io/hostname")]}}});
    check(value!({}), affinity("podAffinity"), ["1"; 4]).await;
    check(value!({}), affinity("podAntiAffinity"), ["1", "2", "anti-affinity", "anti-affinity"]).await;
    let mut constraint = term("topology.kubernetes.io/zone");
    constraint.set("maxSkew", 2);
    constraint.set("whenUnsatisfiable", "DoNotSchedule");
    let spec = value!({"topologySpreadConstraints": [constraint]});
    check(value!({"spec": {"unschedulable": true}}), spec, ["2", "2", "spread", "spread"]).await;
}

#[tokio::test]
async fn the_pods_of_others_are_left_alone() {
    check(value!({}), value!({"schedulerName": "mine"}), ["untouched"; 4]).await;
    check(value!({}), value!({"nodeSelector": {"real": "yes"}}), ["untouched"; 4]).await;
    check(value!({}), value!({"schedulingGates": [{"name": "wait"}]}), ["scheduling gates"; 4]).await;
}
