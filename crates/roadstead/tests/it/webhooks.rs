//! Admission webhooks, against mocks on loopback.

use std::sync::{Arc, Barrier, Mutex, mpsc};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use crate::harness::{Certificate, Client, Mock, Server, Value, value};

const CONFIGURATIONS: &str = "/apis/admissionregistration.k8s.io/v1";
const MAPS: &str = "/api/v1/namespaces/default/configmaps";

/// A webhook that remembers what it was asked.
struct Hook {
    mock: Mock,
    asked: Arc<Mutex<Vec<Value>>>,
}

impl Hook {
    /// `respond` gives the fields of the response that differ from a plain yes.
    fn start(respond: impl Fn(&Value) -> Value + Send + Sync + 'static) -> Self {
        Self::start_as(&Certificate::authority("hook").server(), respond)
    }

    fn start_as(shown: &Certificate, respond: impl Fn(&Value) -> Value + Send + Sync + 'static) -> Self {
        let asked = Arc::<Mutex<Vec<Value>>>::default();
        let log = asked.clone();
        let mock = Mock::start_as(shown, move |request| {
            let (head, mut review) = request.into_parts();
            let mut question = review.take("request");
            question.set("url", head.uri.to_string());
            log.lock().unwrap().push(question.clone());
            review.set("response", value!({"uid": &question["uid"], "allowed": true}));
            review.entry("response").make_object().extend(respond(&question).entries().iter());
            (200, review)
        });
        Self { mock, asked }
    }

    /// Its entry in a configuration, for `v1` of these resources and with these further fields.
    fn entry(&self, resource: &str, more: Value) -> Value {
        let mut entry = value!({
            "name": format!("p{}.example.com", self.mock.port),
            "clientConfig": {"url": &self.mock.url, "caBundle": BASE64_STANDARD.encode(&self.mock.ca_bundle)},
            "rules": [{"apiGroups": ["*"], "apiVersions": ["v1"], "operations": ["*"], "resources": [resource]}],
            "sideEffects": "None",
            "admissionReviewVersions": ["v1"],
        });
        entry.make_object().extend(more.entries().iter());
        entry
    }

    fn take_asked(&self) -> Vec<Value> {
        std::mem::take(&mut self.asked.lock().unwrap())
    }
}

/// Makes these the only webhooks of their sort, `mutating` or `validating`.
fn register(admin: &Client, sort: &str, webhooks: &[Value]) {
    let path = format!("{CONFIGURATIONS}/{sort}webhookconfigurations");
    admin.delete(&path).ok();
    admin.post(&path, &value!({"metadata": {"name": "c"}, "webhooks": Value::from_iter(webhooks)})).ok();
}

/// A server that makes no writes of its own for the webhooks to see.
fn quiet_server() -> (Server, Client) {
    let server = Server::start_with(&["--controllers=none"]);
    let admin = server.admin();
    (server, admin)
}

fn adding(path: &str, value: impl Into<Value>) -> Value {
    let patch = value!([{"op": "add", "path": path, "value": value.into()}]);
    value!({"patchType": "JSONPatch", "patch": BASE64_STANDARD.encode(patch.to_string())})
}

fn map(name: &str) -> Value {
    value!({"metadata": {"name": name}, "data": {"k": "v"}})
}

