use roadstead_model::{Value, value};
use roadstead_store::Key;

use super::storage::{CLAIMS, CLASSES, VOLUMES};
use super::*;
use crate::runtime::bench::Bench;

pub(crate) async fn cluster(nodes: u16) -> Bench {
    let bench = Bench::new().await;
    bench.settle(&Nodes(nodes)).await;
    bench
}

/// A pod labelled `app=web` with one container, and these further fields in its spec.
pub(super) fn pod(name: &str, mut spec: Value) -> Value {
    spec.set_default("containers", value!([{"name": "app", "image": "app:1"}]));
    value!({"metadata": {"name": name, "labels": {"app": "web"}}, "spec": spec})
}

#[tokio::test]
async fn nodes_follow_their_number_and_real_ones_are_left_alone() {
    let bench = cluster(3).await;
    let real = bench.given("nodes", value!({"metadata": {"name": "simulated-9"}})).await;
    let (before, stranded) = (bench.get(&real), pod("a", value!({"nodeName": "simulated-3"})));
    let stranded = bench.given("pods", stranded).await;
    bench.settle(&Nodes(2)).await;
    let names: Vec<_> = bench.world().all("nodes").map(|node| node.key().name.to_string()).collect();
    assert_eq!(names, ["simulated-1", "simulated-2", "simulated-9"]);
    assert_eq!((bench.get(&real), bench.get(&stranded)), (before, Value::Null));
    let first = bench.get(&Key::new("nodes", "", "simulated-1"));
    assert!(first.condition_holds("Ready") && !first.has("spec.taints"), "{first}");
}

fn claim_spec(size: &str) -> Value {
    value!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": size}}})
}

#[tokio::test]
async fn a_claim_is_bound_grows_and_takes_its_volume_along() {
    let bench = cluster(1).await;
    let claim = bench.given(CLAIMS, value!({"metadata": {"name": "data"}, "spec": claim_spec("1Gi")})).await;
    bench.settle(&DefaultClass { is_wanted: true }).await;
    bench.settle(&Provisioner).await;
    let volume = Key::new(VOLUMES, "", bench.get(&claim).at("spec.volumeName").str());
    assert_eq!([&claim, &volume].map(|key| bench.get(key).take("status.phase")), ["Bound", "Bound"]);

    bench.change(&claim, value!({"spec": claim_spec("2Gi"), "metadata": {"finalizers": null}})).await;
    bench.settle(&Provisioner).await;
    assert_eq!(bench.get(&claim).take("status.capacity.storage"), "2Gi");

    bench.change(&volume, value!({"metadata": {"finalizers": null}})).await;
    bench.delete(&claim, Default::default()).await;
    bench.settle(&Provisioner).await;
    bench.settle(&DefaultClass { is_wanted: false }).await;
    assert_eq!([VOLUMES, CLASSES].map(|resource| bench.world().all(resource).count()), [0, 0]);
}

#[tokio::test]
async fn a_pod_waits_for_the_claim_of_its_ephemeral_volume() {
    let (bench, scheduler) = (cluster(1).await, Scheduler::default());
    let volume = value!({"name": "scratch", "ephemeral": {"volumeClaimTemplate": {"spec": claim_spec("1Gi")}}});
    let pod = bench.given("pods", pod("a", value!({"volumes": [volume]}))).await;
    bench.settle(&DefaultClass { is_wanted: true }).await;
    bench.settle(&scheduler).await;
    assert_eq!(bench.get(&Key::new(CLAIMS, "default", "a-scratch")).controller().unwrap()["name"], "a");
    assert!(!bench.get(&pod).has("spec.nodeName"));
    bench.settle(&Provisioner).await;
    bench.settle(&scheduler).await;
    assert!(bench.get(&pod).has("spec.nodeName"));
}
