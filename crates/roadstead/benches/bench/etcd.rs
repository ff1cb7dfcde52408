//! Roadstead and kube-apiserver on the same etcd, one after the other.

use crate::harness::{Endpoint, Reference, value};
use crate::load::wrk_rate;

const PODS: &str = "/api/v1/namespaces/default/pods";
const CONNECTIONS: usize = 64;

/// Pod creates a second, and linearizable gets of a pod a second.
pub fn compare() {
    let reference = Reference::start();
    let theirs = measure(&reference);
    let etcd = reference.into_etcd();
    let ours = measure(&etcd.replica(0, &["--controllers=none", "--disable-admission-plugins=ServiceAccount"]));
    for (what, ours, theirs) in [("pod creates", ours[0], theirs[0]), ("linearizable gets", ours[1], theirs[1])] {
        println!("{what}: {ours:.0}/s, and {theirs:.0}/s with kube-apiserver ({:.1} times)", ours / theirs);
    }
}

fn measure(server: &Endpoint) -> [f64; 2] {
    let container = |name: &str| {
        value!({
            "name": name,
            "image": format!("registry.example/{name}:1.0"),
            "ports": [{"containerPort": 8080}],
            "env": [{"name": "MODE", "value": "production"}],
            "resources": {"requests": {"cpu": "100m", "memory": "128Mi"}},
        })
    };
    let pod = value!({
        "metadata": {"generateName": "web-", "labels": {"app": "web"}},
        "spec": {"containers": [container("web"), container("sidecar")]},
    });
    let read = format!("{PODS}/{}", server.admin().post(PODS, &pod).ok().name());
    let create = format!("wrk.method = 'POST'\nwrk.headers['Content-Type'] = 'application/json'\nwrk.body = [[{pod}]]");
    let gets = rate(server, &read, "");
    [rate(server, PODS, &create), gets]
}

/// The requests a second that wrk gets through with this script.
fn rate(server: &Endpoint, path: &str, script: &str) -> f64 {
    wrk_rate(&(server.url() + path), CONNECTIONS, 10, &["-s", &server.dir.write("load.lua", script)])
}
