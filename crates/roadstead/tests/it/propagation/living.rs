//! Living with a member's own objects, controllers and administrators.

use base64::prelude::{BASE64_STANDARD, Engine};

use super::*;
use crate::harness::Mock;

/// How many writes a server has been sent.
fn writes(server: &Server) -> usize {
    let metrics = server.admin().get("/metrics").text();
    let is_write = |line: &&str| {
        ["APPLY", "DELETE", "PATCH", "POST", "PUT"].iter().any(|verb| line.contains(&format!("verb=\"{verb}\"")))
    };
    let counters = metrics.lines().filter(|line| line.starts_with("apiserver_request_total{")).filter(is_write);
    counters.map(|line| line.rsplit(' ').next().unwrap().parse::<usize>().unwrap()).sum()
}

#[test]
fn drift_is_undone_and_what_the_source_does_not_set_is_the_members() {
    let fleet = Fleet::start();
    fleet.propagate("web", &["apps/v1 Deployment web"], value!({}));
    fleet.admin.patch("apply", &format!("{WEB}?fieldManager=me"), &web(2)).ok();
    fleet.settle(WEB);
    let local = value!({"metadata": {"labels": {"local": "kept"}}, "spec": {"revisionHistoryLimit": 3, "replicas": 5}});
    fleet.eu.admin().patch("merge", WEB, &local).ok();
    fleet.eu.kubectl("-n shop set image deployment/web app=drift").ok();
    fleet.us.kubectl("-n shop label deployment/web roadstead.dev/hub-").ok();
    fleet.await_replicas([Some(2), Some(2)]);
    eventually("the image is back", || image(&on(&fleet.eu, WEB)) == "app:1");
    eventually("the mark is back", || on(&fleet.us, WEB).label("roadstead.dev/hub").is_some());
    let copy = on(&fleet.eu, WEB);
    assert_eq!((copy.label("local"), copy.at("spec.revisionHistoryLimit").int()), (Some("kept"), 3));

    fleet.eu.admin().delete(WEB).ok();
    eventually("the copy is back", || on(&fleet.eu, WEB).is_set());
}

#[test]
fn replicas_under_an_autoscaler_are_left_to_it() {
    let fleet = Fleet::start();
    fleet.propagate("web", &["apps/v1 Deployment web"], value!({}));
    fleet.admin.post(DEPLOYMENTS, &web(2)).ok();
    fleet.settle(WEB);
    for member in [&fleet.eu, &fleet.us] {
        member.kubectl("-n shop autoscale deployment/web --max=9").ok();
    }
    eventually("the autoscaler has its way", || {
        fleet.eu.kubectl("-n shop scale deployment/web --replicas=5").ok();
        fleet.await_phase("web", "eu", "Ready")["replicas"].int() == 5
    });
    let mut changed = web(3);
    changed.each_mut("spec.template.spec.containers")[0].set("image", "app:2");
    fleet.change(WEB, changed);
    assert_eq!(fleet.settle(WEB).at("status.availableReplicas").int(), 3);
    assert_eq!(image(&on(&fleet.us, WEB)), "app:2");
    fleet.await_replicas([Some(5), Some(2)]);

    fleet.eu.kubectl("-n shop delete hpa web").ok();
    fleet.await_replicas([Some(3), Some(2)]);
}

const ALLOCATING: &str = "---
{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {type: NodePort, ports: [{name: a, port: 80}, {name: b, port: 81, nodePort: 30081}]}}
---
{apiVersion: v1, kind: Service, metadata: {name: headless}, spec: {clusterIP: None}}
---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}
---
{apiVersion: v1, kind: Pod, metadata: {name: bare}, spec: {containers: [{name: app, image: app}]}}
";

#[test]
fn what_the_hub_allocated_stays_on_the_hub() {
    let fleet = Fleet::start_with(&["--simulated-nodes=1", "--service-cluster-ip-range=10.200.0.0/16"]);
    fleet.hub.kubectl_with_input("-n shop apply -f -", ALLOCATING).ok();
    fleet.hub.kubectl("-n shop wait pvc/data --for=jsonpath={.status.phase}=Bound").ok();
    fleet.propagate("all", &["v1 Service", "v1 PersistentVolumeClaim", "v1 Pod", "batch/v1 Job"], value!({}));
    fleet.hub.kubectl("-n shop create job once --image=app").ok();
    fleet.settle(&format!("{POLICIES}/all"));

    let [service, headless, claim] = ["services/web", "services/headless", "persistentvolumeclaims/data"]
        .map(|it| format!("/api/v1/namespaces/shop/{it}"));
    let copy = on(&fleet.eu, &service);
    assert!(copy.at("spec.clusterIP").str().starts_with("10.96."));
    assert_eq!(copy.at("spec.ports")[1]["nodePort"].int(), 30081);
    assert_eq!(copy.at("metadata.managedFields").to_string().matches("nodePort").count(), 1);
    assert_eq!(*on(&fleet.eu, &headless).at("spec.clusterIP"), "None");
    eventually("the claim has a volume of its own", || *on(&fleet.eu, &claim).at("status.phase") == "Bound");
    assert_ne!(on(&fleet.eu, &claim).at("spec.volumeName"), on(&fleet.hub, &claim).at("spec.volumeName"));
    assert!(fleet.settle("/apis/batch/v1/namespaces/shop/jobs/once").condition_holds("Complete"));
}

