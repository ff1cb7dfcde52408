//! How and when a copy that has its order goes, and what that leaves behind.

use roadstead_model::json;

use super::*;
use crate::harness::{Scratch, widget_crd};

const PODS: &str = "/api/v1/namespaces/shop/pods";

#[test]
fn a_deletion_that_orphans_leaves_the_members_pods() {
    let fleet = Fleet::start();
    fleet.propagate("web", &["apps/v1 Deployment web"], value!({}));
    fleet.admin.post(DEPLOYMENTS, &web(2)).ok();
    fleet.settle(WEB);
    fleet.hub.kubectl("-n shop delete deployment web --cascade=orphan").ok();
    eventually("the copy is gone", || on(&fleet.eu, WEB).is_null());
    let sets = on(&fleet.eu, "/apis/apps/v1/namespaces/shop/replicasets");
    assert!(matches!(sets["items"].items(), [set] if set.owners().is_empty()), "{sets}");
    assert_eq!(on(&fleet.eu, PODS)["items"].items().len(), 2);
}

#[test]
fn every_source_that_a_finalizer_has_held_takes_its_copies_with_it() {
    let fleet = Fleet::start();
    fleet.propagate("claims", &["v1 PersistentVolumeClaim"], value!({}));
    for number in 0..40 {
        fleet.admin.post(CLAIMS, &claim(&format!("data-{number}"))).ok();
    }
    fleet.settle(&format!("{POLICIES}/claims"));
    fleet.hub.kubectl("-n shop delete pvc --all --wait=false").ok();
    eventually("the copies are gone", || [&fleet.eu, &fleet.us].iter().all(|it| on(it, CLAIMS)["items"].is_zero()));
}

#[test]
fn a_crd_is_held_while_the_member_has_objects_of_its_own() {
    let fleet = Fleet::start();
    let (crd, widgets) = (format!("{CRDS}/widgets.example.com"), "/apis/example.com/v1/namespaces/default/widgets");
    let version =
        value!({"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": {"type": "object"}}});
    let base = policy("base", &["apiextensions.k8s.io/v1 CustomResourceDefinition"], value!({}));
    fleet.admin.post(CLUSTER_POLICIES, &base).ok();
    fleet.admin.post(CRDS, &widget_crd("Namespaced", version)).ok();
    fleet.settle(&crd);
    let own = value!({"apiVersion": "example.com/v1", "kind": "Widget", "metadata": {"name": "own"}});
    fleet.us.admin().post(widgets, &own).ok();

    fleet.admin.delete(&crd).ok();
    eventually("one copy is gone and the other held", || {
        let policy = on(&fleet.hub, &format!("{CLUSTER_POLICIES}/base"));
        policy.at("status.clusters")[1]["phase"] == "Held" && fleet.have(&crd) == [false, true]
    });
    fleet.hub.roadstead("approve clusterpropagation/base").fails("still has objects of it");
    fleet.us.admin().delete(&format!("{widgets}/own")).ok();
    eventually("the other is gone too", || fleet.have(&crd) == [false, false]);
}

#[test]
fn a_workload_that_moves_keeps_its_old_pods_until_the_new_are_ready() {
    let fleet = Fleet::start();
    let path = format!("{POLICIES}/web");
    let spec = value!({"clusterSelector": selecting("prod"), "overrides": simulating("unready")});
    fleet.propagate("web", &["apps/v1 Deployment web"], spec);
    fleet.admin.post(DEPLOYMENTS, &web(2)).ok();
    fleet.settle(WEB);

    fleet.change(&path, value!({"spec": {"clusterSelector": selecting("test")}}));
    eventually("the old copy waits", || {
        fleet.await_phase("web", "eu", "Pending")["message"].str().contains("is ready in its place")
    });
    fleet.catch_up();
    fleet.await_replicas([Some(2), Some(2)]);
    fleet.change(&path, value!({"spec": {"overrides": null}}));
    fleet.await_replicas([None, Some(2)]);
}

#[test]
fn a_share_that_shrinks_keeps_its_replicas_until_the_others_are_ready() {
    let fleet = Fleet::start();
    let path = format!("{POLICIES}/web");
    let weighing =
        |weight: i64| value!({"mode": "Divide", "weights": [{"clusterSelector": selecting("test"), "weight": weight}]});
    fleet.propagate(
        "web",
        &["apps/v1 Deployment web"],
        value!({"replicas": weighing(0), "overrides": simulating("unready")}),
    );
    fleet.admin.post(DEPLOYMENTS, &web(4)).ok();
    fleet.settle(WEB);

    fleet.change(&path, value!({"spec": {"replicas": weighing(1)}}));
    fleet.await_phase("web", "us", "Applied");
    fleet.catch_up();
    fleet.await_replicas([Some(4), Some(2)]);
    fleet.change(&path, value!({"spec": {"overrides": null}}));
    fleet.await_replicas([Some(2), Some(2)]);
}

