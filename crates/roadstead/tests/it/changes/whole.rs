//! All of a manifest goes in, in any order, or none of it.

use super::*;
use crate::harness::{Endpoint, crd_in};

const WIDGETS: &str = "/apis/example.com/v1/namespaces/shop/widgets";

fn version(name: &str, is_stored: bool, field: &str) -> Value {
    let spec = value!({"type": "object", "properties": {field: {"type": "integer", "maximum": 9}}});
    let schema = value!({"openAPIV3Schema": {"type": "object", "properties": {"spec": spec}}});
    value!({"name": name, "served": true, "storage": is_stored, "schema": schema})
}

/// Each object comes before what it needs.
fn manifest(count: i64) -> Vec<Value> {
    let pod = value!({"spec": {"priorityClassName": "high", "containers": [{"name": "app", "image": "app"}]}});
    let rules =
        value!({"hub": "v1", "versions": [{"name": "v1beta1", "moves": [{"from": "spec.count", "to": "spec.size"}]}]});
    vec![
        inside("shop", object("example.com/v1beta1", "Widget", "w", value!({"spec": {"count": count}}))),
        inside("shop", object("v1", "Pod", "p", pod)),
        inside("shop", object("v1", "Service", "s", value!({"spec": {"ports": [{"port": 80}]}}))),
        object("scheduling.k8s.io/v1", "PriorityClass", "high", value!({"value": 7})),
        object("roadstead.dev/v1", "Conversion", "widgets.example.com", value!({"spec": rules})),
        crd_in("example.com", "Widget", &[version("v1", true, "size"), version("v1beta1", false, "count")]),
        namespace("shop"),
    ]
}

fn goes_in_whole(cluster: &Endpoint) {
    let admin = cluster.admin();
    let rehearsed = send(&admin, "&dryRun=All", value!({"apply": manifest(3)})).ok();
    assert!(!exists(&admin, "/api/v1/namespaces/shop") && !exists(&admin, WIDGETS));

    let answer = apply(&admin, &manifest(3)).ok();
    assert_eq!(actions(&answer)[..2], ["Create w", "Create p"]);
    assert_eq!(actions(&answer), actions(&rehearsed));
    let widget = admin.get(&format!("{WIDGETS}/w")).ok();
    assert_eq!(widget["spec"], value!({"size": 3}));
    assert_eq!(*answer.at("status.resourceVersion"), widget.resource_version());
    assert_eq!(admin.get("/api/v1/namespaces/shop/pods/p").ok().at("spec.priority").int(), 7);

    let again = apply(&admin, &manifest(3)).ok();
    assert!(actions(&again).iter().all(|action| action.starts_with("None")), "{again}");
    assert!(!again.has("status.resourceVersion"));
}

#[test]
fn a_manifest_goes_in_whatever_its_order_and_a_dry_run_rehearses_it() {
    goes_in_whole(&Server::start());
}

#[test]
fn a_virtual_cluster_takes_change_sets() {
    let mut host = Server::start();
    let cluster = host.create_virtual("one", value!({}));
    goes_in_whole(&cluster);
    assert!(!exists(&host.admin(), "/api/v1/namespaces/shop"));
    host.restart();
    assert!(exists(&cluster.admin(), &format!("{WIDGETS}/w")));
}

#[test]
fn a_refusal_has_the_code_of_its_first_cause_and_names_every_object_at_fault() {
    let server = Server::start();
    let admin = server.admin();
    let mut objects = manifest(10);
    objects.extend([object("v1", "ConfigMpa", "typo", value!({})), map("Bad_Name", ""), map("fine", "")]);

    let refusal = apply(&admin, &objects).refused(422, "spec.count");
    let fields: Vec<_> = refusal.at("details.causes").items().iter().map(|cause| cause["field"].str()).collect();
    assert_eq!(fields, ["spec.apply[0]", "spec.apply[7]", "spec.apply[8]"]);
    assert!(!exists(&admin, &format!("{MAPS}/fine")) && !exists(&admin, WIDGETS));

    apply(&admin, &[inside("Shop", map("a", "")), namespace("Shop")]).refused(422, "Namespace Shop");
}

#[test]
fn a_request_that_may_not_mean_what_it_says_is_refused() {
    let server = Server::start();
    let (admin, one) = (server.admin(), value!([map("a", "1")]));
    for (spec, code, why) in [
        (value!({"apply": &one, "dryRun": true}), 422, "spec.dryRun: Forbidden: unknown field"),
        (value!({"apply": map("a", "1")}), 422, "must be a list"),
        (value!({"apply": &one, "pruneData": "false"}), 422, "must be of type boolean"),
        (value!({"apply": [7, null]}), 422, "2 objects are refused"),
        (value!({"apply": [with(map("a", "1"), "metadata.resourceVersion", 5)]}), 422, "must be of type string"),
        (value!({"apply": &one, "namespace": ""}), 422, "spec.namespace"),
        (value!({"apply": [map("a", "1"), map("a", "2")]}), 422, "is given twice"),
        (value!({"apply": &one, "delete": [reference(&one[0])]}), 422, "is given twice"),
        (value!({"apply": [with(map("a", "1"), "dta", 1)]}), 400, "dta"),
        (value!({"apply": [object("roadstead.dev/v1", "ChangeRequest", "a", value!({}))]}), 405, "cannot be part"),
        (value!({}), 422, "nothing to apply"),
    ] {
        send(&admin, "", spec).refused(code, why);
    }
    assert!(!exists(&admin, &format!("{MAPS}/a")));
    assert_eq!(actions(&apply(&admin, &[map("a", "1"), map("a", "1")]).ok()), ["Create a"]);
}

