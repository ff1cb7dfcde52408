//! Custom resources: their CRDs' life, their objects, and their versions.

mod conversion;
mod crds;
mod migration;
mod objects;
mod versions;

use roadstead_model::yaml;

use crate::harness::{Client, Server, Value, crd_in, value};

const CRDS: &str = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";
const CRD: &str = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/widgets.example.com";
const WIDGETS: &str = "/apis/example.com/v1/namespaces/default/widgets";
const WIDGET: &str = "/apis/example.com/v1/namespaces/default/widgets/a";

fn read(text: &str) -> Value {
    yaml::parse(text.as_bytes()).unwrap().value
}

/// A version whose `spec` has these properties. `v1` is the stored one.
fn version(name: &str, properties: &str) -> Value {
    let spec = value!({"type": "object", "properties": read(properties)});
    let schema = value!({"type": "object", "properties": {"spec": spec}});
    value!({"name": name, "served": true, "storage": name == "v1", "schema": {"openAPIV3Schema": schema}})
}

fn crd(kind: &str, versions: &[Value]) -> Value {
    crd_in("example.com", kind, versions)
}

/// A server without controllers that serves Widgets.
fn serving(versions: &[Value]) -> (Server, Client) {
    let server = Server::start_with(&["--controllers=none"]);
    let admin = server.admin();
    admin.post(CRDS, &crd("Widget", versions)).ok();
    (server, admin)
}

fn redefine(admin: &Client, versions: &[Value]) {
    admin.patch("merge", CRD, &value!({"spec": {"versions": versions.to_vec()}})).ok();
}

fn widget_in(version: &str, name: &str, spec: &str) -> Value {
    let api_version = format!("example.com/{version}");
    value!({"apiVersion": api_version, "kind": "Widget", "metadata": {"name": name}, "spec": read(spec)})
}

fn widget(name: &str, spec: &str) -> Value {
    widget_in("v1", name, spec)
}

fn names(list: &Value) -> Vec<&str> {
    list["items"].items().iter().map(Value::name).collect()
}

fn brief(event: Value) -> String {
    format!("{} {}", event["type"].str(), event["object"].name())
}
