//! `?waitFor=`

use std::thread::JoinHandle;

use super::*;
use crate::harness::Reply;
use crate::harness::widget_crd;

/// A server on which alice has one seat for a watch or a wait.
fn one_seat() -> (Server, Client) {
    cluster_with(&["--authorization-mode=AlwaysAllow", "--max-watches=2"])
}

/// Starts a wait as alice, and returns once the server has it.
fn begin(server: &Server, path: &str, goal: &str) -> JoinHandle<Reply> {
    let (alice, path) = (server.alice(), format!("{path}?waitFor={goal}"));
    let waiting = std::thread::spawn(move || alice.get(&path));
    eventually("the wait has begun", || server.long_running_requests() == 1);
    waiting
}

#[test]
fn a_wait_ends_with_the_change_and_is_limited_like_a_watch() {
    let (server, admin) = one_seat();
    let mut unready = pod("a");
    unready.set_annotation("roadstead.dev/simulate", "unready");
    admin.post(PODS, &unready).ok();
    let waiting = begin(&server, &format!("{PODS}/a"), "ready");
    assert_eq!(server.alice().get(&format!("{PODS}?watch=true")).code, 429);
    server.kubectl("annotate pod a roadstead.dev/simulate-").ok();
    assert!(waiting.join().unwrap().ok().condition_holds("Ready"));
    admin.get(&format!("{PODS}/a/status?waitFor=condition=podscheduled")).ok();
    assert_eq!(count(&admin), 0);
}

#[test]
fn a_wait_notices_that_its_object_is_deleted() {
    let (server, admin) = one_seat();
    let path = format!("{MAPS}/a");
    for (goal, code, part) in [("condition=Never", 404, "deleted during the wait"), ("deleted", 200, "Success")] {
        admin.post(MAPS, &named("a")).ok();
        let waiting = begin(&server, &path, goal);
        admin.delete(&path).ok();
        // Another object of the name does not count for the one that was waited for.
        admin.post(MAPS, &named("a")).ok();
        waiting.join().unwrap().refused(code, part);
        admin.delete(&path).ok();
    }
    admin.get(&format!("{path}?waitFor=ready")).refused(404, "not found");
    admin.get(&format!("{path}?waitFor=deleted")).ok();
}

#[test]
fn a_timeout_and_a_failure_each_say_why() {
    let (_server, admin) = cluster();
    let held = value!({"metadata": {"name": "a", "finalizers": ["example.com/hold"]}});
    admin.post(MAPS, &held).ok();
    ready(&admin, &format!("{MAPS}/a"));
    admin.delete(&format!("{MAPS}/a")).ok();
    admin.get(&format!("{MAPS}/a?waitFor=deleted&timeoutSeconds=1")).refused(504, "finalizers example.com/hold");
    admin.get(&format!("{MAPS}/a?waitFor=ready&timeoutSeconds=0")).refused(504, "being deleted");

    let mut template = pod("");
    template.set("metadata", value!({"annotations": {"roadstead.dev/simulate": "exit=3"}}));
    template.set("spec.restartPolicy", "Never");
    let jobs = "/apis/batch/v1/namespaces/default/jobs";
    admin.post(jobs, &value!({"metadata": {"name": "a"}, "spec": {"backoffLimit": 0, "template": template}})).ok();
    let status = admin.get(&format!("{jobs}/a?waitFor=ready")).refused(409, "has failed");
    assert_eq!(status.at("details.causes")[0]["reason"], "BackoffLimitExceeded");
    admin.get(&format!("{jobs}/a?waitFor=condition=Complete")).refused(409, "BackoffLimitExceeded");
    admin.get(&format!("{jobs}/a?waitFor=condition=Failed")).ok();
}

#[test]
fn a_custom_resource_is_ready_once_its_status_describes_its_generation() {
    let server = Server::start();
    let admin = server.admin();
    let conditions =
        value!({"type": "array", "items": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    let status =
        value!({"type": "object", "properties": {"conditions": conditions, "observedGeneration": {"type": "integer"}}});
    let schema = value!({"type": "object", "properties": {"spec": {"type": "integer"}, "status": status}});
    let version = value!({"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": schema}, "subresources": {"status": {}}});
    let crd = widget_crd("Cluster", version);
    let defining = asynchronous(&admin).post("/apis/apiextensions.k8s.io/v1/customresourcedefinitions", &crd);
    ends(&admin, &accepted(defining), "Succeeded");

    let widget = value!({"apiVersion": "example.com/v1", "kind": "Widget", "metadata": {"name": "a"}, "spec": 1});
    let creating = accepted(asynchronous(&admin).post("/apis/example.com/v1/widgets", &widget));
    let path = "/apis/example.com/v1/widgets/a";
    let look = || admin.get(&format!("{path}?waitFor=ready&timeoutSeconds=0"));
    let report = |generation: i64, kind: &str| {
        let status = value!({"observedGeneration": generation, "conditions": [{"type": kind, "status": "True"}]});
        admin.patch("merge", &format!("{path}/status"), &value!({"status": status})).ok();
    };
    look().refused(504, "not been reported");
    report(1, "Ready");
    look().ok();
    ends(&admin, &creating, "Succeeded");
    admin.patch("merge", path, &value!({"spec": 2})).ok();
    look().refused(504, "generation 2");
    report(2, "Stalled");
    look().refused(409, "Stalled");
}

#[test]
fn a_wait_that_makes_no_sense_is_refused_and_writes_nothing() {
    let server = Server::start();
    let admin = server.admin();
    let namespace = "/api/v1/namespaces/default";
    for query in ["waitFor=", "waitFor=soon", "waitFor=condition=", "waitFor=condition=A=Maybe"] {
        admin.get(&format!("{namespace}?{query}")).refused(400, "waitFor must be");
    }
    for seconds in ["-1", "x"] {
        assert_eq!(admin.get(&format!("{namespace}?waitFor=ready&timeoutSeconds={seconds}")).code, 400);
    }
    admin.get(&format!("{namespace}?waitFor=ready&timeoutSeconds={}", i64::MAX)).ok();
    admin.get(&format!("{MAPS}?waitFor=ready")).refused(400, "one object");
    admin.post(&format!("{MAPS}?waitFor=ready"), &named("a")).refused(400, "one object");
    assert_eq!(admin.get(&format!("{MAPS}/a")).code, 404);
    server.bob().get(&format!("{MAPS}/a?waitFor=deleted")).refused(403, "cannot get");
}

#[test]
fn a_server_that_stops_tells_its_waits_to_ask_again() {
    let (mut server, _) = one_seat();
    let waiting = begin(&server, "/api/v1/namespaces/default", "deleted");
    server.stop("TERM").ok();
    let reply = waiting.join().unwrap();
    assert_eq!((reply.code, reply.header("retry-after")), (503, "1"), "{reply:?}");
}
