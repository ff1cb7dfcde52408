use std::collections::HashSet;

use roadstead_api::DeleteOptions;

use super::demand::REQUIRED;
use super::*;
use crate::runtime::bench::Bench;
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

/// The names of the nodes that the pods are on, and how many pods have none.
fn placed(bench: &Bench) -> (HashSet<String>, usize) {
    let pods: Vec<_> = bench.world().all(PODS).collect();
    (pods.iter().filter_map(node_name).map(String::from).collect(), pods.iter().filter(|it| is_waiting(it)).count())
}

#[tokio::test]
async fn every_node_of_a_large_cluster_is_found_and_room_that_is_freed_is_used() {
    let (mut bench, scheduler) = (cluster(150).await, Scheduler::default());
    for number in 1..=70 {
        let node = Key::new("nodes", "", &format!("simulated-{number}"));
        bench.change(&node, value!({"spec": {"unschedulable": true}})).await;
    }
    let spec = value!({"affinity": {"podAntiAffinity": {REQUIRED: [term("kubernetes.io/hostname")]}}});
    for number in 0..82 {
        bench.given(PODS, pod(&format!("p{number}"), spec.clone())).await;
        if number % 20 == 0 {
            bench.settle(&scheduler).await;
        }
    }
    bench.settle(&scheduler).await;
    let (nodes, waiting) = placed(&bench);
    assert_eq!((nodes.len(), waiting), (80, 2));

    let at_once = DeleteOptions { grace_period: Some(0), ..DeleteOptions::default() };
    bench.delete(&Key::new(PODS, "default", "p0"), at_once).await;
    bench.change(&Key::new("nodes", "", "simulated-7"), value!({"spec": {"unschedulable": false}})).await;
    bench.now += LONGEST_PAUSE;
    bench.settle(&scheduler).await;
    let (nodes, waiting) = placed(&bench);
    assert_eq!((nodes.len(), waiting), (81, 0));
}

#[tokio::test]
async fn a_pod_gets_the_one_node_among_many_that_it_prefers() {
    let bench = cluster(150).await;
    let on =
        value!({"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "In", "values": ["simulated-99"]}]});
    let mut wishful = pod("a", value!({}));
    wishful.set(node_info::PREFERRED, value!([{"weight": 1, "preference": on}]));
    let key = bench.given(PODS, wishful).await;
    bench.settle(&Scheduler::default()).await;
    assert_eq!(*bench.get(&key).at("spec.nodeName"), "simulated-99");
}

#[tokio::test]
async fn many_pods_without_a_node_wait_for_a_pause_and_hold_up_no_other() {
    let (mut bench, scheduler) = (cluster(1).await, Scheduler::default());
    for number in 0..12 {
        bench.given(PODS, pod(&format!("p{number}"), value!({"nodeSelector": {"disk": "ssd"}}))).await;
    }
    bench.settle(&scheduler).await;
    bench.given(PODS, pod("modest", value!({}))).await;
    bench.change(&Key::new("nodes", "", "simulated-1"), value!({"metadata": {"labels": {"disk": "ssd"}}})).await;
    bench.now = bench.settle(&scheduler).await.unwrap();
    assert_eq!(placed(&bench).1, 12);
    assert_eq!((bench.settle(&scheduler).await, placed(&bench).1), (None, 0));
}
