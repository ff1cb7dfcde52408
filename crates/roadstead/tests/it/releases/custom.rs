//! CRDs, CEL and apply in later releases.
//!
//! The comparisons with the CRD server in `differential` have the details of 1.37. These tests pin the release with
//! which each change begins.

use crate::harness::{Client, Reply, Server, Value, value, widget_crd};

const CRDS: &str = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";
const WIDGET_CRD: &str = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/widgets.example.com";
const WIDGETS: &str = "/apis/example.com/v1/widgets";
const ADMISSION: &str = "/apis/admissionregistration.k8s.io/v1";
const MAPS: &str = "/api/v1/namespaces/default/configmaps";

/// What `ask` finds on a new server of each release, the oldest first.
pub(super) fn in_each_release<T>(ask: impl Fn(&Client) -> T) -> [T; 4] {
    ["1.34", "1.35", "1.36", "1.37"].map(|release| {
        let server = Server::at(release, &["--controllers=none"]);
        ask(&server.admin())
    })
}

fn crd(spec: Value) -> Value {
    let status = value!({"type": "object", "properties": {"phase": {"type": "string"}}});
    let schema = value!({"openAPIV3Schema": {"type": "object", "properties": {"spec": spec, "status": status}}});
    let version =
        value!({"name": "v1", "served": true, "storage": true, "schema": schema, "subresources": {"status": {}}});
    widget_crd("Cluster", version)
}

fn widget(spec: impl Into<Value>) -> Value {
    value!({"apiVersion": "example.com/v1", "kind": "Widget", "metadata": {"name": "a"}, "spec": spec.into()})
}

fn numbers(rule: &str) -> Value {
    value!({"type": "array", "maxItems": 9, "items": {"type": "integer"}, "x-kubernetes-validations": [{"rule": rule}]})
}

fn warnings(reply: &Reply) -> String {
    reply.headers.get_all("warning").iter().map(|warning| warning.to_str().unwrap()).collect()
}

fn first_cause(reply: Reply) -> Value {
    reply.refused(422, "is invalid").at("details.causes")[0].clone()
}

