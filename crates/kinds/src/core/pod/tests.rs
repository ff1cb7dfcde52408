use roadstead_model::patch;

use crate::testing::{Kind, Written, parse};

const POD: Kind = Kind("", "v1", "Pod");
const NONE: &[&str] = &[];

/// A pod with one container, and these fields over its spec.
fn create(spec: &str) -> Written {
    let mut pod = parse("{metadata: {name: web, labels: {app: web}}, spec: {containers: [{name: a, image: a}]}}");
    patch::merge(pod.entry("spec"), parse(spec));
    POD.create(&pod.to_string())
}

#[track_caller]
fn stored(spec: &str) -> Written {
    let written = create(spec);
    written.check(NONE);
    written
}

#[track_caller]
fn check(old: &Written, subresource: &str, cases: &[(&str, &[&str])]) {
    for (patch, faults) in cases {
        if subresource.is_empty() { old.update(patch) } else { old.update_part(subresource, patch) }.check(faults);
    }
}

#[test]
fn the_class_of_service_follows_from_requests_and_limits() {
    for (resources, class) in [
        ("{}", "BestEffort"),
        ("{limits: {cpu: 0, example.com/card: 1}}", "BestEffort"),
        ("{limits: {cpu: 1}}", "Burstable"),
        ("{limits: {cpu: 1, memory: 1Ki}, requests: {cpu: 500m}}", "Burstable"),
        ("{limits: {cpu: 1, memory: 1Ki}, requests: {memory: 1024}}", "Guaranteed"),
    ] {
        for spec in ["{containers: [{name: a, image: a, resources: @}]}", "{resources: @}"] {
            let pod = create(&spec.replace('@', resources)).object;
            assert_eq!(pod.at("status.qosClass").str(), class, "{resources} in {spec}");
        }
    }
}

#[test]
fn pod_level_requests_default_to_the_peak_of_the_containers() {
    let pod = stored(
        "{resources: {limits: {cpu: 9, memory: 1Gi}},
          initContainers: [{name: side, image: a, restartPolicy: Always, resources: {requests: {cpu: 1}}},
                           {name: init, image: a, resources: {requests: {cpu: 4}}}],
          containers: [{name: a, image: a, resources: {requests: {cpu: 2}}}]}",
    );
    assert_eq!(*pod.object.at("spec.resources.requests"), parse("{cpu: '5', memory: 1Gi}"));
}

#[test]
fn label_keys_become_requirements_on_the_pods_own_values() {
    let pod = stored(
        "{topologySpreadConstraints: [{maxSkew: 1, topologyKey: zone, whenUnsatisfiable: DoNotSchedule,
                                       labelSelector: {}, matchLabelKeys: [app, absent]}]}",
    );
    let selector = &pod.object.at("spec.topologySpreadConstraints")[0]["labelSelector"];
    assert_eq!(*selector, parse("{matchExpressions: [{key: app, operator: In, values: [web]}]}"));
}

#[test]
fn fields_of_features_that_are_off_are_dropped() {
    let sent = stored(
        "{hostnameOverride: a, volumes: [{name: v, image: {reference: a}}],
          containers: [{name: a, image: a, restartPolicy: Always, lifecycle: {stopSignal: SIGINT},
                        volumeMounts: [{name: v, mountPath: /v}]}]}",
    );
    assert_eq!(sent.object, stored("{}").object);
}

#[test]
fn a_faulty_volume_cannot_be_mounted() {
    let written = create(
        "{volumes: [{name: v, secret: {}}], containers: [{name: a, image: a, volumeMounts: [{name: v, mountPath: /v}]}]}",
    );
    let faults = ["NotFound spec.containers[0].volumeMounts[0].name", "Required spec.volumes[0].secret.secretName"];
    assert_eq!(written.faults, faults);
}

#[test]
fn an_update_changes_only_a_few_fields_and_only_one_way() {
    let old = stored(
        "{activeDeadlineSeconds: 60, tolerations: [{key: a}],
          containers: [{name: a, image: 'a:1', resources: {requests: {memory: 1Ki}}}]}",
    );
    check(
        &old,
        "",
        &[
            ("spec: {containers: [{name: a, image: 'a:2', resources: {requests: {memory: 1024}}}]}", NONE),
            ("spec: {containers: [{name: a, image: 'a:1'}]}", &["Forbidden spec"]),
            ("spec: {activeDeadlineSeconds: 30, tolerations: [{key: b}, {key: a}]}", NONE),
            ("spec: {activeDeadlineSeconds: 61}", &["Invalid spec.activeDeadlineSeconds"]),
            ("spec: {tolerations: [{key: b}]}", &["Forbidden spec.tolerations"]),
            ("spec: {nodeSelector: {a: b}}", &["Forbidden spec"]),
            ("spec: {schedulingGates: [{name: a}]}", &["Forbidden spec.schedulingGates[0].name"]),
        ],
    );
}

#[test]
fn a_gated_pod_can_only_narrow_its_choice_of_nodes() {
    let old = stored("{schedulingGates: [{name: wait}], nodeSelector: {a: b}}");
    assert_eq!(old.object.condition("PodScheduled").unwrap()["reason"], "SchedulingGated");
    check(
        &old,
        "",
        &[
            ("spec: {nodeSelector: {c: d}, schedulingGates: null, affinity: {nodeAffinity: {}}}", NONE),
            ("spec: {nodeSelector: {a: c}}", &["Invalid spec.nodeSelector"]),
            ("spec: {affinity: {podAffinity: {}}}", &["Forbidden spec"]),
        ],
    );
}

