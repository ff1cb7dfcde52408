//! Which objects go where, and how each copy differs.

use super::*;
use crate::harness::widget_crd;

#[test]
fn shares_follow_weights_and_members_as_they_are_relabelled_and_leave() {
    let fleet = Fleet::start();
    let replicas = value!({"mode": "Divide", "weights": [{"clusterSelector": selecting("prod"), "weight": 3}]});
    let clusters = value!({"matchExpressions": [{"key": "env", "operator": "NotIn", "values": ["off"]}]});
    fleet.propagate("web", &["apps/v1 Deployment web"], value!({"replicas": replicas, "clusterSelector": clusters}));
    fleet.admin.post(DEPLOYMENTS, &web(8)).ok();
    fleet.await_replicas([Some(6), Some(2)]);
    fleet.relabel("us", "prod");
    fleet.await_replicas([Some(4), Some(4)]);
    fleet.relabel("eu", "off");
    fleet.await_replicas([None, Some(8)]);
    fleet.relabel("eu", "test");
    fleet.await_replicas([Some(2), Some(6)]);
    fleet.admin.delete(&format!("{CLUSTERS}/eu")).ok();
    fleet.await_replicas([Some(2), Some(8)]);
    assert_eq!(fleet.settle(WEB).at("status.availableReplicas").int(), 8);
}

#[test]
fn an_override_that_does_not_apply_leaves_its_cluster_as_it_was() {
    let fleet = Fleet::start();
    let overrides = |path: &str| {
        let patch = value!([{"op": "replace", "path": "/data/k", "value": "test"}, {"op": "replace", "path": path, "value": "own"}]);
        value!({"overrides": [{"clusterSelector": selecting("test"), "kind": "ConfigMap", "patch": patch}]})
    };
    fleet.propagate("maps", &["v1 ConfigMap"], overrides("/data/k"));
    let path = fleet.spread_map("a");
    let before = on(&fleet.us, &path);
    assert_eq!([on(&fleet.eu, &path).at("data.k").str(), before.at("data.k").str()], ["1", "own"]);

    fleet.change(&format!("{POLICIES}/maps"), value!({"spec": overrides("/data/typo")}));
    fleet.change(&path, value!({"data": {"more": "2"}}));
    assert!(fleet.await_phase("maps", "us", "Failed")["message"].str().contains("spec.overrides[0].patch[1]"));
    fleet.wait(&path, 50).refused(409, "/data/typo");
    eventually("the other cluster follows", || on(&fleet.eu, &path).has("data.more"));
    assert_eq!(on(&fleet.us, &path), before);
}

#[test]
fn an_object_follows_the_older_policy_until_that_goes() {
    let fleet = Fleet::start();
    fleet.propagate("first", &["v1 ConfigMap"], value!({"clusterSelector": selecting("prod")}));
    fleet.propagate("second", &["v1 ConfigMap a"], value!({}));
    let path = fleet.spread_map("a");
    assert!(fleet.await_phase("second", "us", "Conflict")["message"].str().contains("\"first\""));
    let copy = on(&fleet.eu, &path);
    assert_eq!(on(&fleet.us, &path), Value::Null);

    fleet.admin.delete(&format!("{POLICIES}/first")).ok();
    fleet.settle(&format!("{POLICIES}/second"));
    assert_eq!((on(&fleet.eu, &path).uid(), on(&fleet.us, &path).name()), (copy.uid(), "a"));
}

#[test]
fn what_the_hub_generates_and_unnamed_roles_are_never_selected() {
    let fleet = Fleet::start();
    for line in
        ["role named --verb=get --resource=pods", "role other --verb=get --resource=pods", "serviceaccount robot"]
    {
        fleet.hub.kubectl(&format!("-n shop create {line}")).ok();
    }
    let metadata = value!({"name": "token", "annotations": {"kubernetes.io/service-account.name": "robot"}});
    fleet
        .admin
        .post(
            "/api/v1/namespaces/shop/secrets",
            &value!({"metadata": metadata, "type": "kubernetes.io/service-account-token"}),
        )
        .ok();
    let (owner, mut owned) = (fleet.admin.post(MAPS, &map("owner", "1")).ok(), map("owned", "1"));
    owned.push(
        "metadata.ownerReferences",
        value!({"apiVersion": "v1", "kind": "ConfigMap", "name": "owner", "uid": owner.uid()}),
    );
    fleet.admin.post(MAPS, &owned).ok();
    eventually("the hub has filled the namespace", || on(&fleet.hub, &format!("{MAPS}/kube-root-ca.crt")).is_set());

    let (roles, named) = ("rbac.authorization.k8s.io/v1 Role", "rbac.authorization.k8s.io/v1 Role named");
    fleet.propagate("all", &["v1 ConfigMap", "v1 Secret", "v1 ServiceAccount", roles, named], value!({}));
    assert_eq!(fleet.settle(&format!("{POLICIES}/all")).at("status.objects").int(), 3);
    let copies = fleet.eu.kubectl("-n shop get cm,secret,sa,role -l roadstead.dev/hub -o name").ok();
    assert_eq!(copies, "configmap/owner\nserviceaccount/robot\nrole.rbac.authorization.k8s.io/named\n");
}

