//! `roadstead wait`, `drain`, `restart`, `rollback` and `completions`.

use std::process::Command;

use super::*;
use crate::harness::{Mock, Outcome, Process, roadstead, run};

/// The binary, pointed at this server. The line is split at spaces.
pub(super) fn command(server: &Server, line: &str) -> Command {
    let mut command = roadstead();
    command.env("KUBECONFIG", server.kubeconfig()).args(line.split_whitespace());
    command
}

#[track_caller]
pub(super) fn cli(server: &Server, line: &str) -> Outcome {
    run(&mut command(server, line))
}

#[track_caller]
pub(super) fn exits(outcome: Outcome, code: i32, part: &str) {
    assert!(outcome.status.code() == Some(code) && outcome.stderr.contains(part), "{code} {part:?}: {outcome:#?}");
}

/// A server whose node cannot be drained, and a command that has found that out.
fn held_drain() -> (Server, Process) {
    let (server, admin) = cluster();
    deploy(&admin, &workload("Deployment", "web"));
    protect(&admin, "web");
    let draining = Process::spawn(&mut command(&server, &format!("drain {NODE} --context=test")));
    eventually("it says why", || draining.stdout().contains("0/1 waiting for the disruption budget default/web\n"));
    (server, draining)
}

#[test]
fn each_command_does_its_work_however_the_target_is_spelled() {
    let (server, admin) = cluster();
    deploy(&admin, &workload("Deployment", "web"));
    for target in ["deploy/web", "Deployment web", "deployments.v1.apps/web -n default", "deployment/default/web"] {
        cli(&server, &format!("wait {target}")).prints("deployment/default/web is ready");
    }
    cli(&server, "wait deploy/web --for=condition=Available").prints("Available=True");
    cli(&server, "wait cm/absent --for=delete").prints("is gone");
    release(&admin, WEB, "v2");
    cli(&server, "restart web").prints("succeeded");
    cli(&server, "rollback deploy/web --to-revision=1").prints("succeeded");
    assert_eq!(image_of(&admin.get(WEB).ok()), "v1");
    let detached =
        cli(&server, &format!("drain node/{NODE} --force --delete-emptydir-data --grace-period=1 --detach")).ok();
    cli(&server, &format!("wait {detached}")).prints("succeeded: the node is drained");
    assert!(pods_on_node(&admin).is_empty());
}

#[test]
fn the_exit_code_tells_failure_from_timeout() {
    let (server, admin) = cluster();
    deploy(&admin, &workload("Deployment", "web"));
    admin.patch("merge", WEB, &simulate("crash")).ok();
    exits(cli(&server, "wait deploy/web --timeout=1s"), 3, "timed out");
    exits(cli(&server, "restart web --timeout=1s"), 3, "DeadlineExceeded");
    admin.patch("merge", WEB, &value!({"spec": {"progressDeadlineSeconds": 1}})).ok();
    exits(cli(&server, "wait deploy/web"), 1, "ProgressDeadlineExceeded");
    exits(cli(&server, "restart web"), 1, "ProgressDeadlineExceeded");
}

#[test]
fn a_mistake_is_named_and_starts_nothing() {
    let (mut server, admin) = cluster();
    deploy(&admin, &workload("Deployment", "web"));
    for (line, code, part) in [
        ("wait", 2, "<TARGET>"),
        ("wait deploy/web --for=soon", 2, "must be ready"),
        ("wait deploy/web --timeout=5", 2, "give a duration"),
        ("wait web", 2, "KIND/NAME"),
        ("wait deploy/", 2, "no name"),
        ("restart deploy/web deploy/db", 2, "one target"),
        ("wait deploy web deploy/db", 2, "without a kind"),
        ("wait deploy/web --all", 2, "no name"),
        ("wait deploy -A", 2, "-A needs"),
        ("wait pods -l a=b=c", 2, "--selector"),
        ("wait deploy/web -f web.yaml", 2, "cannot be used with"),
        ("drain simulated-1 -l a=b", 2, "cannot be used with"),
        ("drain --selector=", 2, "every node"),
        ("drain -l pool=absent", 0, "no node has the labels pool=absent"),
        ("wait gadget/web", 1, "no resource type \"gadget\""),
        ("wait deploy/web -n other", 1, "not found"),
        ("wait deploy/web --context=other", 1, "no context \"other\""),
        ("wait deploy/web --kubeconfig=/absent/config", 1, "cannot read"),
        ("drain deploy/web", 1, "error: spec.target.kind"),
        ("rollback web --to-revision=9", 1, "error: --to-revision"),
        ("restart absent", 1, "error: deployment/default/absent not found"),
        ("restart web --as=bob", 1, "\"bob\" cannot patch"),
    ] {
        exits(cli(&server, line), code, part);
    }
    assert_eq!(count(&admin), 0);
    server.kill();
    exits(cli(&server, "restart web"), 1, &format!("no answer from {}", server.url()));
}