#[test]
fn a_container_that_has_finished_for_good_never_runs_again() {
    const REFUSED: &[&str] = &["Forbidden status.containerStatuses[0].state"];
    for (policy, exit_code, faults) in
        [("Never", 1, REFUSED), ("OnFailure", 0, REFUSED), ("OnFailure", 1, NONE), ("Always", 0, NONE)]
    {
        let ended =
            format!("status: {{containerStatuses: [{{name: a, state: {{terminated: {{exitCode: {exit_code}}}}}}}]}}");
        let old = stored(&format!("restartPolicy: {policy}")).update_part("status", &ended);
        check(&old, "status", &[("status: {containerStatuses: [{name: a, state: {running: {}}}]}", faults)]);
    }
}

#[test]
fn a_resize_changes_cpu_and_memory_within_the_class() {
    let old = stored("containers: [{name: a, image: a, resources: {requests: {cpu: 1}}}]");
    let resize = |resources: &str| format!("spec: {{containers: [{{name: a, image: b, resources: {resources}}}]}}");
    let resized = old.update_part("resize", &resize("{requests: {cpu: 2}}")).object;
    let container = &resized.at("spec.containers")[0];
    assert_eq!((container["image"].str(), container.at("resources.requests.cpu").str()), ("a", "2"));
    check(
        &old,
        "resize",
        &[
            (&resize("{requests: {cpu: 2, memory: 1Gi}}"), NONE),
            (
                &resize("{requests: {cpu: 1}}, resizePolicy: [{resourceName: cpu, restartPolicy: NotRequired}]"),
                &["Forbidden spec"],
            ),
            (&resize("{limits: {cpu: 1, memory: 1Gi}}"), &["Invalid spec"]),
            (&resize("{requests: {memory: 1Gi}}"), &["Forbidden spec.containers[0].resources.requests"]),
            (&resize("{requests: {cpu: 1, ephemeral-storage: 1Gi}}"), &["Forbidden spec"]),
            (
                "spec: {containers: [{name: b, image: a, resources: {requests: {cpu: 1}}}]}",
                &["Forbidden spec.containers[0].name"],
            ),
        ],
    );
}

#[test]
fn ephemeral_containers_can_only_be_added() {
    let old = stored("{}").update_part("ephemeralcontainers", "spec: {ephemeralContainers: [{name: e, image: a}]}");
    check(
        &old,
        "ephemeralcontainers",
        &[
            ("spec: {ephemeralContainers: [{name: e, image: a}, {name: f, image: a, targetContainerName: a}]}", NONE),
            ("spec: {ephemeralContainers: [{name: e, image: b}]}", &["Forbidden spec.ephemeralContainers"]),
            ("spec: {ephemeralContainers: null}", &["Forbidden spec.ephemeralContainers"]),
            (
                "spec: {ephemeralContainers: [{name: e, image: a}, {name: a, image: a, ports: [{containerPort: 1}]}]}",
                &["Duplicate spec.ephemeralContainers[1].name", "Forbidden spec.ephemeralContainers[1].ports"],
            ),
        ],
    );
}

#[test]
fn only_a_pod_that_may_be_running_gets_time_to_stop() {
    let grace = |pod: &str, requested| POD.strategy().grace_period(&parse(pod), requested);
    assert_eq!(grace("spec: {nodeName: a, terminationGracePeriodSeconds: 30}", None), Some(30));
    assert_eq!(grace("spec: {nodeName: a, terminationGracePeriodSeconds: 30}", Some(5)), Some(5));
    assert_eq!(grace("spec: {terminationGracePeriodSeconds: 30}", Some(5)), Some(0));
    assert_eq!(grace("{spec: {nodeName: a}, status: {phase: Failed}}", Some(5)), Some(0));
}

#[test]
fn the_table_sums_up_the_containers() {
    let spec = "{containers: [{name: a}], initContainers: [{name: side, restartPolicy: Always}, {name: init}]}";
    for (status, cells) in [
        ("{phase: Pending}", "0/2 Pending 0"),
        ("{phase: Failed, reason: Evicted}", "0/2 Evicted 0"),
        (
            "{initContainerStatuses: [{name: side, started: true, ready: true}, {name: init, restartCount: 1}]}",
            "1/2 Init:1/2 1",
        ),
        ("{initContainerStatuses: [{name: side, state: {terminated: {exitCode: 2}}}]}", "0/2 Init:ExitCode:2 0"),
        ("{containerStatuses: [{name: a, state: {terminated: {signal: 9}}}]}", "0/2 Signal:9 0"),
        (
            "{containerStatuses: [{name: a, restartCount: 3, state: {waiting: {reason: CrashLoopBackOff}},
                                   lastState: {terminated: {finishedAt: '2024-12-31T23:55:00Z'}}}]}",
            "0/2 CrashLoopBackOff 3 (5m ago)",
        ),
    ] {
        let pod = format!("{{spec: {spec}, status: {status}}}");
        assert_eq!(
            ["Ready", "Status", "Restarts"].map(|column| POD.cell(column, &pod).str().to_owned()).join(" "),
            cells
        );
    }
}
