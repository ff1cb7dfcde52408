//! Whose an operation is, and what it may do and show.

use roadstead_model::json;

use super::life::endless;
use super::*;
use crate::authorization::grant;
use crate::harness::Scratch;

const REVOKE: &str = "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings/a";

#[test]
fn users_reach_their_own_operations_and_others_only_by_a_grant() {
    let server = Server::start();
    let (admin, alice, bob) = (server.admin(), server.alice(), server.bob());
    grant(&server, "a", &["get core namespaces"]);
    let mut watch = alice.watch(&format!("{OPERATIONS}?watch=true"));
    let (theirs, hers) = (admin.post(OPERATIONS, &endless()).ok(), alice.post(OPERATIONS, &endless()).ok());
    assert_eq!(watch.event()["object"].name(), hers.name());
    assert!(hers.name().len() == 36 && hers.name() != theirs.name());
    assert_eq!([&admin, &alice, &bob].map(count), [2, 1, 0]);

    let (path, cancel) = (format!("{OPERATIONS}/{}", theirs.name()), value!({"spec": {"cancel": true}}));
    for reply in [
        alice.get(&path),
        alice.get(&format!("{path}/status")),
        alice.get(&format!("{path}?waitFor=ready")),
        alice.get(&format!("{OPERATIONS}?fieldSelector=metadata.name={}", theirs.name())),
        alice.patch("merge", &path, &cancel),
        alice.put(&path, &theirs),
        alice.delete(&path),
        server.anonymous().get(OPERATIONS),
    ] {
        assert_eq!(reply.code, 403, "{reply:?}");
    }
    assert!(alice.get(&format!("{OPERATIONS}?fieldSelector=status.creator.username=admin")).ok()["items"].is_zero());
    alice.delete(OPERATIONS).ok();
    assert_eq!([&admin, &alice].map(count), [1, 0]);
    grant(&server, "b", &["get,list roadstead.dev operations"]);
    alice.get(&path).ok();
    assert_eq!((count(&alice), alice.patch("merge", &path, &cancel).code), (1, 403));
}

#[test]
fn nobody_sets_the_creator_or_the_status() {
    let server = Server::start_with(&["--controllers=none"]);
    grant(&server, "a", &["get core namespaces"]);
    let (mut claim, alice) = (endless(), server.alice());
    let forged = value!({"phase": "Succeeded", "creator": {"username": "admin", "groups": ["system:masters"]}});
    claim.set("status", &forged);
    let made = alice.post(OPERATIONS, &claim).ok();
    assert_eq!([made.at("status.phase"), made.at("status.creator.username")], ["Running", "alice"]);
    let (path, patch) = (format!("{OPERATIONS}/{}", made.name()), value!({"status": forged}));
    assert_eq!(alice.patch("merge", &path, &patch).ok()["status"], made["status"]);
    assert_eq!(alice.patch("merge", &format!("{path}/status"), &patch).code, 403);
    server.admin().patch("merge", &format!("{path}/status"), &patch).refused(403, "only the server");
}

#[test]
fn the_target_is_authorized_at_the_start_and_at_each_step() {
    let (server, admin) = cluster();
    let alice = server.alice();
    deploy(&admin, &workload("Deployment", "web"));
    for (action, kind, name) in
        [("Settle", "Secret", "absent"), ("Restart", "Deployment", "web"), ("Drain", "Node", NODE)]
    {
        alice.post(OPERATIONS, &operation(action, kind, name, Value::Null)).refused(403, "alice");
    }
    grant(&server, "b", &["patch,list core nodes,pods"]);
    let status = ends(&alice, &start(&alice, "Drain", "Node", NODE, Value::Null), "Forbidden");
    assert!(status["message"].str().contains("pods/eviction"), "{status}");

    grant(&server, "a", &["create core pods/eviction"]);
    protect(&admin, "web");
    let draining = start(&alice, "Drain", "Node", NODE, Value::Null);
    says(&alice, &draining, "disruption budget");
    admin.delete(REVOKE).ok();
    admin.delete(BUDGETS).ok();
    ends(&alice, &draining, "Forbidden");
    assert!(!pods_on_node(&admin)[0].is_deleting());
}