#[test]
fn a_webhook_sees_each_write_and_is_in_force_at_once() {
    let (_server, admin) = quiet_server();
    let hook = Hook::start(|_| value!({"warnings": ["seen"]}));
    let mut entry = hook.entry("configmaps", Value::Null);
    entry.set("clientConfig.url", format!("{}//check", hook.mock.url));
    register(&admin, "validating", &[entry]);
    assert_eq!(admin.post(&format!("{MAPS}?fieldManager=me"), &map("a")).header("warning"), r#"299 - "seen""#);
    admin.patch("merge", &format!("{MAPS}/a?dryRun=All"), &value!({"data": {"k": "w"}})).ok();
    admin.delete(&format!("{MAPS}/a?propagationPolicy=Background")).ok();

    let [create, update, delete] = hook.take_asked().try_into().unwrap();
    assert_eq!(create["url"], "/check?timeout=10s");
    assert_eq!(
        create["options"],
        value!({"apiVersion": "meta.k8s.io/v1", "kind": "CreateOptions", "fieldManager": "me"})
    );
    assert_eq!([update.at("oldObject.data.k"), update.at("object.data.k")].map(Value::str), ["v", "w"]);
    assert!(update["dryRun"].is_true() && delete["object"].is_null());
    assert_eq!(
        [&delete["operation"], delete.at("options.propagationPolicy")].map(Value::str),
        ["DELETE", "Background"]
    );
}

#[test]
fn rules_selectors_and_conditions_choose_the_writes() {
    let (_server, admin) = quiet_server();
    let hook = Hook::start(|_| Value::Null);
    let scoped = |scope: &str| {
        let rule = value!({"apiGroups": [""], "apiVersions": ["*"], "operations": ["CREATE"], "resources": ["*"], "scope": scope});
        value!({"rules": [rule]})
    };
    let in_namespace =
        |name: &str| value!({"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": name}}});
    let when = |expression: &str| value!({"matchConditions": [{"name": "c", "expression": expression}]});
    for (resource, more, called) in [
        ("*/*", Value::Null, true),
        ("configmaps/*", Value::Null, true),
        ("*/status", Value::Null, false),
        ("secrets", Value::Null, false),
        ("*", when("object.data.k == 'v' && request.dryRun"), true),
        ("*", when("request.name == 'b'"), false),
        ("*", scoped("Namespaced"), true),
        ("*", scoped("Cluster"), false),
        ("*", in_namespace("default"), true),
        ("*", in_namespace("other"), false),
        ("*", value!({"objectSelector": {"matchLabels": {"a": "b"}}}), false),
    ] {
        register(&admin, "validating", &[hook.entry(resource, more.clone())]);
        admin.post(&format!("{MAPS}?dryRun=All"), &map("a")).ok();
        assert_eq!(hook.take_asked().len(), usize::from(called), "{resource} {more}");
    }
    register(&admin, "validating", &[hook.entry("*", when("object.absent == 1"))]);
    admin.post(MAPS, &map("a")).refused(403, "no such key: absent");
}

#[test]
fn a_bad_answer_falls_to_the_failure_policy_and_a_refusal_does_not() {
    let (_server, admin) = quiet_server();
    for (sort, response, code, message, ignorable) in [
        ("validating", value!({"allowed": false}), 400, "denied the request without explanation", false),
        ("mutating", value!({"allowed": false, "status": {"code": 409, "message": "no"}}), 409, "request: no", false),
        ("validating", value!({"uid": "other"}), 500, "expected response.uid", true),
        ("validating", value!({"allowed": "true"}), 500, "wrong type", true),
        ("validating", adding("/data/x", "y"), 500, "may not return response.patch", true),
        ("mutating", value!({"patch": "W10="}), 500, "but not response.patchType", true),
        ("mutating", adding("/no/such", "y"), 500, "in the patch of admission webhook", false),
        ("mutating", adding("/data/x", 1), 500, "in the patch of admission webhook", false),
        ("mutating", adding("/metadata/namespace", "kube-system"), 400, "does not match", false),
    ] {
        let hook = Hook::start(move |_| response.clone());
        register(&admin, sort, &[hook.entry("configmaps", Value::Null)]);
        admin.post(&format!("{MAPS}?dryRun=All"), &map("a")).refused(code, message);
        register(&admin, sort, &[hook.entry("configmaps", value!({"failurePolicy": "Ignore"}))]);
        assert_eq!(admin.post(&format!("{MAPS}?dryRun=All"), &map("a")).code == 201, ignorable, "{message}");
        register(&admin, sort, &[]);
    }
}

#[test]
fn a_silent_webhook_times_out_and_can_be_removed() {
    let (_server, admin) = quiet_server();
    let (_release, held) = mpsc::channel::<()>();
    let held = Mutex::new(held);
    let hook = Hook::start(move |_| held.lock().unwrap().recv().is_ok().into());
    register(&admin, "mutating", &[hook.entry("*/*", value!({"timeoutSeconds": 1}))]);
    admin.post(MAPS, &map("a")).refused(500, "context deadline exceeded");
    register(&admin, "mutating", &[]);
    admin.post(MAPS, &map("a")).ok();
}

#[test]
fn validating_webhooks_are_asked_together() {
    let (_server, admin) = quiet_server();
    let meeting = Arc::new(Barrier::new(2));
    let hooks = [meeting.clone(), meeting].map(|meeting| Hook::start(move |_| meeting.wait().is_leader().into()));
    register(&admin, "validating", &hooks.each_ref().map(|hook| hook.entry("configmaps", Value::Null)));
    admin.post(MAPS, &map("a")).ok();
}

