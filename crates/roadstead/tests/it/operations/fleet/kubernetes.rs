//! A member that is a real kube-apiserver. It has no controllers, so these tests write the statuses.

use super::*;
use crate::harness::{Reference, widget_crd};

/// One test, since the member takes seconds to start.
#[test]
fn operations_and_waits_mean_the_same_on_kube_apiserver() {
    let (hub, member) = (Server::start(), Reference::start());
    hub.join("eu", &member, Value::object());
    let (admin, there) = (hub.admin(), member.admin());
    there.post(&format!("{APPS}/deployments"), &workload("Deployment", "web")).ok();

    waits(&hub, &there);
    waits_for_what_other_objects_decide(&admin, &there);
    rollouts(&admin, &there);
    drains(&admin, &there);
}

/// Reports `web` as rolled out, once it has this generation.
fn finish_rollout(there: &Client, generation: i64) {
    eventually("the template has changed", || there.get(WEB).ok().generation() == generation);
    let mut status = value!({"observedGeneration": generation});
    for count in ["replicas", "updatedReplicas", "readyReplicas", "availableReplicas"] {
        status.set(count, 2);
    }
    there.patch("merge", &format!("{WEB}/status"), &value!({"status": status})).ok();
}

fn waits(hub: &Server, there: &Client) {
    let admin = hub.admin();
    let mut stuck = pod("stuck");
    stuck.set_label("app", "web");
    there.post(PODS, &stuck).ok();
    let (direct, merged) = (format!("/clusters/eu{WEB}"), format!("/fleet{WEB}@eu"));
    for path in [&direct, &merged] {
        let late = admin.get(&format!("{path}?waitFor=ready&timeoutSeconds=0"));
        late.refused(504, "has not been reported yet; pod \"stuck\": no scheduler has given it a node");
        admin.get(&format!("{path}?waitFor=soon")).refused(400, "waitFor must be");
    }
    admin.get(&format!("/clusters/eu{MAPS}?waitFor=ready")).refused(400, "a GET of one object");
    admin.get(&format!("/clusters/eu{MAPS}/absent?waitFor=ready")).refused(404, "not found");
    admin.get(&format!("/fleet{MAPS}/absent@eu?waitFor=deleted")).ok();
    crate::authorization::grant(hub, "reach", &["get roadstead.dev clusters/proxy"]);
    hub.alice().get(&format!("{direct}?waitFor=ready")).refused(403, "alice");

    there.post(MAPS, &named("brief")).ok();
    let paths = [format!("{direct}?waitFor=ready"), format!("{merged}?waitFor=ready")];
    std::thread::scope(|scope| {
        let waiters = paths.each_ref().map(|path| scope.spawn(|| admin.get(path).ok()));
        let deletion = scope.spawn(|| admin.get(&format!("/clusters/eu{MAPS}/brief?waitFor=deleted")).ok());
        finish_rollout(there, 1);
        there.delete(&format!("{MAPS}/brief")).ok();

        let [direct, merged] = waiters.map(|waiter| waiter.join().unwrap());
        assert_eq!((direct.name(), merged.name()), ("web", "web@eu"));
        assert_eq!(merged.resource_version(), admin.get(&format!("/fleet{WEB}@eu")).ok().resource_version());
        assert_eq!(deletion.join().unwrap()["status"], "Success");
    });

    there.patch("merge", &format!("{PODS}/stuck/status"), &value!({"status": {"phase": "Failed"}})).ok();
    admin.get(&format!("/fleet{PODS}/stuck@eu?waitFor=ready")).refused(409, "PodFailed");
}

fn waits_for_what_other_objects_decide(admin: &Client, there: &Client) {
    let class =
        value!({"metadata": {"name": "late"}, "provisioner": "a.b/c", "volumeBindingMode": "WaitForFirstConsumer"});
    there.post("/apis/storage.k8s.io/v1/storageclasses", &class).ok();
    let claims = "/api/v1/namespaces/default/persistentvolumeclaims";
    let size = value!({"requests": {"storage": "1Gi"}});
    let spec = value!({"storageClassName": "late", "accessModes": ["ReadWriteOnce"], "resources": size});
    there.post(claims, &value!({"metadata": {"name": "data"}, "spec": spec})).ok();
    admin.get(&format!("/clusters/eu{claims}/data?waitFor=ready&timeoutSeconds=0")).ok();

    let status = value!({"type": "object", "properties": {"observedGeneration": {"type": "integer"}}});
    let schema = value!({"type": "object", "properties": {"status": status}});
    let version = value!({"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": schema}});
    let crd = widget_crd("Cluster", version);
    let crd = there.post("/apis/apiextensions.k8s.io/v1/customresourcedefinitions", &crd).ok();
    let api_version = format!("{}/{}", crd.at("spec.group").str(), crd.at("spec.versions")[0]["name"].str());
    let widgets = format!("/apis/{api_version}/widgets");
    let widget = value!({"apiVersion": &api_version, "kind": "Widget", "metadata": {"name": "w"}});
    eventually("the kind is served", || there.post(&widgets, &widget).code == 201);
    let look = || admin.get(&format!("/clusters/eu{widgets}/w?waitFor=ready&timeoutSeconds=0"));
    eventually("the hub knows the kind", || look().code != 404);
    look().refused(504, "has not been reported");
}

