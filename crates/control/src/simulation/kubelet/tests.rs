use super::*;
use crate::runtime::bench::Bench;
use crate::simulation::tests::{cluster, pod};

async fn start(bench: &Bench, name: &str, simulate: &str, spec: Value) -> Key {
    let mut pod = pod(name, spec);
    pod.set_default("spec.nodeName", "simulated-1");
    pod.set_annotation(SIMULATE, simulate);
    let key = bench.given("pods", pod).await;
    bench.settle(&SimulatedKubelet::default()).await;
    key
}

#[tokio::test]
async fn a_pod_comes_to_rest_as_its_annotation_and_restart_policy_say() {
    let (mut bench, mut addresses) = (cluster(1).await, std::collections::HashSet::new());
    let cases = [
        ("", "Always", "Running", "running", ""),
        ("", "OnFailure", "Succeeded", "terminated", "Completed"),
        ("unready", "Never", "Running", "running", ""),
        ("pull-error", "Always", "Pending", "waiting", "ImagePullBackOff"),
        ("crash", "Always", "Running", "waiting", "CrashLoopBackOff"),
        ("crash", "Never", "Failed", "terminated", "Error"),
        ("exit=0", "Always", "Running", "waiting", "CrashLoopBackOff"),
        ("exit=3", "OnFailure", "Running", "waiting", "CrashLoopBackOff"),
        ("exit=300", "Never", "Pending", "waiting", "CreateContainerConfigError"),
    ];
    for (index, (simulate, policy, phase, state, reason)) in cases.into_iter().enumerate() {
        let helpers =
            value!([{"name": "init", "image": "i"}, {"name": "side", "image": "s", "restartPolicy": "Always"}]);
        let spec = value!({"restartPolicy": policy, "initContainers": helpers});
        let key = start(&bench, &format!("p{index}"), simulate, spec).await;
        let pod = bench.get(&key);
        let found = &pod.at("status.containerStatuses")[0]["state"][state];
        assert!(*pod.at("status.phase") == phase && found.is_set() && found["reason"].str() == reason, "{pod}");
        assert_eq!(pod.condition_holds("Ready"), index == 0);
        assert!(addresses.insert(pod.at("status.podIP").str().to_owned()));
        bench.now += SignedDuration::from_mins(5);
        assert_eq!(SimulatedKubelet::default().decide(&bench.world(), &key).writes().count(), 0, "{pod}");
    }
}

#[tokio::test]
async fn each_container_follows_its_own_restart_policy_and_rules() {
    let mut bench = cluster(1).await;
    let ruled = |action: &str, operator: &str| {
        let rule = value!({"action": action, "exitCodes": {"operator": operator, "values": [42]}});
        value!({"restartPolicy": "Never", "restartPolicyRules": [rule]})
    };
    let own = |policy: &str| value!({"restartPolicy": policy});
    let cases = [
        ("exit=42", "Never", ruled("Restart", "In"), "Running", ["waiting", "terminated"]),
        ("exit=1", "Never", ruled("Restart", "In"), "Failed", ["terminated", "terminated"]),
        ("exit=1", "Never", ruled("Restart", "NotIn"), "Running", ["waiting", "terminated"]),
        ("exit=42", "Never", ruled("RestartAllContainers", "In"), "Running", ["waiting", "waiting"]),
        ("crash", "Always", own("Never"), "Running", ["terminated", "waiting"]),
        ("", "Never", own("Always"), "Running", ["running", "terminated"]),
    ];
    for (index, (simulate, policy, mut first, phase, states)) in cases.into_iter().enumerate() {
        first.set("name", "a");
        first.set("image", "a");
        let spec = value!({"restartPolicy": policy, "containers": [first, {"name": "b", "image": "b"}]});
        let key = start(&bench, &format!("p{index}"), simulate, spec).await;
        let pod = bench.get(&key);
        let is_in_state = |index: usize| pod.at("status.containerStatuses")[index]["state"].has(states[index]);
        assert!(*pod.at("status.phase") == phase && is_in_state(0) && is_in_state(1), "{pod}");
        assert!(!pod.condition_holds("Ready"));
        bench.now += SignedDuration::from_mins(5);
        assert_eq!(SimulatedKubelet::default().decide(&bench.world(), &key).writes().count(), 0, "{pod}");
    }
}

#[tokio::test]
async fn a_pod_is_allocated_what_it_or_its_containers_request() {
    let bench = cluster(1).await;
    let container = value!({"name": "a", "image": "a", "resources": {"requests": {"cpu": "500m", "memory": "1Gi"}}});
    let spec = value!({"resources": {"requests": {"cpu": "2"}}, "containers": [container]});
    let key = start(&bench, "a", "", spec).await;
    let pod = bench.get(&key);
    assert_eq!(*pod.at("status.allocatedResources"), value!({"cpu": "2", "memory": "1Gi"}));
    assert_eq!(pod.at("status.resources"), pod.at("spec.resources"));
    assert_eq!(SimulatedKubelet::default().decide(&bench.world(), &key).writes().count(), 0, "{pod}");
}

#[tokio::test]
async fn a_running_pod_follows_its_gates_its_image_and_its_deadline() {
    let (mut bench, kubelet) = (cluster(1).await, SimulatedKubelet::default());
    let spec = value!({"readinessGates": [{"conditionType": "a.io/open"}], "activeDeadlineSeconds": 60});
    let key = start(&bench, "a", "", spec).await;
    assert_eq!(bench.get(&key).condition("Ready").unwrap()["reason"], "ReadinessGatesNotReady");
    bench.change_status(&key, value!({"conditions": [{"type": "a.io/open", "status": "True"}]})).await;
    let mut changed = bench.get(&key);
    changed.each_mut("spec.containers")[0].set("image", "app:2");
    bench.change(&key, changed).await;
    let deadline = bench.settle(&kubelet).await.unwrap();
    let pod = bench.get(&key);
    assert!(pod.condition_holds("Ready") && pod.at("status.observedGeneration").int() == 2, "{pod}");
    assert_eq!(pod.at("status.containerStatuses")[0]["restartCount"].int(), 1);

    bench.now = deadline;
    assert_eq!(bench.settle(&kubelet).await, None);
    assert_eq!(["status.phase", "status.reason"].map(|at| bench.get(&key).take(at)), ["Failed", "DeadlineExceeded"]);
}

#[tokio::test]
async fn deletion_is_finished_on_simulated_nodes_only() {
    let bench = cluster(1).await;
    bench.given("nodes", value!({"metadata": {"name": "real"}})).await;
    let (plain, held) = (start(&bench, "a", "", value!({})).await, start(&bench, "b", "", value!({})).await);
    let real = start(&bench, "c", "", value!({"nodeName": "real"})).await;
    bench.change(&held, value!({"metadata": {"finalizers": ["a.io/hold"]}})).await;
    for key in [&plain, &held, &real] {
        bench.delete(key, Default::default()).await;
    }
    bench.settle(&SimulatedKubelet::default()).await;
    assert_eq!(
        [&plain, &held, &real].map(|key| bench.get(key).take("status.phase")),
        value!([null, "Failed", "Pending"]).items()
    );
    bench.change(&held, value!({"metadata": {"finalizers": null}})).await;
    assert!(bench.get(&held).is_null());
}
