//! Each object is authorized, admitted and audited as the caller's own write.

use std::sync::{Arc, Mutex};

use roadstead_model::json;

use super::*;
use crate::harness::Scratch;

#[test]
fn one_forbidden_object_stops_all_and_tells_nothing_of_what_is_stored() {
    let server = Server::start();
    let alice = server.alice();
    grant(&server, "", "configmaps", "create,patch");
    apply(&server.admin(), &[secret("stored")]).ok();

    for name in ["stored", "absent"] {
        let guess = with(secret(name), "metadata.resourceVersion", "1");
        apply(&alice, &[map("hers", "1"), guess]).refused(403, "cannot patch");
        send(&alice, "", value!({"delete": [reference(&secret(name))]})).refused(403, "cannot delete");
    }
    assert!(!exists(&server.admin(), &format!("{MAPS}/hers")));
    apply(&server.anonymous(), &[map("hers", "1")]).refused(403, "system:anonymous");

    let answer = send(&alice, "", value!({"apply": [map("hers", "1")], "includeObjects": true})).ok();
    let change = &answer.at("status.changes")[0];
    assert!(change["withheld"].is_true() && !change.has("after"), "{change}");
}

#[test]
fn a_role_and_its_binding_go_in_together_and_give_their_writer_nothing_new() {
    let server = Server::start();
    let alice = server.alice();
    grant(&server, "rbac.authorization.k8s.io", "roles,rolebindings", "create,patch");
    grant(&server, "", "configmaps", "get");

    apply(&alice, &[binding("reader", "bob"), role("reader", "", "configmaps", "get")]).ok();
    server.bob().get(&format!("{MAPS}/none")).refused(404, "not found");

    let more = [role("more", "", "secrets", "create,patch"), binding("more", "alice"), secret("hers")];
    let refusal = apply(&alice, &more).refused(403, "not currently held");
    assert_eq!(refusal.at("details.causes").items().len(), 3);
}

#[test]
fn webhooks_see_each_object_and_hear_of_a_dry_run() {
    let server = Server::start_with(&["--controllers=none"]);
    let (admin, asked) = (server.admin(), Arc::<Mutex<Vec<Value>>>::default());
    let log = asked.clone();
    let _hook = webhook(&admin, "secrets", move |request| {
        log.lock().unwrap().push(value!([&request["name"], &request["dryRun"], request.at("userInfo.username")]));
        request["name"] != "bad"
    });

    send(&admin, "&dryRun=All", value!({"apply": [secret("a")]})).ok();
    apply(&admin, &[secret("a"), secret("bad")]).refused(400, "denied the request");
    let wanted = value!([["a", true, "admin"], ["a", false, "admin"], ["bad", false, "admin"]]);
    assert_eq!(*asked.lock().unwrap(), wanted.items());
    assert!(!exists(&admin, &format!("{CORE}/secrets/a")));
}

#[test]
fn the_audit_log_has_each_object_with_what_became_of_it_and_no_secret() {
    let dir = Scratch::new();
    let policy =
        "{apiVersion: audit.k8s.io/v1, kind: Policy, omitStages: [RequestReceived], rules: [{level: RequestResponse}]}";
    let server = Server::start_with(&[
        "--audit-policy-file",
        &dir.write("policy", policy),
        "--audit-log-path",
        &dir.file("log"),
    ]);
    let parts = |query: &str, objects: Value| {
        let reply = send(&server.admin(), query, value!({"apply": objects}));
        let events = dir.read("log").lines().filter_map(|line| json::parse(line.as_bytes()).ok()).collect::<Vec<_>>();
        let is_part = |event: &Value| event["annotations"]["roadstead.dev/change-request"] == reply.header("audit-id");
        events.into_iter().map(|parsed| parsed.value).filter(is_part).collect::<Vec<_>>()
    };
    let codes = |events: &[Value]| Vec::from_iter(events.iter().map(|event| event.at("responseStatus.code").int()));

    assert_eq!(codes(&parts("", value!([map("a", "1"), map("Bad_Name", "")]))), [424, 422]);
    assert!(parts("&dryRun=All", value!([map("a", "1")]))[0]["requestURI"].str().ends_with("/a?dryRun=All"));

    let made = parts("", value!([map("a", "1"), secret("b")]));
    assert_eq!(codes(&made), [201, 201]);
    let facts =
        ["verb", "user.username", "objectRef.name", "sourceIPs", "responseObject.data.k"].map(|path| made[0].at(path));
    assert_eq!(Value::from_iter(facts), value!(["patch", "admin", "a", ["127.0.0.1"], "1"]));
    assert!(!dir.read("log").contains("hunter2"));
}
