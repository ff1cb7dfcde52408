use super::*;
use crate::testing::parse;

const CRD: &str = "apiextensions.k8s.io/v1 CustomResourceDefinition";

/// An object at generation 2.
fn object(kind: &str, rest: &str) -> Value {
    let (api_version, kind) = kind.split_once(' ').unwrap();
    parse(&format!("{{apiVersion: {api_version}, kind: {kind}, metadata: {{generation: 2}}, {rest}}}"))
}

fn word(standing: Standing) -> String {
    match standing {
        Standing::Settled => "settled".into(),
        Standing::Pending(_) => "pending".into(),
        Standing::Failed { reason, .. } => reason,
    }
}

#[test]
fn a_workload_has_settled_once_its_rollout_is_complete() {
    let late = "conditions: [{type: Progressing, status: 'False', reason: ProgressDeadlineExceeded}]";
    let partition = "updateStrategy: {rollingUpdate: {partition: 1}}";
    let counts = |all, updated, available| {
        format!("replicas: {all}, updatedReplicas: {updated}, availableReplicas: {available}")
    };
    let daemons = |updated| format!("desiredNumberScheduled: 2, numberAvailable: 2, updatedNumberScheduled: {updated}");
    for (kind, spec, observed, status, expected, done) in [
        ("Deployment", "", 2, counts(2, 2, 2), "settled", 2),
        ("Deployment", "", 2, counts(2, 2, 2) + ", terminatingReplicas: 1", "settled", 2),
        ("Deployment", "", 1, counts(2, 2, 2), "pending", 0),
        ("Deployment", "", 2, counts(3, 2, 2), "pending", 1),
        ("Deployment", "", 2, counts(3, 1, 2), "pending", 0),
        ("Deployment", "", 2, counts(2, 2, 1), "pending", 1),
        ("Deployment", "", 2, late.into(), "ProgressDeadlineExceeded", 0),
        ("Deployment", "", 1, late.into(), "pending", 0),
        ("StatefulSet", "", 2, counts(2, 1, 2), "pending", 1),
        ("StatefulSet", partition, 2, counts(2, 1, 2), "settled", 2),
        ("StatefulSet", "updateStrategy: {type: OnDelete}", 2, counts(2, 0, 2), "settled", 2),
        ("ReplicaSet", "", 2, counts(2, 0, 2), "settled", 2),
        ("DaemonSet", "", 2, daemons(1), "pending", 1),
        ("DaemonSet", "", 2, daemons(2), "settled", 2),
    ] {
        let rest = format!("spec: {{replicas: 2, {spec}}}, status: {{observedGeneration: {observed}, {status}}}");
        let workload = object(&format!("apps/v1 {kind}"), &rest);
        assert_eq!((&*word(standing(&workload, None)), progress(&workload)), (expected, Some((done, 2))), "{workload}");
    }
    assert_eq!(word(standing(&object("apps/v1 DaemonSet", "status: {}"), None)), "pending");
}

#[test]
fn other_kinds_go_by_their_phase_or_conditions() {
    for (kind, status, expected) in [
        ("v1 ConfigMap", "", "settled"),
        ("v1 Pod", "phase: Pending", "pending"),
        ("v1 Pod", "phase: Failed, reason: Evicted", "Evicted"),
        ("v1 Pod", "phase: Succeeded, conditions: [{type: Ready, status: 'False'}]", "settled"),
        ("batch/v1 Job", "active: 1", "pending"),
        ("batch/v1 Job", "conditions: [{type: Complete, status: 'True'}]", "settled"),
        ("batch/v1 Job", "conditions: [{type: Failed, status: 'True', reason: Late}]", "Late"),
        ("v1 PersistentVolumeClaim", "phase: Pending", "pending"),
        ("v1 PersistentVolumeClaim", "phase: Lost", "pending"),
        ("v1 PersistentVolumeClaim", "phase: Bound", "settled"),
        (CRD, "conditions: [{type: NamesAccepted, status: 'False', reason: KindConflict}]", "KindConflict"),
        ("a.io/v1 A", "conditions: [{type: Ready, status: 'True'}, {type: Reconciling, status: 'True'}]", "pending"),
        ("a.io/v1 A", "conditions: [{type: Accepted, status: 'True'}, {type: Programmed, status: 'False'}]", "pending"),
        ("a.io/v1 A", "observedGeneration: 7, conditions: [{type: Ready, status: 'True'}]", "pending"),
        ("a.io/v1 Job", "", "settled"),
        ("a.io/v1 A", "conditions: [{type: Available, status: 'True'}, {type: Ready, status: 'False'}]", "pending"),
        ("a.io/v1 A", "conditions: [{type: Established, status: 'True'}]", "settled"),
        ("a.io/v1 A", "conditions: [{type: Ready, status: 'True', observedGeneration: 1}]", "pending"),
        ("a.io/v1 A", "conditions: [{type: Stalled, status: 'True'}]", "Stalled"),
        ("a.io/v1 A", "observedGeneration: 1, conditions: [{type: Stalled, status: 'True'}]", "pending"),
    ] {
        assert_eq!(word(standing(&object(kind, &format!("status: {{{status}}}")), None)), expected, "{kind} {status}");
    }
}

