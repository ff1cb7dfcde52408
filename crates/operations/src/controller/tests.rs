use roadstead_control::Bench;

use super::*;

/// An operation that waits for a ConfigMap's deletion, and the map.
async fn waiting(bench: &Bench) -> (Key, Key) {
    let map = bench.given("configmaps", value!({"metadata": {"name": "a"}})).await;
    let target = value!({"apiVersion": "v1", "kind": "ConfigMap", "namespace": "default", "name": "a"});
    let spec = value!({"action": "Settle", "target": target, "waitFor": "deleted", "timeoutSeconds": 60});
    (bench.given(OPERATIONS, value!({"spec": spec})).await, map)
}

async fn settle(bench: &Bench) -> Option<Timestamp> {
    bench.settle_as(roadstead_control::own_account(crate::CONTROLLER.name), &Operations::default()).await
}

#[tokio::test]
async fn an_operation_times_out_and_is_deleted_an_hour_later() {
    let mut bench = Bench::with(crate::install).await;
    let (operation, _) = waiting(&bench).await;
    bench.now = settle(&bench).await.unwrap();
    assert_eq!(*bench.get(&operation).at(PHASE), "Running");

    let expiry = settle(&bench).await.unwrap();
    assert_eq!(*bench.get(&operation).at("status.reason"), "DeadlineExceeded");
    assert_eq!(bench.now.duration_until(expiry), SignedDuration::from_hours(1));
    bench.now = expiry - SignedDuration::from_secs(1);
    settle(&bench).await;
    assert!(bench.get(&operation).is_set());
    bench.now = expiry;
    settle(&bench).await;
    assert!(bench.get(&operation).is_null());
}

#[tokio::test]
async fn work_that_is_done_counts_however_late_it_is_seen() {
    let mut bench = Bench::with(crate::install).await;
    let (operation, map) = waiting(&bench).await;
    bench.delete(&map, Default::default()).await;
    bench.now += SignedDuration::from_mins(5);
    settle(&bench).await;
    assert_eq!(*bench.get(&operation).at(PHASE), "Succeeded");
}
