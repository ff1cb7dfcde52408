use roadstead_model::time::SignedDuration;

use super::*;
use crate::accounts::user_of;
use crate::runtime::bench::Bench;

/// A bound pod with a claim of the same name, which has the device of that name.
async fn pod_on_device(bench: &Bench, name: &str, tolerations: Value) -> Key {
    let claims = value!([{"name": "a", "resourceClaimName": name}]);
    let spec = value!({"nodeName": "n", "containers": [{"name": "a", "image": "a"}], "resourceClaims": claims});
    let pod = bench.given(PODS, value!({"metadata": {"name": name}, "spec": spec})).await;
    reserve(bench, name, &pod, tolerations).await;
    pod
}

async fn reserve(bench: &Bench, name: &str, pod: &Key, tolerations: Value) {
    let spec = value!({"devices": {"requests": [{"name": "a", "exactly": {"deviceClassName": "a"}}]}});
    let claim = bench.given(CLAIMS, value!({"metadata": {"name": name}, "spec": spec})).await;
    let result = value!({"request": "a", "driver": "d", "pool": "p", "device": name, "tolerations": tolerations});
    let consumer = value!({"resource": "pods", "name": &pod.name, "uid": bench.get(pod).uid()});
    let status = value!({"allocation": {"devices": {"results": [result]}}, "reservedFor": [consumer]});
    bench.change_status(&claim, status).await;
}

async fn slice(bench: &Bench, generation: i64, devices: Value) -> Key {
    let pool = value!({"name": "p", "generation": generation, "resourceSliceCount": 1});
    let spec = value!({"driver": "d", "nodeName": "n", "pool": pool, "devices": devices});
    bench.given(SLICES, value!({"metadata": {"generateName": "s"}, "spec": spec})).await
}

async fn rule(bench: &Bench, selector: Value, effect: &str) -> Key {
    let spec = value!({"deviceSelector": selector, "taint": {"key": "hot", "effect": effect}});
    bench.given(RULES, value!({"metadata": {"generateName": "r"}, "spec": spec})).await
}

async fn settle(bench: &mut Bench, controller: &DeviceTaintEviction) -> Option<Timestamp> {
    bench.now = bench.now.max(bench.client.api().now());
    bench.settle_as(user_of("device-taint-eviction-controller"), controller).await
}

fn report(bench: &Bench, rule: &Key) -> [String; 3] {
    let rule = bench.get(rule);
    ["status", "reason", "message"].map(|field| rule.condition("EvictionInProgress").unwrap()[field].str().to_owned())
}

#[tokio::test]
async fn a_taint_in_the_newest_generation_of_a_pool_evicts() {
    let (mut bench, controller) = (Bench::new().await, DeviceTaintEviction::default());
    let (a, b) = (pod_on_device(&bench, "a", Value::Null).await, pod_on_device(&bench, "b", Value::Null).await);
    let tainted = |name: &str, effect: &str| value!({"name": name, "taints": [{"key": "hot", "effect": effect}]});
    slice(&bench, 1, value!([tainted("b", "NoExecute")])).await;
    slice(&bench, 2, value!([tainted("a", "NoExecute"), tainted("b", "NoSchedule")])).await;

    assert_eq!(settle(&mut bench, &controller).await, None);
    assert_eq!([&a, &b].map(|pod| bench.get(pod).is_deleting()), [true, false]);
    assert_eq!(bench.get(&a).condition("DisruptionTarget").unwrap()["reason"], "DeletionByDeviceTaintManager");
}

#[tokio::test]
async fn a_toleration_delays_the_eviction_or_prevents_it() {
    let (mut bench, controller) = (Bench::new().await, DeviceTaintEviction::default());
    let lasting = |seconds: Value| value!({"operator": "Exists", "effect": "NoExecute", "tolerationSeconds": seconds});
    let brief = pod_on_device(&bench, "a", value!([lasting(value!(900)), lasting(value!(600))])).await;
    let endless = pod_on_device(&bench, "b", value!([lasting(value!(1)), lasting(Value::Null)])).await;
    let longest = pod_on_device(&bench, "c", value!([lasting(i64::MAX.into())])).await;
    let rule = rule(&bench, value!({}), "NoExecute").await;

    let due = bench.get(&rule).at("spec.taint.timeAdded").time().unwrap() + SignedDuration::from_secs(600);
    assert_eq!(settle(&mut bench, &controller).await, Some(due));
    assert_eq!(report(&bench, &rule), ["True", "PodsPendingEviction", "1 pod needs to be evicted in 1 namespace."]);

    bench.now = due;
    settle(&mut bench, &controller).await;
    assert_eq!([&brief, &endless, &longest].map(|pod| bench.get(pod).is_deleting()), [true, false, false]);
    let completed = ["False", "Completed", "1 pod evicted since starting the controller."];
    assert_eq!(report(&bench, &rule), completed);

    settle(&mut bench, &DeviceTaintEviction::default()).await;
    assert_eq!(report(&bench, &rule), completed, "a restart changes nothing");
}

#[tokio::test]
async fn a_rule_without_effect_reports_what_it_would_do() {
    let (mut bench, controller) = (Bench::new().await, DeviceTaintEviction::default());
    let pod = pod_on_device(&bench, "a", Value::Null).await;
    slice(&bench, 1, value!([{"name": "a"}, {"name": "b"}])).await;
    let rule = rule(&bench, value!({"driver": "d"}), "None").await;

    settle(&mut bench, &controller).await;
    let [status, reason, message] = report(&bench, &rule);
    assert_eq!([status, reason], ["False", "NoEffect"]);
    assert!(message.starts_with("2 published devices selected. 1 allocated device selected. 1 pod would"), "{message}");
    assert!(!bench.get(&pod).is_deleting());
}

#[tokio::test]
async fn a_pod_stays_unless_its_own_device_is_selected() {
    let (mut bench, controller) = (Bench::new().await, DeviceTaintEviction::default());
    let pod = pod_on_device(&bench, "a", Value::Null).await;
    reserve(&bench, "unasked", &pod, Value::Null).await;
    for selector in [Value::Null, value!({"pool": "other"}), value!({"device": "unasked"})] {
        let rule = rule(&bench, selector, "NoExecute").await;
        settle(&mut bench, &controller).await;
        assert_eq!(report(&bench, &rule), ["False", "NotStarted", ""]);
    }
    assert!(!bench.get(&pod).is_deleting());
}
