//! The rules for pods that differ between releases and that kube-apiserver 1.34 cannot be asked about.

use roadstead_model::{Features, Gate, Release, patch};

use crate::testing::{Kind, Written, parse};

const NONE: &[&str] = &[];

const RESTART_ALL: &str =
    "restartPolicyRules: [{action: RestartAllContainers, exitCodes: {operator: In, values: [9]}}]";

/// A pod with one container, and these fields over its spec.
fn pod(release: Release, spec: &str) -> Written {
    let mut pod = parse("{metadata: {name: a}, spec: {containers: [{name: a, image: a}]}}");
    patch::merge(pod.entry("spec"), parse(spec));
    Kind("", "v1", "Pod").under(Features::of(release)).create(&pod.to_string())
}

fn template(spec: &str) -> String {
    format!("template: {{spec: {{containers: [{{name: a, image: a}}], {spec}}}}}")
}

/// Reports that the container `a` in this list has ended with this code, and then that it runs.
fn run_again(pod: &Written, list: &str, exit_code: i64) -> Written {
    let report = |state: &str| format!("status: {{{list}: [{{name: a, state: {state}}}]}}");
    let ended = pod.update_part("status", &report(&format!("{{terminated: {{exitCode: {exit_code}}}}}")));
    ended.check(NONE).update_part("status", &report("{running: {}}"))
}

#[test]
fn a_sidecar_may_restart_all_containers_from_1_36() {
    let spec = format!(
        "{{restartPolicy: Never, initContainers: [{{name: b, image: a, restartPolicy: Always, {RESTART_ALL}}}]}}"
    );
    pod(Release::V1_35, &spec).check(&["Forbidden spec.initContainers[0].restartPolicyRules"]);
    run_again(pod(Release::V1_36, &spec).check(NONE), "containerStatuses", 0).check(NONE);
}

#[test]
fn an_init_container_follows_its_own_policy() {
    let stored = pod(
        Release::V1_35,
        "{restartPolicy: Never, containers: [{name: b, image: a}],
          initContainers: [{name: a, image: a, restartPolicy: OnFailure}]}",
    );
    run_again(&stored, "initContainerStatuses", 1).check(NONE);
    run_again(&stored, "initContainerStatuses", 0).check(&["Forbidden status.initContainerStatuses[0].state"]);
}

#[test]
fn a_template_keeps_the_features_that_it_uses_when_their_gates_go_off() {
    let kind = Kind("", "v1", "PodTemplate");
    let sent = template(&format!(
        "volumes: [{{name: v, image: {{reference: a, pullPolicy: Never}}}}],
         initContainers: [{{name: b, image: a, restartPolicy: Never, {RESTART_ALL}}}]"
    ));
    let stored = kind.under(Features::of(Release::V1_36)).create(&sent);
    let updated = stored.check(NONE).under(Features::of(Release::V1_34)).update("metadata: {labels: {a: b}}");
    assert_eq!(updated.check(NONE).object["template"], stored.object["template"]);
}

#[test]
fn a_template_needs_the_reference_of_an_image_volume_from_1_37() {
    let create = |release| {
        Kind("", "v1", "PodTemplate").under(Features::of(release)).create(&template("volumes: [{name: v, image: {}}]"))
    };
    create(Release::V1_37).check(&["Required template.spec.volumes[0].image.reference"]);
    let stored = create(Release::V1_36);
    stored.check(NONE).under(Features::of(Release::V1_37)).update("template: {spec: {hostname: b}}").check(NONE);
}

#[test]
fn the_annotations_of_a_certificate_need_a_domain() {
    let with_key = |key: &str| {
        let source = format!("{{signerName: a.io/b, keyType: ED25519, keyPath: a, userAnnotations: {{{key}: b}}}}");
        pod(Release::V1_37, &format!("volumes: [{{name: v, projected: {{sources: [{{podCertificate: {source}}}]}}}}]"))
    };
    with_key("example.com/a").check(NONE);
    with_key("a").check(&["Invalid spec.volumes[0].projected.sources[0].podCertificate.userAnnotations"]);
}

