use std::collections::HashSet;
use std::sync::LazyLock;

use roadstead_model::protobuf::wire::{Fields, Payload};
use roadstead_model::schema::{self, ResourceFacts};

use super::*;

static BUILTIN_V2: LazyLock<Value> = LazyLock::new(|| v2(Release::V1_34, &builtin(|_| true)));

fn strs(texts: &[&str]) -> Vec<Str> {
    texts.iter().copied().map(Str::from).collect()
}

fn builtin(wanted: impl Fn(&&ResourceFacts) -> bool) -> Vec<Served> {
    let subresource = |facts: &schema::SubresourceFacts| ServedSubresource {
        name: facts.name.into(),
        group: facts.group.into(),
        version: facts.version.into(),
        kind: facts.kind.into(),
        verbs: strs(&facts.verbs),
    };
    let served = |facts: &ResourceFacts| Served {
        group: facts.group.into(),
        version: facts.version.into(),
        plural: facts.plural.into(),
        kind: facts.kind.into(),
        list_kind: format!("{}List", facts.kind).into(),
        namespaced: facts.namespaced,
        verbs: strs(&facts.verbs),
        subresources: facts.subresources.iter().map(subresource).collect(),
        schema: None,
    };
    schema::resources().iter().filter(wanted).map(served).collect()
}

fn widgets(spec: Value) -> [Served; 1] {
    [Served {
        group: "shop.example.com".into(),
        version: "v1".into(),
        plural: "widgets".into(),
        kind: "Widget".into(),
        list_kind: "WidgetList".into(),
        verbs: strs(&["get", "list", "patch"]),
        schema: Some(value!({"type": "object", "properties": {"spec": spec}})),
        ..Served::default()
    }]
}

fn parsed_v3(resources: &[Served]) -> Value {
    json::parse(&v3(Release::V1_34, resources)).unwrap().value
}

fn each_value<'a>(key: &str, inside: &'a Value, found: &mut Vec<&'a str>) {
    found.extend(inside[key].as_str());
    inside.items().iter().chain(inside.entries().values()).for_each(|inner| each_value(key, inner, found));
}

#[test]
fn every_reference_resolves_and_every_operation_has_its_own_name() {
    for document in
        [&*BUILTIN_V2, &parsed_v3(&builtin(|facts| facts.group.is_empty())), &parsed_v3(&widgets(value!({})))]
    {
        let (mut references, mut names) = (Vec::new(), Vec::new());
        each_value("$ref", document, &mut references);
        each_value("operationId", document, &mut names);
        for reference in references {
            assert!(reference.split('/').skip(1).fold(document, |value, name| &value[name]).is_set(), "{reference}");
        }
        assert_eq!(names.iter().collect::<HashSet<_>>().len(), names.len());
    }
}

#[test]
fn every_built_in_kind_is_described() {
    let kinds = BUILTIN_V2["definitions"].entries().iter().filter(|(_, schema)| schema.has(definitions::KINDS));
    assert!(kinds.clone().count() > schema::resources().len());
    for (name, schema) in kinds {
        assert!(schema.has("description") && schema.has("properties.kind.description"), "{name}");
    }
}

#[test]
fn only_what_is_served_appears() {
    let document = parsed_v3(&builtin(|facts| facts.plural == "tokenreviews"));
    assert_eq!(
        document["paths"].entries().keys().collect::<Vec<_>>(),
        ["/apis/authentication.k8s.io/v1/", "/apis/authentication.k8s.io/v1/tokenreviews"]
    );
    assert!(!document.at("components.schemas").entries().keys().any(|name| name.ends_with("SelfSubjectReview")));
}

#[test]
fn kubectl_finds_how_to_patch_and_validate() {
    let patch_types = |patch: &Value| patch.at("requestBody.content").entries().len();
    let document = parsed_v3(&builtin(|facts| facts.plural == "deployments"));
    let patch = &document["paths"]["/apis/apps/v1/namespaces/{namespace}/deployments/{name}"]["patch"];
    assert_eq!(patch[definitions::KINDS], value!({"group": "apps", "version": "v1", "kind": "Deployment"}));
    assert!(patch["parameters"].items().iter().any(|parameter| parameter["name"].str() == "fieldValidation"));
    assert_eq!(patch_types(patch), 4);
    assert_eq!(
        patch_types(&parsed_v3(&widgets(value!({})))["paths"]["/apis/shop.example.com/v1/widgets/{name}"]["patch"]),
        3
    );

    let mut volumes = document.at("components.schemas")["io.k8s.api.core.v1.PodSpec"].at("properties.volumes").clone();
    assert!(volumes.take("description").str().contains("volumes"));
    let expected = value!({
        "type": "array",
        "items": {"allOf": [{"$ref": "#/components/schemas/io.k8s.api.core.v1.Volume"}], "default": {}},
        "x-kubernetes-list-type": "map",
        "x-kubernetes-list-map-keys": ["name"],
        "x-kubernetes-patch-strategy": "merge,retainKeys",
        "x-kubernetes-patch-merge-key": "name",
    });
    assert_eq!(volumes, expected);
}

#[test]
fn custom_schemas_keep_what_each_version_can_say() {
    let check = |spec: Value, in_v3: Option<Value>, in_v2: Value| {
        let (served, name) = (widgets(spec.clone()), "com.example.shop.v1.Widget");
        assert_eq!(parsed_v3(&served).at("components.schemas")[name]["properties"]["spec"], in_v3.unwrap_or(spec));
        assert_eq!(v2(Release::V1_34, &served)["definitions"][name]["properties"]["spec"], in_v2);
    };
    check(
        value!({"type": "object", "required": ["a"], "properties": {"a": {"type": "string", "nullable": true, "default": "x"}}}),
        None,
        value!({"type": "object", "properties": {"a": {}}}),
    );
    check(
        value!({"type": "object", "x-kubernetes-preserve-unknown-fields": true, "properties": {"a": {"type": "string"}}}),
        None,
        value!({"x-kubernetes-preserve-unknown-fields": true}),
    );
    check(
        value!({"x-kubernetes-int-or-string": true}),
        Some(value!({"x-kubernetes-int-or-string": true, "anyOf": [{"type": "integer"}, {"type": "string"}]})),
        value!({"x-kubernetes-int-or-string": true}),
    );
}

#[test]
fn protobuf_has_gnostic_field_numbers() {
    let document = value!({"definitions": {"A": {"type": "object", "x-kubernetes-map-type": "atomic"}}});
    let encoded = v2_protobuf(&document);
    let text_at = |numbers: &[u32]| {
        let inside = |message, wanted: &u32| {
            let mut fields = Fields(message);
            let found = std::iter::from_fn(|| fields.read().unwrap()).find(|(number, _)| number == wanted);
            found.map(|(_, payload)| Payload::bytes(payload).unwrap()).unwrap()
        };
        String::from_utf8(numbers.iter().fold(&encoded[..], inside).to_vec()).unwrap()
    };
    assert_eq!(text_at(&[9, 1, 1]), "A");
    assert_eq!(text_at(&[9, 1, 2, 22, 1]), "object");
    assert_eq!(text_at(&[9, 1, 2, 31, 2, 2]), "atomic\n");
}
