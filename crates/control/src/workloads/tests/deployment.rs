use super::*;

const DEPLOYMENTS: &str = "deployments.apps";
const REVISION: &str = "deployment.kubernetes.io/revision";

fn rolling(replicas: i64, surge: impl Into<Value>, unavailable: impl Into<Value>) -> Value {
    let limits = value!({"maxSurge": surge.into(), "maxUnavailable": unavailable.into()});
    value!({"replicas": replicas, "strategy": {"rollingUpdate": limits}})
}

async fn running(spec: Value) -> (Cluster, Key) {
    let cluster = Cluster::new().await;
    let key = cluster.start(DEPLOYMENTS, spec).await;
    cluster.run_to_the_end().await;
    (cluster, key)
}

fn progress(cluster: &Cluster, key: &Key) -> String {
    let condition = cluster.0.get(key).condition("Progressing").unwrap().clone();
    format!("{} {}", condition["status"].str(), condition["reason"].str())
}

#[tokio::test]
async fn a_rollout_uses_its_limits_and_keeps_to_them() {
    for (spec, most, least) in [
        (rolling(4, 1, 0), 5, 4),
        (rolling(4, 0, 2), 4, 2),
        (rolling(10, "25%", "25%"), 13, 8),
        (rolling(3, 0, "1%"), 3, 2),
    ] {
        let replicas = spec["replicas"].int();
        let (cluster, key) = running(spec).await;
        cluster.set_image(&key, "v2").await;
        assert_eq!(cluster.counts(&key, ["replicas", "availableReplicas"]), [most, least]);
        while cluster.run_pods().await {
            let [all, available] = cluster.counts(&key, ["replicas", "availableReplicas"]);
            assert!(all <= most && available >= least, "{all} pods, {available} available");
        }
        assert_eq!(
            cluster.counts(&key, ["replicas", "updatedReplicas", "observedGeneration"]),
            [replicas, replicas, 2]
        );
        assert_eq!((progress(&cluster, &key).as_str(), cluster.settle().await), ("True NewReplicaSetAvailable", None));
        assert_eq!((cluster.0.get(&key).annotation(REVISION), cluster.0.get(&key).generation()), (Some("2"), 2));
    }
}

#[tokio::test]
async fn a_stuck_rollout_is_scaled_in_proportion_and_makes_way_for_the_next() {
    let (cluster, key) = running(rolling(10, 3, 2)).await;
    cluster.set_image(&key, "broken").await;
    assert_eq!([cluster.count("v1"), cluster.count("broken")], [8, 5]);
    cluster.change_spec(&key, value!({"replicas": 15})).await;
    assert_eq!([cluster.count("v1"), cluster.count("broken")], [11, 7]);
    cluster.set_image(&key, "v2").await;
    cluster.run_to_the_end().await;
    assert_eq!(cluster.images(), ["v2"; 15]);
}

#[tokio::test]
async fn recreate_waits_until_the_old_pods_are_gone() {
    let (cluster, key) = running(value!({"replicas": 2, "strategy": {"type": "Recreate"}})).await;
    let slow = pod_key(&cluster.names(PODS)[0]);
    cluster.0.change(&slow, value!({"metadata": {"finalizers": vec!["example.com/slow"]}})).await;
    cluster.set_image(&key, "v2").await;
    assert_eq!(cluster.images(), ["v1"]);
    cluster.0.change(&slow, value!({"metadata": {"finalizers": Value::Array(Vec::new())}})).await;
    cluster.settle().await;
    assert_eq!(cluster.images(), ["v2", "v2"]);
}

#[tokio::test]
async fn a_paused_deployment_scales_but_does_not_roll() {
    let (mut cluster, key) = running(value!({"paused": false})).await;
    cluster.change_spec(&key, value!({"paused": true, "replicas": 2})).await;
    cluster.set_image(&key, "v2").await;
    cluster.wait(10_000).await;
    assert_eq!((cluster.count("v1"), progress(&cluster, &key).as_str()), (2, "Unknown DeploymentPaused"));
    cluster.change_spec(&key, value!({"paused": false})).await;
    cluster.run_to_the_end().await;
    assert_eq!(cluster.images(), ["v2", "v2"]);
}

#[tokio::test]
async fn only_a_rollout_that_stands_still_misses_its_deadline() {
    let (mut cluster, key) = running(value!({"progressDeadlineSeconds": 60})).await;
    cluster.set_image(&key, "broken").await;
    assert_eq!(cluster.settle().await.unwrap().as_second(), cluster.0.now.as_second() + 61);
    cluster.wait(59).await;
    assert_eq!(progress(&cluster, &key), "True ReplicaSetUpdated");
    cluster.wait(2).await;
    assert_eq!((progress(&cluster, &key).as_str(), cluster.settle().await), ("False ProgressDeadlineExceeded", None));

    cluster.set_image(&key, "v1").await;
    cluster.change_spec(&key, value!({"replicas": 3})).await;
    cluster.wait(1000).await;
    assert_eq!(progress(&cluster, &key), "True NewReplicaSetAvailable");
    assert!(!cluster.0.get(&key).condition_holds("Available"));
}

#[tokio::test]
async fn history_is_renumbered_on_a_rollback_and_pruned() {
    let (cluster, key) = running(value!({"revisionHistoryLimit": 1})).await;
    for image in ["v2", "v1", "v3"] {
        cluster.set_image(&key, image).await;
        cluster.run_to_the_end().await;
    }
    let describe = |set: &Value| {
        let former = set.annotation("deployment.kubernetes.io/revision-history");
        format!("{} after {former:?}", set.annotation(REVISION).unwrap())
    };
    let mut sets: Vec<_> = cluster.all(REPLICA_SETS).iter().map(describe).collect();
    sets.sort();
    assert_eq!(sets, ["3 after Some(\"1\")", "4 after None"]);
}

#[tokio::test]
async fn a_name_that_is_taken_counts_as_a_collision() {
    let (cluster, key) = running(value!({})).await;
    let set = Key::new(REPLICA_SETS, "default", &cluster.names(REPLICA_SETS)[0]);
    cluster.set_image(&set, "edited").await;
    assert_eq!((cluster.counts(&key, ["collisionCount"]), cluster.all(REPLICA_SETS).len()), ([1], 2));
}