#[test]
fn versions_and_uids_are_preconditions() {
    let server = Server::start();
    let admin = server.admin();
    let old = admin.post(MAPS, &map("old", "1")).ok();
    let at = |name: &str, version: &str| with(map(name, "2"), "metadata.resourceVersion", version);

    apply(&admin, &[map("new", "1"), at("old", "1")]).refused(409, "has been modified");
    apply(&admin, &[at("new", old.resource_version())]).refused(409, "does not exist");
    let delete = |entry: Value| send(&admin, "", value!({"apply": [map("new", "1")], "delete": [entry]}));
    delete(with(reference(&old), "uid", "another")).refused(409, "precondition");
    delete(with(reference(&old), "resourceVersion", "1")).refused(409, "has been modified");
    delete(reference(&map("typo", ""))).refused(404, "typo");
    assert!(!exists(&admin, &format!("{MAPS}/new")));

    apply(&admin, &[at("old", old.resource_version())]).refused(409, "conflict with");
    send(&admin, "&force=true", value!({"apply": [at("old", old.resource_version())]})).ok();
    assert_eq!(actions(&delete(with(reference(&old), "uid", old.uid())).ok()), ["Create new", "Delete old"]);
}

#[test]
fn a_quota_limits_the_request_that_brings_it_and_counts_what_that_deletes() {
    let server = Server::start();
    let (admin, two) = (server.admin(), quota(value!({"secrets": "2"})));
    let used = || admin.get(&format!("{CORE}/resourcequotas/limits")).ok().take("status.used.secrets");

    apply(&admin, &[secret("a"), secret("b"), secret("c"), two.clone()]).refused(403, "exceeded quota");
    apply(&admin, &[secret("a"), two]).ok();
    assert_eq!(used(), "1");
    apply(&admin, &[secret("b"), secret("c")]).refused(403, "exceeded quota");
    send(&admin, "", value!({"apply": [secret("b"), secret("c")], "delete": [reference(&secret("a"))]})).ok();
    assert_eq!(used(), "2");
}

#[test]
fn services_share_no_port_even_in_a_dry_run_and_can_hand_one_over() {
    let server = Server::start();
    let admin = server.admin();
    let service = |name| {
        object(
            "v1",
            "Service",
            name,
            value!({"spec": {"type": "NodePort", "ports": [{"port": 80, "nodePort": 30080}]}}),
        )
    };

    send(&admin, "&dryRun=All", value!({"apply": [service("a"), service("b")]})).refused(422, "already allocated");
    apply(&admin, &[service("a")]).ok();
    send(&admin, "", value!({"apply": [service("b")], "delete": [reference(&service("a"))]})).ok();
    admin.post(&format!("{CORE}/services"), &service("c")).refused(422, "already allocated");
}

#[test]
fn a_staged_definition_is_served_to_nobody_else() {
    let server = Server::start();
    let admin = server.admin();
    apply(&admin, &manifest(3)).ok();
    let mut watch = admin.watch(&format!("{WIDGETS}?watch=true"));
    watch.event();

    let renamed = crd_in(
        "example.com",
        "Widget",
        &[version("v1", true, "size"), version("v1beta1", false, "count"), version("v2", false, "size")],
    );
    let newer = inside("shop", object("example.com/v2", "Widget", "x", value!({"spec": {"size": 1}})));
    send(&admin, "&dryRun=All", value!({"apply": [newer, renamed]})).ok();
    assert!(!exists(&admin, &WIDGETS.replace("/v1/", "/v2/")));
    apply(&admin, &manifest(4)).ok();
    assert_eq!(watch.event().at("object.spec.size").int(), 4);
}

#[test]
fn fields_that_kubectl_has_applied_on_the_client_side_are_taken_over() {
    let server = Server::start();
    server.kubectl_with_input("apply -f -", &with(map("a", "1"), "data.dropped", "1").to_string()).ok();
    let request = value!({"spec": {"namespace": "default", "apply": [map("a", "2")]}});
    server.admin().post(&CHANGES.replace("=test", "=kubectl"), &request).ok();
    assert_eq!(server.admin().get(&format!("{MAPS}/a")).ok()["data"], value!({"k": "2"}));
}

#[test]
fn a_fault_of_an_object_is_never_reported_as_the_servers() {
    let server = Server::start();
    let admin = server.admin();
    let unreadable = object("v1", "Secret", "db", value!({"data": {"password": "hunter2!"}}));
    let refusal =
        apply(&admin, std::slice::from_ref(&unreadable)).refused(400, "Secret default/db: illegal base64 data");
    assert!(
        refusal["message"].str().contains("data.password") && !refusal.to_string().contains("hunter2"),
        "{refusal}"
    );
    // Alone it gets what kube-apiserver answers.
    admin.patch("apply", &format!("{CORE}/secrets/db?fieldManager=test"), &unreadable).refused(500, "illegal base64");

    let spec = value!({"type": "LoadBalancer", "externalTrafficPolicy": "Local", "healthCheckNodePort": 30001, "ports": [{"port": 80}]});
    let services = ["one", "two"].map(|name| object("v1", "Service", name, value!({"spec": &spec})));
    apply(&admin, &services).refused(422, "Service default/two: failed to allocate requested HealthCheck NodePort");
}