#[test]
fn an_object_that_is_there_already_is_taken_over_only_when_told() {
    let fleet = Fleet::start();
    add_namespace(&fleet.us);
    let [own, other] = ["a", "b"].map(|name| fleet.us.admin().post(MAPS, &map(name, "own")).ok());
    fleet.propagate("maps", &["v1 ConfigMap"], value!({}));
    for name in ["a", "b"] {
        fleet.admin.post(MAPS, &map(name, "1")).ok();
    }
    fleet.await_phase("maps", "us", "Conflict");
    fleet.wait(&format!("{MAPS}/a"), 1).refused(504, "");
    assert_eq!(on(&fleet.us, &format!("{MAPS}/a")), own);

    fleet.us.admin().delete(&format!("{MAPS}/a")).ok();
    fleet.settle(&format!("{MAPS}/a"));
    fleet.change(&format!("{POLICIES}/maps"), value!({"spec": {"onConflict": "Adopt"}}));
    fleet.settle(&format!("{MAPS}/b"));
    let adopted = on(&fleet.us, &format!("{MAPS}/b"));
    assert_eq!((adopted.uid(), adopted.at("data.k").str()), (other.uid(), "1"));
}

#[test]
fn with_nothing_changed_no_write_reaches_a_member_even_after_a_crash() {
    let mut fleet = Fleet::start();
    let patch = value!([{"op": "add", "path": "/spec/template/spec/containers/0/resources", "value": {"limits": {"cpu": "0.5"}}}]);
    let spec = value!({"replicas": {"mode": "Divide"}, "overrides": [{"kind": "Deployment", "patch": patch}]});
    fleet.propagate("all", &["apps/v1 Deployment", "v1 Service", "v1 ConfigMap"], spec);
    fleet.admin.post(DEPLOYMENTS, &web(3)).ok();
    fleet.hub.kubectl("-n shop expose deployment web --port=80 --type=NodePort").ok();
    let path = fleet.spread_map("a");
    fleet.settle(&format!("{POLICIES}/all"));
    let before = [&fleet.eu, &fleet.us].map(writes);
    assert!(before[0] >= 3);

    fleet.hub.restart();
    // A new generation has every copy looked at again, and changes none.
    fleet.change(&format!("{POLICIES}/all"), value!({"spec": {"onConflict": "Adopt"}}));
    fleet.settle(&format!("{POLICIES}/all"));
    assert_eq!([&fleet.eu, &fleet.us].map(writes), before);
    fleet.change(&path, value!({"data": {"k": null, "other": "2"}}));
    fleet.settle(&path);
    assert_eq!(on(&fleet.eu, &path)["data"], value!({"other": "2"}));
    eventually("the one write is counted", || [&fleet.eu, &fleet.us].map(writes) == before.map(|count| count + 1));
}

#[test]
fn the_hub_runs_a_workload_only_while_no_policy_selects_it() {
    let fleet = Fleet::start_with(&["--simulated-nodes=1"]);
    let pods = || on(&fleet.hub, "/api/v1/namespaces/shop/pods")["items"].items().len();
    fleet.admin.post(DEPLOYMENTS, &web(2)).ok();
    fleet.settle(WEB);
    fleet.propagate("web", &["apps/v1 Deployment web"], value!({"overrides": simulating("unready")}));
    fleet.wait(WEB, 1).refused(504, "");
    eventually("the hub has given up its pods", || pods() == 0);
    fleet.await_phase("web", "us", "Applied");

    fleet.admin.delete(&format!("{POLICIES}/web")).ok();
    eventually("the hub runs it again", || pods() == 2 && on(&fleet.hub, WEB).condition("Reconciling").is_none());
    fleet.settle(WEB);
    fleet.await_replicas([Some(2), Some(2)]);
}

#[test]
fn what_a_members_webhook_makes_of_a_copy_is_not_fought() {
    let fleet = Fleet::start();
    let hook = Mock::start(|request| {
        let (mut review, patch) =
            (request.into_body(), value!([{"op": "replace", "path": "/data/k", "value": "theirs"}]));
        let (uid, patch) = (review.take("request.uid"), BASE64_STANDARD.encode(patch.to_string()));
        review.set("response", value!({"uid": uid, "allowed": true, "patchType": "JSONPatch", "patch": patch}));
        (200, review)
    });
    let webhook = value!({
        "name": "maps.example.com",
        "clientConfig": {"url": &hook.url, "caBundle": BASE64_STANDARD.encode(&hook.ca_bundle)},
        "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE", "UPDATE"], "resources": ["configmaps"]}],
        "objectSelector": {"matchExpressions": [{"key": "roadstead.dev/hub", "operator": "Exists"}]},
        "sideEffects": "None",
        "admissionReviewVersions": ["v1"],
    });
    let configurations = "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations";
    fleet.eu.admin().post(configurations, &value!({"metadata": {"name": "maps"}, "webhooks": [webhook]})).ok();
    fleet.propagate("maps", &["v1 ConfigMap"], value!({}));
    let path = fleet.spread_map("a");
    assert_eq!([&fleet.eu, &fleet.us].map(|member| on(member, &path).take("data.k")), ["theirs", "1"]);
}
