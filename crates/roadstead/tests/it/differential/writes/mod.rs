//! Decoding, patches and field ownership beside kube-apiserver: listed requests, and seeded sequences of writes by several
//! managers. Both are in `tests/writes/`. `SEED` and `SEQUENCES` in the environment choose other sequences, and more.

mod menu;
mod outcome;
mod requests;
mod sequences;

use std::fs;

use roadstead_model::yaml;

use crate::harness::{Client, CrdServer, Reference, Reply, Server, Value, eventually};

const CRDS: &str = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";

/// Roadstead and the reference, and what they have disagreed on.
struct Pair {
    clients: [Client; 2],
    compared: usize,
    differences: Vec<String>,
}

fn documents(file: &str) -> Vec<Value> {
    let text = fs::read(format!("{}/tests/writes/{file}", env!("CARGO_MANIFEST_DIR"))).unwrap();
    yaml::parse_all(&text).unwrap().into_iter().map(|document| document.value).collect()
}

/// `verb` is an HTTP method, or one of `json`, `merge`, `strategic` and `apply`.
fn send(client: &Client, verb: &str, path: &str, body: String) -> Reply {
    let (method, content_type) = match verb {
        "json" => ("PATCH", "application/json-patch+json"),
        "merge" => ("PATCH", "application/merge-patch+json"),
        "strategic" => ("PATCH", "application/strategic-merge-patch+json"),
        "apply" => ("PATCH", "application/apply-patch+yaml"),
        method => (method, "application/json"),
    };
    client.send(method, path, content_type, body)
}

impl Pair {
    fn define(&self, crds: &[Value]) {
        for client in &self.clients {
            crds.iter().for_each(|crd| drop(client.post(CRDS, crd).ok()));
            for spec in crds.iter().map(|crd| &crd["spec"]) {
                let version = spec["versions"][0]["name"].str();
                let path = format!("/apis/{}/{version}/{}", spec["group"].str(), spec.at("names.plural").str());
                eventually("the definition is served", || client.get(&path).code == 200);
            }
        }
    }
}

#[test]
fn writes_get_the_objects_owners_and_messages_of_the_reference() {
    let server = Server::like_reference(&["--disable-admission-plugins=ServiceAccount", "--controllers=none"]);
    let reference = Reference::start();
    let requests = documents("requests.yaml").iter().flat_map(Value::items).cloned().collect::<Vec<_>>();
    compare([server.admin(), reference.admin()], &requests, &documents("subjects.yaml"));
}

#[test]
#[ignore = "needs the program that CRD_SERVER names"]
fn writes_get_the_objects_owners_and_messages_of_the_crd_server() {
    let server = Server::at("1.37", &["--controllers=none"]);
    let reference = CrdServer::start(&server);
    let mut requests = documents("requests.yaml").iter().flat_map(Value::items).cloned().collect::<Vec<_>>();
    requests.retain(requests::is_custom);
    let mut subjects = documents("subjects.yaml");
    subjects.retain(|subject| subject["versions"][0].str().starts_with("example.com"));
    compare([server.admin(), reference.admin()], &requests, &subjects);
}

fn compare(clients: [Client; 2], requests: &[Value], subjects: &[Value]) {
    let mut pair = Pair { clients, compared: 0, differences: Vec::new() };
    pair.define(&documents("crds.yaml"));
    for request in requests {
        pair.try_request(request);
    }
    pair.try_sequences(subjects);

    let Pair { compared, differences, .. } = pair;
    println!("{compared} answers compared");
    assert!(differences.is_empty(), "{} of {compared} answers differ:\n{}", differences.len(), differences.join("\n"));
}
