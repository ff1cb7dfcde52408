//! The audit log.

use roadstead_model::json;

use crate::harness::{Scratch, Server, Value, eventually_some, run, value};

const EVERYTHING: &str =
    "{apiVersion: audit.k8s.io/v1, kind: Policy, omitManagedFields: true, rules: [{level: RequestResponse}]}";

fn start() -> (Server, Scratch) {
    let dir = Scratch::new();
    let flags =
        ["--audit-policy-file", &dir.write("policy.yaml", EVERYTHING), "--audit-log-path", &dir.file("audit.log")];
    (Server::start_with(&flags), dir)
}

/// The events of the request with this id, once its last one is there.
fn events(dir: &Scratch, id: &str) -> Vec<Value> {
    eventually_some("the request is complete", || {
        let log = dir.read("audit.log");
        let events: Vec<_> = log
            .lines()
            .filter_map(|line| json::parse(line.as_bytes()).ok())
            .map(|parsed| parsed.value)
            .filter(|it| it["auditID"] == id)
            .collect();
        let last = events.last()?;
        (last["stage"] == "ResponseComplete" || last.at("responseStatus.code").int() == 401).then_some(events)
    })
}

#[test]
fn an_event_names_the_caller_whom_they_act_as_and_what_happened() {
    let (server, dir) = start();
    let masked =
        server.admin().with_header("impersonate-user", "carol").with_header("impersonate-group", "system:masters");
    let reply = masked.post("/api/v1/namespaces/default/configmaps", &value!({"metadata": {"generateName": "a-"}}));
    let [received, complete] = &events(&dir, reply.header("audit-id"))[..] else { panic!("two stages") };
    assert_eq!(received["stage"], "RequestReceived");
    let paths =
        ["user.username", "impersonatedUser.username", "verb", "objectRef.name", "responseStatus.code", "sourceIPs"];
    assert_eq!(
        Value::from_iter(paths.map(|path| complete.at(path))),
        value!(["admin", "carol", "create", reply.body.name(), 201, ["127.0.0.1"]])
    );
    assert_eq!(complete["annotations"]["authorization.k8s.io/decision"], "allow");
    assert_eq!(
        (complete["responseObject"].uid(), complete.has("responseObject.metadata.managedFields")),
        (reply.body.uid(), false)
    );
}

#[test]
fn refusals_and_watches_are_recorded() {
    let (server, dir) = start();
    for (client, code) in [(server.alice(), 403), (server.anonymous().with_token("wrong"), 401)] {
        let reply = client.get("/api/v1/pods");
        assert_eq!(events(&dir, reply.header("audit-id")).pop().unwrap().at("responseStatus.code").int(), code);
    }
    drop(server.admin().with_header("audit-id", "mine").watch("/api/v1/pods?watch=1&timeoutSeconds=1"));
    let stages: Value = events(&dir, "mine").iter().map(|event| &event["stage"]).collect();
    assert_eq!(stages, value!(["RequestReceived", "ResponseStarted", "ResponseComplete"]));
}

#[test]
fn no_secret_reaches_a_log_and_no_caller_forges_a_line() {
    let (server, dir) = start();
    let (admin, base) = (server.admin(), "/api/v1/namespaces/default");
    admin.post(&format!("{base}/secrets"), &value!({"metadata": {"name": "a"}, "stringData": {"k": "hunter2"}})).ok();
    admin.patch("merge", &format!("{base}/secrets/a"), &value!({"data": {"k": "hunter2!"}})).refused(422, "patch");
    admin.post(&format!("{base}/serviceaccounts"), &value!({"metadata": {"name": "bot"}})).ok();
    let token =
        admin.post(&format!("{base}/serviceaccounts/bot/token"), &value!({"spec": {}})).ok().take("status.token");
    admin.post("/apis/authentication.k8s.io/v1/tokenreviews", &value!({"spec": {"token": &token}})).ok();
    let last = admin.get(&format!("{base}/pods/a%0A%7B%7D%E2%80%A8%C2%85?access_token={}", token.str()));
    events(&dir, last.header("audit-id"));

    let logs = dir.read("audit.log") + &server.process().stderr();
    for hidden in ["hunter2", "aHVudGVyMg", token.str(), crate::harness::ADMIN_TOKEN, "\u{2028}", "\u{85}", "\n{}"] {
        assert!(!logs.contains(hidden), "{hidden:?} is in a log");
    }
}

#[test]
fn half_a_configuration_is_refused() {
    run(&mut Server::stopped().serve(&["--audit-log-path=-"])).fails("needs --audit-policy-file");
}

#[test]
fn a_policy_leaves_its_failures_and_annotations() {
    let (server, dir) = start();
    let in_policy = value!({"auditAnnotations": [{"key": "name", "valueExpression": "request.name"}]});
    let reply = crate::policies::attempt(&server.admin(), &in_policy, &value!({"validationActions": ["Audit"]}));
    let notes = events(&dir, reply.header("audit-id")).pop().unwrap().take("annotations");
    assert_eq!(notes["p/name"], "s");
    assert!(notes["validation.policy.admission.k8s.io/validation_failure"].str().contains("failed expression: false"));
}

#[test]
fn a_stranger_gets_one_event_and_a_delete_names_what_is_gone() {
    let (server, dir) = start();
    for path in ["/api/v1/pods", "/api/v1/pods?watch=1"] {
        let reply = server.anonymous().with_token("wrong").get(path);
        let stages: Value = events(&dir, reply.header("audit-id")).iter().map(|event| &event["stage"]).collect();
        assert_eq!(stages, value!(["ResponseStarted"]));
    }

    let (admin, maps) = (server.admin(), "/api/v1/namespaces/default/configmaps");
    let created = admin.post(maps, &value!({"metadata": {"name": "a"}})).ok();
    let reply = admin.delete(&format!("{maps}/a"));
    let status = events(&dir, reply.header("audit-id")).pop().unwrap().take("responseStatus");
    let details = value!({"name": "a", "kind": "configmaps", "uid": created.uid()});
    assert_eq!(status, value!({"metadata": {}, "status": "Success", "details": details, "code": 200}));
}
