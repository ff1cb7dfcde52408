use roadstead_model::{Value, value};
use roadstead_store::Key;

use super::*;
use crate::Controller;
use crate::runtime::bench::Bench;

async fn service(bench: &Bench, mut spec: Value) -> Key {
    spec.set_default("ports", value!([{"port": 80, "targetPort": "http"}]));
    bench.given(SERVICES, value!({"metadata": {"name": "web"}, "spec": spec})).await
}

async fn pod(bench: &Bench, number: usize, port: i64, ready: &str) -> Key {
    let container = value!({"name": "a", "image": "a", "ports": [{"name": "http", "containerPort": port}]});
    let metadata = value!({"name": format!("web-{number}"), "labels": {"app": "web"}});
    let pod = value!({"metadata": metadata, "spec": {"nodeName": "n", "containers": [container]}});
    let ips = value!([{"ip": format!("10.0.0.{number}")}, {"ip": format!("fd00::{number}")}]);
    let key = bench.given("pods", pod).await;
    bench.change_status(&key, value!({"podIPs": ips, "conditions": [{"type": "Ready", "status": ready}]})).await;
    key
}

/// The slices, once the controller has nothing more to write.
async fn settled(bench: &Bench, controller: &dyn Controller) -> Vec<Value> {
    bench.settle(controller).await;
    let world = bench.world();
    assert_eq!(controller.decide(&world, &Key::new(SERVICES, "default", "web")).writes().count(), 0);
    world.within(SLICES, "default").map(|slice| world.read(&slice)).filter(|it| it.name() != "kubernetes").collect()
}

/// Compares each endpoint, as `address:port` and the conditions that hold.
async fn check(bench: &Bench, controller: &dyn Controller, expected: &[&str]) {
    let mut found = Vec::new();
    for slice in settled(bench, controller).await {
        for endpoint in slice["endpoints"].items() {
            let holding = endpoint["conditions"].entries().iter().filter(|(_, holds)| holds.is_true());
            let conditions: String = holding.map(|(name, _)| format!(" {name}")).collect();
            found.push(format!("{}:{}{conditions}", endpoint["addresses"][0].str(), slice["ports"][0]["port"].int()));
        }
    }
    found.sort();
    assert_eq!(found, expected);
}

#[tokio::test]
async fn endpoints_follow_named_ports_readiness_and_deletion() {
    let bench = Bench::new().await;
    let web = service(&bench, value!({"selector": {"app": "web"}})).await;
    assert_eq!(settled(&bench, &Slices).await.len(), 1);
    pod(&bench, 1, 8080, "True").await;
    pod(&bench, 2, 9090, "False").await;
    bench.delete(&pod(&bench, 3, 8080, "True").await, Default::default()).await;
    check(&bench, &Slices, &["10.0.0.1:8080 ready serving", "10.0.0.2:9090", "10.0.0.3:8080 serving terminating"])
        .await;

    settled(&bench, &EndpointsController).await;
    let key = Key::new(ENDPOINTS, "default", "web");
    let subsets = bench.get(&key).take("subsets");
    assert_eq!((subsets[0]["addresses"].items().len(), subsets[0]["ports"][0]["port"].int()), (1, 8080));
    assert_eq!(subsets[1]["notReadyAddresses"][0]["ip"], "10.0.0.2");

    bench.delete(&web, Default::default()).await;
    settled(&bench, &Slices).await;
    assert!(settled(&bench, &EndpointsController).await.is_empty() && bench.get(&key).is_null());
}

#[tokio::test]
async fn a_headless_service_can_publish_what_is_not_ready() {
    let bench = Bench::new().await;
    service(&bench, value!({"selector": {"app": "web"}, "clusterIP": "None", "publishNotReadyAddresses": true})).await;
    pod(&bench, 1, 8080, "False").await;
    check(&bench, &Slices, &["10.0.0.1:8080 ready"]).await;
    assert_eq!(settled(&bench, &Slices).await[0].label("service.kubernetes.io/headless"), Some(""));
}

#[tokio::test]
async fn one_more_pod_rewrites_one_slice() {
    let bench = Bench::new().await;
    let web = service(&bench, value!({"selector": {"app": "web"}})).await;
    for number in 2..=231 {
        pod(&bench, number, 8080, "True").await;
    }
    settled(&bench, &Slices).await;
    pod(&bench, 1, 8080, "True").await;
    assert_eq!(Slices.decide(&bench.world(), &web).writes().count(), 1);
    let mut sizes = Vec::from_iter(settled(&bench, &Slices).await.iter().map(|it| it["endpoints"].items().len()));
    sizes.sort_unstable();
    assert_eq!(sizes, [31, 100, 100]);
}

#[tokio::test]
async fn a_users_endpoints_are_mirrored_until_the_service_selects() {
    let bench = Bench::new().await;
    let web = service(&bench, Value::Null).await;
    let (ready, unready) = (value!([{"ip": "10.0.0.1"}]), value!([{"ip": "fd00::2"}]));
    let subset = value!({"addresses": ready, "notReadyAddresses": unready, "ports": [{"port": 5432}]});
    bench.given(ENDPOINTS, value!({"metadata": {"name": "web"}, "subsets": [subset]})).await;
    settled(&bench, &EndpointsController).await;
    check(&bench, &SliceMirroring, &["10.0.0.1:5432 ready", "fd00::2:5432"]).await;
    bench.change(&web, value!({"spec": {"selector": {"app": "web"}}})).await;
    check(&bench, &SliceMirroring, &[]).await;
}
