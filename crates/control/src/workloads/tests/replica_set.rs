use roadstead_model::Status;

use super::*;
use crate::WriteVerb;

fn orphan(name: &str) -> Value {
    value!({"metadata": {"name": name, "labels": {"app": "web"}}, "spec": pod_spec("v0")})
}

#[tokio::test]
async fn both_kinds_adopt_what_they_select_and_replace_what_leaves() {
    let by_labels = value!({"replicas": 2, "selector": {"app": "web"}});
    for (resource, spec) in [(REPLICA_SETS, value!({"replicas": 2})), ("replicationcontrollers", by_labels)] {
        let cluster = Cluster::new().await;
        let pod = cluster.0.given(PODS, orphan("found")).await;
        let key = cluster.start(resource, spec).await;
        assert_eq!(cluster.0.get(&pod).controller().unwrap()["uid"], cluster.0.get(&key).uid());
        assert_eq!(cluster.images(), ["v0", "v1"]);

        cluster.0.change(&pod, value!({"metadata": {"labels": {"app": "other"}}})).await;
        cluster.settle().await;
        assert_eq!((cluster.0.get(&pod).owners().len(), cluster.count("v1")), (0, 2));

        cluster.0.change_status(&pod_key(&cluster.names(PODS)[1]), value!({"phase": "Failed"})).await;
        cluster.settle().await;
        assert_eq!((cluster.count("v1"), cluster.counts(&key, ["replicas", "fullyLabeledReplicas"])), (3, [2, 2]));
    }
}

#[tokio::test]
async fn scaling_down_takes_the_least_valuable_pod() {
    let cluster = Cluster::new().await;
    // Name, node, whether ready, deletion cost; in the order in which they are to go.
    let pods = [
        ("unbound", "", false, "9"),
        ("unready", "a", false, "9"),
        ("cheap", "b", true, "-1"),
        ("crowded", "c", true, "0"),
        ("alone", "d", true, "0"),
        ("dear", "c", true, "5"),
    ];
    for (name, node, is_ready, cost) in pods {
        let mut pod = orphan(name);
        pod.set("spec.nodeName", node);
        pod.set_annotation("controller.kubernetes.io/pod-deletion-cost", cost);
        let key = cluster.0.given(PODS, pod).await;
        if is_ready {
            cluster.set_ready(&key).await;
        }
    }
    let key = cluster.start(REPLICA_SETS, value!({"replicas": pods.len()})).await;
    for (index, (name, ..)) in pods.iter().enumerate() {
        cluster.change_spec(&key, value!({"replicas": pods.len() - index - 1})).await;
        let pod = cluster.0.get(&pod_key(name));
        assert!(pod.is_null() || pod.is_deleting(), "{name} is still there");
    }
}

#[tokio::test]
async fn a_pod_is_available_after_min_ready_seconds() {
    let mut cluster = Cluster::new().await;
    let key = cluster.start(REPLICA_SETS, value!({"minReadySeconds": 30})).await;
    cluster.run_pods().await;
    assert_eq!(cluster.counts(&key, ["readyReplicas", "availableReplicas"]), [1, 0]);
    assert_eq!(cluster.settle().await.unwrap().as_second(), cluster.0.now.as_second() + 30);
    cluster.wait(30).await;
    assert_eq!((cluster.counts(&key, ["availableReplicas"]), cluster.settle().await), ([1], None));
}

#[tokio::test]
async fn a_refusal_is_a_condition_until_the_pods_are_there() {
    let cluster = Cluster::new().await;
    let key = cluster.0.given(REPLICA_SETS, workload(value!({}))).await;
    let mut world = cluster.0.world();
    world.last_failure = Some(Status::new(403, "Forbidden", "exceeded quota"));
    let plan = ReplicaController::OF_SETS.decide(&world, &key);
    let WriteVerb::Update(reported) = &plan.writes().next().unwrap().verb else { panic!("no status in {plan:?}") };
    assert_eq!(reported.condition("ReplicaFailure").unwrap()["reason"], "FailedCreate");

    cluster.0.change_status(&key, reported["status"].clone()).await;
    cluster.settle().await;
    assert_eq!(cluster.0.get(&key).condition("ReplicaFailure"), None);
}

#[tokio::test]
async fn no_number_of_replicas_makes_a_huge_plan() {
    let cluster = Cluster::new().await;
    let key = cluster.0.given(REPLICA_SETS, workload(value!({"replicas": i32::MAX}))).await;
    assert!((100..5000).contains(&ReplicaController::OF_SETS.decide(&cluster.0.world(), &key).writes().count()));
}
