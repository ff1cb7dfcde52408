use roadstead_model::value;

use crate::testing::{Kind, Written, parse};

const DEFINITION: Kind = Kind("apiextensions.k8s.io", "v1", "CustomResourceDefinition");
const SPEC: &str = "spec.validation.openAPIV3Schema.properties[spec]";

fn with_spec(schema: &str) -> Written {
    let schema = value!({"openAPIV3Schema": {"type": "object", "properties": {"spec": parse(schema)}}});
    let definition = value!({
        "metadata": {"name": "widgets.example.com"},
        "spec": {
            "group": "example.com",
            "scope": "Namespaced",
            "names": {"kind": "Widget", "plural": "widgets"},
            "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema}],
        },
    });
    DEFINITION.create(&definition.to_string())
}

fn plain() -> Written {
    with_spec("{type: object, properties: {size: {type: integer}}}")
}

/// The faults' paths start at the schema of `spec`.
#[track_caller]
fn check(schema: &str, faults: &[&str]) {
    let found: Vec<_> = with_spec(schema).faults.iter().map(|fault| fault.replace(SPEC, "")).collect();
    assert_eq!(found, faults, "in {schema}");
}

#[test]
fn names_conversion_and_stored_versions_have_defaults() {
    let written = plain();
    let definition = &written.check(&[]).object;
    assert_eq!(*definition.at("spec.names.singular"), "widget");
    assert_eq!(*definition.at("spec.names.listKind"), "WidgetList");
    assert_eq!(*definition.at("spec.conversion.strategy"), "None");
    assert_eq!(*definition.at("status.storedVersions"), value!(["v1"]));
}

#[test]
fn a_schema_must_be_structural() {
    check("{type: object, properties: {a: {}}}", &["Required .properties[a].type"]);
    check("{type: array}", &["Required .items"]);
    check("{type: string, oneOf: [{type: string}]}", &["Forbidden .oneOf[0].type"]);
    check("{x-kubernetes-int-or-string: true, anyOf: [{type: integer}, {type: string}]}", &[]);
    check("{type: string, pattern: '('}", &["Invalid .pattern"]);
    check("{type: string, $ref: a}", &["Forbidden .$ref"]);
    check("{type: object, x-kubernetes-embedded-resource: true}", &["Required .properties"]);
}

#[test]
fn the_keys_of_a_list_must_always_be_there() {
    let list =
        |item| format!("{{type: array, x-kubernetes-list-type: map, x-kubernetes-list-map-keys: [a], items: {item}}}");
    check(&list("{type: object, required: [a], properties: {a: {type: string}}}"), &[]);
    check(&list("{type: object, properties: {a: {type: string}}}"), &["Required .items.properties[a].default"]);
    check(&list("{type: object}"), &["Invalid .x-kubernetes-list-map-keys"]);
    check(
        "{type: array, x-kubernetes-list-type: set, items: {type: object}}",
        &["Invalid .items.x-kubernetes-map-type"],
    );
}

#[test]
fn a_default_must_be_pruned_and_valid() {
    check("{type: integer, default: one}", &["TypeInvalid .default"]);
    check("{type: object, default: {a: 1}}", &["Invalid .default"]);
    check("{type: object, default: {a: 1}, properties: {a: {type: integer, minimum: 2}}}", &["Invalid .default.a"]);
    check("{type: integer, default: 1, x-kubernetes-validations: [{rule: self > 1}]}", &["Invalid .default"]);
    check(
        "{type: object, x-kubernetes-embedded-resource: true, properties: {kind: {type: string, default: 'a b'}}}",
        &["Invalid .properties[kind].default"],
    );
}

#[test]
fn a_rule_must_compile_against_its_schema() {
    let rule =
        |rule| format!("{{type: object, properties: {{a: {{type: integer}}}}, x-kubernetes-validations: [{rule}]}}");
    check(&rule("{rule: self.a > 1, fieldPath: .a, messageExpression: \"'no'\"}"), &[]);
    check(&rule("{rule: self.b > 1}"), &["Invalid .x-kubernetes-validations[0].rule"]);
    check(&rule("{rule: self.a}"), &["Invalid .x-kubernetes-validations[0].rule"]);
    check(&rule("{rule: 'true', fieldPath: .b}"), &["Invalid .x-kubernetes-validations[0].fieldPath"]);
    check(&rule("{rule: 'true', optionalOldSelf: true}"), &["Invalid .x-kubernetes-validations[0].optionalOldSelf"]);
    check(
        "{type: array, maxItems: 2, items: {type: integer, x-kubernetes-validations: [{rule: self == oldSelf}]}}",
        &["Invalid .items.x-kubernetes-validations[0].rule"],
    );
}

#[test]
fn a_rule_must_be_affordable_for_the_largest_object() {
    let list = |limit| {
        format!(
            "{{type: array, {limit} items: {{type: string, x-kubernetes-validations: [{{rule: self.contains('a')}}]}}}}"
        )
    };
    check(&list("maxItems: 10,"), &[]);
    check(
        &list(""),
        &["Forbidden spec.validation.openAPIV3Schema", "Forbidden .items.x-kubernetes-validations[0].rule"],
    );
}

#[test]
fn an_unknown_format_draws_one_warning() {
    let written = with_spec("{type: string, format: colour}");
    assert_eq!(written.warnings, [r#"unrecognized format "colour""#]);
    assert_eq!(written.update("{spec: {names: {shortNames: [w]}}}").warnings, [""; 0]);
}

#[test]
fn a_version_stays_while_objects_may_be_stored_in_it() {
    let version =
        |name, storage| format!("{{name: {name}, storage: {storage}, schema: {{openAPIV3Schema: {{type: object}}}}}}");
    let both = plain().update(&format!("{{spec: {{versions: [{}, {}]}}}}", version("v1", false), version("v2", true)));
    assert_eq!(*both.check(&[]).object.at("status.storedVersions"), value!(["v1", "v2"]));
    let removal = format!("{{spec: {{versions: [{}]}}}}", version("v2", true));
    both.update(&removal).check(&["Invalid status.storedVersions[0]"]);
    both.update_part("status", "{status: {storedVersions: [v2]}}").update(&removal).check(&[]);
}

#[test]
fn the_scope_is_fixed_once_the_definition_is_established() {
    plain().update("{spec: {scope: Cluster}}").check(&[]);
    let established = plain().update_part("status", "{status: {conditions: [{type: Established, status: 'True'}]}}");
    established.update("{spec: {scope: Cluster}}").check(&["Invalid spec.scope"]);
}

#[test]
fn a_group_of_kubernetes_needs_approval() {
    let text = plain().object.to_string().replace("example.com", "example.k8s.io");
    let written = DEFINITION.create(&text);
    written.check(&["Required metadata.annotations[api-approved.kubernetes.io]"]);
    written.update("{metadata: {annotations: {api-approved.kubernetes.io: 'https://example.com/1'}}}").check(&[]);
}
