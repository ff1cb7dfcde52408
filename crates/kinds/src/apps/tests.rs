use super::TEMPLATE_GENERATION;
use crate::testing::{Kind, Written};

fn create(kind: &'static str, spec: &str) -> Written {
    let template = "{metadata: {labels: {app: a}}, spec: {containers: [{name: a, image: a}]}}";
    let spec = format!("{{selector: {{matchLabels: {{app: a}}}}, template: {template}, {spec}}}");
    Kind("apps", "v1", kind).create(&format!("{{metadata: {{name: a}}, spec: {spec}}}"))
}

#[test]
fn a_rolling_update_must_be_able_to_move() {
    const DEPLOYMENT: &str = "Invalid spec.strategy.rollingUpdate.maxUnavailable";
    for (kind, field, amounts, faults) in [
        ("Deployment", "strategy", "maxSurge: 200%, maxUnavailable: 0", &[][..]),
        ("Deployment", "strategy", "maxSurge: 0%, maxUnavailable: 0", &[DEPLOYMENT]),
        ("Deployment", "strategy", "maxUnavailable: 101%", &[DEPLOYMENT]),
        ("DaemonSet", "updateStrategy", "maxSurge: 1", &["Invalid spec.updateStrategy.rollingUpdate.maxSurge"]),
        (
            "DaemonSet",
            "updateStrategy",
            "maxUnavailable: 0",
            &["Required spec.updateStrategy.rollingUpdate.maxUnavailable"],
        ),
    ] {
        create(kind, &format!("{field}: {{rollingUpdate: {{{amounts}}}}}")).check(faults);
    }
}

#[test]
fn a_daemon_set_counts_changes_to_its_template_only() {
    let set = create("DaemonSet", "");
    for (change, generation) in [
        ("spec: {minReadySeconds: 1}", "1"),
        ("metadata: {annotations: null}", "1"),
        ("spec: {template: {spec: {hostnameOverride: b}}}", "1"),
        ("spec: {template: {spec: {hostname: b}}}", "2"),
    ] {
        assert_eq!(set.update(change).object.annotation(TEMPLATE_GENERATION), Some(generation), "{change}");
    }
    set.update(&format!("metadata: {{annotations: {{{TEMPLATE_GENERATION}: many}}}}"))
        .check(&[&format!("Invalid metadata.annotations[{TEMPLATE_GENERATION}]")]);
}

#[test]
fn a_stateful_set_keeps_its_claims_however_they_are_spelled() {
    let claims = |size| {
        let spec = format!("{{accessModes: [ReadWriteOnce], resources: {{requests: {{storage: {size}}}}}}}");
        format!("volumeClaimTemplates: [{{metadata: {{name: data}}, spec: {spec}}}]")
    };
    let set = create("StatefulSet", &claims("1Ki"));
    set.update(
        "spec: {template: {spec: {containers: [{name: a, image: a, volumeMounts: [{name: data, mountPath: /d}]}]}}}",
    )
    .check(&[]);
    set.update(&format!("spec: {{{}}}", claims("1024"))).check(&[]);
    set.update(&format!("spec: {{{}}}", claims("2Ki"))).check(&["Forbidden spec"]);
}

#[test]
fn counters_of_a_status_agree_with_each_other() {
    let deployment = create("Deployment", "replicas: 3");
    let running = deployment.update_part("status", "status: {replicas: 3, readyReplicas: 2, collisionCount: 1}");
    assert_eq!(running.check(&[]).cell("Ready"), "2/3");
    for (status, fault) in [
        ("availableReplicas: 3", "Invalid status.availableReplicas"),
        ("updatedReplicas: 4", "Invalid status.updatedReplicas"),
        ("collisionCount: null", "Invalid status.collisionCount"),
    ] {
        running.update_part("status", &format!("status: {{{status}}}")).check(&[fault]);
    }
}
