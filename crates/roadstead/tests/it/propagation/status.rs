//! Waiting on the hub means waiting for every selected cluster.

use super::*;
use crate::harness::Process;

#[test]
fn a_chart_installed_with_wait_becomes_ready_on_both_members() {
    for mode in ["Duplicate", "Divide"] {
        let fleet = Fleet::start();
        let mut spec = value!({"replicas": {"mode": mode}, "overrides": simulating("unready")});
        spec.each_mut("overrides")[0].set("kind", "Deployment");
        fleet.propagate("site", &["apps/v1 Deployment", "v1 Service", "v1 ServiceAccount"], spec);
        fleet.hub.helm("create chart").ok();
        let line = "-n shop install site chart --wait --timeout=55s --set=replicaCount=4";
        let mut helm = Process::spawn(fleet.hub.command("helm").args(line.split(' ')));
        let site = format!("{DEPLOYMENTS}/site-chart");
        eventually("one member is ready", || on(&fleet.eu, &site).at("status.availableReplicas").int() >= 2);
        fleet.wait(&site, 1).refused(504, "cluster \"us\"");
        assert!(!helm.has_exited());

        fleet.change(&format!("{POLICIES}/site"), value!({"spec": {"overrides": null}}));
        helm.finish().ok();
        for member in [&fleet.eu, &fleet.us] {
            assert_eq!(on(member, &site).at("status.availableReplicas").int(), if mode == "Divide" { 2 } else { 4 });
        }
        fleet.settle(&format!("{POLICIES}/site"));
        let row = fleet.hub.kubectl("-n shop get propagations --no-headers").ok();
        let total = if mode == "Divide" { "4/4" } else { "8/8" };
        assert_eq!(
            row.split_whitespace().take(5).collect::<Vec<_>>(),
            ["site", "3", "2/2", total, "eu=Ready,us=Ready"]
        );
        fleet.hub.helm("-n shop uninstall site").ok();
        eventually("the copies are gone", || on(&fleet.eu, &site).is_null() && on(&fleet.us, &site).is_null());
    }
}

#[test]
fn a_rollout_of_any_workload_is_done_only_when_it_is_everywhere() {
    for mode in ["Duplicate", "Divide"] {
        let fleet = Fleet::start();
        let kinds = ["apps/v1 Deployment", "apps/v1 StatefulSet", "apps/v1 DaemonSet"];
        fleet.propagate("all", &kinds, value!({"replicas": {"mode": mode}, "overrides": simulating("unready")}));
        for kind in ["Deployment", "StatefulSet", "DaemonSet"] {
            let mut workload = web(3);
            workload.set("kind", kind);
            workload.set("spec.replicas", (kind != "DaemonSet").then_some(3));
            workload.set("spec.podManagementPolicy", (kind == "StatefulSet").then_some("Parallel"));
            workload.set("spec.selector.matchLabels.app", kind);
            workload.set("spec.template.metadata.labels.app", kind);
            fleet.admin.post(&format!("/apis/apps/v1/namespaces/shop/{}s", kind.to_lowercase()), &workload).ok();
        }
        fleet.await_phase("all", "us", "Applied");
        eventually("one member is ready", || fleet.await_phase("all", "eu", "Ready")["readyObjects"].int() == 3);
        let rollout = |kind: &str, seconds: u32| {
            fleet.hub.kubectl(&format!("-n shop rollout status {kind}/web --timeout={seconds}s"))
        };
        ["deployment", "statefulset", "daemonset"].into_iter().for_each(|kind| rollout(kind, 1).fails("timed out"));

        fleet.change(&format!("{POLICIES}/all"), value!({"spec": {"overrides": null}}));
        // A StatefulSet does not replace a pod that never became ready.
        eventually("the template has changed", || {
            !on(&fleet.us, "/apis/apps/v1/namespaces/shop/statefulsets/web").has("spec.template.metadata.annotations")
        });
        fleet.us.kubectl("-n shop delete pods -l app=StatefulSet --wait=false").ok();
        ["deployment", "statefulset", "daemonset"].into_iter().for_each(|kind| drop(rollout(kind, 50).ok()));
    }
}

