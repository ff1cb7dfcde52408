//! ValidatingAdmissionPolicy and its bindings.

use crate::harness::{Client, Reply, Server, Value, eventually, value};

const POLICIES: &str = "/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicies";
const BINDINGS: &str = "/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicybindings";
const MAPS: &str = "/api/v1/namespaces/default/configmaps";

fn with_spec(mut spec: Value, more: &Value) -> Value {
    spec.make_object().extend(more.entries().iter());
    value!({"metadata": {"name": "p"}, "spec": spec})
}

/// A policy over Secrets that refuses them all, unless `more` says otherwise.
fn policy(more: &Value) -> Value {
    let rule = value!({"apiGroups": [""], "apiVersions": ["v1"], "operations": ["*"], "resources": ["secrets"]});
    with_spec(value!({"matchConstraints": {"resourceRules": [rule]}, "validations": [{"expression": "false"}]}), more)
}

fn binding(more: &Value) -> Value {
    with_spec(value!({"policyName": "p", "validationActions": ["Deny"]}), more)
}

/// Tries to create a Secret under this policy and binding alone.
pub fn attempt(admin: &Client, in_policy: &Value, in_binding: &Value) -> Reply {
    for (path, object) in [(POLICIES, policy(in_policy)), (BINDINGS, binding(in_binding))] {
        admin.delete(path).ok();
        admin.post(path, &object).ok();
    }
    admin.post("/api/v1/namespaces/default/secrets?dryRun=All", &value!({"metadata": {"name": "s"}}))
}

#[track_caller]
fn check(admin: &Client, in_policy: Value, in_binding: Value, code: u16, message: &str) {
    let reply = attempt(admin, &in_policy, &in_binding);
    assert!(reply.code == code && reply.body["message"].str().ends_with(message), "{in_policy} {in_binding} {reply:?}");
}

fn requiring(expression: &str) -> Value {
    value!({"validations": [{"expression": expression}]})
}

#[test]
fn a_refusal_has_the_reason_and_the_best_message_of_its_rule() {
    let server = Server::start();
    let place = "namespaceObject.metadata.name + '/' + request.name";
    for (rule, code, message) in [
        (value!({}), 422, "ValidatingAdmissionPolicy 'p' with binding 'p' denied request: failed expression: false"),
        (value!({"message": "no", "reason": "Forbidden"}), 403, ": no"),
        (value!({"message": "no", "messageExpression": place}), 422, ": default/s"),
        (value!({"message": "no", "messageExpression": "string(object.absent)"}), 422, ": no"),
        (value!({"message": "no", "messageExpression": "'two\\nlines'"}), 422, ": no"),
    ] {
        let mut rule = rule;
        rule.set("expression", "false");
        check(&server.admin(), value!({"validations": [rule]}), Value::Null, code, message);
    }
}

#[test]
fn expressions_see_the_request_the_variables_and_the_authorizer() {
    let server = Server::start();
    let variables = value!([
        {"name": "unused", "expression": "object.absent"},
        {"name": "name", "expression": "object.metadata.name"},
        {"name": "twice", "expression": "variables.name + variables.name"},
    ]);
    for expression in [
        "variables.twice == 'ss'",
        "oldObject == null && request.operation == 'CREATE' && request.dryRun",
        "authorizer.requestResource.check('delete').allowed()",
        "!authorizer.serviceAccount('default', 'a').group('').resource('secrets').check('get').allowed()",
    ] {
        let mut spec = requiring(expression);
        spec.set("variables", &variables);
        check(&server.admin(), spec, Value::Null, 201, "");
    }
}

#[test]
fn an_error_falls_to_the_failure_policy_unless_a_condition_is_false() {
    let server = Server::start();
    let broken = value!({"name": "broken", "expression": "object.absent == 1"});
    for (mut spec, strict) in [
        (requiring("object.absent == 1"), 422),
        (value!({"matchConditions": [&broken]}), 422),
        (value!({"matchConditions": [&broken, {"name": "never", "expression": "false"}]}), 201),
        (value!({"paramKind": {"apiVersion": "example.com/v1", "kind": "Absent"}}), 422),
    ] {
        check(&server.admin(), spec.clone(), Value::Null, strict, "");
        spec.set("failurePolicy", "Ignore");
        check(&server.admin(), spec, Value::Null, 201, "");
    }
}

