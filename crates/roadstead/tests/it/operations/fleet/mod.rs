//! Operations and waits that a hub runs in its members.

mod commands;
mod copies;
mod kubernetes;
mod many;
mod resuming;
mod rights;

use super::*;
use crate::harness::CLUSTERS;

/// A hub whose members `a`, `b` and so on each run the Deployment `web`. All but `c` are labelled `env=prod`.
struct Hub {
    server: Server,
    admin: Client,
    members: Vec<Server>,
}

impl Hub {
    fn with(members: usize) -> Self {
        Self::around(Server::start(), members)
    }

    fn around(server: Server, count: usize) -> Self {
        let join = |name: &&str| {
            let (member, admin) = cluster();
            deploy(&admin, &workload("Deployment", "web"));
            server.join(name, &member, value!({"env": if *name == "c" { "test" } else { "prod" }}));
            member
        };
        let members = ["a", "b", "c"][..count].iter().map(join).collect();
        Self { admin: server.admin(), server, members }
    }

    /// How often the spec of each member's `web` has been written.
    fn generations(&self) -> Vec<i64> {
        self.members.iter().map(|member| member.admin().get(WEB).ok().generation()).collect()
    }

    fn pause(&self, cluster: &str, is_paused: bool) {
        self.admin.patch("merge", &format!("{CLUSTERS}/{cluster}"), &value!({"spec": {"paused": is_paused}})).ok();
    }
}

fn in_cluster(cluster: &str, action: &str, kind: &str, name: &str, options: Value) -> Value {
    let mut operation = operation(action, kind, name, options);
    operation.set("spec.target.cluster", cluster);
    operation
}

/// An Operation on `web` in every member.
fn everywhere(action: &str, mut options: Value) -> Value {
    options.set_default("clusterSelector", Value::object());
    operation(action, "Deployment", "web", options)
}

#[track_caller]
fn submit(client: &Client, operation: &Value) -> String {
    format!("{OPERATIONS}/{}", client.post(OPERATIONS, operation).ok().name())
}

/// Each cluster's phase, as `a=Running b=Pending`.
fn phases(status: &Value) -> String {
    let entries = status["clusters"].items().iter();
    entries.map(|entry| format!("{}={}", entry["name"].str(), entry["phase"].str())).collect::<Vec<_>>().join(" ")
}

#[track_caller]
fn reaches(client: &Client, path: &str, expected: &str) -> Value {
    eventually_some(expected, || Some(client.get(path).ok().take("status")).filter(|it| phases(it) == expected))
}

/// Keeps a member's rollouts from ending, or lets them end.
fn hold_rollouts(member: &Server, is_held: bool) {
    let seconds = if is_held { 500 } else { 0 };
    member.admin().patch("merge", WEB, &value!({"spec": {"minReadySeconds": seconds}})).ok();
}
