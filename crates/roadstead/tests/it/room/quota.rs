//! `--storage-quota`.

use super::*;
use crate::harness::{Etcd, Server, eventually, eventually_some, run};

const REFUSAL: &str = "exceeded storage quota";

fn check_a_full_namespace(server: &Server) {
    let admin = server.admin();
    fill(&admin, MAPS, 200_000).refused(507, r#"namespace "default" holds"#);
    fill(&admin, MAPS, 10_000).refused(507, REFUSAL);
    fill(&admin, MAPS, 1).refused(507, "--storage-quota");
    admin.put(&format!("{MAPS}/200000-0"), &map("200000-0", 210_000)).refused(507, REFUSAL);
    admin.get(MAPS).ok();
    check_leases_go_on(&admin, "first");

    admin.post("/api/v1/namespaces", &value!({"metadata": {"name": "other"}})).ok();
    admin.post("/api/v1/namespaces/other/configmaps", &map("fits", 100_000)).ok();
    admin.delete("/api/v1/namespaces/other").ok();
    eventually("the namespace is gone", || admin.get("/api/v1/namespaces/other").code == 404);

    admin.put(&format!("{MAPS}/200000-0"), &map("200000-0", 100_000)).ok();
    delete_in_foreground(&admin, "200000-1");
    admin.post(MAPS, &map("again", 200_000)).ok();
}

#[test]
fn a_full_namespace_keeps_its_leases_and_can_be_emptied_while_others_write() {
    check_a_full_namespace(&Server::start_with(&["--storage-quota=3Mi"]));
}

#[test]
fn the_quota_holds_on_etcd() {
    let etcd = Etcd::start(1);
    check_a_full_namespace(&etcd.replica(0, &["--storage-quota=3Mi"]));
}

#[test]
fn a_server_starts_on_a_store_that_is_larger_than_its_quota() {
    let mut server = Server::start_with(&["--storage-quota=4Mi"]);
    fill(&server.admin(), MAPS, 500_000).refused(507, REFUSAL);
    server.restart_with(&["--storage-quota=1Mi"]);
    let admin = server.admin();
    admin.get("/readyz").ok();
    admin.post(MAPS, &map("more", 1)).refused(507, "of 1.0 MiB");
    check_leases_go_on(&admin, "first");
    admin.delete(MAPS).ok();
    admin.post(MAPS, &map("more", 1)).ok();
}

#[test]
fn a_runaway_deployment_says_why_it_stops_and_goes_on_when_there_is_room() {
    const DEPLOYMENT: &str = "/apis/apps/v1/namespaces/default/deployments/web";
    let server = Server::start_with(&["--in-memory", "--storage-quota=1500Ki", "--simulated-nodes=1"]);
    let admin = server.admin();
    admin.post(MAPS, &map("ballast", 600_000)).ok();
    server.kubectl("create deployment web --image=web --replicas=1000000").ok();
    let failure = eventually_some("it says why", || admin.get(DEPLOYMENT).ok().condition("ReplicaFailure").cloned());
    assert!(failure["message"].str().contains(REFUSAL), "{failure}");
    let warnings = "/api/v1/namespaces/default/events?fieldSelector=reason=FailedCreate";
    eventually("an Event says why", || admin.get(warnings).text().contains(REFUSAL));

    admin.post("/api/v1/namespaces/kube-public/configmaps", &map("fits", 30_000)).ok();

    let pods = || admin.get("/api/v1/namespaces/default/pods").ok()["items"].items().len();
    let before = pods();
    admin.delete(&format!("{MAPS}/ballast")).ok();
    eventually("more pods are made", || pods() > before);

    server.kubectl("scale deployment web --replicas=1").ok();
    eventually("it has recovered", || pods() == 1 && admin.get(DEPLOYMENT).ok().condition("ReplicaFailure").is_none());
}

#[test]
fn a_quota_that_no_cluster_fits_is_refused() {
    for size in ["512", "512m"] {
        let server = Server::stopped();
        run(&mut server.serve(&["--storage-quota", size])).fails("give at least 1Mi");
    }
}

#[test]
fn a_users_operations_leave_room_for_the_administrator() {
    let server = Server::start_with(&["--storage-quota=4Mi"]);
    server.kubectl("create rolebinding reader --clusterrole=view --user=alice").ok();
    server.kubectl("create configmap a").ok();
    let (alice, operations) = (server.alice(), "/apis/roadstead.dev/v1/operations");
    let target = value!({"apiVersion": "v1", "kind": "ConfigMap", "namespace": "default", "name": "a"});
    let settle = |bytes: usize| {
        let metadata = value!({"generateName": "a-", "annotations": map("", bytes).take("data")});
        value!({"metadata": metadata, "spec": {"action": "Settle", "target": &target}})
    };
    let refusal = std::iter::repeat_with(|| alice.post(operations, &settle(200_000))).find(|reply| reply.code != 201);
    refusal.unwrap().refused(429, "the operations of all users");
    server.admin().post(operations, &settle(200_000)).ok();
    server.kubectl("create namespace other").ok();
}
