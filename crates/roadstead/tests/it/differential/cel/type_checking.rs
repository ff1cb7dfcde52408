//! The `status.typeChecking` of a policy, which the reference's controller manager fills in.

use super::{ADMISSION, CRDS, crd};
use crate::harness::{Client, Value, eventually, eventually_some, value};

const EXPRESSIONS: [&str; 9] = [
    "object.spec.replicas > 1",
    "object.replicas > 1 && oldObject.metadata.name == 1",
    "object.metadata.labels['a'] == object.metadata.namespace && object.kind != ''",
    "object.spec.containers.all(c, c.ports[0].containerPort > 0 && c.livenessProbe.httpGet.port == 'web')",
    "object.spec.containers.all(c, has(c.resources.limits))",
    "object.metadata.creationTimestamp == ''",
    "params.data.most == 1",
    "variables.name == 1 || variables.unknown == 1",
    "authorizer.group('').resource('pods').check('get').allowed() && request.name == object.metadata.nmae",
];

/// Makes a policy about a built-in kind, a custom one and some that are passed over.
pub fn create_policy(client: &Client) {
    let spec = value!({"type": "object", "properties": {"replicas": {"type": "string"}}});
    client.post(CRDS, &crd("typed.example.com", spec)).ok();
    eventually("the schema is published", || client.get("/openapi/v3/apis/typed.example.com/v1").code == 200);

    let rule = |group: &str, resources: Value| value!({"apiGroups": [group], "apiVersions": ["v1"], "operations": ["UPDATE"], "resources": resources});
    let rules = [
        rule("typed.example.com", value!(["probes"])),
        rule("apps", value!(["deployments", "daemonsets/status", "unknowns"])),
        rule("", value!(["pods"])),
        rule("*", value!(["services"])),
    ];
    let validation =
        |expression: &str| value!({"expression": expression, "messageExpression": "'' + object.metadata.uid"});
    let spec = value!({
        "paramKind": {"apiVersion": "v1", "kind": "ConfigMap"},
        "matchConstraints": {"resourceRules": rules.to_vec()},
        "variables": [{"name": "name", "expression": "object.metadata.name"}, {"name": "unknown", "expression": "object.a"}],
        "validations": EXPRESSIONS.map(validation).to_vec(),
    });
    client
        .post(
            &format!("{ADMISSION}/validatingadmissionpolicies"),
            &value!({"metadata": {"name": "typed"}, "spec": spec}),
        )
        .ok();
}

pub fn warnings(client: &Client) -> Vec<Value> {
    let path = format!("{ADMISSION}/validatingadmissionpolicies/typed");
    let checked = || client.get(&path).ok()["status"].get("typeChecking").cloned();
    eventually_some("the policy is checked", checked)["expressionWarnings"].items().to_vec()
}