#[test]
fn a_custom_object_is_pending_until_it_has_the_status_that_its_schema_announces() {
    let schema = "{type: object, properties: {status: {type: object, properties: {conditions: {type: array}}}}}";
    let shape = schema::from_openapi(&parse(schema));
    assert_eq!(word(standing(&object("a.io/v1 A", ""), Some(&shape))), "pending");
    let reported = object("a.io/v1 A", "status: {conditions: [{type: Other, status: 'True'}]}");
    assert_eq!(word(standing(&reported, Some(&shape))), "settled");
    assert_eq!(word(standing(&object("v1 Service", ""), schema::of_kind("", "v1", "Service").as_ref())), "settled");
}

#[test]
fn a_failure_ends_the_wait_for_any_condition_that_does_not_hold() {
    let job = object("batch/v1 Job", "status: {conditions: [{type: Failed, status: 'True', reason: Late}]}");
    for (goal, expected) in
        [("condition=failed", "settled"), ("condition=Failed=False", "Late"), ("deleted", "pending")]
    {
        assert_eq!(word(goal.parse::<Goal>().unwrap().standing(&job, None)), expected);
    }
    assert!(["", "Ready", "condition=", "condition=A=B"].iter().all(|text| text.parse::<Goal>().is_err()));
}

#[test]
fn the_gateway_apis_kinds_go_by_their_own_conditions() {
    let conditions = |words: &str| {
        let each = words.split(' ').map(|word| match word.split_once('=') {
            Some((kind, status)) => format!("{{type: {kind}, status: '{status}', observedGeneration: 2}}"),
            None => format!("{{type: {word}, status: 'True', observedGeneration: 1}}"),
        });
        format!("conditions: [{}]", each.collect::<Vec<_>>().join(", "))
    };
    let on = |list, parent, words| format!("{list}: [{{parentRef: {{name: {parent}}}, {}}}]", conditions(words));
    for (kind, status, expected) in [
        ("GatewayClass", conditions("Accepted=Unknown"), "pending"),
        ("GatewayClass", conditions("Accepted=True"), "settled"),
        ("Gateway", conditions("Accepted=True"), "pending"),
        ("Gateway", conditions("Accepted=True Programmed=False"), "pending"),
        ("Gateway", conditions("Accepted=True Programmed"), "pending"),
        ("Gateway", conditions("Accepted=True Programmed=True"), "settled"),
        ("HTTPRoute", String::new(), "pending"),
        ("HTTPRoute", on("parents", "other", "Accepted=True"), "pending"),
        ("HTTPRoute", on("parents", "edge", "Accepted"), "pending"),
        ("HTTPRoute", on("parents", "edge", "Accepted=True ResolvedRefs=False"), "pending"),
        ("GRPCRoute", on("parents", "edge", "Accepted=True ResolvedRefs=True"), "settled"),
        ("BackendTLSPolicy", on("ancestors", "edge", "Accepted=False"), "pending"),
        ("BackendTLSPolicy", on("ancestors", "edge", "Accepted=True"), "settled"),
        ("ReferenceGrant", String::new(), "settled"),
    ] {
        let rest = format!("spec: {{parentRefs: [{{kind: Gateway, name: edge}}]}}, status: {{{status}}}");
        let object = object(&format!("gateway.networking.k8s.io/v1 {kind}"), &rest);
        assert_eq!(word(standing(&object, None)), expected, "{object}");
    }
}

#[test]
fn a_claim_is_unused_until_it_has_a_node_or_a_volume_is_asked_for() {
    for (spec, annotation, expected) in [
        ("storageClassName: a", "note", Some("a")),
        ("storageClassName: ''", "note", None),
        ("storageClassName: a, volumeName: b", "note", None),
        ("storageClassName: a", "volume.kubernetes.io/selected-node", None),
        ("storageClassName: a", "volume.kubernetes.io/storage-provisioner", None),
    ] {
        let mut claim = object("v1 PersistentVolumeClaim", &format!("spec: {{{spec}}}, status: {{phase: Pending}}"));
        claim.set_annotation(annotation, "x");
        assert_eq!(class_of_unused(&claim), expected, "{claim}");
    }
}
