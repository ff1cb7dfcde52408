use crate::testing::{Kind, parse};

const V2: Kind = Kind("autoscaling", "v2", "HorizontalPodAutoscaler");

const CPU: &str = "{type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 70}}}";
const QUEUE: &str = "{type: External, external: {metric: {name: q}, target: {type: AverageValue, averageValue: '5'}}}";

#[test]
fn a_metric_has_the_one_source_that_its_type_names() {
    let source = "{metric: {name: q}, target: {type: AverageValue, averageValue: '5'}}";
    for (metric, faults) in [
        (format!("type: Pods, pods: {source}"), &[][..]),
        (format!("type: Pods, external: {source}"), &["Required spec.metrics[0].pods"]),
        (format!("type: Pods, pods: {source}, external: {source}"), &["Forbidden spec.metrics[0].external"]),
    ] {
        let target = "{apiVersion: apps/v1, kind: Deployment, name: a}";
        V2.create(&format!("spec: {{scaleTargetRef: {target}, maxReplicas: 2, metrics: [{{{metric}}}]}}"))
            .check(faults);
    }
}

#[test]
fn both_versions_show_each_reading_beside_its_target() {
    let reading = "{type: Resource, resource: {name: cpu, current: {averageUtilization: 35}}}";
    let stored = format!("{{spec: {{metrics: [{CPU}, {QUEUE}, {QUEUE}]}}, status: {{currentMetrics: [{reading}]}}}}");
    let (v1, mut viewed) = (Kind("autoscaling", "v1", V2.2), parse(&stored));
    (v1.strategy().view().unwrap().from_stored)(&mut viewed);
    for cell in [V2.cell("Targets", &stored), v1.cell("Targets", &viewed.to_string())] {
        assert_eq!(cell, "cpu: 35%/70%, <unknown>/5 (avg) + 1 more...");
    }
}
