//! kubectl follows names and selectors from one object to the next. With the same workload in two members, it must never
//! arrive in the other one.

use roadstead_model::{protobuf, schema};

use super::{Fleet, MAPS, map, names};
use crate::harness::{Endpoint, Value, eventually, value};

const DEPLOYMENTS: &str = "/apis/apps/v1/namespaces/default/deployments";
const PODS: &str = "/api/v1/namespaces/default/pods";

/// Each member runs `web` on the node `simulated-1`, behind the Service `web`.
fn with_workload() -> Fleet {
    let fleet = Fleet::start_with(&[], &["--simulated-nodes=1"]);
    for member in [&fleet.eu, &fleet.us] {
        member.kubectl("create deployment web --image=app --port=80").ok();
        member.kubectl("expose deployment web").ok();
        member.kubectl("rollout status deployment web").ok();
    }
    fleet
}

fn pod_of(member: &Endpoint) -> Value {
    member.admin().get(PODS).ok()["items"][0].clone()
}

fn web_of(member: &Endpoint) -> Value {
    member.admin().get(&format!("{DEPLOYMENTS}/web")).ok()
}

#[test]
fn a_bare_name_or_an_unknown_cluster_is_refused_with_the_candidates() {
    let mut fleet = with_workload();
    fleet.kubectl("scale deployment web --replicas=5").fails("web@eu, web@us");
    fleet.kubectl("wait --for=delete deployment/web --timeout=5s").fails("web@eu, web@us");
    fleet.kubectl("wait --for=delete deployment/web@ue --timeout=5s").fails(r#"there is no cluster "ue""#);
    fleet.kubectl("get deployment absent").fails("the clusters are: eu, us");
    fleet.kubectl("get deployment absent@eu").fails("NotFound");
    fleet.kubectl("get pods --field-selector spec.nodeName=n@ue").fails(r#"there is no cluster "ue""#);
    fleet.us.kubectl("create clusterrolebinding bob@example.com --clusterrole=view --user=bob").ok();
    fleet.kubectl("get clusterrolebinding bob@example.com").fails("the candidates are: bob@example.com@us");
    for name in ["@eu", "..@eu", "%2e%2e@eu"] {
        fleet.hub.admin().delete(&format!("/fleet{DEPLOYMENTS}/{name}")).refused(400, "is no name");
    }
    fleet.us.kill();
    fleet.kubectl("scale deployment web --replicas=5").fails("web@eu, web@us (if");
    assert_eq!(web_of(&fleet.eu).at("spec.replicas").int(), 1);
}

#[test]
fn the_selectors_of_workloads_and_services_keep_to_their_cluster() {
    let fleet = with_workload();
    for (cluster, member) in [("eu", &fleet.eu), ("us", &fleet.us)] {
        let blame = format!("cluster {cluster:?}");
        for owner in ["deployment", "service"] {
            fleet.kubectl(&format!("logs {owner}/web@{cluster}")).prints("This pod is simulated");
            fleet.kubectl(&format!("exec {owner}/web@{cluster} -- true")).fails(&blame);
        }
        let scale = fleet.hub.admin().get(&format!("/fleet{DEPLOYMENTS}/web@{cluster}/scale")).ok();
        let pods = fleet.kubectl(&format!("get pods -o name -l {}", scale.at("status.selector").str())).ok();
        assert_eq!(pods.trim(), format!("pod/{}@{cluster}", pod_of(member).name()));
    }
}

#[test]
fn describe_finds_the_owners_events_endpoints_claims_and_quotas_of_its_own_cluster() {
    let fleet = with_workload();
    let (admin, pod) = (fleet.eu.admin(), pod_of(&fleet.eu));
    for (member, word) in [(&fleet.eu, "Europe"), (&fleet.us, "America")] {
        let node = value!({"kind": "Node", "name": "simulated-1", "uid": "simulated-1"});
        let event = value!({"metadata": {"name": "seen"}, "involvedObject": node, "reason": word});
        member.admin().post("/api/v1/namespaces/default/events", &event).ok();
        member.kubectl(&format!("create quota {} --hard=pods=9", word.to_lowercase())).ok();
    }
    let describes = |what: &str, shown: &[&str], hidden: &[&str]| {
        let mut text = String::new();
        eventually(&format!("{what} shows {shown:?}"), || {
            text = fleet.kubectl(&format!("describe {what}")).ok();
            shown.iter().all(|part| text.contains(part))
        });
        assert!(!hidden.iter().chain(&["@us"]).any(|part| text.contains(part)), "{text}");
    };
    let owner = format!("{}@eu", pod.owners()[0]["name"].str());
    describes("deployment web@eu", &[&format!("NewReplicaSet:   {owner}"), "ScalingReplicaSet"], &[]);
    describes(&format!("pod {}@eu", pod.name()), &[&owner, "simulated-1@eu"], &[]);
    describes("service web@eu", &[&format!("{}:80\n", pod.at("status.podIP").str())], &[":80,"]);
    describes("node simulated-1@eu", &["Europe", &format!("{}@eu", pod.name())], &["America"]);
    describes("namespace default@eu", &["europe@eu"], &["america"]);

    let size = value!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}});
    admin
        .post(
            "/api/v1/namespaces/default/persistentvolumeclaims",
            &value!({"metadata": {"name": "disk"}, "spec": size}),
        )
        .ok();
    let user = r#"run user --image=app --overrides={"spec":{"volumes":[{"name":"v","persistentVolumeClaim":{"claimName":"disk"}}]}}"#;
    fleet.eu.kubectl(user).ok();
    fleet.us.kubectl(user).ok();
    describes("pvc disk@eu", &["user@eu"], &[]);
}

