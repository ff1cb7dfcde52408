//! The standard roles and bindings. `crates/api/src/authz/rbac/standard.rs` describes the format.

use anyhow::Result;
use serde_json::Value;

use super::reference::Reference;
use super::{items, text};

/// Every standard object has this label, so the table leaves it out.
const COMMON_LABEL: &str = "kubernetes.io/bootstrapping";

const RULE_FIELDS: [&str; 5] = ["verbs", "apiGroups", "resources", "resourceNames", "nonResourceURLs"];

pub fn lines(reference: &Reference) -> Result<Vec<String>> {
    let mut lines = Vec::new();
    for resource in ["clusterroles", "clusterrolebindings", "roles", "rolebindings"] {
        for object in items(&reference.get(&format!("/apis/rbac.authorization.k8s.io/v1/{resource}"))?["items"]) {
            lines.push(format!("{resource} {}", qualified(&object["metadata"])));
            lines.extend(contents(object).map(|line| format!("  {line}")));
        }
    }
    Ok(lines)
}

fn contents(object: &Value) -> impl Iterator<Item = String> {
    let labels = pairs(&object["metadata"]["labels"]).map(|pair| format!("label {pair}"));
    let selectors = (items(&object["aggregationRule"]["clusterRoleSelectors"]).iter())
        .map(|selector| format!("select {}", pairs(&selector["matchLabels"]).collect::<Vec<_>>().join(" ")));
    let reference = |word, to: &Value| format!("{word} {} {}", text(&to["kind"]), qualified(to));
    labels
        .chain(selectors)
        .chain(items(&object["rules"]).iter().map(rule))
        .chain(object.get("roleRef").map(|role| reference("role", role)))
        .chain(items(&object["subjects"]).iter().map(move |subject| reference("subject", subject)))
}

fn rule(rule: &Value) -> String {
    let list = |name| items(&rule[name]).iter().map(text).collect::<Vec<_>>().join(",");
    let fields = RULE_FIELDS.into_iter().filter(|name| !items(&rule[name]).is_empty());
    format!("rule {}", fields.map(|name| format!("{name}={}", list(name))).collect::<Vec<_>>().join(" "))
}

fn pairs(labels: &Value) -> impl Iterator<Item = String> {
    let own = labels.as_object().into_iter().flatten().filter(|(key, _)| *key != COMMON_LABEL);
    own.map(|(key, value)| format!("{key}={}", text(value)))
}

fn qualified(named: &Value) -> String {
    match text(&named["namespace"]) {
        "" => text(&named["name"]).into(),
        namespace => format!("{namespace}/{}", text(&named["name"])),
    }
}
