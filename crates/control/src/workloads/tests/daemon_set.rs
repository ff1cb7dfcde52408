use super::*;

const DAEMON_SETS: &str = "daemonsets.apps";

/// The nodes are cordoned, which no daemon minds.
pub(super) async fn with_nodes(names: &[&str]) -> Cluster {
    let cluster = Cluster::new().await;
    for name in names {
        cluster.0.given("nodes", value!({"metadata": {"name": *name, "labels": {"disk": "ssd"}}})).await;
        taint(&cluster, name, "node.kubernetes.io/unschedulable", "NoSchedule").await;
    }
    cluster
}

async fn taint(cluster: &Cluster, node: &str, key: &str, effect: &str) {
    let taints = vec![value!({"key": key, "effect": effect})];
    cluster.change_spec(&Key::new("nodes", "", node), value!({"taints": taints})).await;
}

fn served_nodes(cluster: &Cluster) -> Vec<String> {
    let mut nodes: Vec<_> = cluster.0.world().all(PODS).map(|pod| PodDigest::of(&pod).pinned_to.to_string()).collect();
    nodes.sort();
    nodes
}

#[tokio::test]
async fn pods_follow_the_labels_and_taints_of_nodes() {
    let cluster = with_nodes(&["a", "b", "c", "d", "e", "f"]).await;
    taint(&cluster, "f", "reserved", "NoSchedule").await;
    let key = cluster.start(DAEMON_SETS, value!({"template": {"spec": {"nodeSelector": {"disk": "ssd"}}}})).await;
    assert_eq!(served_nodes(&cluster), ["a", "b", "c", "d", "e"]);

    taint(&cluster, "b", "reserved", "NoSchedule").await;
    taint(&cluster, "c", "reserved", "NoExecute").await;
    cluster.0.change(&Key::new("nodes", "", "d"), value!({"metadata": {"labels": {"disk": "tape"}}})).await;
    cluster.delete(&Key::new("nodes", "", "e")).await;
    assert_eq!(served_nodes(&cluster), ["a", "b"]);
    assert_eq!(cluster.counts(&key, ["desiredNumberScheduled", "numberMisscheduled", "numberUnavailable"]), [1, 1, 1]);
}

#[tokio::test]
async fn an_update_keeps_to_its_surge_or_its_unavailability() {
    for (limits, first_step) in [
        (value!({"maxUnavailable": 1}), [2, 1]),
        (value!({"maxUnavailable": "50%"}), [1, 2]),
        (value!({"maxUnavailable": 0, "maxSurge": 2}), [3, 2]),
    ] {
        let cluster = with_nodes(&["a", "b", "c"]).await;
        let key = cluster.start(DAEMON_SETS, value!({"updateStrategy": {"rollingUpdate": limits}})).await;
        cluster.run_to_the_end().await;
        for image in ["broken", "v2"] {
            cluster.set_image(&key, image).await;
            assert_eq!([cluster.count("v1"), cluster.count(image)], first_step, "{image}");
        }
        cluster.run_to_the_end().await;
        assert_eq!(cluster.images(), ["v2"; 3]);
        assert_eq!(cluster.counts(&key, ["updatedNumberScheduled", "numberAvailable"]), [3, 3]);
    }
}

#[tokio::test]
async fn a_failed_pod_is_replaced_after_a_pause() {
    let mut cluster = with_nodes(&["a"]).await;
    let key = cluster.start(DAEMON_SETS, value!({"updateStrategy": {"type": "OnDelete"}})).await;
    cluster.set_image(&key, "v2").await;
    cluster.0.change_status(&pod_key(&cluster.names(PODS)[0]), value!({"phase": "Failed"})).await;
    assert!(cluster.settle().await.is_some());
    assert_eq!(cluster.images(), ["v1"]);
    cluster.wait(3600).await;
    assert_eq!(cluster.images(), ["v2"]);
}

#[tokio::test]
async fn an_update_takes_the_old_pod_from_a_node_that_gets_no_new_one() {
    for (strategy, left) in [
        (value!({"rollingUpdate": {"maxUnavailable": 1}}), &["a", "c"][..]),
        (value!({"rollingUpdate": {"maxUnavailable": 0, "maxSurge": 1}}), &["a", "c"]),
        (value!({"type": "OnDelete"}), &["a", "b", "c"]),
    ] {
        let cluster = with_nodes(&["a", "b", "c"]).await;
        let key = cluster.start(DAEMON_SETS, value!({"updateStrategy": strategy})).await;
        cluster.run_to_the_end().await;
        taint(&cluster, "b", "reserved", "NoSchedule").await;
        assert_eq!(served_nodes(&cluster), ["a", "b", "c"]);

        cluster.set_image(&key, "v2").await;
        cluster.run_to_the_end().await;
        assert_eq!(served_nodes(&cluster), left);
    }
}