#[test]
fn a_crd_and_a_namespace_come_before_their_objects_and_status_comes_back() {
    let fleet = Fleet::start();
    let schema = value!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    let version =
        value!({"name": "v1", "served": true, "storage": true, "schema": schema, "subresources": {"status": {}}});
    let widgets = "/apis/example.com/v1/namespaces/shop/widgets";
    let (crd, widget) = (format!("{CRDS}/widgets.example.com"), format!("{widgets}/a"));
    fleet.propagate("widgets", &["example.com/v1 Widget"], value!({}));
    assert!(fleet.await_phase("widgets", "eu", "Failed")["message"].str().contains("no kind \"Widget\""));

    fleet.change("/api/v1/namespaces/shop", value!({"metadata": {"labels": {"team": "a"}}}));
    let base = ["apiextensions.k8s.io/v1 CustomResourceDefinition", "v1 Namespace shop"];
    fleet.admin.post(CLUSTER_POLICIES, &policy("base", &base, value!({}))).ok();
    fleet.admin.post(CRDS, &widget_crd("Namespaced", version)).ok();
    fleet
        .admin
        .post(
            widgets,
            &value!({"apiVersion": "example.com/v1", "kind": "Widget", "metadata": {"name": "a"}, "spec": {"size": 1}}),
        )
        .ok();
    fleet.settle(&widget);
    assert_eq!(on(&fleet.us, "/api/v1/namespaces/shop").label("team"), Some("a"));

    let report = |member: &Server, status: &str| {
        let status = value!({"status": {"observedGeneration": 1, "conditions": [{"type": "Ready", "status": status}]}});
        member.admin().patch("merge", &format!("{widget}/status"), &status).ok();
    };
    report(&fleet.us, "False");
    report(&fleet.eu, "True");
    eventually("the source is as its least advanced copy", || {
        on(&fleet.hub, &widget).condition("Ready").is_some_and(|it| it["status"] == "False")
    });
    report(&fleet.us, "True");
    assert!(fleet.settle(&widget).condition_holds("Ready"));

    fleet.admin.delete(&crd).ok();
    eventually("the definition is gone everywhere", || [&fleet.eu, &fleet.us].iter().all(|it| on(it, &crd).is_null()));
}

#[test]
fn a_policy_that_cannot_be_right_is_refused() {
    let hub = Server::start();
    add_namespace(&hub);
    let patch = |operation: Value| value!({"overrides": [{"patch": [operation]}]});
    for (resource, spec, field) in [
        ("a/b/c Thing", value!({}), "spec.resources[0].apiVersion"),
        ("v1 ConfigMap", value!({"onConflict": "Steal"}), "spec.onConflict"),
        (
            "v1 ConfigMap",
            value!({"replicas": {"mode": "Divide", "weights": [{"weight": (-1)}]}}),
            "spec.replicas.weights[0].weight",
        ),
        (
            "v1 ConfigMap",
            value!({"clusterSelector": {"matchLabels": {"a b": "c"}}}),
            "spec.clusterSelector.matchLabels",
        ),
        ("v1 ConfigMap", patch(value!({"op": "add", "path": "data.k", "value": 1})), "spec.overrides[0].patch[0].path"),
        ("v1 ConfigMap", patch(value!({"op": "add", "path": "/data"})), "spec.overrides[0].patch[0].value"),
    ] {
        hub.admin().post(POLICIES, &policy("bad", &[resource], spec)).refused(422, field);
    }
}
