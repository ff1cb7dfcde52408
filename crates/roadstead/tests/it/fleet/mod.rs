//! A hub with two members.

mod agent;
mod bodies;
mod bulk;
mod failures;
mod grants;
mod identity;
mod k9s;
mod lagging;
mod last_seen;
mod members;
mod profiles;
mod proxy;
mod reading;
mod replaced;
mod replicas;
mod resumed;
mod skew;
mod versions;
mod waits;
mod wrong_cluster;

use crate::harness::{CLUSTERS, Endpoint, Outcome, Server, Value, Watch, eventually_some, value};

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

    /// With the ConfigMaps `a@eu`, `same@eu`, `same@us` and `z@us`, whose ranks are 3, 2, 1 and 4.
    fn with_maps() -> Self {
        let fleet = Self::start();
        for (member, name, rank) in
            [(&fleet.eu, "a", "3"), (&fleet.eu, "same", "2"), (&fleet.us, "same", "1"), (&fleet.us, "z", "4")]
        {
            member.admin().post(MAPS, &map(name, rank)).ok();
        }
        fleet
    }

    /// Runs kubectl on `/fleet`.
    #[track_caller]
    fn kubectl(&self, line: &str) -> Outcome {
        self.hub.kubectl(&format!("--server {}/fleet {line}", self.hub.url()))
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

/// The names in a list, separated by spaces.
fn names(list: &Value) -> String {
    list["items"].items().iter().map(Value::name).collect::<Vec<_>>().join(" ")
}

/// The types and names of a watch's next events.
#[track_caller]
fn brief(watch: &mut Watch, count: usize) -> String {
    let events = watch.take(count).map(|event| format!("{} {}", event["type"].str(), event["object"].name()));
    events.collect::<Vec<_>>().join(", ")
}

/// The `resourceVersion` of an object or a list, as current clients compare it.
#[track_caller]
fn version(of: &Value) -> i64 {
    of.resource_version().parse().unwrap()
}

/// The code of the error with which a watch ends next.
#[track_caller]
fn end(watch: &mut Watch) -> i64 {
    let event = watch.event();
    assert_eq!((event["type"].str(), watch.next()), ("ERROR", None), "{event}");
    event.at("object.code").int()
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
