//! What controllers, actions and streams do differently in later releases.

use crate::connect::place_pod;
use crate::harness::{Client, Mock, Server, Value, eventually_some, value};

const CORE: &str = "/api/v1/namespaces/default";
const PODS: &str = "/api/v1/namespaces/default/pods";
const APPS: &str = "/apis/apps/v1/namespaces/default";
const BUDGETS: &str = "/apis/policy/v1/namespaces/default/poddisruptionbudgets";

const NO_ACCOUNTS: &str = "--disable-admission-plugins=ServiceAccount";

fn without_controllers(release: &str) -> Server {
    Server::at(release, &[NO_ACCOUNTS, "--controllers=none"])
}

fn simulated(release: &str) -> Server {
    Server::at(release, &[NO_ACCOUNTS, "--simulated-nodes=1"])
}

/// A pod or a template with the label `app=web`.
fn pod(name: Option<&str>) -> Value {
    let spec = value!({"containers": [{"name": "a", "image": "a"}]});
    value!({"metadata": {"name": name, "labels": {"app": "web"}}, "spec": spec})
}

fn workload(replicas: i64) -> Value {
    let spec = value!({"replicas": replicas, "selector": {"matchLabels": {"app": "web"}}, "template": pod(None)});
    value!({"metadata": {"name": "web"}, "spec": spec})
}

#[track_caller]
fn await_object(client: &Client, path: &str, holds: impl Fn(&Value) -> bool) -> Value {
    eventually_some(path, || Some(client.get(path).body).filter(&holds))
}

#[test]
fn a_deployment_counts_its_terminating_pods() {
    let server = Server::at("1.35", &[NO_ACCOUNTS]);
    let (admin, web) = (server.admin(), format!("{APPS}/deployments/web"));
    let await_counts = |staying: i64, terminating: i64| {
        await_object(&admin, &web, |it| {
            it.at("status.replicas").int() == staying
                && it.at("status.terminatingReplicas").as_int() == Some(terminating)
        });
    };
    // No kubelet confirms that the pods of this node have gone.
    admin.post("/api/v1/nodes", &value!({"metadata": {"name": "n"}})).ok();
    let mut deployment = workload(3);
    deployment.set("spec.template.spec.nodeName", "n");
    admin.post(&format!("{APPS}/deployments"), &deployment).ok();
    await_counts(3, 0);

    server.kubectl("scale deployment web --replicas=1").ok();
    await_counts(1, 2);
    server.kubectl("delete pods --all --force --wait=false").ok();
    await_counts(1, 0);
}

#[test]
fn a_stateful_set_replaces_as_many_pods_at_once_as_may_be_unavailable() {
    let server = simulated("1.37");
    let (admin, web) = (server.admin(), format!("{APPS}/statefulsets/web"));
    let mut set = workload(5);
    set.set("spec.podManagementPolicy", "Parallel");
    set.set("spec.updateStrategy.rollingUpdate.maxUnavailable", 3);
    admin.post(&format!("{APPS}/statefulsets"), &set).ok();
    await_object(&admin, &web, |it| it.at("status.availableReplicas").int() == 5);

    let simulate = |what: &str| {
        let template = value!({"metadata": {"annotations": {"roadstead.dev/simulate": what}}});
        admin.patch("merge", &web, &value!({"spec": {"template": template}})).ok();
    };
    simulate("pull-error");
    let stuck = await_object(&admin, &web, |it| it.at("status.updatedReplicas").int() == 3);
    assert_eq!(stuck.at("status.availableReplicas").int(), 2);

    simulate("");
    server.kubectl("rollout status statefulset/web --timeout=50s").ok();
}

#[test]
fn a_suspended_job_has_no_start_time() {
    let server = Server::at("1.36", &[NO_ACCOUNTS]);
    let (admin, job) = (server.admin(), "/apis/batch/v1/namespaces/default/jobs/once");
    server.kubectl("create job once --image=a").ok();
    for is_suspended in [false, true, false] {
        admin.patch("merge", job, &value!({"spec": {"suspend": is_suspended}})).ok();
        await_object(&admin, job, |it| {
            it.has("status.startTime") != is_suspended && it.condition_holds("Suspended") == is_suspended
        });
    }
}

