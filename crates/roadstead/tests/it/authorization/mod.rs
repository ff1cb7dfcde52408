//! Who may do what.

mod escalation;
mod nodes;
mod plugins;
mod rbac;
mod routes;

use crate::harness::{Server, Value, value};

const RBAC: &str = "/apis/rbac.authorization.k8s.io/v1";
const CORE: &str = "/api/v1/namespaces/default";

/// A role from rules of the form `verbs group resources [names]`, with `core` for the core group.
fn role(name: &str, rules: &[&str]) -> Value {
    let rule = |text: &&str| {
        let mut rule = Value::object();
        for (field, words) in ["verbs", "apiGroups", "resources", "resourceNames"].into_iter().zip(text.split(' ')) {
            rule.set(field, Value::from_iter(words.split(',').map(|word| if word == "core" { "" } else { word })));
        }
        rule
    };
    value!({"metadata": {"name": name}, "rules": rules.iter().map(rule).collect::<Value>()})
}

fn binding(name: &str, kind: &str, role: &str, user: &str) -> Value {
    value!({"metadata": {"name": name}, "roleRef": {"kind": kind, "name": role}, "subjects": [{"kind": "User", "name": user}]})
}

/// Gives alice these rights in the whole cluster.
pub fn grant(server: &Server, name: &str, rules: &[&str]) {
    server.admin().post(&format!("{RBAC}/clusterroles"), &role(name, rules)).ok();
    server.admin().post(&format!("{RBAC}/clusterrolebindings"), &binding(name, "ClusterRole", name, "alice")).ok();
}
