//! The frame of a CustomResourceDefinition, around the versions that a test is about.

use super::{Value, value};

/// Of a namespaced kind, whose plural ends in `s`.
pub fn crd_in(group: &str, kind: &str, versions: &[Value]) -> Value {
    let plural = format!("{}s", kind.to_lowercase());
    value!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{plural}.{group}")},
        "spec": {
            "group": group,
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": plural},
            "versions": versions.to_vec(),
        },
    })
}

/// Of `widgets.example.com`, in one version.
pub fn widget_crd(scope: &str, version: Value) -> Value {
    let mut crd = crd_in("example.com", "Widget", &[version]);
    crd.set("spec.scope", scope);
    crd
}
