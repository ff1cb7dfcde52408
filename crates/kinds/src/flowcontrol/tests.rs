use super::mandatory;
use crate::testing::{Kind, Written};

fn named(kind: &'static str, name: &str, spec: impl std::fmt::Display) -> Written {
    Kind("flowcontrol.apiserver.k8s.io", "v1", kind).create(&format!("{{metadata: {{name: {name}}}, spec: {spec}}}"))
}

#[test]
fn mandatory_objects_are_valid_and_fixed() {
    for name in [mandatory::EXEMPT, mandatory::CATCH_ALL] {
        let schema = named("FlowSchema", name, mandatory::flow_schema(name).unwrap());
        schema.check(&[]).update("spec: {matchingPrecedence: 5}").check(&["Invalid spec"]);
    }
    let level = |name| named("PriorityLevelConfiguration", name, mandatory::priority_level(name).unwrap());
    level("catch-all").check(&[]).update("spec: {limited: {lendablePercent: 5}}").check(&["Invalid spec"]);
    level("exempt").check(&[]).update("spec: {exempt: {lendablePercent: 5}}").check(&[]);
}

#[test]
fn a_hand_must_fit_the_queues_and_the_hash() {
    for (queues, hand, holds) in [(1024, 6, true), (1024, 7, false), (4, 4, true), (4, 5, false)] {
        let response = format!("{{type: Queue, queuing: {{queues: {queues}, handSize: {hand}}}}}");
        named("PriorityLevelConfiguration", "a", format!("{{type: Limited, limited: {{limitResponse: {response}}}}}"))
            .check(if holds { &[] } else { &["Invalid spec.limited.limitResponse.queuing.handSize"] });
    }
}
