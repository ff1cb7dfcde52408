//! What the server tells its operator: metrics, alerts and the log.

mod alerts;
mod failures;
mod metrics;

use crate::harness::{Endpoint, Server, Value, eventually, value};

const MAPS: &str = "/api/v1/namespaces/default/configmaps";

/// The text of `/metrics`.
struct Page(String);

impl Page {
    fn of(server: &Endpoint) -> Self {
        let reply = server.admin().with_header("accept", "*/*").get("/metrics");
        assert_eq!(reply.code, 200);
        Self(reply.text())
    }

    /// The samples with this name whose line has each of these parts.
    fn samples<'a>(&'a self, name: &'a str, parts: &'a [&str]) -> impl Iterator<Item = &'a str> {
        let is_wanted = move |line: &&str| parts.iter().all(|part| line.contains(part));
        self.0.lines().filter(move |line| line.split(['{', ' ']).next() == Some(name)).filter(is_wanted)
    }

    fn sum(&self, name: &str, parts: &[&str]) -> f64 {
        self.samples(name, parts).map(|line| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap()).sum()
    }
}

/// Has the webhook at this URL validate new ConfigMaps that have a label with its name. It is not trusted, so each call fails.
fn add_webhook(server: &Endpoint, name: &str, url: &str, failure_policy: &str) {
    let webhook = value!({
        "name": format!("{name}.example.com"),
        "clientConfig": {"url": url},
        "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["configmaps"]}],
        "objectSelector": {"matchExpressions": [{"key": name, "operator": "Exists"}]},
        "failurePolicy": failure_policy,
        "sideEffects": "None",
        "admissionReviewVersions": ["v1"],
    });
    let configuration = value!({"metadata": {"name": name}, "webhooks": [webhook]});
    server.admin().post("/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations", &configuration).ok();
}

fn map_for(webhook: &str) -> Value {
    value!({"metadata": {"generateName": "a-", "labels": {webhook: ""}}})
}

/// Makes something happen for each family that has no series at first.
fn exercise(server: &Endpoint) {
    let (admin, mock) = (server.admin(), crate::harness::Mock::start(|_| (500, Value::object())));
    add_webhook(server, "open", &mock.url, "Ignore");
    add_webhook(server, "closed", &mock.url, "Fail");
    eventually("the webhooks are called", || admin.post(MAPS, &map_for("closed")).code == 500);
    admin.post(MAPS, &map_for("open")).ok();

    let service = value!({"namespace": "default", "name": "missing"});
    let spec = value!({
        "group": "example.com", "version": "v1", "service": service, "groupPriorityMinimum": 1, "versionPriority": 1,
    });
    let api_services = "/apis/apiregistration.k8s.io/v1/apiservices";
    admin.post(api_services, &value!({"metadata": {"name": "v1.example.com"}, "spec": spec})).ok();
    eventually("the APIService is down", || Page::of(server).sum("aggregator_unavailable_apiservice", &[]) > 0.0);

    admin.get(&format!("{MAPS}?resourceVersion=999999999&timeout=10ms")).refused(504, "");
}

/// A server on which every family has a series.
fn busy_server() -> Server {
    let server = Server::start();
    exercise(&server);
    server.back_up(&server.dir.file("backup"), &[]).ok();
    let target = value!({"apiVersion": "v1", "kind": "Namespace", "name": "default"});
    let operation = value!({"metadata": {"name": "a"}, "spec": {"action": "Settle", "target": target}});
    server.admin().post("/apis/roadstead.dev/v1/operations", &operation).ok();
    server.admin().get("/apis/roadstead.dev/v1/operations/a?waitFor=ready").ok();
    server
}
