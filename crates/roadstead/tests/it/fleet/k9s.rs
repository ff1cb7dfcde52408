//! The requests that k9s makes when a namespace or a node is opened, and what it then does with the answers.
//!
//! It asks for a SelfSubjectAccessReview, fills an informer, and picks from that by itself: by `metadata.namespace`, or
//! by `spec.nodeName`.

use roadstead_model::validation::format::LABEL_VALUE;

use super::{Fleet, grant, names, passage, rule};
use crate::harness::{Client, Value, value};

const PODS: &str = "/api/v1/namespaces/default/pods";

fn pod(name: &str) -> Value {
    value!({"metadata": {"name": name}, "spec": {"nodeName": "n1", "containers": [{"name": "app", "image": "v1"}]}})
}

/// Each member has the node `n1` with the pod `web`.
fn start() -> Fleet {
    let fleet = Fleet::start_with(&[], &["--controllers=none", "--disable-admission-plugins=ServiceAccount"]);
    for member in [fleet.eu.admin(), fleet.us.admin()] {
        member.post("/api/v1/nodes", &value!({"metadata": {"name": "n1"}})).ok();
        member.post(PODS, &pod("web")).ok();
    }
    fleet
}

fn k9s(client: &Client) -> Client {
    client.with_header("user-agent", "k9s/v0.0.0 (linux/amd64) kubernetes/$Format")
}

fn may(client: &Client, attributes: Value) -> bool {
    let review = value!({"spec": {"resourceAttributes": attributes}});
    let path = "/fleet/apis/authorization.k8s.io/v1/selfsubjectaccessreviews";
    client.post(path, &review).ok().at("status.allowed").is_true()
}

#[test]
fn an_opened_namespace_has_the_objects_of_its_cluster_under_its_own_name() {
    let fleet = start();
    grant(&fleet.hub, "reach", passage(&["eu", "us"]));
    grant(&fleet.eu, "pods", rule("", "pods", "get,list,watch,update"));
    let (alice, pods) = (k9s(&fleet.hub.alice()), "/fleet/api/v1/namespaces/default@eu/pods");
    let may_list = |namespace| may(&alice, value!({"verb": "list", "resource": "pods", "namespace": namespace}));
    assert_eq!(["default@eu", "default@us"].map(may_list), [true, false]);

    let list = alice.get(&format!("{pods}?limit=500&resourceVersion=0")).ok();
    assert_eq!((&*names(&list), list["items"][0].namespace()), ("web@eu", "default@eu"));
    let mut watch = alice.watch(&format!("{pods}?watch=true&resourceVersion={}", list.resource_version()));
    fleet.us.admin().post(PODS, &pod("far")).ok();
    fleet.eu.admin().post(PODS, &pod("near")).ok();
    let added = watch.event().take("object");
    assert_eq!((added.name(), added.namespace()), ("near@eu", "default@eu"));

    let mut web = alice.get(&format!("{pods}/web@eu")).ok();
    web.set_label("seen", "yes");
    assert_eq!(alice.put(&format!("{pods}/web@eu"), &web).ok().namespace(), "default@eu");
    assert_eq!(fleet.eu.admin().get(&format!("{PODS}/web")).ok().label("seen"), Some("yes"));

    let admin = fleet.hub.admin();
    admin.delete(&format!("{pods}/web@us")).refused(400, "the namespace is that of the cluster \"eu\"");
    admin.get("/fleet/api/v1/namespaces/default@asia/pods").refused(400, "there is no cluster");
    assert_eq!(admin.get(&format!("/fleet{PODS}")).ok()["items"][0].namespace(), "default");
    fleet.kubectl("get pods -n default@us").prints("far@us");
}

#[test]
fn a_node_has_a_name_that_k9s_can_parse_and_finds_in_the_nodes_pods() {
    let fleet = start();
    let (admin, k9s) = (fleet.hub.admin(), k9s(&fleet.hub.admin()));
    let nodes = names(&k9s.get("/fleet/api/v1/nodes").ok());
    assert!(nodes == "n1_eu n1_us" && nodes.split(' ').all(|name| LABEL_VALUE.accepts(name)), "{nodes}");
    let pods = k9s.get("/fleet/api/v1/pods").ok();
    let on_node = pods["items"].items().iter().filter(|pod| *pod.at("spec.nodeName") == "n1_us");
    assert_eq!(on_node.map(Value::name).collect::<Vec<_>>(), ["web@us"]);

    // It describes, cordons and drains under that name, and hands it to kubectl.
    assert!(may(&k9s, value!({"verb": "patch", "resource": "nodes", "name": "n1_us"})));
    assert_eq!(names(&k9s.get("/fleet/api/v1/pods?fieldSelector=spec.nodeName=n1_us").ok()), "web@us");
    let mut node = k9s.get("/fleet/api/v1/nodes/n1_us").ok();
    node.set("spec.unschedulable", true);
    assert_eq!(k9s.put("/fleet/api/v1/nodes/n1_us", &node).ok().name(), "n1_us");
    assert!(fleet.us.admin().get("/api/v1/nodes/n1").ok().at("spec.unschedulable").is_true());
    fleet.kubectl("get node n1_us").prints("n1@us");
    assert_eq!(names(&admin.get("/fleet/api/v1/nodes").ok()), "n1@eu n1@us");
}
