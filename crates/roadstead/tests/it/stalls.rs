//! Neither a long computation nor a reader that has stopped holds up anybody else.

use std::io::{PipeReader, Read};
use std::pin::pin;
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, mpsc};
use std::thread;

use roadstead_api::pace::WorkClass;
use roadstead_model::effort;

use crate::harness::{Client, PATIENCE, Process, Server, Value, eventually, run, value, widget_crd};

const MAPS: &str = "/api/v1/namespaces/default/configmaps";
const ADMISSION: &str = "/apis/admissionregistration.k8s.io/v1";

/// A server with one thread for I/O, so that nothing is answered while that one computes.
fn on_one_thread() -> (Server, Process) {
    let server = Server::stopped();
    let process = Process::spawn(server.serve(&["--in-memory"]).env("TOKIO_WORKER_THREADS", "1"));
    eventually("the server is ready", || process.stdout().ends_with('\n'));
    (server, process)
}

/// Repeats a dry run until many other requests have been answered in the middle of one. It awaits nothing but its body.
#[track_caller]
fn check_others_are_served(server: &Server, path: &str, object: &Value) {
    let (writer, reader) = (server.admin(), server.admin());
    let is_in_flight = |line: &str| {
        line.starts_with("apiserver_current_inflight_requests") && line.contains("mutating") && line.ends_with(" 1")
    };
    eventually("others are served during the write", || {
        thread::scope(|scope| {
            let write = scope.spawn(|| writer.post(&format!("{path}?dryRun=All"), object).ok());
            let mut served = 0;
            while !write.is_finished() && served < 10 {
                served += usize::from(reader.get("/metrics").text().lines().any(is_in_flight));
            }
            served == 10
        })
    });
}

#[test]
fn others_are_served_while_the_rules_of_a_crd_run() {
    let (server, _process) = on_one_thread();
    let rule = value!({"rule": "self.all(a, self.all(b, a + b >= 0))"});
    let list = value!({
        "type": "array", "maxItems": 400, "items": {"type": "integer"}, "x-kubernetes-validations": vec![rule; 4],
    });
    let schema = value!({"openAPIV3Schema": {"type": "object", "properties": {"list": list}}});
    let version = value!({"name": "v1", "served": true, "storage": true, "schema": schema});
    let crd = widget_crd("Cluster", version);
    server.admin().post("/apis/apiextensions.k8s.io/v1/customresourcedefinitions", &crd).ok();

    let numbers = Value::from_iter(0..300_i64);
    let widget = value!({"apiVersion": "example.com/v1", "kind": "Widget", "metadata": {"name": "a"}, "list": numbers});
    check_others_are_served(&server, "/apis/example.com/v1/widgets", &widget);
}

#[test]
fn others_are_served_while_a_policy_runs() {
    let (server, _process) = on_one_thread();
    let rule = value!({"apiGroups": [""], "apiVersions": ["v1"], "operations": ["*"], "resources": ["configmaps"]});
    let heavy = value!({"expression": "object.data.all(a, object.data.all(b, a != '' && b != ''))"});
    let policy = value!({"matchConstraints": {"resourceRules": [rule]}, "validations": vec![heavy; 4]});
    let binding = value!({"policyName": "p", "validationActions": ["Deny"]});
    for (resource, spec) in [("validatingadmissionpolicies", policy), ("validatingadmissionpolicybindings", binding)] {
        server
            .admin()
            .post(&format!("{ADMISSION}/{resource}"), &value!({"metadata": {"name": "p"}, "spec": spec}))
            .ok();
    }
    check_others_are_served(&server, MAPS, &map_of(250));
}

fn map_of(keys: usize) -> Value {
    let data: roadstead_model::Map = (0..keys).map(|key| (format!("k{key}"), "")).collect();
    value!({"metadata": {"name": "a"}, "data": data})
}

#[test]
fn a_lane_runs_one_long_computation_for_each_core_while_other_lanes_go_on() {
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).build().unwrap();
    let begun = Arc::new(AtomicUsize::new(0));
    let compute = |class: &'static str| {
        let (begun, (finish, may_finish)) = (begun.clone(), mpsc::channel::<()>());
        let work = async move {
            (0..3).for_each(|_| effort::spend(1 << 20));
            begun.fetch_add(1, Ordering::SeqCst);
            may_finish.recv_timeout(PATIENCE * 2).ok();
        };
        runtime.spawn(async move { WorkClass::of(class).write(pin!(work)).await });
        finish
    };
    let await_begun = |count| eventually("they have begun", || begun.load(Ordering::SeqCst) == count);

    let first = compute("busy");
    await_begun(1);
    let _others = (compute("busy"), compute("other"));
    await_begun(2);
    runtime.block_on(runtime.spawn(async {})).unwrap();
    assert_eq!(begun.load(Ordering::SeqCst), 2);
    drop(first);
    await_begun(3);
}

/// A server that writes to a pipe which nobody reads.
struct Unheard {
    child: Child,
    pipe: PipeReader,
}

