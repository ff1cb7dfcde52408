//! Virtual clusters. `cargo xtask inside` also runs the tests of other modules in one.

mod commands;
mod durability;
mod forks;
mod import_failures;
mod imports;
mod isolation;
mod members;
mod refusals;
mod sleep;

use crate::harness::{Client, Endpoint, VIRTUAL_CLUSTERS, Value, eventually, value};

const MAPS: &str = "/api/v1/namespaces/default/configmaps";

fn config_map(name: &str) -> Value {
    value!({"metadata": {"name": name}, "data": {"key": "value"}})
}

/// The `spec` of a fork.
fn fork_of(origin: &str, is_ephemeral: bool) -> Value {
    value!({"from": {"virtualCluster": origin}, "ephemeral": is_ephemeral})
}

/// The names of the config maps that a test has made.
#[track_caller]
fn maps(cluster: &Endpoint) -> Vec<String> {
    let list = cluster.admin().get(MAPS).ok();
    list["items"].items().iter().map(|map| map.name().to_owned()).filter(|name| name != "kube-root-ca.crt").collect()
}

#[track_caller]
fn reset(host: &Client, name: &str) {
    host.post(&format!("{VIRTUAL_CLUSTERS}/{name}/reset"), &crate::harness::virtual_cluster(name, Value::Null)).ok();
}

/// Lets a user make virtual clusters in the namespace `default`, and enter those of these names.
fn make_tenant(host: &Endpoint, user: &str, names: &[&str]) {
    let rules = value!([
        {"apiGroups": ["roadstead.dev"], "resources": ["virtualclusters"], "verbs": ["create", "get"]},
        {"apiGroups": ["roadstead.dev"], "resources": ["virtualclusters/proxy"], "verbs": ["get"], "resourceNames": Value::from_iter(names.iter().copied())},
    ]);
    let roles = "/apis/rbac.authorization.k8s.io/v1/namespaces/default/roles";
    host.admin().post(roles, &value!({"metadata": {"name": user}, "rules": rules})).ok();
    host.kubectl(&format!("create rolebinding {user} --role={user} --user={user}")).ok();
}

/// The value of one series of a server's metrics.
#[track_caller]
fn metric(server: &Endpoint, name: &str) -> f64 {
    let page = server.admin().get("/metrics").text();
    page.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(' ')).unwrap().parse().unwrap()
}

/// Waits until no virtual cluster is awake.
#[track_caller]
fn until_asleep(host: &Endpoint) {
    eventually("all virtual clusters sleep", || metric(host, "roadstead_virtual_clusters_awake") == 0.0);
}
