//! Queries about custom resources, which name the fields of the version that is asked for.

use super::{brief, names};
use crate::harness::{Server, Value, crd_in, eventually, value};

fn version(name: &str, field: &str) -> Value {
    let mut spec = value!({"type": "object", "properties": {"zone": {"type": "string"}}});
    spec.entry("properties").make_object().insert(field, value!({"type": "integer"}));
    value!({
        "name": name, "served": true, "storage": name == "v1",
        "schema": {"openAPIV3Schema": {"type": "object", "properties": {"spec": spec}}},
        "selectableFields": [{"jsonPath": ".spec.zone"}],
    })
}

#[test]
fn a_query_reads_the_version_that_is_asked_for() {
    let server = Server::start();
    let admin = server.admin();
    let crd = crd_in("example.com", "Widget", &[version("v1", "size"), version("v1beta1", "count")]);
    admin.post("/apis/apiextensions.k8s.io/v1/customresourcedefinitions", &crd).ok();
    let moves = value!([{"name": "v1beta1", "moves": [{"from": "spec.count", "to": "spec.size"}]}]);
    let conversion = value!({"metadata": {"name": crd.name()}, "spec": {"hub": "v1", "versions": moves}});
    admin.post("/apis/roadstead.dev/v1/conversions", &conversion).ok();

    let widgets = |version: &str| format!("/apis/example.com/{version}/namespaces/default/widgets");
    for (name, size, zone) in [("a", 30, "x"), ("b", 4, "x"), ("c", 1, "x"), ("d", 20, "y")] {
        let spec = value!({"size": size, "zone": zone});
        let widget =
            value!({"apiVersion": "example.com/v1", "kind": "Widget", "metadata": {"name": name}, "spec": spec});
        eventually("the widget is made", || admin.post(&widgets("v1"), &widget).code == 201);
    }
    for (version, field) in [("v1", "size"), ("v1beta1", "count")] {
        let query = format!("filter=self.spec.{field}%3E1&fieldSelector=spec.zone%3Dx&fields=.spec.{field}");
        let reply = admin.get(&format!("{}?{query}&sortBy=.spec.{field}", widgets(version)));
        assert_eq!(reply.header("warning"), "");
        let list = reply.ok();
        assert_eq!(names(&list), "b a");
        assert_eq!(list["items"][0]["spec"].to_string(), format!(r#"{{"{field}":4}}"#));
        assert_eq!(list["items"][0]["apiVersion"].str(), format!("example.com/{version}"));
    }

    let mut watch = admin.watch(&format!("{}?watch=1&fieldSelector=.spec.count%3D4", widgets("v1beta1")));
    admin.patch("merge", &format!("{}/b", widgets("v1")), &value!({"spec": {"size": 5}})).ok();
    assert_eq!(brief(&mut watch, 2), "ADDED b, DELETED b");
}
