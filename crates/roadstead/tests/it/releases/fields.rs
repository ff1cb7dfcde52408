//! The fields, defaults, rules, warnings and columns that later releases add to the kinds of 1.34.

use roadstead_model::yaml;

use crate::differential::compare_samples;
use crate::harness::{Client, Reply, Server, Value, value};

const PODS: &str = "/api/v1/namespaces/default/pods";
const SERVICES: &str = "/api/v1/namespaces/default/services";
const NODES: &str = "/api/v1/nodes";
const RANGES: &str = "/apis/networking.k8s.io/v1/servicecidrs";
const SCALERS: &str = "/apis/autoscaling/v2/namespaces/default/horizontalpodautoscalers";
const V1_SCALERS: &str = "/apis/autoscaling/v1/namespaces/default/horizontalpodautoscalers";
const STATEFUL_SETS: &str = "/apis/apps/v1/namespaces/default/statefulsets";
const DRIVERS: &str = "/apis/storage.k8s.io/v1/csidrivers";

const API_ALONE: &[&str] = &["--controllers=none", "--disable-admission-plugins=ServiceAccount"];

/// The gates with which kube-apiserver 1.34 has what later releases have by default.
const GATES: &[&str] = &[
    "ClearingNominatedNodeNameAfterBinding",
    "ClusterTrustBundle",
    "ClusterTrustBundleProjection",
    "ContainerRestartRules",
    "DRAExtendedResource",
    "DeploymentReplicaSetTerminatingReplicas",
    "EnvFiles",
    "HPAConfigurableTolerance",
    "HPAScaleToZero",
    "HostnameOverride",
    "ImageVolume",
    "MaxUnavailableStatefulSet",
    "MutableCSINodeAllocatableCount",
    "PodCertificateRequest",
    "RelaxedServiceNameValidation",
    "ResourceHealthStatus",
    "StrictIPCIDRValidation",
];

fn parse(text: &str) -> Value {
    yaml::parse(text.as_bytes()).unwrap().value
}

/// Creates the object `a` with these further fields.
fn create(client: &Client, collection: &str, fields: &str) -> Reply {
    client.post(collection, &parse(&format!("{{metadata: {{name: a}}, {fields}}}")))
}

fn patch(client: &Client, collection: &str, route: &str, change: &str) -> Reply {
    client.patch("merge", &format!("{collection}/{route}"), &parse(change))
}

fn raise(server: &mut Server, release: &str) -> Client {
    let flag = format!("--emulated-version={release}");
    server.restart_with(&[API_ALONE, &[flag.as_str()]].concat());
    server.admin()
}

/// The cell of `a` under a heading, if the table has that column.
fn cell(client: &Client, collection: &str, heading: &str) -> Option<Value> {
    let client = client.with_header("accept", "application/json;as=Table;v=v1;g=meta.k8s.io");
    let table = client.get(&format!("{collection}/a")).ok();
    let column = table["columnDefinitions"].items().iter().position(|column| column["name"] == heading)?;
    Some(table["rows"][0]["cells"][column].clone())
}

#[test]
fn gated_fields_get_the_answers_of_the_reference_with_their_gates_on() {
    let gates: Vec<_> = GATES.iter().map(|gate| format!("{gate}=true")).collect();
    let flag = format!("--feature-gates={}", gates.join(","));
    assert!(compare_samples("gated/fields/samples", "gated/fields/mistakes", &[&flag]) > 200);
}

#[test]
fn gated_fields_are_dropped_as_the_reference_drops_them() {
    assert!(compare_samples("gated/fields/samples", "gated/fields/mistakes", &[]) > 200);
}

#[test]
fn an_ambiguous_address_stays_where_it_was_stored_and_is_refused_anywhere_new() {
    let mut server = Server::at("1.35", API_ALONE);
    let cases = [
        (SERVICES, "spec: {ports: [{port: 80}], externalIPs: [@]}", "'192.0.2.001'", "'192.0.2.002'"),
        (
            "/apis/networking.k8s.io/v1/namespaces/default/networkpolicies",
            "spec: {egress: [{to: [{ipBlock: {cidr: @}}]}]}",
            "10.0.0.1/8",
            "10.0.0.2/8",
        ),
        ("/api/v1/namespaces/default/endpoints", "subsets: [{addresses: [{ip: @}]}]", "'10.0.0.01'", "'10.0.0.02'"),
        (
            "/apis/discovery.k8s.io/v1/namespaces/default/endpointslices",
            "addressType: IPv4, endpoints: [{addresses: [@]}]",
            "'10.0.0.01'",
            "'10.0.0.02'",
        ),
        (
            "/api/v1/namespaces/default/podtemplates",
            "template: {spec: {containers: [{name: a, image: a}], hostAliases: [{ip: @}]}}",
            "'10.0.0.01'",
            "'10.0.0.02'",
        ),
    ];
    for (collection, fields, stored, _) in cases {
        create(&server.admin(), collection, &fields.replace('@', stored)).ok();
    }

    let admin = raise(&mut server, "1.36");
    for (collection, fields, _, other) in cases {
        patch(&admin, collection, "a", "metadata: {labels: {a: b}}").ok();
        patch(&admin, collection, "a", &format!("{{{}}}", fields.replace('@', other))).refused(422, "must not have");
    }
}

#[test]
fn a_service_keeps_a_name_that_begins_with_a_digit_when_the_gate_goes_off() {
    let mut server = Server::at("1.36", API_ALONE);
    let service = |name: &str| value!({"metadata": {"name": name}, "spec": {"ports": [{"port": 80}]}});
    server.admin().post(SERVICES, &service("1st")).ok();

    server.restart_with(&["--feature-gates=RelaxedServiceNameValidation=false"]);
    patch(&server.admin(), SERVICES, "1st", "metadata: {labels: {a: b}}").ok();
    server.admin().post(SERVICES, &service("2nd")).refused(422, "DNS-1035");
}