#[test]
fn a_claim_tells_whether_a_pod_uses_it() {
    let server = simulated("1.37");
    let (admin, claims) = (server.admin(), format!("{CORE}/persistentvolumeclaims"));
    let await_unused = |status: &str| {
        let holds = |claim: &Value| claim.condition("Unused").is_some_and(|it| it["status"] == status);
        await_object(&admin, &format!("{claims}/data"), holds);
    };
    let spec = value!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}});
    admin.post(&claims, &value!({"metadata": {"name": "data"}, "spec": spec})).ok();
    await_unused("True");

    let user = |name| {
        let mut pod = pod(Some(name));
        pod.set("spec.restartPolicy", "Never");
        pod.set("spec.volumes", value!([{"name": "v", "persistentVolumeClaim": {"claimName": "data"}}]));
        pod.set_annotation("roadstead.dev/simulate", "unready");
        pod
    };
    admin.post(PODS, &user("deleted")).ok();
    await_unused("False");
    admin.delete(&format!("{PODS}/deleted")).ok();
    await_unused("True");

    admin.post(PODS, &user("finished")).ok();
    await_unused("False");
    server.kubectl("annotate pod finished roadstead.dev/simulate-").ok();
    await_unused("True");
}

#[test]
fn a_simulated_pod_gets_its_zone_and_events_that_name_its_api_version() {
    let server = simulated("1.35");
    let admin = server.admin();
    admin.post(PODS, &pod(Some("a"))).ok();
    let ready = await_object(&admin, &format!("{PODS}/a"), |it| it.condition_holds("Ready"));
    assert_eq!(ready.label("topology.kubernetes.io/zone"), Some("simulated-a"));
    let selector = "involvedObject.kind=Pod,involvedObject.apiVersion=v1";
    await_object(&admin, &format!("{CORE}/events?fieldSelector={selector}"), |it| !it["items"].is_zero());
}

#[test]
fn a_simulated_node_declares_its_features_once_the_release_is_raised() {
    let (mut server, node) = (simulated("1.35"), "/api/v1/nodes/simulated-1");
    let old = await_object(&server.admin(), node, |it| it.condition_holds("Ready"));
    assert!(!old.has("status.declaredFeatures"));

    server.restart_with(&["--emulated-version=1.36", "--simulated-nodes=1"]);
    await_object(&server.admin(), node, |it| {
        it.at("status.declaredFeatures").strs().any(|name| name == "InPlacePodLevelResourcesVerticalScaling")
    });
}

#[test]
fn a_binding_needs_a_valid_node_name_from_1_37() {
    for release in ["1.36", "1.37"] {
        let server = without_controllers(release);
        let admin = server.admin();
        admin.post(PODS, &pod(Some("a"))).ok();
        let binding = value!({"metadata": {"name": "a"}, "target": {"name": "Upper_Case"}});
        let reply = admin.post(&format!("{PODS}/a/binding"), &binding);
        match release {
            "1.36" => reply.ok(),
            _ => reply.refused(500, "target.name: Invalid value"),
        };
    }
}

