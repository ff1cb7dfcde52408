//! A hub with two members.

mod members;
mod proxy;

use crate::harness::{CLUSTERS, Endpoint, Server, Value, eventually_some, value};

const MAPS: &str = "/api/v1/namespaces/default/configmaps";

/// `eu` is labelled `env=prod`, and `us` `env=test`.
struct Fleet {
    hub: Server,
    eu: Server,
    us: Server,
}

impl Fleet {
    /// Members without controllers hold only what a test puts there.
    fn start() -> Self {
        Self::start_with(&[], &["--controllers=none"])
    }

    fn start_with(hub: &[&str], members: &[&str]) -> Self {
        let (hub, eu, us) = (Server::start_with(hub), Server::start_with(members), Server::start_with(members));
        hub.join("eu", &eu, value!({"env": "prod"}));
        hub.join("us", &us, value!({"env": "test"}));
        Self { hub, eu, us }
    }
}

/// Waits until a Cluster's `Ready` condition has this reason, and returns its message.
#[track_caller]
fn await_reason(hub: &Server, name: &str, reason: &str) -> String {
    let admin = hub.admin();
    eventually_some(&format!("{name} is {reason}"), || {
        let cluster = admin.get(&format!("{CLUSTERS}/{name}")).ok();
        cluster
            .condition("Ready")
            .filter(|ready| ready["reason"] == reason)
            .map(|ready| ready["message"].str().to_owned())
    })
}

fn map(name: &str, rank: &str) -> Value {
    value!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": {"rank": rank}})
}

/// Lets alice do what `rule` says, through a ClusterRole and a binding that are both called `name`.
fn grant(server: &Endpoint, name: &str, rule: Value) {
    let rbac = "/apis/rbac.authorization.k8s.io/v1";
    server.admin().post(&format!("{rbac}/clusterroles"), &value!({"metadata": {"name": name}, "rules": [rule]})).ok();
    let binding = value!({
        "metadata": {"name": name},
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": name},
        "subjects": [{"kind": "User", "name": "alice"}],
    });
    server.admin().post(&format!("{rbac}/clusterrolebindings"), &binding).ok();
}

fn revoke(server: &Endpoint, name: &str) {
    server.admin().delete(&format!("/apis/rbac.authorization.k8s.io/v1/clusterrolebindings/{name}")).ok();
}

fn rule(group: &str, resource: &str, verbs: &str) -> Value {
    value!({"apiGroups": [group], "resources": [resource], "verbs": verbs.split(',').collect::<Value>()})
}

/// The hub's grant for every verb on these members.
fn passage(clusters: &[&str]) -> Value {
    let mut rule = rule("roadstead.dev", "clusters/proxy", "*");
    rule.set("resourceNames", clusters.to_vec());
    rule
}
