//! The history of objects, the Operation Undo, and their commands.

mod commands;
mod namespaces;
mod recording;
mod rights;
mod undo;

use crate::harness::{Client, Server, Value, eventually, value};

const OPERATIONS: &str = "/apis/roadstead.dev/v1/operations";
const NAMESPACES: &str = "/api/v1/namespaces";
const SHOP: &str = "/api/v1/namespaces/shop";
const MAPS: &str = "/api/v1/namespaces/shop/configmaps";
const MAP: &str = "/api/v1/namespaces/shop/configmaps/a";
const SECRETS: &str = "/api/v1/namespaces/shop/secrets";
const SERVICES: &str = "/api/v1/namespaces/shop/services";
const PODS: &str = "/api/v1/namespaces/shop/pods";

/// A server with the namespace `shop`.
fn shop(flags: &[&str]) -> (Server, Client) {
    let server = Server::start_with(flags);
    let admin = server.admin();
    admin.post(NAMESPACES, &named("shop")).ok();
    (server, admin)
}

fn named(name: &str) -> Value {
    value!({"metadata": {"name": name}})
}

/// Gives the ConfigMap `a` each of these values in turn, and returns the versions that it had.
#[track_caller]
fn write_map(client: &Client, values: &[&str]) -> Vec<String> {
    let apply = |text: &&str| {
        let map = value!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}, "data": {"k": *text}});
        client.patch("apply", &format!("{MAP}?fieldManager=test"), &map).ok().resource_version().to_owned()
    };
    values.iter().map(apply).collect()
}

#[track_caller]
fn map_value(client: &Client) -> String {
    client.get(MAP).ok().at("data.k").str().to_owned()
}

#[track_caller]
fn history(client: &Client, path: &str) -> Vec<Value> {
    client.get(&format!("{path}?history=true")).ok()["items"].items().to_vec()
}

/// One field of each change.
fn column<'a>(changes: &'a [Value], path: &str) -> Vec<&'a str> {
    changes.iter().map(|change| change.at(path).str()).collect()
}

#[track_caller]
fn delete_and_wait(client: &Client, path: &str) {
    client.delete(path).ok();
    client.get(&format!("{path}?waitFor=deleted&timeoutSeconds=50")).ok();
}

/// An Undo of an object of the core group, in `shop` unless it is a Namespace.
fn undo_of(kind: &str, name: &str) -> Value {
    let mut target = value!({"apiVersion": "v1", "kind": kind, "name": name});
    target.set("namespace", (kind != "Namespace").then_some("shop"));
    value!({"spec": {"action": "Undo", "target": target}})
}

#[track_caller]
fn start(client: &Client, operation: &Value) -> String {
    format!("{OPERATIONS}/{}", client.post(OPERATIONS, operation).ok().name())
}

/// Waits for an Operation's end, expects this reason, and returns its status.
#[track_caller]
fn ends(client: &Client, path: &str, reason: &str) -> Value {
    let _ = client.get(&format!("{path}?waitFor=ready&timeoutSeconds=30"));
    let status = client.get(path).ok().take("status");
    assert_eq!(status["reason"], reason, "{status}");
    status
}

#[track_caller]
fn undo(client: &Client, kind: &str, name: &str, reason: &str) -> Value {
    ends(client, &start(client, &undo_of(kind, name)), reason)
}
