use fastrand::Rng;
use roadstead_model::schema;

use super::*;

const METRICS: &str = "autoscaling.alpha.kubernetes.io/metrics";

fn converted(scaler: &Value, convert: fn(&mut Value), version: &str) -> Value {
    let mut scaler = scaler.clone();
    convert(&mut scaler);
    let shape = schema::of_kind("autoscaling", version, "HorizontalPodAutoscaler").unwrap();
    assert_eq!(schema::conform(&shape, &mut scaler).unwrap(), [""; 0], "unknown fields");
    schema::canonicalize(&shape, &mut scaler);
    scaler
}

fn some_of(dice: &mut Rng, make: impl Fn(&mut Rng) -> Value) -> Vec<Value> {
    (0..dice.usize(..4)).map(|_| make(dice)).collect()
}

/// A metric or a reading, whose amounts are at `side`.
fn measurement(dice: &mut Rng, side: &str) -> Value {
    let (kind, field) = dice.choice(SOURCES).unwrap();
    let mut source = match field {
        "resource" => value!({"name": dice.choice(["cpu", "memory"])}),
        "containerResource" => value!({"name": "cpu", "container": "app"}),
        _ => {
            let expression = value!({"key": "tier", "operator": "In", "values": ["a", "b"]});
            let selector = value!({"matchLabels": {"app": "web"}, "matchExpressions": [expression]});
            value!({"metric": {"name": "a<\"é\">&b", "selector": dice.bool().then_some(selector)}})
        }
    };
    if field == "object" {
        source.set(
            "describedObject",
            value!({"kind": "Service", "name": "web", "apiVersion": dice.bool().then_some("v1")}),
        );
    }
    let (amount, percent) = (format!("{}m", dice.u32(1..1000)), dice.i64(1..200));
    let is_target = side == "target";
    let (target_type, mut amounts) = match (field, dice.bool()) {
        ("object" | "external", true) => ("Value", value!({"value": amount})),
        ("object" | "external", false) => {
            ("AverageValue", value!({"averageValue": amount, "value": (!is_target).then_some("0")}))
        }
        ("resource" | "containerResource", true) => {
            ("Utilization", value!({"averageUtilization": percent, "averageValue": (!is_target).then_some(amount)}))
        }
        _ => ("AverageValue", value!({"averageValue": amount})),
    };
    amounts.set("type", is_target.then_some(target_type));
    source.set(side, amounts);
    value!({"type": kind, (field): source})
}

fn autoscaler(dice: &mut Rng) -> Value {
    let policy = |dice: &mut Rng| value!({"type": "Pods", "value": dice.i64(1..9), "periodSeconds": dice.i64(1..99)});
    let rules = |dice: &mut Rng| {
        let window = dice.bool().then_some(dice.i64(0..9));
        value!({"stabilizationWindowSeconds": window, "selectPolicy": "Min", "policies": some_of(dice, policy)})
    };
    let condition = |dice: &mut Rng| {
        let time = dice.bool().then_some("2025-01-02T03:04:05Z");
        value!({"type": "AbleToScale", "status": "True", "lastTransitionTime": time, "message": dice.choice(["", "a\nb"])})
    };
    let mut metrics = some_of(dice, |dice| measurement(dice, "target"));
    metrics.push(measurement(dice, "target"));
    // v1 does not say where in the list its CPU target stood.
    metrics.sort_by_key(|metric| cpu_percent(metric, "target").is_some());
    let behavior = value!({"scaleUp": rules(dice), "scaleDown": rules(dice)});
    let scaler = value!({
        "metadata": {"name": "web", "annotations": dice.bool().then(|| value!({"note": "kept"}))},
        "spec": {"minReplicas": 1, "maxReplicas": 5, "metrics": metrics, "behavior": dice.bool().then_some(behavior)},
        "status": {
            "currentReplicas": dice.i64(0..2),
            "currentMetrics": some_of(dice, |dice| measurement(dice, "current")),
            "conditions": some_of(dice, condition),
        },
    });
    converted(&scaler, |_| (), "v2")
}

#[test]
fn nothing_is_lost_on_the_way_through_v1() {
    for seed in 0..300 {
        let stored = autoscaler(&mut Rng::with_seed(seed));
        let viewed = converted(&stored, from_stored, "v1");
        assert_eq!(converted(&viewed, to_stored, "v2"), stored, "seed {seed}");
    }
}

#[test]
fn annotations_are_spelled_as_in_kubernetes() {
    let pods = value!({"metric": {"name": "a<b"}, "target": {"type": "AverageValue", "averageValue": "1k"}});
    let stored = value!({"spec": {"metrics": [cpu_metric(60), {"type": "Pods", "pods": pods}]}});
    let viewed = converted(&stored, from_stored, "v1");
    assert_eq!(viewed.at(TARGET_CPU).int(), 60);
    let expected = r#"[{"type":"Pods","pods":{"metricName":"a\u003cb","targetAverageValue":"1k"}}]"#;
    assert_eq!(viewed.annotation(METRICS), Some(expected));
}

#[test]
fn a_malformed_annotation_is_dropped() {
    for text in ["", "{", "{}", "[7]", r#"[{"type":7}]"#, r#"[{"pods":{"targetAverageValue":"many"}}]"#] {
        let stored = converted(&value!({"metadata": {"annotations": {(METRICS): text}}}), to_stored, "v2");
        assert_eq!(stored.at("spec.metrics").items(), [cpu_metric(DEFAULT_CPU_PERCENT)], "{text}");
        assert!(!stored.has("metadata.annotations"));
    }
}