#[test]
fn a_write_undoes_what_a_read_adds() {
    let fleet = with_workload();
    let (admin, path) = (fleet.hub.admin(), format!("/fleet{DEPLOYMENTS}/web@eu"));
    let untouched = web_of(&fleet.us);
    for line in [
        "scale deployment web@eu --replicas=2",
        "set image deployment/web@eu app=other",
        "rollout status deployment/web@eu",
        "rollout undo deployment/web@eu",
        "rollout restart deployment/web@eu",
        "rollout status deployment/web@eu",
        r#"patch deployment web@eu --type=json -p [{"op":"add","path":"/metadata/labels/a","value":"b"}]"#,
    ] {
        fleet.kubectl(line).ok();
    }
    let applied = |verb: &str, what: &str| {
        eventually(verb, || {
            let manifest = fleet.kubectl(&format!("get -o yaml {what}")).ok();
            let outcome =
                fleet.hub.kubectl_with_input(&format!("--server {}/fleet {verb} -f -", fleet.hub.url()), &manifest);
            assert!(outcome.status.success() || outcome.stderr.contains("has been modified"), "{}", outcome.stderr);
            outcome.status.success()
        })
    };
    for verb in ["replace", "apply", "apply --server-side --force-conflicts"] {
        applied(verb, "deployment web@eu");
        applied(verb, "service web@eu");
    }
    let mut bytes = Vec::new();
    let mut web = admin.get(&path).ok();
    web.take("metadata.resourceVersion");
    web.set("spec.replicas", 3);
    protobuf::encode(&schema::of_kind("apps", "v1", "Deployment").unwrap(), "apps/v1", "Deployment", &web, &mut bytes);
    admin.send("PUT", &path, "application/vnd.kubernetes.protobuf", bytes).ok();
    fleet.kubectl("label deployment web@eu roadstead.dev/cluster=us --overwrite").fails(r#"it names the cluster "us""#);

    let stored = fleet.eu.kubectl("get deployments,services -o json --show-managed-fields").ok();
    assert!(!stored.contains("@eu") && !stored.contains("roadstead.dev"), "{stored}");
    assert_eq!((web_of(&fleet.eu).at("spec.replicas").int(), web_of(&fleet.us)), (3, untouched));
}

#[test]
fn drain_empties_one_node_of_one_cluster() {
    let fleet = with_workload();
    let (evicted, spared) = (pod_of(&fleet.eu), pod_of(&fleet.us));
    fleet.kubectl("drain simulated-1@eu").prints(&format!("pod/{}@eu evicted", evicted.name()));
    assert_eq!(fleet.eu.admin().get(&format!("{PODS}/{}", evicted.name())).code, 404);
    assert_eq!(pod_of(&fleet.us), spared);
    assert!(!fleet.us.kubectl("get nodes").ok().contains("SchedulingDisabled"));
}

#[test]
fn nothing_is_created() {
    let fleet = Fleet::start();
    let (admin, manifest) = (fleet.hub.admin(), map("new@eu", "1").to_string());
    fleet.kubectl("create configmap new@eu").fails("/clusters/{name}");
    for verb in ["apply", "apply --server-side"] {
        fleet
            .hub
            .kubectl_with_input(&format!("--server {}/fleet {verb} -f -", fleet.hub.url()), &manifest)
            .fails("/fleet creates no objects");
    }
    admin
        .patch("apply", &format!("/fleet{MAPS}/new@eu?fieldManager=a"), &map("new@eu", "1"))
        .refused(405, "Propagation");
    let leases = "/apis/coordination.k8s.io/v1/namespaces/default/leases";
    admin.put(&format!("/fleet{leases}/new@eu"), &value!({"metadata": {"name": "new@eu"}})).refused(405, "Propagation");
    assert_eq!([MAPS, leases].map(|path| names(&fleet.eu.admin().get(path).ok())), ["", ""]);

    fleet.eu.kubectl("create serviceaccount robot").ok();
    fleet.kubectl("create token robot@eu").prints("ey");
    fleet.kubectl("auth can-i delete pods").prints("yes");
    fleet.kubectl("auth whoami").prints("admin");
}

#[test]
fn errors_name_their_cluster_and_a_selector_that_no_cluster_fits_draws_a_warning() {
    let fleet = Fleet::with_maps();
    fleet.kubectl("get configmap z@eu").fails(r#"cluster "eu": configmaps "z" not found"#);
    for (selector, warning) in
        [("evn!=prod", r#"the label "evn""#), ("env!=porod", r#"the label "env=porod""#), ("env!=prod", "")]
    {
        let stderr = fleet.kubectl(&format!("get configmaps -l cluster.roadstead.dev/{selector}")).stderr;
        assert!(stderr.contains(warning) && stderr.is_empty() == warning.is_empty(), "{stderr}");
    }
}
