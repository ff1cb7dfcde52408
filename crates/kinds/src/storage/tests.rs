use roadstead_model::{Features, Release};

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

#[test]
fn a_driver_that_asks_for_tokens_is_advised_to_take_them_as_secrets() {
    let kind = Kind("storage.k8s.io", "v1", "CSIDriver").under(Features::of(Release::V1_35));
    let driver = kind.create("spec: {tokenRequests: [{audience: a}]}");
    assert!(driver.check(&[]).warnings[0].starts_with("spec.serviceAccountTokenInSecrets is unset"));
    assert!(driver.update("spec: {podInfoOnMount: true}").warnings.is_empty());
    driver.update("spec: {serviceAccountTokenInSecrets: true}").check(&[]);
    kind.create("spec: {serviceAccountTokenInSecrets: false}").check(&["Invalid spec.serviceAccountTokenInSecrets"]);
}

#[test]
fn a_dropped_field_starts_no_generation_of_a_driver() {
    let driver = Kind("storage.k8s.io", "v1", "CSIDriver").create("spec: {}");
    let change = "spec: {nodeAllocatableUpdatePeriodSeconds: 10}";
    assert_eq!(driver.update(change).object.generation(), 0);
    assert_eq!(driver.under(Features::of(Release::V1_35)).update(change).object.generation(), 1);
}
