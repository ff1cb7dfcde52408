//! A virtual cluster that nobody uses sleeps, and its clients cannot tell.

use super::*;
use crate::harness::Server;

/// A Job that has finished, and that its controller deletes this many seconds later.
fn expiring_job(seconds: i64) -> Value {
    let pod = value!({"restartPolicy": "Never", "containers": [{"name": "main", "image": "job"}]});
    value!({"metadata": {"name": "job"}, "spec": {"ttlSecondsAfterFinished": seconds, "template": {"spec": pod}}})
}

#[test]
fn a_sleep_loses_no_history_restores_nothing_and_ends_when_work_is_due() {
    let mut host = Server::start();
    let clusters = [("durable", false), ("ephemeral", true)].map(|(name, is_ephemeral)| {
        host.create_virtual(name, value!({"simulatedNodes": 1, "ephemeral": is_ephemeral}))
    });
    let (idle, objects) = (host.create_virtual("idle", value!({})), |host: &Server, name: &str| {
        host.admin().get(&format!("{VIRTUAL_CLUSTERS}/{name}")).ok().at("status.objects").int()
    });
    let made_with = objects(&host, "idle");
    let listed_at = idle.admin().get(MAPS).ok().resource_version().to_owned();
    idle.admin().post(MAPS, &config_map("written")).ok();
    idle.kubectl("delete clusterrole system:heapster").ok();
    idle.admin().post(MAPS, &config_map("second")).ok();

    for cluster in &clusters {
        cluster.admin().post("/apis/batch/v1/namespaces/default/jobs", &expiring_job(35)).ok();
        cluster.kubectl("wait --for=condition=Complete job/job").ok();
    }
    until_asleep(&host);
    assert_eq!(objects(&host, "idle"), made_with + 1);
    assert_eq!(
        idle.admin().watch(&format!("{MAPS}?watch=true&resourceVersion={listed_at}")).event()["object"].name(),
        "written"
    );
    idle.kubectl("get clusterrole system:heapster").fails("not found");

    // The status shows the Job and its pod go, with no request to wake the cluster.
    let with_job = [objects(&host, "durable"), objects(&host, "ephemeral")];
    eventually("the ephemeral cluster has woken by itself", || objects(&host, "ephemeral") <= with_job[1] - 2);
    eventually("the durable cluster has woken by itself", || objects(&host, "durable") <= with_job[0] - 2);

    // Work that a crash has cut short goes on without a request too.
    let before = objects(&host, "durable");
    clusters[0].kubectl("create deployment web --image=web --replicas=200").ok();
    host.restart();
    eventually("the rollout has gone on", || objects(&host, "durable") >= before + 202);
}

#[test]
fn a_cluster_expires_only_once_it_is_unused() {
    let host = Server::start_with(&["--controllers=none"]);
    let exists = |name: &str| host.admin().get(&format!("{VIRTUAL_CLUSTERS}/{name}")).code == 200;
    for is_ephemeral in [false, true] {
        let spec = value!({"ttlSecondsAfterLastUse": 3, "ephemeral": is_ephemeral});
        let watch = host.create_virtual("watched", spec.clone()).admin().watch(&format!("{MAPS}?watch=true"));
        host.create_virtual("unused", spec);
        eventually("the unused one has expired", || !exists("unused"));
        assert!(exists("watched"));
        drop(watch);
        eventually("the other has expired", || !exists("watched"));
    }
}

#[test]
fn a_new_time_to_live_counts_from_when_it_is_given() {
    let host = Server::start_with(&["--controllers=none"]);
    let path = |name: &str| format!("{VIRTUAL_CLUSTERS}/{name}");
    host.create_virtual("old", value!({}));
    host.create_virtual("clock", value!({"ttlSecondsAfterLastUse": 5}));
    eventually("that time has passed", || host.admin().get(&path("clock")).code == 404);

    let given = host.admin().patch("merge", &path("old"), &value!({"spec": {"ttlSecondsAfterLastUse": 4}})).ok();
    let since = given.at("status.lastUsedTime").time().unwrap();
    eventually("it has expired too", || host.admin().get(&path("old")).code == 404);
    assert!(since.duration_until(roadstead_model::time::Timestamp::now()).as_secs() >= 4);
}

#[test]
fn a_change_of_nodes_or_controllers_takes_effect_at_once() {
    let host = Server::start();
    let cluster = host.create_virtual("team", value!({"controllers": "none"}));
    cluster.kubectl("create deployment web --image=web").ok();
    let spec = value!({"spec": {"controllers": "*", "simulatedNodes": 2}});
    host.admin().patch("merge", &format!("{VIRTUAL_CLUSTERS}/team"), &spec).ok();
    cluster.kubectl("rollout status deployment/web").ok();
    cluster.kubectl("wait --for=create node/simulated-1 node/simulated-2").ok();
}
