//! `roadstead wait` for many objects.

use super::commands::{cli, command, exits};
use super::*;
use crate::harness::Process;

fn held_map(name: &str) -> Value {
    let mut map = named(name);
    map.set_label("batch", "one");
    map.set_finalizer("example.com/hold", true);
    map
}

fn crashing(name: &str) -> Value {
    let mut deployment = workload("Deployment", name);
    deployment.entry("spec.template").set_annotation("roadstead.dev/simulate", "crash");
    deployment
}

#[test]
fn names_selectors_and_files_each_choose_their_objects() {
    let (server, admin) = cluster();
    for name in ["web", "api"] {
        admin.post(&format!("{APPS}/deployments"), &workload("Deployment", name)).ok();
    }
    let files = [workload("Deployment", "web"), workload("Deployment", "api")].map(|it| it.to_string()).concat();
    let file = server.dir.write("both.json", &files);

    for targets in ["deploy/web deploy/api deploy/web", "deploy web api", "deploy,sts --all -A", &format!("-f {file}")]
    {
        let said = cli(&server, &format!("wait {targets}")).ok();
        let mut ready: Vec<_> = said.lines().filter(|line| line.ends_with(" is ready")).collect();
        ready.sort_unstable();
        assert_eq!(ready, ["deployment/default/api is ready", "deployment/default/web is ready"], "{targets}");
    }
    let said = cli(&server, "wait pods -l app=web --for=condition=Ready --timeout=0").ok();
    assert_eq!((said.lines().count(), said.matches("pod/default/web-").count()), (2, 2), "{said}");

    exits(cli(&server, "wait pods -l app=absent"), 1, "no matching resources found");
    cli(&server, "wait pods -l app=absent --for=delete").prints("gone");
    exits(cli(&server, "wait deploy/web deploy/absent"), 1, "deployment/default/absent");
    exits(cli(&server, "wait pods --all --as=bob"), 1, "cannot list");
}

#[test]
fn a_timeout_names_all_that_are_late_and_a_failure_does_not_wait_for_them() {
    let (server, admin) = cluster();
    deploy(&admin, &workload("Deployment", "fine"));
    for name in ["slow", "broken"] {
        admin.post(&format!("{APPS}/deployments"), &crashing(name)).ok();
    }
    let late = cli(&server, "wait deploy --all --timeout=1s");
    assert!(late.stderr.contains("slow timed out: ") && !late.stderr.contains("fine"), "{late:#?}");
    exits(late, 3, "broken timed out: ");

    let impatient = value!({"spec": {"progressDeadlineSeconds": 1}});
    admin.patch("merge", &format!("{APPS}/deployments/broken"), &impatient).ok();
    exits(cli(&server, "wait deploy/slow deploy/broken"), 1, "ProgressDeadlineExceeded");
}

#[test]
fn more_objects_than_requests_take_turns() {
    let (server, admin) = cluster();
    let names: Vec<_> = (0..150).map(|number| format!("map-{number}")).collect();
    for name in &names {
        admin.post(MAPS, &held_map(name)).ok();
        admin.delete(&format!("{MAPS}/{name}")).ok();
    }
    let waiting = Process::spawn(&mut command(&server, "wait cm -l batch=one --for=deleted"));
    eventually("it has seen each", || waiting.stdout().matches("example.com/hold").count() == names.len());

    for name in &names {
        admin.patch("merge", &format!("{MAPS}/{name}"), &value!({"metadata": {"finalizers": null}})).ok();
        // A successor does not count.
        admin.post(MAPS, &held_map(name)).ok();
    }
    assert_eq!(waiting.finish().ok().matches(" is gone").count(), names.len());
}

#[test]
fn a_selected_pod_that_is_replaced_gives_way_to_its_successor() {
    let (server, admin) = cluster();
    admin.post(&format!("{APPS}/deployments"), &crashing("web")).ok();
    eventually("there are pods", || pods(&admin, "").len() == 2);
    let waiting = Process::spawn(&mut command(&server, "wait pods -l app=web"));
    eventually("it waits", || waiting.stdout().contains("0/2 "));

    let mended = value!({"spec": {"template": {"metadata": {"annotations": null}}}});
    admin.patch("merge", WEB, &mended).ok();
    waiting.finish().prints(" is ready");
}
