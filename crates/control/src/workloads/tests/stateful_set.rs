use super::*;

const STATEFUL_SETS: &str = "statefulsets.apps";
const CLAIMS: &str = "persistentvolumeclaims";

#[tokio::test]
async fn pods_come_and_go_in_order() {
    let cluster = Cluster::new().await;
    let key = cluster.start(STATEFUL_SETS, value!({"replicas": 3, "serviceName": "peers"})).await;
    assert_eq!(cluster.names(PODS), ["web-0"]);
    cluster.run_pods().await;
    assert_eq!(cluster.names(PODS), ["web-0", "web-1"]);
    cluster.run_to_the_end().await;
    let last = cluster.0.get(&pod_key("web-2"));
    assert_eq!([last.at("spec.hostname"), last.at("spec.subdomain")].map(Value::str), ["web-2", "peers"]);
    assert_eq!(last.label("apps.kubernetes.io/pod-index"), Some("2"));

    cluster.0.change(&pod_key("web-2"), value!({"metadata": {"finalizers": vec!["example.com/slow"]}})).await;
    cluster.change_spec(&key, value!({"replicas": 0})).await;
    assert_eq!(cluster.all(PODS).iter().map(Value::is_deleting).collect::<Vec<_>>(), [false, false, true]);
}

#[tokio::test]
async fn parallel_pods_wait_for_nothing_and_follow_the_first_ordinal() {
    let cluster = Cluster::new().await;
    let key = cluster.start(STATEFUL_SETS, value!({"replicas": 3, "podManagementPolicy": "Parallel"})).await;
    assert_eq!(cluster.names(PODS), ["web-0", "web-1", "web-2"]);
    cluster.change_spec(&key, value!({"ordinals": {"start": 2}})).await;
    assert_eq!(cluster.names(PODS), ["web-2", "web-3", "web-4"]);
}

#[tokio::test]
async fn an_update_goes_down_to_the_partition() {
    let cluster = Cluster::new().await;
    let partition = |at: i64| value!({"replicas": 3, "updateStrategy": {"rollingUpdate": {"partition": at}}});
    let key = cluster.start(STATEFUL_SETS, partition(1)).await;
    cluster.run_to_the_end().await;
    cluster.set_image(&key, "v2").await;
    assert_eq!(cluster.images(), ["v1", "v1", "v2"]);
    cluster.run_to_the_end().await;
    cluster.delete(&pod_key("web-0")).await;
    assert_eq!(cluster.images(), ["v1", "v2", "v2"]);
    assert_eq!(cluster.counts(&key, ["currentReplicas", "updatedReplicas"]), [1, 2]);

    cluster.change_spec(&key, partition(0)).await;
    cluster.run_to_the_end().await;
    let set = cluster.0.get(&key);
    assert_eq!((cluster.count("v2"), set.at("status.currentRevision")), (3, set.at("status.updateRevision")));
}

#[tokio::test]
async fn a_strategy_without_options_updates_all_or_only_what_is_deleted() {
    for (strategy, expected) in [("RollingUpdate", ["v2", "v2"]), ("OnDelete", ["v2", "v1"])] {
        let cluster = Cluster::new().await;
        let key = cluster.start(STATEFUL_SETS, value!({"replicas": 2, "updateStrategy": {"type": strategy}})).await;
        cluster.run_to_the_end().await;
        cluster.set_image(&key, "v2").await;
        cluster.run_to_the_end().await;
        cluster.delete(&pod_key("web-0")).await;
        assert_eq!(cluster.images(), expected, "{strategy}");
    }
}

/// Five ready pods whose template has just changed to `v2`.
async fn updating(policy: &str, rolling: Value) -> Cluster {
    let cluster = Cluster::new().await;
    let spec = value!({"replicas": 5, "podManagementPolicy": policy, "updateStrategy": {"rollingUpdate": rolling}});
    let key = cluster.start(STATEFUL_SETS, spec).await;
    cluster.run_to_the_end().await;
    cluster.set_image(&key, "v2").await;
    cluster
}

#[tokio::test]
async fn in_order_an_update_goes_in_batches_of_max_unavailable() {
    let cluster = updating("OrderedReady", value!({"maxUnavailable": 2})).await;
    assert_eq!(cluster.images(), ["v1", "v1", "v1", "v2"]);
    cluster.run_pods().await;
    assert_eq!(cluster.images(), ["v1", "v1", "v1", "v2", "v2"]);
    cluster.run_pods().await;
    assert_eq!(cluster.names(PODS), ["web-0", "web-1", "web-3", "web-4"]);
    cluster.run_to_the_end().await;
    assert_eq!(cluster.count("v2"), 5);
}

