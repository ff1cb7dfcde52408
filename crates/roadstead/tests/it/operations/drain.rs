//! Drain.

use super::*;

const NODE_PATH: &str = "/api/v1/nodes/simulated-1";

fn drain(client: &Client, options: Value) -> String {
    start(client, "Drain", "Node", NODE, options)
}

fn place(admin: &Client, mut pod: Value) {
    pod.set("spec.nodeName", NODE);
    admin.post(PODS, &pod).ok();
    ready(admin, &format!("{PODS}/{}", pod.name()));
}

fn is_cordoned(admin: &Client) -> bool {
    admin.get(NODE_PATH).ok().at("spec.unschedulable").is_true()
}

#[test]
fn pods_move_away_but_for_those_of_daemon_sets_and_mirrors() {
    let (_server, admin) = cluster();
    deploy(&admin, &workload("Deployment", "web"));
    deploy(&admin, &workload("DaemonSet", "agent"));
    let mut mirror = pod("mirror");
    mirror.set_annotation("kubernetes.io/config.mirror", "hash");
    place(&admin, mirror);
    let mut staying = pods_on_node(&admin);
    staying.retain(|pod| pod.label("app") != Some("web"));

    assert_eq!(ends(&admin, &drain(&admin, Value::Null), "Succeeded")["progress"], value!({"done": 1, "total": 1}));
    assert!(is_cordoned(&admin));
    let uids = |pods: &[Value]| pods.iter().map(|pod| pod.uid().to_owned()).collect::<Vec<_>>();
    assert_eq!((uids(&pods_on_node(&admin)), staying.len()), (uids(&staying), 2));
}

#[test]
fn unmanaged_pods_and_local_data_are_given_up_only_when_told() {
    let (_server, admin) = cluster();
    let mut scratch = pod("scratch");
    scratch.set("spec.volumes", value!([{"name": "tmp", "emptyDir": {}}]));
    place(&admin, scratch);
    for (options, advice) in [(Value::Null, "spec.force"), (value!({"force": true}), "spec.deleteEmptyDirData")] {
        let message = ends(&admin, &drain(&admin, options), "Blocked").take("message");
        assert!(message.str().contains(advice) && message.str().contains("default/scratch"), "{message}");
        assert!(!is_cordoned(&admin) && !pods_on_node(&admin)[0].is_deleting());
    }
    ends(&admin, &drain(&admin, value!({"force": true, "deleteEmptyDirData": true})), "Succeeded");
    assert!(pods_on_node(&admin).is_empty());
}

#[test]
fn a_budget_holds_a_drain_until_it_allows_the_eviction() {
    let (_server, admin) = cluster();
    deploy(&admin, &workload("Deployment", "web"));
    protect(&admin, "web");
    let draining = drain(&admin, Value::Null);
    assert_eq!(says(&admin, &draining, "disruption budget default/web")["progress"], value!({"done": 0, "total": 1}));
    assert!(!pods_on_node(&admin)[0].is_deleting());
    admin.patch("merge", &format!("{BUDGETS}/web"), &value!({"spec": {"maxUnavailable": 1}})).ok();
    ends(&admin, &draining, "Succeeded");
}

#[test]
fn a_drain_that_is_held_ends_by_its_timeout_or_an_uncordon() {
    let (server, admin) = cluster();
    deploy(&admin, &workload("Deployment", "web"));
    protect(&admin, "web");
    let patient = drain(&admin, Value::Null);
    says(&admin, &patient, "disruption budget");
    let status = ends(&admin, &drain(&admin, value!({"timeoutSeconds": 1})), "DeadlineExceeded");
    assert!(status["message"].str().contains("default/web"), "{status}");
    server.kubectl(&format!("uncordon {NODE}")).ok();
    ends(&admin, &patient, "Superseded");
    assert!(!is_cordoned(&admin));
}

#[test]
fn a_drain_names_the_pod_that_does_not_terminate() {
    let (_server, admin) = cluster();
    let mut held = pod("held");
    held.set_finalizer("example.com/hold", true);
    place(&admin, held);
    says(&admin, &drain(&admin, value!({"force": true})), "waiting for pods to terminate: default/held");
}

#[test]
fn pods_that_come_back_despite_the_cordon_are_not_chased() {
    let (_server, admin) = cluster();
    let mut pinned = workload("Deployment", "web");
    pinned.set("spec.template.spec.nodeName", NODE);
    deploy(&admin, &pinned);
    let before = pods_on_node(&admin);
    let status = ends(&admin, &drain(&admin, Value::Null), "Succeeded");
    assert!(status["progress"]["total"].int() <= 4, "{status}");
    assert!(pods_on_node(&admin).iter().all(|pod| before.iter().all(|old| old.uid() != pod.uid())));
}
