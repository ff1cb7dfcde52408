//! Virtual clusters as members of the fleet.

use super::*;
use crate::harness::{CLUSTERS, Server};

fn member(name: &str) -> Value {
    let spec = value!({"virtualCluster": {"namespace": "default", "name": name}});
    value!({"apiVersion": "roadstead.dev/v1", "kind": "Cluster", "metadata": {"name": name}, "spec": spec})
}

#[test]
fn forks_of_one_base_are_distinct_members_that_a_policy_furnishes() {
    let mut host = Server::start();
    host.create_virtual("base", value!({}));
    let tenants = ["blue", "green"].map(|name| {
        let tenant = host.create_virtual(name, fork_of("base", false));
        host.admin().post(CLUSTERS, &member(name)).ok();
        tenant
    });
    host.admin().post(MAPS, &config_map("settings")).ok();
    let spec = value!({"resources": [{"apiVersion": "v1", "kind": "ConfigMap", "name": "settings"}]});
    let policy =
        value!({"apiVersion": "roadstead.dev/v1", "kind": "Propagation", "metadata": {"name": "all"}, "spec": spec});
    host.admin().post("/apis/roadstead.dev/v1/namespaces/default/propagations", &policy).ok();
    eventually("both have the copy", || tenants.iter().all(|tenant| maps(tenant) == ["settings"]));

    reset(&host.admin(), "blue");
    host.restart();
    eventually("the copy is back", || maps(&tenants[0]) == ["settings"]);
    eventually("/fleet shows both", || {
        let list = host.admin().get(&format!("/fleet{MAPS}")).text();
        list.contains("settings@blue") && list.contains("settings@green")
    });

    host.admin().delete(&format!("{VIRTUAL_CLUSTERS}/green")).ok();
    let successor = host.create_virtual("green", value!({}));
    host.kubectl(r#"wait cluster/green --for=jsonpath={.status.conditions[0].reason}=WrongCluster"#).ok();
    assert!(maps(&successor).is_empty());
}

#[test]
fn only_its_administrator_can_make_a_virtual_cluster_a_member() {
    let host = Server::start();
    let cluster = host.create_virtual("team", value!({}));
    host.kubectl("create clusterrole joiner --verb=create --resource=clusters.roadstead.dev").ok();
    host.kubectl("create clusterrolebinding joiner --clusterrole=joiner --user=alice").ok();
    let join = || host.alice().post(CLUSTERS, &member("team"));

    join().refused(403, "virtualclusters/proxy");
    make_tenant(&host, "alice", &["team"]);
    cluster.kubectl("create clusterrolebinding alice --clusterrole=admin --user=alice").ok();
    join().refused(403, "every right in its virtual cluster");
    cluster.kubectl("create clusterrolebinding owner --clusterrole=cluster-admin --user=alice").ok();
    join().ok();
    host.admin().post(CLUSTERS, &member("typo")).refused(422, "spec.virtualCluster.name");
}
