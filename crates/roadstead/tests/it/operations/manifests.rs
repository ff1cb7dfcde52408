//! ManifestRequest.

use super::*;
use crate::authorization::grant;
use crate::harness::Reply;

fn ask(client: &Client, spec: Value) -> Reply {
    client.post("/apis/roadstead.dev/v1/namespaces/default/manifestrequests", &value!({"spec": spec}))
}

fn web() -> Value {
    value!({"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"})
}

#[test]
fn the_manifests_are_clean_and_can_be_applied() {
    let server = Server::start_with(&["--controllers=none"]);
    let admin = server.admin();
    let generate = |spec| {
        let objects = ask(&admin, spec).ok().take("status.objects");
        for object in objects.items() {
            assert!(!object.has("status") && !object.to_string().contains("null"), "{object}");
            assert!(object["metadata"].entries().keys().all(|it| ["labels", "name", "namespace"].contains(&it)));
            server.kubectl(&format!("get {} {}", object["kind"].str(), object.name())).fails("NotFound");
            server.kubectl_with_input("apply -f -", &object.to_string()).prints("created");
        }
        objects
    };
    let run =
        generate(value!({"run": {"name": "web", "image": "v1", "port": 8080, "env": {"A": "1"}, "command": ["go"]}}));
    let container = value!({
        "name": "web", "image": "v1", "command": ["go"], "env": [{"name": "A", "value": "1"}], "ports": [{"containerPort": 8080}],
    });
    assert_eq!((&run[0].at("spec.template.spec.containers")[0], &run[1]["kind"]), (&container, &"Service".into()));
    assert_eq!(generate(value!({"run": {"name": "quiet", "image": "v1", "replicas": 0}})).items().len(), 1);

    admin.delete("/api/v1/namespaces/default/services/web").ok();
    let exposed = generate(value!({"expose": {"target": web(), "port": 80, "targetPort": 8080, "type": "NodePort"}}));
    let ports = value!([{"port": 80, "targetPort": 8080}]);
    assert_eq!(exposed[0]["spec"], value!({"selector": {"app": "web"}, "type": "NodePort", "ports": ports}));
    let scaled = generate(value!({"autoscale": {"target": web(), "min": 2, "max": 5, "cpuPercent": 70}}));
    assert_eq!(*scaled[0].at("spec.scaleTargetRef"), web());
    assert_eq!(scaled[0].at("spec.metrics")[0].at("resource.target.averageUtilization").int(), 70);
}

#[test]
fn a_bad_request_names_its_field() {
    let server = Server::start_with(&["--controllers=none"]);
    let admin = server.admin();
    admin.post(&format!("{APPS}/deployments"), &workload("Deployment", "web")).ok();
    let (map, mut elsewhere) = (value!({"apiVersion": "v1", "kind": "ConfigMap", "name": "a"}), web());
    elsewhere.set("namespace", "kube-system");
    for (spec, part) in [
        (Value::object(), "spec: Required"),
        (value!({"run": {"name": "a", "image": "a"}, "expose": {"target": web()}}), "only one of"),
        (value!({"run": {"name": "A", "image": "a"}}), "spec.run.name"),
        (value!({"run": {"name": "a"}}), "spec.run.image"),
        (value!({"run": {"name": "a", "image": "a", "port": 70000}}), "spec.run.port"),
        (value!({"run": {"name": "a", "image": "a", "env": {"A=B": "1"}}}), "spec.run.env"),
        (value!({"expose": {"target": web()}}), "declares no port"),
        (value!({"expose": {"target": &map, "port": 80}}), "spec.expose.target.kind"),
        (value!({"expose": {"target": elsewhere, "port": 80}}), "the path's namespace"),
        (value!({"autoscale": {"target": web(), "min": 3, "max": 2}}), "spec.autoscale.max"),
        (value!({"autoscale": {"target": &map, "max": 2}}), "no scale subresource"),
    ] {
        ask(&admin, spec).refused(422, part);
    }
}

#[test]
fn everybody_may_ask_and_the_target_is_read_as_them() {
    let server = Server::start_with(&["--controllers=none"]);
    let (run, expose) =
        (value!({"run": {"name": "a", "image": "a"}}), value!({"expose": {"target": web(), "port": 80}}));
    assert_eq!([server.alice(), server.anonymous()].map(|client| ask(&client, run.clone()).code), [201, 403]);
    ask(&server.alice(), expose.clone()).refused(403, "cannot get");
    grant(&server, "a", &["get apps deployments"]);
    ask(&server.alice(), expose).refused(404, "not found");
}