fn policy(expression: &str) -> Value {
    let rule =
        value!({"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["configmaps"]});
    value!({
        "metadata": {"name": "sorted"},
        "spec": {
            "matchConstraints": {"resourceRules": [rule]},
            "matchConditions": [{"name": "always", "expression": "lists.range(2).reverse() == [1, 0]"}],
            "validations": [{"expression": expression}],
        },
    })
}

#[test]
fn new_expressions_may_use_the_lists_extension_from_1_35() {
    let webhook = value!({
        "name": "sorted.example.com",
        "clientConfig": {"url": "https://127.0.0.1/"},
        "sideEffects": "None",
        "admissionReviewVersions": ["v1"],
        "matchConditions": [{"name": "sorted", "expression": "[2, 1].sort() == [1, 2]"}],
    });
    let selector = value!({"cel": {"expression": "[1, 1].distinct() == [1]"}});
    let writes = [
        (CRDS.to_owned(), crd(numbers("self == self.sortBy(n, n)"))),
        (format!("{ADMISSION}/validatingadmissionpolicies"), policy("true")),
        (
            format!("{ADMISSION}/validatingwebhookconfigurations"),
            value!({"metadata": {"name": "a"}, "webhooks": [webhook]}),
        ),
        (
            "/apis/resource.k8s.io/v1/deviceclasses".to_owned(),
            value!({"metadata": {"name": "a"}, "spec": {"selectors": [selector]}}),
        ),
    ];
    let codes = in_each_release(|client| {
        writes.each_ref().map(|(path, object)| client.post(&format!("{path}?dryRun=All"), object).code)
    });
    assert_eq!(codes, [[422; 4], [201; 4], [201; 4], [201; 4]]);
}

#[test]
fn stored_expressions_run_and_may_be_kept_after_the_release_is_lowered() {
    let policies = format!("{ADMISSION}/validatingadmissionpolicies");
    let binding = value!({"metadata": {"name": "a"}, "spec": {"policyName": "sorted", "validationActions": ["Deny"]}});
    let mut server = Server::at("1.35", &["--controllers=none"]);
    server.admin().post(CRDS, &crd(numbers("self == self.sort()"))).ok();
    server.admin().post(&policies, &policy("object.metadata.name.split('-').distinct().size() > 1")).ok();
    server.admin().post(&format!("{ADMISSION}/validatingadmissionpolicybindings"), &binding).ok();

    server.restart_with(&["--emulated-version=1.34", "--controllers=none"]);
    let client = server.admin();
    client.post(WIDGETS, &widget(value!([2, 1]))).refused(422, "failed rule");
    client.post(MAPS, &value!({"metadata": {"name": "a-a"}})).refused(422, "failed expression");

    let redefine = |rule| {
        let mut spec = numbers(rule);
        spec.set("maxItems", 8);
        client.patch("merge", WIDGET_CRD, &value!({"spec": &crd(spec)["spec"]}))
    };
    redefine("self == self.sort()").ok();
    redefine("self == self.reverse()").refused(422, "undeclared reference to 'reverse'");
    client.patch("merge", &format!("{policies}/sorted"), &value!({"spec": {"failurePolicy": "Ignore"}})).ok();
}

#[test]
fn a_policy_pays_for_sorting_by_the_square_of_the_list() {
    let server = Server::at("1.35", &["--controllers=none"]);
    let client = server.admin();
    let sorting = policy("lists.range(int(object.metadata.name)).sort().size() > 0");
    let binding = value!({"metadata": {"name": "a"}, "spec": {"policyName": "sorted", "validationActions": ["Deny"]}});
    client.post(&format!("{ADMISSION}/validatingadmissionpolicies"), &sorting).ok();
    client.post(&format!("{ADMISSION}/validatingadmissionpolicybindings"), &binding).ok();

    client.post(MAPS, &value!({"metadata": {"name": "700"}})).ok();
    client.post(MAPS, &value!({"metadata": {"name": "710"}})).refused(422, "cost limit exceeded");
}

#[test]
fn a_broken_rule_shows_a_scalar_and_no_list_from_1_35() {
    let mut spec = numbers("size(self) < 2");
    spec.set("items.x-kubernetes-validations", value!([{"rule": "self > 0"}]));
    let messages = in_each_release(|client| {
        client.post(CRDS, &crd(spec.clone())).ok();
        [value!([-4]), value!([1, 2])].map(|list| first_cause(client.post(WIDGETS, &widget(list))).take("message"))
    });
    assert_eq!(messages[0][0], r#"Invalid value: "integer": failed rule: self > 0"#);
    for [scalar, list] in &messages[1..] {
        assert_eq!(*scalar, "Invalid value: -4: failed rule: self > 0");
        assert_eq!(*list, "Invalid value: failed rule: size(self) < 2");
    }
}

#[test]
fn the_formats_of_names_are_checked_from_1_35_and_those_of_numbers_from_1_36() {
    let fields = value!({
        "name": {"type": "string", "format": "k8s-short-name"},
        "count": {"type": "integer", "format": "int32"},
        "ratio": {"type": "number", "format": "float"},
        "size": {"type": "integer", "format": "uint8"},
    });
    let specs = [value!({"name": "a.b"}), value!({"count": 2_147_483_648_i64}), value!({"ratio": 1e39})];
    let found = in_each_release(|client| {
        let defined = client.post(CRDS, &crd(value!({"type": "object", "properties": &fields})));
        let codes = specs.each_ref().map(|spec| client.post(&format!("{WIDGETS}?dryRun=All"), &widget(spec)).code);
        (warnings(&defined).contains("uint8"), codes)
    });
    assert_eq!(found, [(false, [201; 3]), (false, [422, 201, 201]), (true, [422; 3]), (true, [422; 3])]);
}

#[test]
fn a_stored_number_out_of_range_may_stay_but_not_change() {
    let fields = value!({"count": {"type": "integer", "format": "int32"}, "note": {"type": "string"}});
    let mut server = Server::at("1.35", &["--controllers=none"]);
    server.admin().post(CRDS, &crd(value!({"type": "object", "properties": fields}))).ok();
    server.admin().post(WIDGETS, &widget(value!({"count": 3_000_000_000_i64}))).ok();

    server.restart_with(&["--emulated-version=1.36", "--controllers=none"]);
    let change = |spec| server.admin().patch("merge", &format!("{WIDGETS}/a"), &value!({"spec": spec}));
    change(value!({"note": "kept"})).ok();
    change(value!({"count": 3_000_000_001_i64})).refused(422, "must be of type integer with format int32");
}

#[test]
fn examples_and_links_are_published_from_1_36() {
    let spec = value!({"type": "string", "example": "teal", "externalDocs": {"url": "https://example.com/colors"}});
    let documents = [
        ("/openapi/v3/apis/example.com/v1", "application/json"),
        ("/openapi/v2", "application/json"),
        ("/openapi/v2", "application/com.github.proto-openapi.spec.v2@v1.0+protobuf"),
    ];
    let found = in_each_release(|client| {
        client.post(CRDS, &crd(spec.clone())).ok();
        documents.map(|(path, accepted)| {
            let text = client.with_header("accept", accepted).get(path).text();
            text.contains("teal") && text.contains("example.com/colors")
        })
    });
    assert_eq!(found, [[false; 3], [false; 3], [true; 3], [true; 3]]);
}

#[test]
fn an_apply_to_the_status_owns_no_metadata_from_1_36() {
    let owns_labels = in_each_release(|client| {
        client.post(CRDS, &crd(value!({"type": "string"}))).ok();
        let mut applied = widget("x");
        client.post(WIDGETS, &applied).ok();
        applied.set("metadata.labels", value!({"a": "b"}));
        applied.set("status.phase", "Ready");
        let stored = client.patch("apply", &format!("{WIDGETS}/a/status?fieldManager=reporter"), &applied).ok();
        stored.at("metadata.managedFields").to_string().contains("f:labels")
    });
    assert_eq!(owns_labels, [true, true, false, false]);
}

#[test]
fn the_status_of_a_crd_keeps_observed_generation_from_1_36() {
    let kept = in_each_release(|client| {
        client.post(CRDS, &crd(value!({"type": "string"}))).ok();
        let paths = ["/status/observedGeneration", "/status/conditions/0/observedGeneration"];
        let patch = Value::from_iter(paths.map(|path| value!({"op": "add", "path": path, "value": 1})));
        client.patch("json", &format!("{WIDGET_CRD}/status"), &patch).ok();
        // This makes the server write the status too.
        client.patch("merge", WIDGET_CRD, &value!({"spec": {"names": {"shortNames": ["wd"]}}})).ok();
        let status = client.get(WIDGET_CRD).ok().take("status");
        [&status, &status["conditions"][0]].map(|holder| holder["observedGeneration"].int())
    });
    assert_eq!(kept, [[0; 2], [0; 2], [1; 2], [1; 2]]);
}

#[test]
fn the_table_of_crds_has_eight_columns_from_1_37() {
    let rows = in_each_release(|client| {
        client.post(CRDS, &crd(value!({"type": "string"}))).ok();
        let tables = client.with_header("accept", "application/json;as=Table;v=v1;g=meta.k8s.io");
        let [listed, single] = [CRDS, WIDGET_CRD].map(|path| tables.get(path).ok());
        let cells = listed["rows"][0]["cells"].items().to_vec();
        assert_eq!(cells, single["rows"][0]["cells"].items());
        assert_eq!(cells.len(), listed["columnDefinitions"].items().len());
        cells
    });
    assert_eq!(rows.each_ref().map(Vec::len), [2, 2, 2, 8]);
    let created = &rows[3][3];
    let expected =
        value!(["widgets.example.com", "Cluster", "v1(storage)", created, "example.com", "Widget", "", true]);
    assert_eq!(rows[3], expected.items());
}

#[test]
fn a_set_of_objects_draws_a_warning_from_1_37() {
    let item = value!({"type": "object", "x-kubernetes-map-type": "atomic"});
    let set = crd(value!({"type": "array", "x-kubernetes-list-type": "set", "items": item}));
    let warned = in_each_release(|client| warnings(&client.post(CRDS, &set)).contains("set for items of type"));
    assert_eq!(warned, [false, false, false, true]);
}

#[test]
fn errors_in_owner_references_have_an_index_from_1_37() {
    let owner = value!({"apiVersion": "v1", "kind": "Secret", "name": "a"});
    let map = value!({"metadata": {"name": "a", "ownerReferences": [owner]}});
    let [.., before, after] = in_each_release(|client| first_cause(client.post(MAPS, &map)));
    assert!(before["reason"] == "FieldValueInvalid" && before["field"] == "metadata.ownerReferences.uid", "{before}");
    assert!(after["reason"] == "FieldValueRequired" && after["field"] == "metadata.ownerReferences[0].uid", "{after}");
}

#[test]
fn a_name_is_estimated_as_short_from_1_37() {
    let mut defined = crd(value!({"type": "string"}));
    let rules = value!([{"rule": "self.metadata.name.contains(self.metadata.generateName)"}]);
    defined.each_mut("spec.versions")[0].set("schema.openAPIV3Schema.x-kubernetes-validations", rules);
    assert_eq!(in_each_release(|client| client.post(CRDS, &defined).code), [422, 422, 422, 201]);
}

#[test]
fn a_set_does_not_equal_a_list_with_duplicates_from_1_37() {
    let mut set = numbers("self == [1, 1]");
    set.set("x-kubernetes-list-type", "set");
    let codes = in_each_release(|client| {
        client.post(CRDS, &crd(set.clone())).ok();
        client.post(WIDGETS, &widget(value!([1, 2]))).code
    });
    assert_eq!(codes, [201, 201, 201, 422]);
}

#[test]
fn a_create_by_apply_wipes_system_metadata() {
    let server = Server::at("1.37", &[]);
    let metadata = value!({"name": "a", "selfLink": "/a", "deletionTimestamp": "2020-01-01T00:00:00Z"});
    let map = value!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata});
    for query in ["&dryRun=All", ""] {
        let created = server.admin().patch("apply", &format!("{MAPS}/a?fieldManager=a{query}"), &map).ok();
        assert!(!created.has("metadata.selfLink") && !created.has("metadata.deletionTimestamp"), "{created}");
    }
}
