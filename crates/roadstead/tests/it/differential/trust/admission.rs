//! The refusals of authentication, authorization and the admission plugins, word for word.

use super::{Pair, cases, gist};
use crate::harness::{Endpoint, Reply, Value, value};

pub fn compare(pair: &mut Pair<'_>) {
    let cases = cases("admission");
    for step in cases["given"].items() {
        pair.give(|server| send(server, step, "a", ""));
    }
    for step in cases["asked"].items() {
        pair.compare(&step.to_string(), |server| gist(&send(server, step, "b", "?dryRun=All")));
    }
}

fn send(server: &Endpoint, step: &Value, pod_name: &str, query: &str) -> Reply {
    let mut client = match step["user"].as_str().unwrap_or("admin") {
        "anonymous" => server.anonymous(),
        user => server.anonymous().with_token(&format!("{user}-token")),
    };
    // kube-apiserver closes an HTTP/2 connection after each request that it has not authenticated.
    client = client.with_http1();
    for (name, text) in step["headers"].entries().iter() {
        client = client.with_header(name, text.str());
    }

    let mut body = step["body"].clone();
    if step.has("pod") {
        body = value!({"metadata": {"name": pod_name, "annotations": &step["annotations"]}, "spec": &step["pod"]});
        body.set_default("spec.containers", value!([{"name": "c", "image": "i"}]));
    }

    let path = [step["path"].str(), query].concat();
    match step["method"].str() {
        "GET" => client.get(&path),
        "DELETE" => client.delete(&path),
        "PATCH" => client.patch("merge", &path, &body),
        _ => client.post(&path, &body),
    }
}
