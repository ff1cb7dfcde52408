use roadstead_model::{Features, Release, Value, time, yaml};

use super::usage::*;

fn parse(text: &str) -> Value {
    yaml::parse(format!("{{{text}}}").as_bytes()).unwrap().value
}

/// `expected` names some entries, and what the object uses of each.
#[track_caller]
fn check(resource: &str, object: &str, expected: &str) {
    check_at(Release::OLDEST, resource, object, expected);
}

#[track_caller]
fn check_at(release: Release, resource: &str, object: &str, expected: &str) {
    let (usage, now) =
        (Usage::of(resource, &parse(object), Features::of(release)), time::parse("2030-01-01T00:00:00Z").unwrap());
    for (entry, amount) in parse(expected).entries().iter() {
        assert_eq!(resource_of(entry), Some(resource), "{entry}");
        assert_eq!(usage.amount(entry, now), amount.quantity(), "{entry}");
    }
}

#[test]
fn a_pod_uses_its_peak_and_its_overhead() {
    let spec = "spec: {overhead: {cpu: 100m, memory: 1Mi},
        initContainers: [{restartPolicy: Always, resources: {requests: {cpu: 1}}}, {resources: {requests: {cpu: 3}}}],
        containers: [{resources: {requests: {cpu: 1, a.io/gpu: 2, hugepages-2Mi: 4Mi}, limits: {cpu: 2}}}]}";
    check(PODS, spec, "pods: 1, cpu: 4100m, limits.cpu: 2100m, requests.memory: 1Mi, limits.memory: 0");
    check(PODS, spec, "requests.a.io/gpu: 2, hugepages-2Mi: 4Mi, requests.hugepages-2Mi: 4Mi");
    check(PODS, "spec: {resources: {requests: {cpu: 5}}, containers: [{resources: {requests: {cpu: 1}}}]}", "cpu: 5");
}

#[test]
fn a_pod_that_is_over_is_only_counted() {
    check(PODS, "status: {phase: Failed}", "pods: 0, count/pods: 1");
    let deleted = |at| format!("metadata: {{deletionTimestamp: '{at}', deletionGracePeriodSeconds: 30}}");
    check(PODS, &deleted("2029-12-31T23:59:00Z"), "pods: 0, count/pods: 1");
    check(PODS, &deleted("2029-12-31T23:59:50Z"), "pods: 1");
}

#[test]
fn a_resizing_pod_uses_what_it_may_hold() {
    let pod = |reason| {
        format!(
            "spec: {{containers: [{{name: a, resources: {{requests: {{cpu: 1, memory: 9}}}}}}]}},
            status: {{conditions: [{{type: PodResizePending, reason: {reason}}}],
                containerStatuses: [{{name: a, resources: {{requests: {{cpu: 2, memory: 3}}}}}}]}}"
        )
    };
    for release in Release::ALL {
        check_at(release, PODS, &pod("Deferred"), "cpu: 2, memory: 9");
        check_at(release, PODS, &pod("Infeasible"), "cpu: 2, memory: 3");
    }
}

#[test]
fn a_pod_that_is_resized_as_a_whole_uses_what_it_may_hold() {
    let pod = |reason| {
        format!(
            "spec: {{resources: {{requests: {{cpu: 1, memory: 9}}, limits: {{cpu: 4}}}},
                containers: [{{resources: {{limits: {{memory: 20}}}}}}]}},
            status: {{conditions: [{{type: PodResizePending, reason: {reason}}}], allocatedResources: {{cpu: 3}},
                resources: {{requests: {{cpu: 2, memory: 3}}, limits: {{cpu: 5, memory: 10}}}}}}"
        )
    };
    for release in [Release::V1_36, Release::V1_37] {
        check_at(release, PODS, &pod("Deferred"), "cpu: 3, memory: 9, limits.cpu: 5, limits.memory: 20");
        check_at(release, PODS, &pod("Infeasible"), "cpu: 3, memory: 3, limits.cpu: 5");
    }
}

#[test]
fn an_init_container_holds_its_former_size_once_it_can_be_resized() {
    let pod = "spec: {initContainers: [{name: a, resources: {requests: {cpu: 1}}}]},
        status: {initContainerStatuses: [{name: a, resources: {requests: {cpu: 2}}}]}";
    check_at(Release::V1_35, PODS, pod, "cpu: 1");
    check_at(Release::V1_36, PODS, pod, "cpu: 2");
}

#[test]
fn moving_cpu_between_containers_is_free_from_1_37() {
    let sized = |a, b| {
        format!(
            "[{{name: a, resources: {{requests: {{cpu: {a}}}}}}}, {{name: b, resources: {{requests: {{cpu: {b}}}}}}}]"
        )
    };
    let pod = format!("spec: {{containers: {}}}, status: {{containerStatuses: {}}}", sized(1, 3), sized(3, 1));
    check_at(Release::V1_36, PODS, &pod, "cpu: 6");
    check_at(Release::V1_37, PODS, &pod, "cpu: 4");
}

#[test]
fn services_and_claims_use_what_they_reserve() {
    let balancer = "spec: {type: LoadBalancer, allocateLoadBalancerNodePorts: false, ports: [{nodePort: 30000}, {}]}";
    check(SERVICES, balancer, "services: 1, services.loadbalancers: 1, services.nodeports: 1");
    check(
        VOLUME_CLAIMS,
        "spec: {storageClassName: a, resources: {requests: {storage: 1Gi}}}, status: {allocatedResources: {storage: 2Gi}}",
        "requests.storage: 2Gi, a.storageclass.storage.k8s.io/persistentvolumeclaims: 1",
    );
    check(
        DEVICE_CLAIMS,
        "spec: {devices: {requests: [{exactly: {deviceClassName: a, allocationMode: All}},
            {firstAvailable: [{deviceClassName: a, count: 3}, {deviceClassName: a, count: 2}]}]}}",
        "a.deviceclass.resource.k8s.io/devices: 35",
    );
    check("widgets.example.com", "", "count/widgets.example.com: 1");
}

#[test]
fn a_quota_covers_what_is_in_all_its_scopes() {
    let selector = |operator| {
        format!(
            "scopeSelector: {{matchExpressions: [{{scopeName: PriorityClass, operator: {operator}, values: [a]}}]}}"
        )
    };
    for (resource, object, quota, covered) in [
        (PODS, "", "scopes: [BestEffort, NotTerminating]", true),
        (PODS, "activeDeadlineSeconds: 5", "scopes: [BestEffort, NotTerminating]", false),
        (PODS, "priorityClassName: a", &selector("In"), true),
        (PODS, "priorityClassName: a", &selector("NotIn"), false),
        (PODS, "", &selector("NotIn"), true),
        (PODS, "", "scopes: [PriorityClass]", false),
        ("secrets", "", &selector("NotIn"), false),
        (VOLUME_CLAIMS, "volumeAttributesClassName: a", "scopes: [VolumeAttributesClass]", true),
    ] {
        let spec = |fields| parse(&format!("spec: {{{fields}}}"));
        assert_eq!(
            Usage::of(resource, &spec(object), Features::default()).is_covered_by(&spec(quota)),
            covered,
            "{object} in {quota}"
        );
    }
}
