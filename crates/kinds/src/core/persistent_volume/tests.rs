use super::TRANSITION_TIME;
use crate::testing::{Kind, NOW, Written};

fn volume(spec: &str) -> Written {
    Kind("", "v1", "PersistentVolume")
        .create(&format!("spec: {{accessModes: [ReadWriteOnce], capacity: {{storage: 1Gi}}, {spec}}}"))
}

#[test]
fn a_new_phase_is_timed_unless_the_client_gives_a_time() {
    let early = "2020-01-01T00:00:00Z";
    let bound = volume("hostPath: {path: /a}")
        .update_part("status", &format!("status: {{phase: Bound, lastPhaseTransitionTime: '{early}'}}"));
    let time_after = |status| bound.update_part("status", status).object.at(TRANSITION_TIME).time();
    assert_eq!(time_after("status: {lastPhaseTransitionTime: null}"), early.parse().ok());
    assert_eq!(time_after("status: {phase: Released}"), Some(NOW));
}

#[test]
fn a_source_is_fixed_but_for_a_first_expansion_secret() {
    let secret = |name| format!("spec: {{csi: {{controllerExpandSecretRef: {{namespace: a, name: {name}}}}}}}");
    let expandable = volume("csi: {driver: a, volumeHandle: a}").update(&secret("a"));
    expandable.check(&[]).update(&secret("b")).check(&["Forbidden spec.persistentvolumesource"]);
}

#[test]
fn node_affinity_may_only_follow_a_renamed_label() {
    let affinity = |key| {
        format!(
            "nodeAffinity: {{required: {{nodeSelectorTerms: [{{matchExpressions: [{{key: {key}, operator: Exists}}]}}]}}}}"
        )
    };
    let local = volume(&format!("local: {{path: /a}}, {}", affinity("beta.kubernetes.io/os")));
    local.update(&format!("spec: {{{}}}", affinity("kubernetes.io/os"))).check(&[]);
    local.update(&format!("spec: {{{}}}", affinity("kubernetes.io/arch"))).check(&["Invalid nodeAffinity"]);
}
