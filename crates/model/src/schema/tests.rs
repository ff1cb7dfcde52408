use super::*;
use crate::value;

fn core(name: &str) -> Shape {
    builtin(&format!("io.k8s.api.core.v1.{name}")).unwrap()
}

fn field(shape: &Shape, name: &str) -> Field {
    let Shape::Struct(declared) = shape else { panic!("{shape:?} has no fields") };
    declared.field(name).unwrap().clone()
}

#[track_caller]
fn check(name: &str, mut value: Value, conformed: Value, canonical: Value) {
    conform(&core(name), &mut value).unwrap();
    assert_eq!(value, conformed);
    for _ in 0..2 {
        canonicalize(&core(name), &mut value);
        assert_eq!(value, canonical);
    }
}

#[test]
fn every_resource_has_a_type_with_api_version_and_kind() {
    assert_eq!(resources().len(), 72);
    for facts in resources() {
        let shape = of_kind(facts.group, facts.version, facts.kind).unwrap();
        assert!(matches!(
            [field(&shape, "apiVersion").shape, field(&shape, "kind").shape],
            [Shape::String, Shape::String]
        ));
    }
}

#[test]
fn every_type_can_be_read_in_every_release() {
    for (position, index) in table::TABLE.positions().flat_map(|at| (0..Types::COUNT).map(move |index| (at, index))) {
        let variant = table::Variant { position, types: Types::at(index), is_overridden: false };
        let Shape::Struct(declared) = variant.shape() else { panic!() };
        assert!(declared.fields.is_sorted_by(|a, b| a.name < b.name), "{}", declared.name);

        let mut numbers: Vec<_> = declared.fields.iter().map(|field| field.number).filter(|it| it[0] > 0).collect();
        numbers.sort_unstable();
        assert!(numbers.is_sorted_by(|a, b| a < b), "two fields of {} have one number", declared.name);
    }
}

/// A gate that Roadstead does not know counts as off, which must be a decision and not an oversight.
#[test]
fn every_gate_of_a_field_is_known() {
    use crate::release::{Span, fixed_state};

    let rows = include_str!("table.txt").lines().filter(|row| row.contains(" gate=")).map(Span::of_row);
    for (releases, row) in rows {
        let (_, names) = table::Words::of(row).options().find(|(option, _)| *option == "gate").unwrap();
        for name in names.split(',').filter(|name| Gate::named(name).is_none()) {
            let mut having = crate::Release::ALL.into_iter().filter(|release| releases.contains(*release));
            assert!(having.any(|release| fixed_state(name, release).is_some()), "add {name} to fixed_gates.txt");
        }
    }
}

#[test]
fn a_field_or_kind_exists_only_in_its_releases() {
    use crate::Release;

    let has_field = |types: Types| match types.named("io.k8s.api.core.v1.PodSpec") {
        Some(Shape::Struct(spec)) => spec.field("workloadRef").is_some(),
        _ => false,
    };
    assert_eq!(Release::ALL.map(Types::of).map(has_field), [false, true, false, false]);
    assert!(has_field(Types::ANY));

    let has_kind = |types: Types| types.of_kind("networking.k8s.io", "v1beta1", "IPAddress").is_some();
    assert_eq!(Release::ALL.map(Types::of).map(has_kind), [true, true, true, false]);
}

#[test]
fn shared_kinds_belong_to_built_in_groups_only() {
    assert!(of_kind("apps", "v1", "DeleteOptions").is_some());
    assert!(of_kind("meta.k8s.io", "v1", "PartialObjectMetadata").is_some());
    assert!(of_kind("example.com", "v1", "Status").is_none());
    assert!(of_kind("", "v1", "ObjectMeta").is_none());
}

#[test]
fn a_field_can_override_how_its_type_merges() {
    let is_atomic = |shape| matches!(shape, Shape::Struct(declared) if declared.atomic);
    assert!(is_atomic(core("ObjectReference")));
    assert!(!is_atomic(field(&core("PersistentVolumeSpec"), "claimRef").shape));
}

#[test]
fn zero_is_absent_unless_a_pointer_holds_it() {
    check(
        "Container",
        value!({"name": "", "tty": false, "args": [], "env": null, "securityContext": {"runAsUser": 0}}),
        value!({"args": [], "resources": {}, "securityContext": {"runAsUser": 0}}),
        value!({"name": "", "resources": {}, "securityContext": {"runAsUser": 0}}),
    );
    check("ServicePort", value!({"targetPort": 0}), value!({}), value!({"port": 0, "targetPort": 0}));
    check(
        "NodeSelector",
        value!({"nodeSelectorTerms": []}),
        value!({"nodeSelectorTerms": []}),
        value!({"nodeSelectorTerms": null}),
    );
    assert_eq!(zero(&core("Pod")), value!({"metadata": {}, "spec": {"containers": null}, "status": {}}));
}

#[test]
fn scalars_take_their_canonical_spelling() {
    let limits = value!({"limits": {"a": "500m", "b": "1Gi", "c": "0"}});
    check("ResourceRequirements", value!({"limits": {"a": 0.5, "b": "1024Mi", "c": null}}), limits.clone(), limits);
    let secret = value!({"data": {"a": "aGk=", "b": ""}, "metadata": {}});
    check("Secret", value!({"data": {"a": "aG\nl=", "b": null}}), secret.clone(), secret);
    check(
        "PodCondition",
        value!({"lastProbeTime": "0001-01-01T00:00:00Z", "lastTransitionTime": "2025-01-02T04:04:05.9+01:00"}),
        value!({"lastTransitionTime": "2025-01-02T03:04:05Z"}),
        value!({"lastProbeTime": null, "lastTransitionTime": "2025-01-02T03:04:05Z", "status": "", "type": ""}),
    );
}

#[test]
fn unknown_fields_are_removed_and_named() {
    let mut pod = value!({"Spec": 1, "spec": {"containers": [{"imag": "x"}]}});
    assert_eq!(conform(&core("Pod"), &mut pod).unwrap(), ["Spec", "spec.containers[0].imag"]);
    assert_eq!(pod, value!({"metadata": {}, "spec": {"containers": [{"resources": {}}]}, "status": {}}));
}

#[test]
fn a_value_that_does_not_fit_is_named() {
    for (name, mut value, path) in [
        ("Pod", value!({"spec": {"containers": {}}}), "spec.containers"),
        ("Pod", value!({"metadata": {"labels": {"a": 1}}}), "metadata.labels.a"),
        ("Pod", value!([]), ""),
        ("ServiceSpec", value!({"ports": [{"port": 2_147_483_648i64}]}), "ports[0].port"),
        ("ServicePort", value!({"targetPort": 1.5}), "targetPort"),
        ("Secret", value!({"data": {"a": "aGk"}}), "data.a"),
        ("Event", value!({"eventTime": "2025-01-02T03:04:05Z"}), "eventTime"),
        ("ResourceRequirements", value!({"limits": {"cpu": "lots"}}), "limits.cpu"),
    ] {
        assert_eq!(conform(&core(name), &mut value).unwrap_err().path, path);
    }
}

#[test]
fn a_flood_of_empty_items_is_refused() {
    let mut spec = value!({"containers": Value::Array(vec![Value::object(); MAX_IMPLIED_VALUES])});
    assert!(conform(&core("PodSpec"), &mut spec).unwrap_err().problem.contains("too many empty items"));
}
