//! What the controllers and the catalog keep from one change to the next follows every change.

use crate::harness::{Server, Value, crd_in, eventually, value};

const CORE: &str = "/api/v1/namespaces/default";

#[test]
fn endpoints_follow_selectors_and_labels_among_services_that_share_a_label() {
    let server = Server::start_with(&["--simulated-nodes=1", "--disable-admission-plugins=ServiceAccount"]);
    let (admin, labels) = (server.admin(), |part: &str| value!({"app": "shop", "part": part}));
    for name in ["a", "b", "c"] {
        let service = value!({"metadata": {"name": name}, "spec": {"selector": labels(name), "ports": [{"port": 80}]}});
        admin.post(&format!("{CORE}/services"), &service).ok();
    }
    let is_listed_by = |expected: &[&str]| {
        eventually(&format!("only {expected:?} list the pod"), || {
            let has_pod = |name: &&str| admin.get(&format!("{CORE}/endpoints/{name}")).body.has("subsets");
            ["a", "b", "c"].into_iter().filter(has_pod).eq(expected.iter().copied())
        });
    };
    let spec = value!({"containers": [{"name": "app", "image": "app"}]});
    admin.post(&format!("{CORE}/pods"), &value!({"metadata": {"name": "p", "labels": labels("a")}, "spec": spec})).ok();
    is_listed_by(&["a"]);
    admin.patch("merge", &format!("{CORE}/services/c"), &value!({"spec": {"selector": {"part": null}}})).ok();
    is_listed_by(&["a", "c"]);
    admin.patch("merge", &format!("{CORE}/pods/p"), &value!({"metadata": {"labels": labels("b")}})).ok();
    is_listed_by(&["b", "c"]);
    admin.delete(&format!("{CORE}/pods/p")).ok();
    is_listed_by(&[]);
}

#[test]
fn a_budget_follows_the_scale_of_a_deployment_whose_pods_cannot_change() {
    let server = Server::start_with(&["--simulated-nodes=1"]);
    server.kubectl("create deployment web --image=app --replicas=2").ok();
    server.kubectl("create poddisruptionbudget web --selector=app=web --max-unavailable=1").ok();
    let admin = server.admin();
    let status = || admin.get("/apis/policy/v1/namespaces/default/poddisruptionbudgets/web").ok().take("status");
    eventually("both pods are healthy", || status()["currentHealthy"].int() == 2);
    server.kubectl("create quota full --hard=pods=2").ok();
    eventually("the quota is counted", || admin.get(&format!("{CORE}/resourcequotas/full")).ok().has("status.used"));
    server.kubectl("scale deployment web --replicas=5").ok();
    eventually("five pods are expected", || status()["expectedPods"].int() == 5);
}

#[test]
fn a_crd_gets_the_name_that_another_gives_up() {
    let (server, crds) = (Server::start(), "/apis/apiextensions.k8s.io/v1/customresourcedefinitions");
    let schema = value!({"openAPIV3Schema": {"type": "object"}});
    let (admin, versions) =
        (server.admin(), [value!({"name": "v1", "served": true, "storage": true, "schema": schema})]);
    for (group, kind) in [("example.com", "Widget"), ("example.com", "Gadget"), ("example.org", "Gadget")] {
        let mut crd = crd_in(group, kind, &versions);
        crd.set("spec.names.shortNames", value!(["it"]));
        admin.post(crds, &crd).ok();
    }
    let served = |group: &str| -> Value {
        admin.get(&format!("/apis/{group}/v1")).body["resources"].items().iter().map(|it| it["name"].clone()).collect()
    };
    assert_eq!([served("example.com"), served("example.org")], [value!(["widgets"]), value!(["gadgets"])]);
    admin.delete(&format!("{crds}/widgets.example.com")).ok();
    eventually("the other is served", || served("example.com") == value!(["gadgets"]));
}