#[test]
fn an_interrupted_command_leaves_the_operation_running_and_says_how_to_follow_it() {
    let (server, draining) = held_drain();
    draining.signal("INT");
    let outcome = draining.finish();
    let advice =
        outcome.stderr.lines().find_map(|line| line.split_once("To follow it: roadstead ")).unwrap().1.to_owned();
    exits(outcome, 130, "--context=test");
    exits(cli(&server, &format!("{advice} --timeout=0")), 3, "goes on");
    server.admin().delete(BUDGETS).ok();
    cli(&server, &advice).prints("succeeded");
}

#[test]
fn a_command_outlasts_a_restart_of_the_server() {
    let (mut server, draining) = held_drain();
    server.kill();
    eventually("it has noticed", || draining.stdout().contains("trying again"));
    server.restart();
    server.admin().delete(BUDGETS).ok();
    draining.finish().prints("the node is drained");
}

#[test]
fn a_terminal_gets_a_bar() {
    let (server, _draining) = held_drain();
    // util-linux's `script` gives its command a terminal.
    let mut script = Command::new("script");
    script.args(["--quiet", "--return", "--flush", "--command", r#""$ROADSTEAD" drain simulated-1"#, "/dev/null"]);
    script.env("ROADSTEAD", roadstead().get_program()).env("KUBECONFIG", server.kubeconfig());
    let terminal = Process::spawn(script.env("TERM", "xterm").env("SHELL", "/bin/sh").env_remove("NO_COLOR"));
    eventually("the bar is drawn", || terminal.stdout().contains(" ] 0/1 "));
    server.admin().delete(BUDGETS).ok();
    terminal.finish().prints("the node is drained");
}

#[test]
fn a_server_that_ignores_wait_for_is_not_taken_at_its_word() {
    let mock = Mock::start(|request| match request.uri().path() {
        "/api" => {
            let pods = value!({"resource": "pods", "scope": "Namespaced", "responseKind": {"kind": "Pod"}});
            (200, value!({"items": [{"versions": [{"version": "v1", "resources": [pods]}]}]}))
        }
        "/apis" => (200, Value::object()),
        "/api/v1/namespaces/default/pods/a" => {
            let condition = value!({"type": "Ready", "status": "False", "message": "\u{1b}[2J"});
            (200, value!({"apiVersion": "v1", "kind": "Pod", "status": {"conditions": [condition]}}))
        }
        _ => (404, value!({"kind": "Status", "code": 404})),
    });
    let server = Server::stopped();
    let cluster = value!({"server": &mock.url, "certificate-authority": server.dir.write("ca.crt", &mock.ca_bundle)});
    let kubeconfig = value!({
        "contexts": [{"name": "a", "context": {"cluster": "a"}}],
        "clusters": [{"name": "a", "cluster": cluster}],
    });
    server.dir.write("kubeconfig", &kubeconfig.to_string());
    exits(cli(&server, "wait pod/a --timeout=0"), 3, r"Ready is False: \u{1b}[2J");
    exits(cli(&server, "restart pod/a"), 1, "has no Operations");
}

#[test]
fn a_shell_completes_the_commands_and_each_has_examples() {
    let script = run(roadstead().args(["completions", "bash"])).ok();
    let ask =
        "COMP_WORDS=(roadstead drain --delete); COMP_CWORD=2; _roadstead roadstead --delete drain; echo $COMPREPLY";
    Process::spawn_with_input(&mut Command::new("bash"), &format!("{script}\n{ask}"))
        .finish()
        .prints("--delete-emptydir-data");
    let overview = run(roadstead().arg("--help")).ok();
    let listed = overview.lines().skip_while(|line| *line != "Commands:").skip(1);
    let names = listed.filter_map(|line| line.get(2..)?.split(' ').next()).filter(|name| !name.is_empty());
    let names: Vec<_> = names.take_while(|name| *name != "help").collect();
    assert!(names.contains(&"serve") && names.contains(&"completions"), "{overview}");
    for name in names {
        let help = run(roadstead().args([name, "--help"])).ok();
        assert!(
            help.split_once("Examples:\n").is_some_and(|(_, rest)| rest.contains(&format!("roadstead {name}"))),
            "{help}"
        );
    }
}
