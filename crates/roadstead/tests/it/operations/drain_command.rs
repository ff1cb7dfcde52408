//! The flags that `roadstead drain` shares with `kubectl drain`.

use super::commands::{cli, exits};
use super::*;

/// Puts a pod without a controller on the node, labelled `app=NAME`.
fn place(admin: &Client, mut pod: Value) {
    let name = pod.name().to_owned();
    pod.set("spec.nodeName", NODE);
    pod.set_label("app", &name);
    admin.post(PODS, &pod).ok();
    ready(admin, &format!("{PODS}/{name}"));
}

fn cordoned(admin: &Client) -> usize {
    admin.get("/api/v1/nodes?fieldSelector=spec.unschedulable=true").ok()["items"].items().len()
}

#[test]
fn a_dry_run_names_pods_budgets_and_objections_and_changes_nothing() {
    let (server, admin) = cluster();
    deploy(&admin, &workload("Deployment", "web"));
    deploy(&admin, &workload("DaemonSet", "agent"));
    let before = pods_on_node(&admin);
    for mode in ["--dry-run", "--dry-run=client", "--dry-run=server", "--dry-run=server --disable-eviction"] {
        let said = cli(&server, &format!("drain {NODE} {mode} --chunk-size=1")).ok();
        assert!(said.contains("ting pod default/web-") && said.contains("leaving pod default/agent-"), "{said}");
    }

    protect(&admin, "web");
    cli(&server, &format!("drain {NODE} --dry-run")).prints("once the disruption budget default/web allows it");
    exits(cli(&server, &format!("drain {NODE} --dry-run=server")), 1, "disruption budget");
    assert_eq!(pods_on_node(&admin), before);

    place(&admin, pod("loose"));
    exits(cli(&server, &format!("drain {NODE} --dry-run")), 1, "(set --force to evict them): default/loose");
    exits(cli(&server, "drain absent --dry-run"), 1, "not found");
    assert_eq!((cordoned(&admin), count(&admin)), (0, 0));
}

#[test]
fn a_scripts_line_for_kubectl_works() {
    let (server, admin) = cluster();
    deploy(&admin, &workload("Deployment", "web"));
    deploy(&admin, &workload("DaemonSet", "agent"));
    exits(cli(&server, &format!("drain {NODE} --ignore-daemonsets=false")), 1, "set --ignore-daemonsets");
    assert_eq!(cordoned(&admin), 0);

    let flags =
        "--ignore-daemonsets --delete-local-data=true --force=false --grace-period -1 --timeout=0s --dry-run=none";
    cli(&server, &format!("drain node {NODE} {flags}")).prints("the node is drained");
    assert!(pods_on_node(&admin).iter().all(|pod| pod.label("app") == Some("agent")));
}

#[test]
fn a_pod_selector_spares_the_other_pods_and_deletion_passes_a_budget() {
    let (server, admin) = cluster();
    deploy(&admin, &workload("Deployment", "web"));
    protect(&admin, "web");
    place(&admin, pod("loose"));
    cli(&server, &format!("drain {NODE} --pod-selector=app=web --disable-eviction")).prints("the node is drained");
    assert_eq!(pods_on_node(&admin).iter().map(Value::name).collect::<Vec<_>>(), ["loose"]);

    let unreadable = operation("Drain", "Node", NODE, value!({"podSelector": "a=b=c"}));
    admin.post(OPERATIONS, &unreadable).refused(422, "spec.podSelector");
}

#[test]
fn the_right_to_evict_is_no_right_to_delete() {
    let (server, admin) = cluster();
    deploy(&admin, &workload("Deployment", "web"));
    server.kubectl("create clusterrole drainer --verb=list,patch,create --resource=nodes,pods,pods/eviction").ok();
    server.kubectl("create clusterrolebinding drainer --clusterrole=drainer --user=bob").ok();
    exits(cli(&server, &format!("drain {NODE} --as=bob --disable-eviction")), 1, "cannot delete");
    assert_eq!(cordoned(&admin), 0);
}

#[test]
fn a_pod_that_is_long_overdue_is_not_waited_for() {
    let (server, admin) = cluster();
    let mut held = pod("held");
    held.set_finalizer("example.com/hold", true);
    place(&admin, held);
    cli(&server, &format!("drain {NODE} --force --grace-period=0 --skip-wait-for-delete-timeout=1")).prints("drained");
    assert!(pods_on_node(&admin)[0].is_deleting());
}

#[test]
fn several_nodes_are_all_cordoned_and_one_failure_does_not_stop_the_rest() {
    let (server, admin) = cluster();
    deploy(&admin, &workload("Deployment", "web"));
    place(&admin, pod("loose"));
    exits(cli(&server, &format!("drain {NODE} simulated-9")), 1, "cannot cordon node/simulated-9");
    assert_eq!(cordoned(&admin), 0);

    server.kubectl("label nodes --all pool=old").ok();
    exits(cli(&server, "drain -l pool=old --chunk-size=1"), 1, &format!("cordoned, but not drained: {NODE}\n"));
    assert_eq!((cordoned(&admin), pods(&admin, "fieldSelector=spec.nodeName=simulated-2").len()), (2, 0));
    cli(&server, &format!("drain {NODE} simulated-2 --force")).ok();
    assert!(pods_on_node(&admin).is_empty());
}
