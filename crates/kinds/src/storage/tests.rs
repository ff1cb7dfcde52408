use crate::testing::{Kind, Written};

fn class(fields: &str) -> Written {
    Kind("storage.k8s.io", "v1", "StorageClass").create(&format!("{{provisioner: a, {fields}}}"))
}

#[test]
fn topology_terms_that_differ_only_in_order_are_duplicates() {
    let term = |values| format!("{{matchLabelExpressions: [{{key: zone, values: {values}}}]}}");
    class(&format!("allowedTopologies: [{}, {}, {}]", term("[a, b]"), term("[a]"), term("[b, a]")))
        .check(&["Duplicate allowedTopologies[2].matchLabelExpressions"]);
}

#[test]
fn the_default_class_is_marked_in_the_table() {
    let marked = class("metadata: {name: a, annotations: {storageclass.kubernetes.io/is-default-class: 'true'}}");
    assert_eq!(marked.cell("Name"), "a (default)");
}

#[test]
fn a_node_may_gain_and_lose_drivers_but_not_change_one() {
    let node = Kind("storage.k8s.io", "v1", "CSINode").create("spec: {drivers: [{name: a, nodeID: x}]}");
    node.update("spec: {drivers: [{name: b, nodeID: z}]}").check(&[]);
    node.update("spec: {drivers: [{name: a, nodeID: z}]}").check(&["Invalid spec.drivers"]);
}

#[test]
fn a_deprecated_topology_key_draws_a_warning() {
    let written = class("allowedTopologies: [{matchLabelExpressions: [{key: beta.kubernetes.io/os, values: [a]}]}]");
    assert!(written.check(&[]).warnings[0].contains("\"kubernetes.io/os\""));
}
