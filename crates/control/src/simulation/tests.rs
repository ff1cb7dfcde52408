use roadstead_model::time::SignedDuration;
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
    bench.settle(&SimulatedClass { is_wanted: true }).await;
    bench.settle(&Provisioner).await;
    let volume = Key::new(VOLUMES, "", bench.get(&claim).at("spec.volumeName").str());
    assert_eq!([&claim, &volume].map(|key| bench.get(key).take("status.phase")), ["Bound", "Bound"]);

    bench.change(&claim, value!({"spec": claim_spec("2Gi"), "metadata": {"finalizers": null}})).await;
    bench.settle(&Provisioner).await;
    assert_eq!(bench.get(&claim).take("status.capacity.storage"), "2Gi");

    bench.change(&volume, value!({"metadata": {"finalizers": null}})).await;
    bench.delete(&claim, Default::default()).await;
    bench.settle(&Provisioner).await;
    bench.settle(&SimulatedClass { is_wanted: false }).await;
    assert_eq!([VOLUMES, CLASSES].map(|resource| bench.world().all(resource).count()), [0, 0]);
}

#[tokio::test]
async fn a_pod_waits_for_the_claim_of_its_ephemeral_volume() {
    let (bench, scheduler) = (cluster(1).await, Scheduler::default());
    let volume = value!({"name": "scratch", "ephemeral": {"volumeClaimTemplate": {"spec": claim_spec("1Gi")}}});
    let pod = bench.given("pods", pod("a", value!({"volumes": [volume]}))).await;
    bench.settle(&SimulatedClass { is_wanted: true }).await;
    bench.settle(&scheduler).await;
    assert_eq!(bench.get(&Key::new(CLAIMS, "default", "a-scratch")).controller().unwrap()["name"], "a");
    assert!(!bench.get(&pod).has("spec.nodeName"));
    bench.settle(&Provisioner).await;
    bench.settle(&scheduler).await;
    assert!(bench.get(&pod).has("spec.nodeName"));
}

#[tokio::test]
async fn a_taint_drives_pods_off_a_simulated_node_when_their_tolerance_ends() {
    let (mut bench, eviction, mut pods) = (cluster(1).await, TaintEviction::default(), Vec::new());
    let taints =
        value!({"taints": [{"key": "failed", "effect": "NoExecute"}, {"key": "full", "effect": "NoSchedule"}]});
    bench.given("nodes", value!({"metadata": {"name": "real"}, "spec": &taints})).await;
    for (name, node, toleration) in [
        ("at-once", "simulated-1", value!({"key": "other"})),
        ("later", "simulated-1", value!({"key": "failed", "effect": "NoExecute", "tolerationSeconds": 60})),
        ("never", "simulated-1", value!({"key": "failed"})),
        ("real", "real", value!({"key": "other"})),
    ] {
        pods.push(bench.given("pods", pod(name, value!({"nodeName": node, "tolerations": [toleration]}))).await);
    }
    bench.change(&Key::new("nodes", "", "simulated-1"), value!({"spec": taints})).await;
    let leaving = |bench: &Bench| Vec::from_iter(pods.iter().map(|pod| bench.get(pod).is_deleting()));
    bench.now += SignedDuration::from_hours(1);
    let end = bench.now + SignedDuration::from_secs(60);
    assert_eq!(bench.settle(&eviction).await, Some(end));
    assert_eq!(leaving(&bench), [true, false, false, false]);
    assert!(bench.get(&pods[0]).condition_holds("DisruptionTarget"));
    bench.now = end;
    assert_eq!(bench.settle(&eviction).await, None);
    assert_eq!(leaving(&bench), [true, true, false, false]);
}

#[tokio::test]
async fn a_load_balancer_gets_an_address_unless_it_is_anothers() {
    let (bench, mut services) = (cluster(1).await, Vec::new());
    for (name, class) in [("ours", None), ("classed", Some("example.com/other")), ("served", None)] {
        let spec = value!({"type": "LoadBalancer", "loadBalancerClass": class, "ports": [{"port": 80}]});
        services.push(bench.given("services", value!({"metadata": {"name": name}, "spec": spec})).await);
    }
    bench.change_status(&services[2], value!({"loadBalancer": {"ingress": [{"ip": "192.0.2.1"}]}})).await;
    bench.settle(&Balancer).await;
    let addresses = services.iter().map(|key| bench.get(key).at("status.loadBalancer.ingress")[0]["ip"].clone());
    assert_eq!(
        Vec::from_iter(addresses),
        [bench.get(&services[0]).take("spec.clusterIP"), Value::Null, "192.0.2.1".into()]
    );
}
