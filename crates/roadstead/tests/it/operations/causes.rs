//! A wait that times out says what is in the way.

use super::*;
use crate::harness::Mock;

const JOBS: &str = "/apis/batch/v1/namespaces/default/jobs";

/// Creates one workload of each kind from this pod template, and returns their paths.
fn create_all(admin: &Client, change: impl Fn(&mut Value)) -> Vec<String> {
    let mut paths = Vec::new();
    for kind in WORKLOADS {
        let (name, collection) = (kind.to_lowercase(), format!("{APPS}/{}s", kind.to_lowercase()));
        let mut workload = workload(kind, &name);
        change(workload.entry("spec.template"));
        admin.post(&collection, &workload).ok();
        paths.push(format!("{collection}/{name}"));
    }
    let mut template = value!({"spec": {"restartPolicy": "Never", "containers": pod("").at("spec.containers")}});
    change(&mut template);
    admin.post(JOBS, &value!({"metadata": {"name": "job"}, "spec": {"template": template}})).ok();
    paths.push(format!("{JOBS}/job"));
    paths
}

fn why(client: &Client, path: &str) -> String {
    client.get(&format!("{path}?waitFor=ready&timeoutSeconds=0")).refused(504, "timed out")["message"].str().into()
}

#[track_caller]
fn await_cause(client: &Client, paths: &[String], cause: &str) {
    for path in paths {
        eventually(&format!("{path} tells of {cause:?}"), || why(client, path).contains(cause));
    }
}

#[test]
fn a_wait_names_the_quota_that_refuses_the_pods() {
    let (server, admin) = cluster();
    server.kubectl("create quota none --hard=pods=0").ok();
    let quota = "/api/v1/namespaces/default/resourcequotas/none";
    eventually("the quota is counted", || admin.get(quota).ok().has("status.used"));
    await_cause(&admin, &create_all(&admin, |_| {}), "exceeded quota: none");
}

#[test]
fn a_wait_names_the_webhook_that_refuses_the_pods() {
    let (_server, admin) = cluster();
    let mock = Mock::start(|_| (500, Value::object()));
    let webhook = value!({
        "name": "guard.example.com",
        "clientConfig": {"url": &mock.url},
        "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}],
        "sideEffects": "None",
        "admissionReviewVersions": ["v1"],
    });
    let configuration = value!({"metadata": {"name": "guard"}, "webhooks": [webhook]});
    admin.post("/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations", &configuration).ok();
    await_cause(&admin, &create_all(&admin, |_| {}), "guard.example.com");
}

#[test]
fn a_wait_says_why_the_pods_cannot_be_scheduled() {
    let (_server, admin) = cluster();
    let greedy = value!([{"name": "app", "image": "v1", "resources": {"requests": {"cpu": "100000"}}}]);
    let paths = create_all(&admin, |template| template.set("spec.containers", &greedy));
    await_cause(&admin, &paths, "cannot be scheduled: Unschedulable");
}

#[test]
fn the_image_is_named_only_to_those_who_may_list_the_pods() {
    let (server, admin) = cluster();
    let paths = create_all(&admin, |template| template.set_annotation("roadstead.dev/simulate", "pull-error"));
    let cause = r#"the image "v1" waits: ImagePullBackOff"#;
    await_cause(&admin, &paths, cause);
    let timed_out = server.roadstead("wait deployment/deployment --timeout=0");
    assert!(timed_out.status.code() == Some(3) && timed_out.stderr.contains(cause), "{timed_out:?}");

    let target = value!({"apiVersion": "apps/v1", "kind": "Deployment", "namespace": "default", "name": "deployment"});
    let spec = value!({"action": "Settle", "target": target, "timeoutSeconds": 1});
    admin.post(OPERATIONS, &value!({"metadata": {"name": "a"}, "spec": spec})).ok();
    admin.get(&format!("{OPERATIONS}/a?waitFor=ready")).refused(409, cause);

    let grant = |name: &str, rule: &str| {
        server.kubectl(&format!("create role {name} {rule}")).ok();
        server.kubectl(&format!("create rolebinding {name} --role={name} --user=alice")).ok();
    };
    grant("waits", "--verb=get --resource=deployments");
    assert!(why(&server.alice(), &paths[0]).ends_with("0 of 2 pods are available"));
    grant("looks", "--verb=list --resource=pods");
    assert!(why(&server.alice(), &paths[0]).contains(cause));
}

#[test]
fn a_wait_for_a_deletion_names_the_dependent_that_stays() {
    let (server, admin) = cluster();
    let owner = admin.post(MAPS, &named("owner")).ok();
    let mut held = named("held");
    held.set_finalizer("example.com/hold", true);
    let reference = value!({"apiVersion": "v1", "kind": "ConfigMap", "name": "owner", "uid": owner.uid(), "blockOwnerDeletion": true});
    held.push("metadata.ownerReferences", reference);
    admin.post(MAPS, &held).ok();
    server.kubectl("delete configmap owner --cascade=foreground --wait=false").ok();
    eventually("the dependent is named", || {
        let status = admin.get(&format!("{MAPS}/owner?waitFor=deleted&timeoutSeconds=0")).refused(504, "finalizers");
        status["message"].str().contains(r#"configmap "held": it is held by the finalizers example.com/hold"#)
    });
}

#[test]
fn kubectl_lists_events_in_the_order_in_which_they_happened() {
    let (server, admin) = cluster();
    deploy(&admin, &workload("Deployment", "web"));
    let sizes = [3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16];
    for size in sizes {
        admin.patch("merge", WEB, &value!({"spec": {"replicas": size}})).ok();
        ready(&admin, WEB);
    }
    eventually("the last is written", || admin.get("/api/v1/namespaces/default/events").text().contains("to 16"));

    for command in ["get events", "events", "describe deployment web"] {
        let text = server.kubectl(command).ok();
        let scalings = text.lines().filter(|line| line.contains("Scaled up"));
        let listed =
            Vec::from_iter(scalings.map(|line| line.split_whitespace().last().unwrap().parse::<i32>().unwrap()));
        assert_eq!(listed[1..], sizes, "{text}");
        if !command.starts_with("describe") {
            let places = ["ScalingReplicaSet", "SuccessfulCreate"].map(|reason| text.find(reason).unwrap());
            assert!(places.is_sorted(), "{text}");
        }
    }
}
