//! Quotas and limit ranges.

use std::thread;

use crate::harness::{Client, Server, Value, eventually, value};

const CORE: &str = "/api/v1/namespaces/default";

fn start() -> Server {
    Server::start_with(&["--disable-admission-plugins=ServiceAccount"])
}

fn at(path: &str) -> String {
    format!("{CORE}/{path}")
}

fn used(client: &Client, quota: &str) -> Value {
    client.get(&at(&format!("resourcequotas/{quota}"))).ok().take("status.used")
}

/// Creates a quota, and waits until it is in force.
fn limit(client: &Client, name: &str, spec: Value) {
    client.post(&at("resourcequotas"), &value!({"metadata": {"name": name}, "spec": spec})).ok();
    eventually("the quota has a status", || used(client, name).is_set());
}

fn pod(name: &str, resources: Value) -> Value {
    value!({"metadata": {"name": name}, "spec": {"containers": [{"name": "a", "image": "a", "resources": resources}]}})
}

#[test]
fn racing_creates_fill_a_quota_exactly() {
    let server = start();
    let admin = &server.admin();
    limit(admin, "count", value!({"hard": {"pods": "50"}}));
    limit(admin, "cpu", value!({"hard": {"cpu": "2"}}));
    let create = |index| admin.post(&at("pods"), &pod(&format!("p{index}"), value!({"requests": {"cpu": "100m"}})));
    let replies: Vec<_> = thread::scope(|scope| {
        let racers: Vec<_> = (0..64).map(|index| scope.spawn(move || create(index))).collect();
        racers.into_iter().map(|racer| racer.join().unwrap()).collect()
    });
    let (won, lost): (Vec<_>, Vec<_>) = replies.into_iter().partition(|reply| reply.code == 201);
    for reply in lost {
        reply.refused(403, "exceeded quota: cpu, requested: cpu=100m, used: cpu=2, limited: cpu=2");
    }
    assert_eq!((won.len(), used(admin, "count")), (20, value!({"pods": "20"})));

    admin.delete(&at(&format!("pods/{}", won[0].body.name()))).ok();
    eventually("the pod's share is free again", || create(99).code == 201);
}

#[test]
fn only_a_write_that_is_stored_is_charged() {
    let server = Server::start_with(&["--controllers=none"]);
    let admin = &server.admin();
    let status = value!({"hard": {"count/secrets": "2"}, "used": {"count/secrets": "0"}});
    admin.post(&at("resourcequotas"), &value!({"metadata": {"name": "q"}})).ok();
    admin.patch("merge", &at("resourcequotas/q/status"), &value!({"status": status})).ok();
    let secret = value!({"metadata": {"name": "a"}});
    admin.post(&at("secrets?dryRun=All"), &secret).ok();
    admin.post(&at("secrets"), &secret).ok();
    admin.post(&at("secrets"), &secret).refused(409, "already exists");
    assert_eq!(used(admin, "q"), value!({"count/secrets": "1"}));
}

#[test]
fn updates_pay_for_their_growth() {
    let server = start();
    let admin = &server.admin();
    limit(admin, "q", value!({"hard": {"cpu": "1", "services.nodeports": "0"}}));
    admin.post(&at("pods"), &pod("a", value!({}))).refused(403, "must specify cpu for: a");
    let sized = |cpu: &str| pod("a", value!({"requests": {"cpu": cpu}}));
    admin.post(&at("pods"), &sized("600m")).ok();
    admin.patch("strategic-merge", &at("pods/a/resize"), &sized("1")).ok();
    admin.patch("strategic-merge", &at("pods/a/resize"), &sized("1100m")).refused(403, "requested: cpu=100m");

    admin.post(&at("services"), &value!({"metadata": {"name": "a"}, "spec": {"ports": [{"port": 80}]}})).ok();
    admin.patch("merge", &at("services/a"), &value!({"spec": {"type": "NodePort"}})).refused(403, "services.nodeports");
}

#[test]
fn the_defaults_of_a_limit_range_satisfy_a_quota() {
    let server = start();
    let admin = &server.admin();
    let limits = value!([{"type": "Container", "default": {"cpu": "200m"}, "max": {"cpu": "1"}}]);
    admin.post(&at("limitranges"), &value!({"metadata": {"name": "l"}, "spec": {"limits": limits}})).ok();
    limit(admin, "q", value!({"hard": {"limits.cpu": "5"}}));
    admin.post(&at("pods"), &pod("a", value!({}))).ok();
    assert_eq!(used(admin, "q"), value!({"limits.cpu": "200m"}));
    admin
        .post(&at("pods"), &pod("b", value!({"limits": {"cpu": "2"}})))
        .refused(403, "maximum cpu usage per Container");
}

#[test]
fn the_defaults_of_containers_reach_the_resources_of_the_whole_pod() {
    let server = start();
    let limits = value!([{"type": "Container", "defaultRequest": {"memory": "1Mi"}}]);
    server.admin().post(&at("limitranges"), &value!({"metadata": {"name": "l"}, "spec": {"limits": limits}})).ok();
    let mut pod = pod("a", value!({}));
    pod.set("spec.resources.limits.cpu", "1");
    assert_eq!(*server.admin().post(&at("pods"), &pod).ok().at("spec.resources.requests.memory"), "1Mi");
}