fn rollouts(admin: &Client, there: &Client) {
    let act = |action| submit(admin, &in_cluster("eu", action, "Deployment", "web", Value::Null));
    let first = there.get(WEB).ok();
    let restart = act("Restart");
    says(admin, &restart, "generation 2 has not been observed");
    finish_rollout(there, 2);
    ends(admin, &restart, "Succeeded");

    let owner = value!({"apiVersion": "apps/v1", "kind": "Deployment", "name": "web", "uid": first.uid()});
    let mut set = workload("ReplicaSet", "web");
    set.set("spec.template", first.at("spec.template"));
    set.set("metadata.ownerReferences", value!([owner]));
    set.set_label("app", "web");
    set.set_annotation("deployment.kubernetes.io/revision", "1");
    there.post(&format!("{APPS}/replicasets"), &set).ok();
    let rollback = act("Rollback");
    finish_rollout(there, 3);
    ends(admin, &rollback, "Succeeded");
    assert_eq!(there.get(WEB).ok().at("spec.template"), first.at("spec.template"));

    let restart = act("Restart");
    says(admin, &restart, "generation 4");
    there.patch("merge", WEB, &image_patch("v3")).ok();
    ends(admin, &restart, "Superseded");

    let gone = submit(admin, &in_cluster("eu", "Settle", "Deployment", "web", value!({"waitFor": "deleted"})));
    there.delete(WEB).ok();
    says(admin, &gone, "dependents");
    there.delete(&format!("{APPS}/replicasets/web")).ok();
    ends(admin, &gone, "Succeeded");
}

fn drains(admin: &Client, there: &Client) {
    let node = format!("/api/v1/nodes/{NODE}");
    there.post("/api/v1/nodes", &named(NODE)).ok();
    let agent = there.post(&format!("{APPS}/daemonsets"), &workload("DaemonSet", "agent")).ok();
    let owner =
        value!({"apiVersion": "apps/v1", "kind": "DaemonSet", "name": "agent", "uid": agent.uid(), "controller": true});
    for name in ["agent", "db", "free"] {
        let mut pod = pod(name);
        pod.set("spec.nodeName", NODE);
        pod.set_label("app", name);
        pod.set("metadata.ownerReferences", (name == "agent").then(|| value!([&owner])));
        there.post(PODS, &pod).ok();
        let status = value!({"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]});
        there.patch("merge", &format!("{PODS}/{name}/status"), &value!({"status": status})).ok();
    }
    protect(there, "db");
    let drain = |options| submit(admin, &in_cluster("eu", "Drain", "Node", NODE, options));

    let status = ends(admin, &drain(Value::Null), "Blocked");
    assert!(status["message"].str().contains("default/db, default/free"), "{status}");
    assert!(!there.get(&node).ok().at("spec.unschedulable").is_true());

    let path = drain(value!({"force": true, "gracePeriodSeconds": 0}));
    says(admin, &path, "the disruption budget default/db");
    eventually("the other pod has gone", || pods_on_node(there).len() == 2);
    let allowing = value!({"status": {"observedGeneration": 1, "disruptionsAllowed": 1}});
    there.patch("merge", &format!("{BUDGETS}/db/status"), &allowing).ok();
    assert_eq!(ends(admin, &path, "Succeeded")["progress"], value!({"done": 2, "total": 2}));
    assert_eq!(pods_on_node(there).iter().map(Value::name).collect::<Vec<_>>(), ["agent"]);

    there.delete(&format!("{APPS}/daemonsets/agent")).ok();
    ends(admin, &drain(value!({"force": true, "disableEviction": true, "gracePeriodSeconds": 0})), "Succeeded");
    assert!(pods_on_node(there).is_empty() && there.get(&node).ok().at("spec.unschedulable").is_true());
}
