use super::*;
use crate::pods::new_pod;
use crate::runtime::bench::Bench;

/// A budget over three ready pods of a ReplicaSet that wants four. Returns the keys of the budget and the set.
async fn given(bench: &Bench, mut spec: Value) -> (Key, Key) {
    let (labels, containers) = (value!({"app": "web"}), value!([{"name": "a", "image": "a"}]));
    let template = value!({"metadata": {"labels": &labels}, "spec": {"containers": containers}});
    let set = value!({"replicas": 4, "selector": {"matchLabels": &labels}, "template": &template});
    let set = bench.given("replicasets.apps", value!({"metadata": {"name": "web"}, "spec": set})).await;
    for name in ["a", "b", "c"] {
        let mut pod = new_pod(&bench.get(&set), &template);
        pod.set("metadata.name", name);
        let pod = bench.given(PODS, pod).await;
        bench.change_status(&pod, value!({"conditions": [{"type": "Ready", "status": "True"}]})).await;
    }
    spec.set("selector.matchLabels", labels);
    (bench.given(BUDGETS, value!({"metadata": {"name": "web"}, "spec": spec})).await, set)
}

async fn check(bench: &Bench, budget: &Key, expected: [i64; 4], reason: &str) {
    bench.settle(&DisruptionBudgets).await;
    let budget = bench.get(budget);
    let counters = ["expectedPods", "desiredHealthy", "currentHealthy", "disruptionsAllowed"];
    assert_eq!(counters.map(|name| budget["status"][name].int()), expected, "{budget}");
    assert_eq!(budget.condition("DisruptionAllowed").unwrap()["reason"], reason);
}

#[tokio::test]
async fn a_whole_minimum_counts_pods_and_the_rest_go_by_scale() {
    for (spec, expected, reason) in [
        (value!({"minAvailable": 1}), [3, 1, 3, 2], "SufficientPods"),
        (value!({"minAvailable": "51%"}), [4, 3, 3, 0], "InsufficientPods"),
        (value!({"maxUnavailable": 1}), [4, 3, 3, 0], "InsufficientPods"),
        (value!({"maxUnavailable": "30%"}), [4, 2, 3, 1], "SufficientPods"),
    ] {
        let bench = Bench::new().await;
        check(&bench, &given(&bench, spec).await.0, expected, reason).await;
    }
}

#[tokio::test]
async fn an_eviction_counts_for_a_while_and_a_lost_owner_allows_nothing() {
    let mut bench = Bench::new().await;
    let (budget, set) = given(&bench, value!({"maxUnavailable": 2})).await;
    bench.change_status(&budget, value!({"disruptedPods": {"a": bench.now, "gone": bench.now}})).await;
    check(&bench, &budget, [4, 2, 2, 0], "InsufficientPods").await;
    bench.now += EVICTION_PATIENCE;
    check(&bench, &budget, [4, 2, 3, 1], "SufficientPods").await;
    assert!(!bench.get(&budget).has("status.disruptedPods"));
    bench.delete(&set, Default::default()).await;
    check(&bench, &budget, [4, 2, 3, 0], "SyncFailed").await;
}