#[test]
fn a_resize_of_the_whole_pod_changes_cpu_and_memory_within_the_class() {
    let stored = pod(Release::V1_36, "resources: {requests: {cpu: 1, memory: 1Gi}}");
    for (resources, faults) in [
        ("{requests: {cpu: 2}, limits: {cpu: 3}}", NONE),
        ("{requests: {cpu: null}}", &["Forbidden spec.resources.requests"]),
        ("{limits: {hugepages-2Mi: 2Mi}}", &["Forbidden spec"]),
        ("{limits: {cpu: 1, memory: 1Gi}}", &["Invalid spec"]),
        ("null", &["Forbidden spec.resources", "Invalid spec"]),
    ] {
        stored.update_part("resize", &format!("spec: {{resources: {resources}}}")).check(faults);
    }
}

#[test]
fn a_plain_init_container_is_resized_from_1_36_but_never_restarted_for_it() {
    let init = |more: &str| format!("initContainers: [{{name: b, image: a, {more}}}]");
    let small = init("resources: {requests: {cpu: 1}}");
    let resize = |pod: Written, more: &str| pod.update_part("resize", &format!("spec: {{{}}}", init(more)));
    resize(pod(Release::V1_35, &small), "resources: {requests: {cpu: 2}}").check(&["Forbidden spec"]);
    resize(pod(Release::V1_36, &small), "resources: {requests: {cpu: 2}}").check(NONE);
    resize(pod(Release::V1_36, &small), "resources: {requests: {cpu: 1, ephemeral-storage: 1}}")
        .check(&["Forbidden spec.initContainers[0]"]);

    let policy = "resizePolicy: [{resourceName: cpu, restartPolicy: RestartContainer}]";
    let restarting = init(&format!("resources: {{requests: {{cpu: 1}}}}, {policy}"));
    pod(Release::V1_36, &restarting).check(&["Invalid spec.initContainers[0].resizePolicy[0].restartPolicy"]);
    let stored = pod(Release::V1_35, &restarting).check(NONE).under(Features::of(Release::V1_36));
    resize(stored, &format!("resources: {{requests: {{cpu: 2}}}}, {policy}"))
        .check(&["Forbidden spec.initContainers[0]"]);
}

#[test]
fn empty_resources_of_the_pod_leave_its_class_to_the_containers_from_1_37() {
    let spec = "{resources: {}, containers: [{name: a, image: a, resources: {requests: {cpu: 1}}}]}";
    assert_eq!(pod(Release::V1_36, spec).object.at("status.qosClass"), "BestEffort");
    assert_eq!(pod(Release::V1_37, spec).object.at("status.qosClass"), "Burstable");
}

#[test]
fn a_status_keeps_the_claims_that_it_leaves_out_from_1_37() {
    for (release, is_kept) in [(Release::V1_36, false), (Release::V1_37, true)] {
        let stored = pod(release, "resourceClaims: [{name: a, resourceClaimTemplateName: a}]")
            .update_part("status", "status: {resourceClaimStatuses: [{name: a, resourceClaimName: b}]}");
        let updated = stored.check(NONE).update_part("status", "status: {resourceClaimStatuses: null}");
        assert_eq!(updated.object.has("status.resourceClaimStatuses"), is_kept);
    }
}

#[test]
fn the_health_of_a_device_has_a_short_message_unless_its_gate_is_off() {
    let stored = pod(Release::V1_36, "containers: [{name: a, image: a, resources: {limits: {a.io/b: 1}}}]");
    let health = format!("{{resourceID: a, health: Unhealthy, message: {}}}", "a".repeat(1025));
    let report = format!(
        "status: {{containerStatuses: [{{name: a, allocatedResourcesStatus: [{{name: a.io/b, resources: [{health}]}}]}}]}}"
    );
    stored
        .update_part("status", &report)
        .check(&["TooLong status.containerStatuses[0].allocatedResourcesStatus[0].resources[0].message"]);
    let features = Features::of(Release::V1_36).with(Gate::ResourceHealthStatusMessage, false);
    stored.under(features).update_part("status", &report).check(NONE);
}

#[test]
fn volumes_may_be_mounted_with_their_label_from_1_37() {
    let spec = "securityContext: {seLinuxChangePolicy: MountOption}";
    pod(Release::V1_36, spec).check(&["NotSupported spec.securityContext.seLinuxChangePolicy"]);
    pod(Release::V1_37, spec).check(NONE);
}

#[test]
fn a_runtime_may_report_any_user_id_from_1_37() {
    let report = "status: {containerStatuses: [{name: a, user: {linux: {uid: 4294967295, gid: 0}}}]}";
    let faults = ["Invalid status.containerStatuses[0].user.linux.uid"];
    pod(Release::V1_36, "{}").update_part("status", report).check(&faults);
    pod(Release::V1_37, "{}").update_part("status", report).check(NONE);
}