#[test]
fn each_step_is_admitted_and_audited_as_the_creator() {
    let dir = Scratch::new();
    let policy =
        "{apiVersion: audit.k8s.io/v1, kind: Policy, omitStages: [RequestReceived], rules: [{level: RequestResponse}]}";
    let (policy, log) = (dir.write("policy.yaml", policy), dir.file("audit.log"));
    let (server, admin) = cluster_with(&["--audit-policy-file", &policy, "--audit-log-path", &log]);
    let (alice, admission) = (server.alice(), "/apis/admissionregistration.k8s.io/v1");
    grant(&server, "a", &["patch apps deployments"]);
    deploy(&admin, &workload("Deployment", "web"));
    let restart = start(&alice, "Restart", "Deployment", "web", Value::Null);
    ends(&alice, &restart, "Succeeded");
    let event = eventually_some("the step is in the log", || {
        let log = dir.read("audit.log");
        let mut events = log.lines().filter_map(|line| json::parse(line.as_bytes()).ok()).map(|it| it.value);
        events.find(|event| event["verb"] == "patch" && event["requestURI"] == WEB)
    });
    assert_eq!(*event.at("user.username"), "alice");
    assert!(restart.ends_with(&format!("/{}", event["annotations"]["roadstead.dev/operation"].str())));

    let rules = value!([{"apiGroups": ["apps"], "apiVersions": ["v1"], "operations": ["UPDATE"], "resources": ["deployments"]}]);
    let rule =
        value!({"expression": "request.userInfo.username != 'alice'", "message": "not today", "reason": "Forbidden"});
    let policy = value!({"metadata": {"name": "p"}, "spec": {"matchConstraints": {"resourceRules": rules}, "validations": [rule]}});
    admin.post(&format!("{admission}/validatingadmissionpolicies"), &policy).ok();
    let binding = value!({"metadata": {"name": "p"}, "spec": {"policyName": "p", "validationActions": ["Deny"]}});
    admin.post(&format!("{admission}/validatingadmissionpolicybindings"), &binding).ok();
    let status = ends(&alice, &start(&alice, "Restart", "Deployment", "web", Value::Null), "Forbidden");
    assert!(status["message"].str().contains("not today"), "{status}");
}

#[test]
fn the_object_of_a_replace_is_shown_to_nobody() {
    let dir = Scratch::new();
    let policy =
        dir.write("policy.yaml", "{apiVersion: audit.k8s.io/v1, kind: Policy, rules: [{level: RequestResponse}]}");
    let server = Server::start_with(&["--audit-policy-file", &policy, "--audit-log-path", &dir.file("audit.log")]);
    let (admin, secrets) = (server.admin(), "/api/v1/namespaces/default/secrets");
    admin.post(secrets, &named("a")).ok();
    let watch = admin.watch(&format!("{OPERATIONS}?watch=true"));
    let mut replace = operation("Replace", "Secret", "a", value!({"object": {"data": {"k": "aHVudGVy"}}}));
    replace.set("metadata.name", "r");
    server.kubectl_with_input("apply -f -", &replace.to_string()).ok();
    let seen = watch.inspect(|event| assert!(!event.to_string().contains("aHVudGVy"), "{event}"));
    assert!(seen.take(20).any(|event| *event.at("object.status.phase") == "Succeeded"));
    assert!(!dir.read("audit.log").contains("aHVudGVy"));
    assert_eq!(*admin.get(&format!("{secrets}/a")).ok().at("data.k"), "aHVudGVy");
}

#[test]
fn whoever_may_only_create_learns_nothing_of_the_objects_state() {
    let (server, _) = cluster();
    grant(&server, "a", &["create apps deployments"]);
    let (alice, mut stuck) = (server.alice(), workload("Deployment", "web"));
    stuck.entry("spec.template").set_annotation("roadstead.dev/simulate", "unready");
    let following = accepted(asynchronous(&alice).post(&format!("{APPS}/deployments"), &stuck));
    assert!(!says(&alice, &following, "details need the right").has("progress"));
}