#[tokio::test]
async fn in_parallel_an_update_goes_on_as_soon_as_any_pod_is_available() {
    let cluster = updating("Parallel", value!({"maxUnavailable": "59%", "partition": 1})).await;
    assert_eq!(cluster.images(), ["v1", "v1", "v1", "v2", "v2"]);
    cluster.set_ready(&pod_key("web-3")).await;
    cluster.settle().await;
    assert_eq!(cluster.images(), ["v1", "v1", "v2", "v2", "v2"]);
    cluster.run_to_the_end().await;
    assert_eq!(cluster.images(), ["v1", "v2", "v2", "v2", "v2"]);
}

#[tokio::test]
async fn a_small_percentage_still_replaces_one_pod() {
    assert_eq!(updating("Parallel", value!({"maxUnavailable": "1%"})).await.count("v2"), 1);
}

#[tokio::test]
async fn in_parallel_an_unavailable_pod_is_replaced_first_and_uses_up_the_allowance() {
    for (release, expected) in [(Release::V1_36, ["v1", "v1", "v2"]), (Release::V1_37, ["v2", "v1", "v1"])] {
        let cluster = Cluster::at(release).await;
        let spec =
            value!({"replicas": 3, "podManagementPolicy": "Parallel", "updateStrategy": {"type": "RollingUpdate"}});
        let key = cluster.start(STATEFUL_SETS, spec).await;
        cluster.run_to_the_end().await;
        cluster.0.change_status(&pod_key("web-0"), value!({"conditions": null})).await;
        cluster.set_image(&key, "v2").await;
        assert_eq!(cluster.images(), expected, "{release}");
        cluster.run_to_the_end().await;
        assert_eq!(cluster.count("v2"), 3);
    }
}

#[tokio::test]
async fn on_deletion_the_current_revision_catches_up_from_1_37() {
    for (release, catches_up) in [(Release::V1_36, false), (Release::V1_37, true)] {
        let cluster = Cluster::at(release).await;
        let key = cluster.start(STATEFUL_SETS, value!({"replicas": 2, "updateStrategy": {"type": "OnDelete"}})).await;
        cluster.run_to_the_end().await;
        cluster.set_image(&key, "v2").await;
        for (name, is_last) in [("web-0", false), ("web-1", true)] {
            cluster.delete(&pod_key(name)).await;
            cluster.run_to_the_end().await;
            let status = cluster.0.get(&key).take("status");
            assert_eq!(status["currentRevision"] == status["updateRevision"], catches_up && is_last, "{status}");
        }
    }
}

#[tokio::test]
async fn claims_belong_to_what_the_retention_policy_says() {
    for (when_deleted, when_scaled, expected) in [
        ("Retain", "Retain", ["", ""]),
        ("Delete", "Retain", ["web", "web"]),
        ("Retain", "Delete", ["", "web-1"]),
        ("Delete", "Delete", ["web", "web-1"]),
    ] {
        let cluster = Cluster::new().await;
        let storage = value!({"accessModes": vec!["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}});
        let templates = vec![value!({"metadata": {"name": "data"}, "spec": storage})];
        let key = cluster.start(STATEFUL_SETS, value!({"replicas": 2, "volumeClaimTemplates": templates})).await;
        cluster.run_to_the_end().await;
        assert_eq!(cluster.names(CLAIMS), ["data-web-0", "data-web-1"]);
        assert_eq!(cluster.all(PODS)[1].at("spec.volumes")[0]["persistentVolumeClaim"]["claimName"], "data-web-1");

        let policy = value!({"whenDeleted": when_deleted, "whenScaled": when_scaled});
        cluster.change_spec(&key, value!({"replicas": 1, "persistentVolumeClaimRetentionPolicy": policy})).await;
        let claims = cluster.all(CLAIMS);
        let owners: Vec<_> = claims.iter().map(|claim| claim.at("metadata.ownerReferences")[0]["name"].str()).collect();
        assert_eq!(owners, expected);

        // A new pod does not take a claim that is about to be collected.
        cluster.change_spec(&key, value!({"replicas": 2})).await;
        assert_eq!(cluster.all(PODS).len(), if when_scaled == "Delete" { 1 } else { 2 });
    }
}
