//! Paths, methods, `Accept`, discovery and OpenAPI, on the servers of `sockets.rs`.

use std::collections::BTreeMap;

use super::sockets::Both;
use crate::harness::{Endpoint, Value};

const MAPS: &str = "/api/v1/namespaces/default/configmaps";
const WIDGETS: &str = "/apis/example.com/v1/namespaces/default/widgets";

pub(super) fn compare(both: &mut Both<'_>) {
    methods_and_media_types(both);
    dead_ends(both);
    for group in both.servers[1].admin().get("/apis").ok()["groups"].items() {
        for version in group["versions"].items() {
            storage_versions(both, &format!("/apis/{}", version["groupVersion"].str()));
        }
    }
    storage_versions(both, "/api/v1");
    for document in ["/openapi/v2", "/openapi/v3/api/v1", "/openapi/v3/apis/apps/v1"] {
        let [ours, theirs] = both.servers.map(|server| operations(server, document));
        let is_compared = |name: &&String| !name.contains("roadstead.dev") && !name.contains("openid");
        let differing =
            ours.keys().chain(theirs.keys()).filter(is_compared).filter(|it| ours.get(*it) != theirs.get(*it));
        both.differences
            .extend(differing.map(|it| format!("{document} {it}: {:?}, not {:?}", ours.get(it), theirs.get(it))));
    }
}

fn methods_and_media_types(both: &mut Both<'_>) {
    let discovery = ["/", "/api", "/api/v1", "/apis", "/apis/apps", "/apis/apps/v1", "/apis/example.com/v1"];
    let others = ["/version", "/readyz", "/.well-known/openid-configuration", "/openid/v1/jwks"];
    let resources = [MAPS, WIDGETS, "/api/v1/namespaces/default/pods/web/log"];
    let table = "application/json;as=Table;g=meta.k8s.io;v=v1";
    for path in discovery.into_iter().chain(others).chain(resources) {
        both.compare(("HEAD", path), |server| {
            server.admin().with_header("accept", "*/*").send("HEAD", path, "", "").code
        });
        for accept in ["text/html", "text/plain", "text/html, */*;q=0.8", "application/yaml", "application/json", table]
        {
            both.compare((path, accept), |server| server.admin().with_header("accept", accept).get(path).code);
        }
    }
    for path in ["/openapi/v2", "/openapi/v3/apis/apps/v1"] {
        both.compare(path, |server| server.admin().with_header("accept", "text/html").get(path).code);
    }
}

fn dead_ends(both: &mut Both<'_>) {
    let service = r#"{"metadata": {"name": "bare"}, "spec": {"ports": [{"port": 80}]}}"#;
    for server in both.servers {
        server.admin().send("POST", "/api/v1/namespaces/default/services", "application/json", service).ok();
    }
    both.compare("a watch with a token", |server| server.admin().get(&format!("{MAPS}?watch=1&continue=a")).text());
    for path in [
        "/nothing",
        "//version",
        "/api/v2",
        "/api/v1/nothing",
        "/apis/nothing/v1",
        "/apis/nothing/v1/namespaces/default/things",
        "/apis/apps/v1/nothing",
        "/apis/apps/v2/deployments",
        "/apis/example.com/v1/nothing",
        "/apis/example.com/v2/widgets",
        "/apis/example.com/v1/namespaces/default/widgets/a/status",
        "/api/v1/namespaces//configmaps/a",
        "/api/v1/namespaces/default//configmaps",
        "/api/v1/namespaces/default/configmaps/..",
        "/api/v1/namespaces/default/configmaps/a%25b",
        "/api/v1/namespaces/default/services/bare/proxy/",
    ] {
        for method in ["GET", "DELETE"] {
            both.compare((method, path), |server| {
                let reply = server.admin().send(method, path, "", "");
                (reply.code, reply.body["message"].as_str().map_or_else(|| reply.text(), str::to_owned))
            });
        }
    }
}

fn storage_versions(both: &mut Both<'_>, path: &str) {
    both.compare(path, |server| {
        let list = server.admin().get(path).ok();
        let hash =
            |resource: &Value| (resource["name"].str().to_owned(), resource["storageVersionHash"].str().to_owned());
        list["resources"].items().iter().map(hash).collect::<BTreeMap<_, _>>()
    });
}

/// For each method and path, what a client is generated from: the operation's identifier and action, and for a stream the
/// names of its parameters.
fn operations(server: &Endpoint, path: &str) -> BTreeMap<String, String> {
    let document = server.admin().get(path).ok();
    let name = |parameter: &Value| {
        let shared = parameter["$ref"].str().strip_prefix("#/parameters/").map(|it| &document["parameters"][it]);
        shared.unwrap_or(parameter)["name"].str().to_owned()
    };
    let mut operations = BTreeMap::new();
    for (path, item) in document["paths"].entries().iter() {
        let is_stream = ["/log", "/exec", "/attach", "/portforward", "/proxy"].iter().any(|it| path.contains(it));
        let mut parameters: Vec<_> = item["parameters"].items().iter().filter(|_| is_stream).map(name).collect();
        parameters.sort();
        for (method, operation) in item.entries().iter().filter(|(method, _)| *method != "parameters") {
            let (identifier, action) = (operation["operationId"].str(), operation["x-kubernetes-action"].str());
            operations.insert(format!("{method} {path}"), format!("{identifier} {action} {parameters:?}"));
        }
    }
    operations
}
