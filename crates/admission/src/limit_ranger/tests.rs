use roadstead_model::yaml;

use super::*;

fn parse(text: &str) -> Value {
    yaml::parse(text.as_bytes()).unwrap().value
}

#[test]
fn defaults_fill_the_gaps_and_say_so() {
    let limit = parse("{type: Container, default: {cpu: '2'}, defaultRequest: {cpu: '1', memory: 1Mi}}");
    let mut pod =
        parse("spec: {containers: [{name: a, resources: {limits: {cpu: '3'}}}], initContainers: [{name: b}]}");
    set_defaults(&[limit], &mut pod);
    assert_eq!(
        pod.at("spec.containers")[0]["resources"],
        parse("{limits: {cpu: '3'}, requests: {cpu: '1', memory: 1Mi}}")
    );
    let note = "LimitRanger plugin set: cpu, memory request for container a; cpu, memory request for init container b; \
        cpu limit for init container b";
    assert_eq!(pod.annotation(ANNOTATION), Some(note));
}

#[test]
fn bounds_hold_for_each_container_for_their_sum_and_for_claims() {
    let container = "{resources: {requests: {cpu: 100m}, limits: {cpu: 110m}}}";
    let pod = parse(&format!("containers: [{container}, {container}]"));
    let claim = parse("resources: {requests: {storage: 2Gi}}");
    for (limit, expected) in [
        ("type: Container, min: {cpu: 100m}, max: {cpu: 110m}, maxLimitRequestRatio: {cpu: 1.1}", ""),
        ("type: Container, min: {cpu: 101m}", "minimum cpu usage per Container is 101m, but request is 100m"),
        ("type: Container, max: {memory: 1}", "maximum memory usage per Container is 1.  No limit is specified"),
        ("type: Pod, max: {cpu: 200m}", "maximum cpu usage per Pod is 200m, but limit is 220m"),
        (
            "type: Pod, maxLimitRequestRatio: {cpu: 1}",
            "cpu max limit to request ratio per Pod is 1, but provided ratio is 1.100000",
        ),
        (
            "type: PersistentVolumeClaim, max: {storage: 1Gi}",
            "maximum storage usage per PersistentVolumeClaim is 1Gi, but request is 2Gi",
        ),
    ] {
        let limits = [parse(&format!("{{{limit}}}"))];
        assert_eq!([breaches(&limits, true, &pod), breaches(&limits, false, &claim)].concat().join("|"), expected);
    }
}