#[test]
fn a_dead_member_is_reported_and_waited_for_and_holds_nobody_up() {
    let mut fleet = Fleet::start();
    fleet.propagate("all", &["apps/v1 Deployment", "v1 ConfigMap"], value!({"replicas": {"mode": "Divide"}}));
    fleet.admin.post(DEPLOYMENTS, &web(4)).ok();
    let [changed, deleted] = ["a", "b"].map(|name| fleet.spread_map(name));
    fleet.settle(WEB);
    fleet.us.kill();
    assert!(fleet.await_phase("all", "us", "Unreachable")["lastSeen"].time().is_some());

    let following = fleet.admin.with_header("prefer", "respond-async");
    let replies = [following.patch("merge", &changed, &map("a", "2")), following.delete(&deleted)];
    let operations = replies.map(|reply| reply.header("location").to_owned());
    fleet.change(WEB, value!({"spec": {"replicas": 6}}));
    eventually("the other member follows", || {
        on(&fleet.eu, WEB).at("spec.replicas").int() == 3 && on(&fleet.eu, &deleted).is_null()
    });
    assert_eq!(on(&fleet.hub, &deleted), Value::Null);
    fleet.wait(&changed, 1).refused(504, "unreachable");
    for operation in &operations {
        assert_eq!(*on(&fleet.hub, operation).at("status.phase"), "Running");
    }

    fleet.us.restart();
    operations.iter().for_each(|operation| drop(fleet.settle(operation)));
    assert_eq!((on(&fleet.us, &changed).at("data.k").str(), on(&fleet.us, &deleted)), ("2", Value::Null));
    fleet.await_replicas([Some(3), Some(3)]);
}

#[test]
fn a_failure_on_one_member_fails_the_wait_and_a_job_expires_through_its_source() {
    let fleet = Fleet::start();
    fleet.propagate("jobs", &["batch/v1 Job"], value!({"overrides": simulating("exit=1")}));
    let (jobs, pod) = (
        "/apis/batch/v1/namespaces/shop/jobs",
        value!({"restartPolicy": "Never", "containers": [{"name": "app", "image": "app"}]}),
    );
    let spec = value!({"backoffLimit": 0, "ttlSecondsAfterFinished": 3600, "template": {"spec": pod}});
    fleet.admin.post(jobs, &value!({"metadata": {"name": "once"}, "spec": spec})).ok();
    let job = format!("{jobs}/once");
    fleet.wait(&job, 50).refused(409, "BackoffLimitExceeded");
    eventually("the source has failed", || on(&fleet.hub, &job).condition_holds("Failed"));
    assert!(!on(&fleet.eu, &job).has("spec.ttlSecondsAfterFinished"));

    fleet.change(&job, value!({"spec": {"ttlSecondsAfterFinished": 0}}));
    eventually("it is gone everywhere", || [&fleet.hub, &fleet.eu, &fleet.us].iter().all(|it| on(it, &job).is_null()));
}

#[test]
fn a_member_that_hangs_holds_nobody_up_and_ends_with_the_last_change() {
    let fleet = Fleet::start();
    fleet.propagate("maps", &["v1 ConfigMap"], value!({}));
    let path = fleet.spread_map("a");
    fleet.us.process().signal("STOP");
    for content in ["2", "3"] {
        fleet.change(&path, map("a", content));
        eventually("the other member follows", || *on(&fleet.eu, &path).at("data.k") == content);
    }
    fleet.await_phase("maps", "us", "Unreachable");
    fleet.us.process().signal("CONT");
    fleet.settle(&path);
    assert_eq!(*on(&fleet.us, &path).at("data.k"), "3");
}

#[test]
fn a_source_shows_the_addresses_and_phases_that_helm_waits_for() {
    let fleet = Fleet::start();
    fleet.propagate("all", &["v1 Service", "v1 PersistentVolumeClaim", "v1 Pod"], value!({}));
    let at = |path: &str| format!("/api/v1/namespaces/shop/{path}");
    fleet.admin.post(CLAIMS, &claim("a")).ok();
    fleet.hub.kubectl("-n shop create service loadbalancer a --tcp=80").ok();
    fleet.hub.kubectl("-n shop run a --image=app").ok();

    let addresses = |server: &Server| on(server, &at("services/a")).at("status.loadBalancer.ingress").items().to_vec();
    eventually("the source has every address", || addresses(&fleet.hub).len() == 2);
    assert_eq!(addresses(&fleet.hub), [addresses(&fleet.eu), addresses(&fleet.us)].concat());
    eventually("the claim is bound", || *on(&fleet.hub, &at("persistentvolumeclaims/a")).at("status.phase") == "Bound");
    assert_eq!(*fleet.settle(&at("pods/a")).at("status.phase"), "Running");
}