#[test]
fn an_injected_container_is_completed_and_shown_to_those_that_ask_for_a_second_look() {
    let (_server, admin) = quiet_server();
    admin.post("/api/v1/namespaces/default/serviceaccounts", &value!({"metadata": {"name": "default"}})).ok();
    let [once, twice] = [(); 2].map(|()| Hook::start(|_| Value::Null));
    let injector = Hook::start(|_| adding("/spec/containers/-", value!({"name": "side", "image": "side"})));
    let again = value!({"reinvocationPolicy": "IfNeeded"});
    let entries = [once.entry("pods", Value::Null), twice.entry("pods", again), injector.entry("pods", Value::Null)];
    register(&admin, "mutating", &entries);
    let pod = value!({"metadata": {"name": "p"}, "spec": {"containers": [{"name": "app", "image": "app"}]}});
    let pod = admin.post("/api/v1/namespaces/default/pods", &pod).ok();
    let side = &pod.at("spec.containers")[1];
    assert!(side["imagePullPolicy"] == "Always" && side["volumeMounts"].items().len() == 1, "{side}");
    assert_eq!([once, twice, injector].map(|hook| hook.take_asked().len()), [1, 2, 1]);
}

#[test]
fn a_patch_cannot_spoil_the_owners_of_fields() {
    let (_server, admin) = quiet_server();
    let hook = Hook::start(|_| adding("/metadata/managedFields/0/operation", "Other"));
    register(&admin, "mutating", &[hook.entry("configmaps", Value::Null)]);
    let reply = admin.post(MAPS, &map("a"));
    assert!(reply.header("warning").contains("invalid state after admission"));
    assert_eq!(reply.ok().at("metadata.managedFields")[0]["operation"], "Update");
}

#[test]
fn a_write_in_another_version_is_converted_there_and_back() {
    let (_server, admin) = quiet_server();
    let hook = Hook::start(|_| adding("/spec/targetCPUUtilizationPercentage", 33));
    let path = "/apis/autoscaling/v2/namespaces/default/horizontalpodautoscalers?dryRun=All";
    let target = value!({"apiVersion": "apps/v1", "kind": "Deployment", "name": "d"});
    let scaler = value!({"metadata": {"name": "h"}, "spec": {"maxReplicas": 2, "scaleTargetRef": target}});
    for (policy, percent) in [("Exact", 80), ("Equivalent", 33)] {
        register(&admin, "mutating", &[hook.entry("horizontalpodautoscalers", value!({"matchPolicy": policy}))]);
        let made = admin.post(path, &scaler).ok();
        assert_eq!(made.at("spec.metrics")[0].at("resource.target.averageUtilization").int(), percent);
    }
    let [asked] = hook.take_asked().try_into().unwrap();
    assert_eq!([asked.at("kind.version"), asked.at("requestKind.version")].map(Value::str), ["v1", "v2"]);
}

#[test]
fn a_service_is_reached_under_its_own_name() {
    let (_server, admin) = quiet_server();
    let shown = Certificate::authority("hook").server_for(&["hook.default.svc"]);
    let hook = Hook::start_as(&shown, |_| value!({"allowed": false}));
    let mut entry = hook.entry("configmaps", Value::Null);
    entry.take("clientConfig.url");
    entry.set("clientConfig.service", value!({"namespace": "default", "name": "hook", "port": hook.mock.port}));
    register(&admin, "validating", &[entry]);
    admin.post(MAPS, &map("a")).refused(500, r#"service "hook" not found"#);
    let service = value!({"metadata": {"name": "hook"}, "spec": {"type": "ExternalName", "externalName": "localhost"}});
    admin.post("/api/v1/namespaces/default/services", &service).ok();
    admin.post(MAPS, &map("a")).refused(400, "denied the request");
}

#[test]
fn the_objects_of_a_deleted_collection_are_reviewed_without_a_name() {
    let (_server, admin) = quiet_server();
    admin.post(MAPS, &map("a")).ok();
    let hook = Hook::start(|_| value!({}));
    register(&admin, "validating", &[hook.entry("configmaps", Value::Null)]);

    admin.delete(MAPS).ok();
    let asked = hook.take_asked();
    assert_eq!((asked[0]["oldObject"].name(), asked[0].has("name")), ("a", false));
}