/// The refusal to evict a healthy pod under a budget with this status.
fn refused_eviction(server: &Server, mut status: Value) -> Value {
    let admin = server.admin();
    let _ = (admin.post(PODS, &pod(Some("a"))), admin.delete(&format!("{BUDGETS}/web")));
    let healthy = value!({"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}});
    admin.patch("merge", &format!("{PODS}/a/status"), &healthy).ok();
    admin.post(BUDGETS, &value!({"metadata": {"name": "web"}, "spec": {"selector": {}}})).ok();
    status.set("observedGeneration", 1);
    admin.patch("merge", &format!("{BUDGETS}/web/status"), &value!({"status": status})).ok();
    admin.post(&format!("{PODS}/a/eviction"), &value!({"metadata": {"name": "a"}})).body
}

#[test]
fn a_refused_eviction_says_why_its_budget_is_closed() {
    let (old, new) = (without_controllers("1.34"), without_controllers("1.35"));
    for (reason, message, healthy, expected) in [
        ("SyncFailed", "no scale", 0, "does not allow evicting pods currently because it failed sync: no scale"),
        ("InsufficientPods", "", 2, "needs 2 healthy pods and has 2 currently"),
        ("Frozen", "ask later", 3, "does not allow evicting pods currently (Frozen): ask later"),
        ("InsufficientPods", "", 3, "does not allow evicting pods currently"),
    ] {
        let condition = value!({
            "type": "DisruptionAllowed", "status": "False", "reason": reason, "message": message,
            "lastTransitionTime": "2030-01-01T00:00:00Z",
        });
        let status = value!({"currentHealthy": healthy, "desiredHealthy": 2, "conditions": [condition]});
        let cause = |server| refused_eviction(server, status.clone()).at("details.causes")[0]["message"].clone();
        assert_eq!(cause(&new).str(), format!("The disruption budget web {expected}"));
        assert!(cause(&old).str().contains("needs 2 healthy pods"));
    }
}

#[test]
fn a_budget_with_too_many_unconfirmed_evictions_is_named_as_the_cause_from_1_37() {
    let mut status = value!({"disruptionsAllowed": 1});
    for number in 0..=2000 {
        status.entry("disruptedPods").set(&format!("p{number}"), "2030-01-01T00:00:00Z");
    }
    for (release, cause) in [("1.36", ""), ("1.37", "DisruptionBudget")] {
        let refusal = refused_eviction(&without_controllers(release), status.clone());
        assert_eq!((refusal["code"].int(), refusal.at("details.causes")[0]["reason"].str()), (403, cause));
    }
}

#[test]
fn a_service_is_proxied_by_its_slices_alone_from_1_37() {
    // The pod has no address, so nothing is dialled, and this refusal shows that the pod was chosen.
    const CHOSEN: (u16, &str) = (400, "address not allowed");
    const NOT_CHOSEN: (u16, &str) = (503, "no endpoints available");

    for (release, by_endpoints, by_slice) in [("1.36", CHOSEN, NOT_CHOSEN), ("1.37", NOT_CHOSEN, CHOSEN)] {
        let server = without_controllers(release);
        let (admin, proxy) = (server.admin(), format!("{CORE}/services/web/proxy/"));
        let (ports, target) = (value!([{"port": 80}]), value!({"kind": "Pod", "name": "a"}));
        admin.post(PODS, &pod(Some("a"))).ok();
        admin.post(&format!("{CORE}/services"), &value!({"metadata": {"name": "web"}, "spec": {"ports": &ports}})).ok();
        let subset = value!({"addresses": [{"ip": "192.0.2.1", "targetRef": &target}], "ports": &ports});
        admin.post(&format!("{CORE}/endpoints"), &value!({"metadata": {"name": "web"}, "subsets": [subset]})).ok();
        admin.get(&proxy).refused(by_endpoints.0, by_endpoints.1);

        admin.patch("merge", &format!("{CORE}/endpoints/web"), &value!({"subsets": null})).ok();
        let slice = value!({
            "metadata": {"name": "web", "labels": {"kubernetes.io/service-name": "web"}},
            "addressType": "IPv4",
            "ports": ports,
            "endpoints": [{"addresses": ["192.0.2.1"], "targetRef": target}],
        });
        admin.post("/apis/discovery.k8s.io/v1/namespaces/default/endpointslices", &slice).ok();
        admin.get(&proxy).refused(by_slice.0, by_slice.1);
    }
}

#[test]
fn a_websocket_goes_untranslated_to_a_kubelet_that_declares_it() {
    for (gate, is_declared, expected) in
        [(true, true, "websocket"), (true, false, "SPDY/3.1"), (false, true, "SPDY/3.1")]
    {
        let (sender, upgrades) = std::sync::mpsc::channel();
        let kubelet = Mock::start(move |request| {
            sender.send(request.headers()["upgrade"].to_str().unwrap().to_owned()).unwrap();
            (403, Value::object())
        });
        let gates = format!("--feature-gates=ExtendWebSocketsToKubelet={gate}");
        let server = Server::at("1.36", &[NO_ACCOUNTS, "--controllers=none", &gates]);
        place_pod(&server, kubelet.port);
        let declared = is_declared.then(|| value!(["ExtendWebSocketsToKubelet"]));
        let status = value!({"status": {"declaredFeatures": declared}});
        server.admin().patch("merge", "/api/v1/nodes/n/status", &status).ok();

        for (stream, protocol) in [
            ("exec?command=ls&stdout=1", "v5.channel.k8s.io"),
            ("attach?stdout=1", "v5.channel.k8s.io"),
            ("portforward", "SPDY/3.1+portforward.k8s.io"),
        ] {
            let _socket = server.websocket(&format!("{PODS}/web/{stream}"), &[("sec-websocket-protocol", protocol)]);
            assert_eq!(eventually_some("the kubelet is called", || upgrades.try_recv().ok()), expected, "{stream}");
        }
    }
}