#[test]
fn a_new_default_starts_no_generation() {
    let mut server = Server::at("1.36", API_ALONE);
    let template = "{metadata: {labels: {a: b}}, spec: {containers: [{name: a, image: a}]}}";
    let set = format!("spec: {{selector: {{matchLabels: {{a: b}}}}, template: {template}}}");
    create(&server.admin(), STATEFUL_SETS, &set).ok();
    create(&server.admin(), DRIVERS, "spec: {}").ok();

    let admin = raise(&mut server, "1.37");
    let set = patch(&admin, STATEFUL_SETS, "a", "metadata: {labels: {a: b}}").ok();
    assert_eq!((set.at("spec.updateStrategy.rollingUpdate.maxUnavailable").int(), set.generation()), (1, 1));
    let driver = patch(&admin, DRIVERS, "a", "metadata: {labels: {a: b}}").ok();
    assert_eq!((driver.at("spec.preventPodSchedulingIfMissing").as_bool(), driver.generation()), (Some(false), 0));
}

#[test]
fn an_autoscaler_counts_generations_in_both_versions_from_1_37() {
    for (release, generations, observed) in [("1.36", [0, 0, 0], None), ("1.37", [1, 1, 2], Some(2))] {
        let server = Server::at(release, API_ALONE);
        let admin = server.admin();
        let spec = "spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: a}, maxReplicas: 2}";
        let writes = [
            create(&admin, V1_SCALERS, spec),
            patch(&admin, SCALERS, "a", "metadata: {labels: {a: b}}"),
            patch(&admin, V1_SCALERS, "a", "spec: {maxReplicas: 3}"),
        ];
        assert_eq!(writes.map(|reply| reply.ok().generation()), generations);

        let conditions = r#"[{"type":"AbleToScale","status":"True","observedGeneration":2}]"#;
        let change = value!({"metadata": {"annotations": {"autoscaling.alpha.kubernetes.io/conditions": conditions}}});
        admin.patch("merge", &format!("{V1_SCALERS}/a/status"), &change).ok();
        let stored = admin.get(&format!("{SCALERS}/a")).ok();
        assert_eq!(stored.condition("AbleToScale").unwrap()["observedGeneration"].as_int(), observed);
    }
}

#[test]
fn a_service_cidr_is_created_without_a_status_from_1_36() {
    for (release, keeps_status) in [("1.35", true), ("1.36", false)] {
        let server = Server::at(release, API_ALONE);
        let ready = "{type: Ready, status: 'True', reason: A, lastTransitionTime: '2026-01-01T00:00:00Z'}";
        let fields = format!("spec: {{cidrs: [192.0.2.0/24]}}, status: {{conditions: [{ready}]}}");
        let range = create(&server.admin(), RANGES, &fields).ok();
        assert_eq!(range.has("status.conditions"), keeps_status);
        assert_eq!(range.at("metadata.managedFields")[0]["fieldsV1"].has("f:status"), keeps_status);
        assert!(server.admin().get(&format!("{RANGES}/kubernetes")).ok().condition("Ready").is_some());
    }
}

#[test]
fn tables_follow_the_release() {
    const ACCOUNTS: &str = "/api/v1/namespaces/default/serviceaccounts";
    const CLASSES: &str = "/apis/networking.k8s.io/v1/ingressclasses";
    let mut server = Server::at("1.34", API_ALONE);
    let admin = server.admin();
    create(&admin, ACCOUNTS, "").ok();
    create(&admin, NODES, "status: {nodeInfo: {kernelVersion: '6.8.0', architecture: arm64}}").ok();
    create(&admin, CLASSES, "spec: {controller: example.com/a}").ok();
    patch(&admin, CLASSES, "a", "metadata: {annotations: {ingressclass.kubernetes.io/is-default-class: 'true'}}").ok();

    for (release, has_secrets, kernel, class) in
        [("1.34", true, "6.8.0", "a"), ("1.35", false, "6.8.0", "a"), ("1.36", false, "6.8.0 (arm64)", "a (default)")]
    {
        let admin = raise(&mut server, release);
        assert_eq!(cell(&admin, ACCOUNTS, "Secrets").is_some(), has_secrets);
        assert_eq!(cell(&admin, NODES, "Kernel-Version").unwrap(), kernel);
        assert_eq!(cell(&admin, CLASSES, "Name").unwrap(), class);
    }
}

#[test]
fn a_pod_is_resized_as_a_whole_from_1_36() {
    let mut server = Server::at("1.35", API_ALONE);
    let resize = "spec: {resources: {requests: {cpu: 2}}}";
    create(&server.admin(), PODS, "spec: {containers: [{name: a, image: a}], resources: {requests: {cpu: 1}}}").ok();
    patch(&server.admin(), PODS, "a/resize", resize).refused(422, "pod-level resources");

    let admin = raise(&mut server, "1.36");
    patch(&admin, PODS, "a", resize).refused(422, "pod updates may not change");
    let pod = patch(&admin, PODS, "a/resize", resize).ok();
    assert_eq!((pod.at("spec.resources.requests.cpu").str(), pod.generation()), ("2", 2));
    let pod = patch(&admin, PODS, "a/status", "status: {allocatedResources: {cpu: 2}}").ok();
    assert_eq!(pod.at("status.allocatedResources.cpu"), "2");
}