impl Unheard {
    fn start(server: &Server, flags: &[&str], connect: fn(&mut Command, Stdio) -> &mut Command) -> Self {
        let (pipe, writer) = std::io::pipe().unwrap();
        let log = std::fs::File::create(server.dir.file("server.log")).unwrap();
        let child = connect(server.serve(flags).stdout(Stdio::null()).stderr(log), writer.into()).spawn();
        let unheard = Self { child: child.unwrap(), pipe };
        eventually("the server has a certificate", || server.data_dir().join("admin.kubeconfig").exists());
        server.anonymous().get("/readyz").ok();
        unheard
    }

    fn terminate(&mut self) {
        run(Command::new("sh").args(["-c", r#"kill "$0""#, &self.child.id().to_string()])).ok();
        eventually("the server has stopped", || self.child.try_wait().unwrap().is_some_and(|status| status.success()));
    }
}

impl Drop for Unheard {
    fn drop(&mut self) {
        self.child.kill().and_then(|()| self.child.wait()).ok();
    }
}

/// Audits alice and the probes, and fills the pipe with one event of hers.
fn with_stuck_audit_log(server: &Server, mode: &str, omitted: &[&str]) -> (Unheard, Client) {
    let rules = value!([{"level": "Request", "users": ["alice", "system:anonymous"]}]);
    let omitted: Value = omitted.iter().copied().collect();
    let policy = value!({"apiVersion": "audit.k8s.io/v1", "kind": "Policy", "omitStages": omitted, "rules": rules});
    let policy = server.dir.write("policy.yaml", &policy.to_string());
    let flags = ["--audit-policy-file", &policy, "--audit-log-path=-", "--audit-log-mode", mode];
    let unheard = Unheard::start(server, &[&flags[..], &["--authorization-mode=RBAC"]].concat(), Command::stdout);
    server.kubectl("create clusterrolebinding alice --clusterrole=cluster-admin --user=alice").ok();
    let large = value!({"metadata": {"name": "large"}, "data": {"k": "x".repeat(900_000)}});
    server.alice().post(MAPS, &large).refused(504, "the audit log is stuck");
    (unheard, server.alice())
}

#[test]
fn a_stuck_audit_log_stops_only_audited_requests_and_those_go_on_with_it() {
    let server = Server::stopped();
    let (unheard, alice) = with_stuck_audit_log(&server, "blocking", &["RequestReceived"]);
    alice.post(MAPS, &map_of(1)).refused(503, "the audit log is stuck");
    server.admin().get(&format!("{MAPS}/a")).refused(404, "not found");
    server.anonymous().get("/livez").ok();

    let mut pipe = unheard.pipe.try_clone().unwrap();
    let reader = thread::spawn(move || {
        let mut log = String::new();
        pipe.read_to_string(&mut log).map(|_| log).unwrap()
    });
    eventually("she is served again", || alice.post(MAPS, &map_of(1)).code == 201);
    drop(unheard);
    let log = reader.join().unwrap();
    assert_eq!(log.lines().filter(|line| line.contains(r#""code":201"#)).count(), 2);
    assert!(log.contains(r#""code":503"#));
}

#[test]
fn a_stuck_audit_log_does_not_hold_up_a_shutdown() {
    let server = Server::stopped();
    let (mut unheard, alice) = with_stuck_audit_log(&server, "blocking-strict", &[]);
    alice.get(MAPS).refused(503, "the audit log is stuck");
    unheard.terminate();
    let log = server.dir.read("server.log");
    assert!(log.contains("audited requests are refused") && log.contains("the last audit events are lost"), "{log}");
}

#[test]
fn only_the_strict_mode_refuses_a_request_whose_event_fails_to_be_written() {
    for (mode, code) in [("blocking", 200), ("blocking-strict", 500)] {
        let mut server = Server::stopped();
        let policy = "{apiVersion: audit.k8s.io/v1, kind: Policy, rules: [{level: Metadata, users: [admin]}]}";
        let policy = server.dir.write("policy.yaml", policy);
        server.restart_with(&["--audit-policy-file", &policy, "--audit-log-path=/dev/full", "--audit-log-mode", mode]);
        assert_eq!(server.admin().get(MAPS).code, code);
    }
}

#[test]
fn a_stuck_reader_of_standard_error_holds_up_nothing() {
    let server = Server::stopped();
    let mut unheard = Unheard::start(&server, &["--v=3"], Command::stderr);
    // Each refusal is a line of over 64 bytes, and a pipe holds 64 KiB.
    let stranger = server.anonymous().with_token("wrong");
    for _ in 0..1200 {
        stranger.get(MAPS).refused(401, "Unauthorized");
    }
    unheard.terminate();
    let mut log = Vec::new();
    unheard.pipe.read_to_end(&mut log).unwrap();
    assert!((1..1200).contains(&log.split(|byte| *byte == b'\n').count()), "the pipe was never full");
}