#[test]
fn a_binding_may_only_warn_or_narrow_the_policy() {
    let server = Server::start();
    let admin = server.admin();
    let warned = attempt(&admin, &Value::Null, &value!({"validationActions": ["Warn", "Audit"]}));
    assert!(warned.code == 201 && warned.header("warning").contains("failed expression: false"), "{warned:?}");
    for (list, name, code) in
        [("resourceRules", "s", 422), ("resourceRules", "t", 201), ("excludeResourceRules", "s", 201)]
    {
        let all = value!(["*"]);
        let rule = value!({"apiGroups": &all, "apiVersions": &all, "operations": &all, "resources": &all, "resourceNames": [name]});
        check(&admin, Value::Null, value!({"matchResources": {(list): [rule]}}), code, "");
    }
}

#[test]
fn every_parameter_must_be_satisfied() {
    let server = Server::start();
    let admin = server.admin();
    for name in ["lax", "strict"] {
        admin.post(MAPS, &value!({"metadata": {"name": name, "labels": {"limits": "yes"}}})).ok();
    }
    let mut spec = requiring("params.metadata.name == 'lax'");
    spec.set("paramKind", value!({"apiVersion": "v1", "kind": "ConfigMap"}));
    for (mut reference, if_absent, code) in [
        (value!({"name": "lax"}), "Deny", 201),
        (value!({"name": "strict"}), "Allow", 422),
        (value!({"selector": {"matchLabels": {"limits": "yes"}}}), "Allow", 422),
        (value!({"name": "lax", "namespace": "kube-system"}), "Deny", 422),
        (value!({"name": "absent"}), "Allow", 201),
    ] {
        reference.set("parameterNotFoundAction", if_absent);
        check(&admin, spec.clone(), value!({"paramRef": reference}), code, "");
    }
}

#[test]
fn choosing_parameters_needs_the_right_to_read_them() {
    let server = Server::start();
    let (admin, alice) = (server.admin(), server.alice());
    let rules = value!([
        {"apiGroups": ["admissionregistration.k8s.io"], "resources": ["*"], "verbs": ["*"]},
        {"apiGroups": [""], "resources": ["configmaps"], "verbs": ["get"]},
    ]);
    let rbac = "/apis/rbac.authorization.k8s.io/v1";
    admin.post(&format!("{rbac}/clusterroles"), &value!({"metadata": {"name": "r"}, "rules": rules})).ok();
    let (role, subject) = (value!({"kind": "ClusterRole", "name": "r"}), value!({"kind": "User", "name": "alice"}));
    let grant = value!({"metadata": {"name": "r"}, "roleRef": role, "subjects": [subject]});
    admin.post(&format!("{rbac}/clusterrolebindings"), &grant).ok();

    let taking = |kind: &str| policy(&value!({"paramKind": {"apiVersion": "v1", "kind": kind}}));
    let named = binding(&value!({"paramRef": {"name": "a", "parameterNotFoundAction": "Deny"}}));
    let selected = binding(&value!({"paramRef": {"selector": {}, "parameterNotFoundAction": "Deny"}}));
    alice.post(BINDINGS, &named).refused(422, "spec.paramRef");
    alice.post(POLICIES, &taking("Secret")).refused(422, "spec.paramKind");
    alice.post(POLICIES, &taking("ConfigMap")).ok();
    alice.post(BINDINGS, &selected).refused(422, "spec.paramRef");
    alice.post(BINDINGS, &named).ok();
}

#[test]
fn the_status_follows_the_generation() {
    let server = Server::start();
    let (admin, path) = (server.admin(), format!("{POLICIES}/p"));
    admin.post(POLICIES, &policy(&Value::Null)).ok();
    admin.patch("merge", &path, &value!({"spec": {"failurePolicy": "Ignore"}})).ok();
    eventually("the policy is observed", || admin.get(&path).ok().at("status.observedGeneration").int() == 2);
}
