//! The controllers that apply, and the managers under which kube-controller-manager does.

use crate::harness::{Client, Server, Value, eventually, value};

const ROLES: &str = "/apis/rbac.authorization.k8s.io/v1/clusterroles";

/// Waits until the manager has applied to the object, and returns that.
#[track_caller]
fn applied_by(admin: &Client, path: &str, manager: &str) -> Value {
    let is_its_entry = |entry: &Value| entry["manager"] == manager && entry["operation"] == "Apply";
    eventually(manager, || admin.get(path).ok().at("metadata.managedFields").items().iter().any(is_its_entry));
    admin.get(path).ok()
}

#[test]
fn aggregated_rules_are_applied_and_leave_with_their_last_source() {
    let server = Server::start();
    let admin = server.admin();
    let rule = |resource| value!({"apiGroups": [""], "resources": [resource], "verbs": ["get"]});
    let gatherer = |name| {
        let aggregation = value!({"clusterRoleSelectors": [{"matchLabels": {"feeds": name}}]});
        value!({"metadata": {"name": name}, "aggregationRule": aggregation, "rules": [rule("pods")]})
    };
    admin.post(ROLES, &gatherer("lonely")).ok();
    admin.post(ROLES, &gatherer("fed")).ok();
    admin
        .post(ROLES, &value!({"metadata": {"name": "source", "labels": {"feeds": "fed"}}, "rules": [rule("nodes")]}))
        .ok();

    let fed = format!("{ROLES}/fed");
    assert_eq!(applied_by(&admin, &fed, "clusterrole-aggregation-controller")["rules"], value!([rule("nodes")]));
    admin.delete(&format!("{ROLES}/source")).ok();
    eventually("the rule is gone", || admin.get(&fed).ok()["rules"].is_zero());
    assert_eq!(admin.get(&format!("{ROLES}/lonely")).ok()["rules"], value!([rule("pods")]));
}

#[test]
fn the_status_of_a_service_cidr_and_of_a_policy_is_applied() {
    let server = Server::start();
    let admin = server.admin();
    let everything = value!({"apiGroups": ["*"], "apiVersions": ["*"], "operations": ["*"], "resources": ["*"]});
    let policy = value!({"matchConstraints": {"resourceRules": [everything]}, "validations": [{"expression": "true"}]});

    for (collection, spec, manager) in [
        ("/apis/networking.k8s.io/v1/servicecidrs", value!({"cidrs": ["192.0.2.0/24"]}), "service-cidr-controller"),
        (
            "/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicies",
            policy,
            "validatingadmissionpolicy-status",
        ),
    ] {
        admin.post(collection, &value!({"metadata": {"name": "a"}, "spec": spec})).ok();
        let status = applied_by(&admin, &format!("{collection}/a"), manager).take("status");
        assert!(status.has("typeChecking") || status["conditions"][0]["status"] == "True", "{status}");
    }
}
