//! A pod's life: binding, eviction under a budget, and graceful deletion.

use roadstead_model::{Value, value};

use crate::harness::{Client, Reply, Server};

const PODS: &str = "/api/v1/namespaces/default/pods";
const BUDGETS: &str = "/apis/policy/v1/namespaces/default/poddisruptionbudgets";

/// The API alone, so that no controller schedules a pod or recounts a budget.
fn start() -> Server {
    Server::start_with(&["--controllers=none", "--disable-admission-plugins=ServiceAccount"])
}

fn create(client: &Client, name: &str, mut spec: Value) {
    spec.set("containers", value!([{"name": "app", "image": "app"}]));
    client.post(PODS, &value!({"metadata": {"name": name, "labels": {"app": "web"}}, "spec": spec})).ok();
}

fn running(client: &Client, name: &str, ready: &str) {
    create(client, name, value!({"nodeName": "node-1"}));
    let status = value!({"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": ready}]}});
    client.patch("merge", &format!("{PODS}/{name}/status"), &status).ok();
}

fn budget(client: &Client, name: &str, allowed: i64) {
    let spec = value!({"minAvailable": 1, "selector": {"matchLabels": {"app": "web"}}});
    client.post(BUDGETS, &value!({"metadata": {"name": name}, "spec": spec})).ok();
    let status = value!({"observedGeneration": 1, "disruptionsAllowed": allowed, "currentHealthy": 1 + allowed, "desiredHealthy": 1});
    client.patch("merge", &format!("{BUDGETS}/{name}/status"), &value!({"status": status})).ok();
}

fn get(client: &Client, collection: &str, name: &str) -> Value {
    client.get(&format!("{collection}/{name}")).ok()
}

fn evict(client: &Client, name: &str, options: Value) -> Reply {
    client.post(&format!("{PODS}/{name}/eviction"), &value!({"metadata": {"name": name}, "deleteOptions": options}))
}

#[test]
fn a_pod_is_bound_once_and_only_when_its_gates_are_open() {
    let server = start();
    let admin = server.admin();
    let binding =
        |node: &str| value!({"metadata": {"name": "web", "annotations": {"by": node}}, "target": {"name": node}});
    let path = format!("{PODS}/web/binding");
    admin.post(&path, &binding("node-1")).refused(404, "not found");
    create(&admin, "web", value!({"schedulingGates": [{"name": "wait"}]}));
    admin.post(&path, &binding("node-1")).refused(409, "schedulingGates");
    admin.patch("merge", &format!("{PODS}/web"), &value!({"spec": {"schedulingGates": null}})).ok();
    admin.post(&format!("{PODS}/other/binding"), &binding("node-1")).refused(400, "does not match");
    admin.post(&format!("{path}?dryRun=All"), &binding("node-0")).ok();
    admin.post("/api/v1/namespaces/default/bindings", &binding("node-1")).ok();
    admin.post(&path, &binding("node-2")).refused(409, "already assigned");

    let pod = admin.get(&format!("{PODS}?fieldSelector=spec.nodeName%3Dnode-1")).ok()["items"][0].clone();
    assert!(pod.condition_holds("PodScheduled") && pod.annotation("by") == Some("node-1"), "{pod}");
}

#[test]
fn an_eviction_marks_the_pod_and_charges_its_budget() {
    let server = start();
    let admin = server.admin();
    running(&admin, "a", "True");
    running(&admin, "b", "True");
    budget(&admin, "web", 1);
    let version = get(&admin, PODS, "a").at("metadata.resourceVersion").clone();
    let mut watch = admin.watch(&format!("{PODS}?watch=1&resourceVersion={}", version.str()));
    evict(&admin, "a", value!({"gracePeriodSeconds": 7, "preconditions": {"resourceVersion": version}})).ok();
    let marked = std::iter::repeat_with(|| watch.event().take("object")).find(|pod| pod.name() == "a").unwrap();
    assert!(marked.condition_holds("DisruptionTarget") && !marked.is_deleting(), "{marked}");
    let pod = get(&admin, PODS, "a");
    assert!(
        pod.condition_holds("DisruptionTarget") && pod.at("metadata.deletionGracePeriodSeconds").int() == 7,
        "{pod}"
    );
    let spent = get(&admin, BUDGETS, "web");
    assert!(spent.has("status.disruptedPods.a") && spent.at("status.disruptionsAllowed").int() == 0, "{spent}");

    let refusal = evict(&admin, "b", Value::Null).refused(429, "disruption budget");
    assert_eq!(refusal.at("details.causes")[0]["reason"], "DisruptionBudget");
    evict(&admin, "a", value!({"gracePeriodSeconds": 0})).ok();
    admin.get(&format!("{PODS}/a")).refused(404, "not found");
}

#[test]
fn an_eviction_that_does_not_happen_costs_nothing() {
    let server = start();
    let admin = server.admin();
    running(&admin, "a", "True");
    budget(&admin, "web", 1);
    let state = || (get(&admin, PODS, "a"), get(&admin, BUDGETS, "web"));
    let before = state();
    evict(&admin, "a", value!({"dryRun": ["All"]})).ok();
    evict(&admin, "a", value!({"preconditions": {"uid": "another"}})).refused(409, "UID");
    budget(&admin, "second", 1);
    evict(&admin, "a", Value::Null).refused(500, "more than one");
    assert_eq!(state(), before);
}

#[test]
fn only_a_pod_that_serves_is_held_back_by_its_budget() {
    let server = start();
    let admin = server.admin();
    create(&admin, "pending", Value::Null);
    running(&admin, "unready", "False");
    running(&admin, "ready", "True");
    budget(&admin, "web", 0);
    evict(&admin, "pending", Value::Null).ok();
    evict(&admin, "unready", Value::Null).ok();
    admin.patch("merge", &format!("{BUDGETS}/web"), &value!({"spec": {"minAvailable": 0}})).ok();
    let stale = evict(&admin, "ready", Value::Null);
    assert_eq!(stale.header("retry-after"), "10");
    stale.refused(429, "still being processed");
}

#[test]
fn racing_evictions_never_overspend_a_budget() {
    let server = start();
    let admin = server.admin();
    let names: Vec<_> = (0..24).map(|number| format!("web-{number}")).collect();
    names.iter().for_each(|name| running(&admin, name, "True"));
    budget(&admin, "web", 5);
    let mut codes: Vec<_> = std::thread::scope(|scope| {
        let racers: Vec<_> = names.iter().map(|name| scope.spawn(|| evict(&admin, name, Value::Null).code)).collect();
        racers.into_iter().map(|racer| racer.join().unwrap()).collect()
    });
    codes.sort_unstable();
    assert_eq!(codes, [[201; 5].as_slice(), &[429; 19]].concat());
    let pods = admin.get(PODS).ok();
    let going: Vec<_> = pods["items"].items().iter().filter(|pod| pod.is_deleting()).map(Value::name).collect();
    assert_eq!(get(&admin, BUDGETS, "web").at("status.disruptedPods").entries().keys().collect::<Vec<_>>(), going);
}

#[test]
fn a_grace_period_can_only_shrink() {
    let server = start();
    let admin = server.admin();
    running(&admin, "web", "True");
    let delete =
        |query: &str| admin.delete(&format!("{PODS}/web{query}")).ok()["metadata"]["deletionGracePeriodSeconds"].int();
    let queries = ["", "?gracePeriodSeconds=60", "?gracePeriodSeconds=20", "", "?gracePeriodSeconds=0"];
    assert_eq!(queries.map(delete), [30, 30, 20, 20, 0]);
    admin.get(&format!("{PODS}/web")).refused(404, "not found");
}