#[test]
fn a_finished_job_that_a_member_tidies_away_does_not_run_again() {
    let mut fleet = Fleet::start();
    let job = "/apis/batch/v1/namespaces/shop/jobs/once";
    fleet.propagate("jobs", &["batch/v1 Job"], value!({}));
    fleet.hub.kubectl("-n shop create job once --image=app").ok();
    fleet.settle(job);
    fleet.eu.kubectl("-n shop delete job once").ok();
    fleet.catch_up();
    fleet.hub.kill();
    fleet.us.kubectl("-n shop delete job once").ok();
    fleet.hub.restart();
    fleet.catch_up();
    assert_eq!(fleet.have(job), [false, false]);
    assert!(fleet.settle(job).condition_holds("Complete"));

    fleet.hub.kubectl("-n shop delete job once").ok();
    fleet.hub.kubectl("-n shop create job once --image=app").ok();
    eventually("a new source runs", || fleet.have(job) == [true, true]);
}

#[test]
fn a_finished_job_does_not_run_again_when_its_member_is_selected_again() {
    let fleet = Fleet::start();
    let job = "/apis/batch/v1/namespaces/shop/jobs/once";
    fleet.relabel("us", "prod");
    fleet.propagate("jobs", &["batch/v1 Job"], value!({"clusterSelector": selecting("prod")}));
    fleet.hub.kubectl("-n shop create job once --image=app").ok();
    fleet.settle(job);
    fleet.relabel("us", "test");
    eventually("the copy is gone", || fleet.have(job) == [true, false]);
    fleet.await_reason("jobs", "Ready");
    fleet.relabel("us", "prod");
    fleet.await_phase("jobs", "us", "Ready");
    assert_eq!(fleet.have(job), [true, false]);
}

#[test]
fn what_a_moving_workload_mounts_stays_with_it_even_under_another_policy() {
    let fleet = Fleet::start();
    let spec = value!({"clusterSelector": selecting("prod"), "overrides": simulating("unready")});
    let mut mounting = web(1);
    mounting.push("spec.template.spec.volumes", value!({"name": "settings", "configMap": {"name": "settings"}}));
    fleet.propagate("maps", &["v1 ConfigMap"], value!({"clusterSelector": selecting("prod")}));
    fleet.propagate("web", &["apps/v1 Deployment"], spec);
    let settings = fleet.spread_map("settings");
    fleet.admin.post(DEPLOYMENTS, &mounting).ok();
    fleet.settle(WEB);

    for name in ["web", "maps"] {
        fleet.change(&format!("{POLICIES}/{name}"), value!({"spec": {"clusterSelector": selecting("test")}}));
    }
    eventually("it waits", || fleet.await_phase("maps", "eu", "Pending")["message"].str().contains("that uses it"));
    assert_eq!(fleet.have(&settings), [true, true]);
    fleet.change(&format!("{POLICIES}/web"), value!({"spec": {"overrides": null}}));
    eventually("both have moved", || [fleet.have(WEB), fleet.have(&settings)] == [[false, true]; 2]);
}

#[test]
fn a_removal_leaves_an_audit_event_an_event_a_log_line_and_a_metric() {
    let dir = Scratch::new();
    let everything =
        dir.write("policy.yaml", "{apiVersion: audit.k8s.io/v1, kind: Policy, rules: [{level: Metadata}]}");
    let mut fleet =
        Fleet::start_with(&["--audit-policy-file", &everything, "--audit-log-path", &dir.file("audit.log")]);
    let admin = fleet.hub.admin();
    let await_metric = |line: &str| eventually(line, || admin.get("/metrics").text().lines().any(|it| it == line));
    fleet.propagate("maps", &["v1 ConfigMap"], value!({"clusterSelector": selecting("prod")}));
    let path = fleet.spread_map("a");
    await_metric("roadstead_propagation_copies{phase=\"Ready\"} 1");
    fleet.admin.delete(&path).ok();

    await_metric("roadstead_propagation_removals_total 1");
    let events = || fleet.hub.kubectl("-n shop events --for propagation/maps").ok();
    eventually("there is an Event", || events().contains("Removed ConfigMap \"a\" from cluster \"eu\""));
    assert!(fleet.hub.process().stderr().contains("removed a copy, because its source was deleted"));
    for verb in ["patch", "delete"] {
        let is_the_write = |event: Value| {
            event["requestURI"].str().starts_with(&format!("/clusters/eu{path}"))
                && [event["verb"].str(), event.at("user.username").str()] == [verb, "admin"]
        };
        eventually("the write is in the audit log", || {
            dir.read("audit.log").lines().flat_map(|line| json::parse(line.as_bytes())).any(|it| is_the_write(it.value))
        });
    }

    await_metric("roadstead_fleet_member_ready{cluster=\"us\"} 1");
    fleet.us.kill();
    await_metric("roadstead_fleet_member_ready{cluster=\"us\"} 0");
}
