//! HorizontalPodAutoscaler in v1, which has fields for one CPU target and keeps the rest in annotations.

mod annotations;
mod layout;
#[cfg(test)]
mod tests;

use annotations::ANNOTATIONS;
use roadstead_model::{Value, value};

use super::v2::SOURCES;
use super::{DEFAULT_CPU_PERCENT, cpu_metric, table};
use crate::table::Column;
use crate::{Strategy, View};

const TARGET_CPU: &str = "spec.targetCPUUtilizationPercentage";
const CURRENT_CPU: &str = "status.currentCPUUtilizationPercentage";

pub(super) struct HorizontalPodAutoscaler;

impl Strategy for HorizontalPodAutoscaler {
    fn apply_defaults(&self, scaler: &mut Value) {
        scaler.set_default("spec.minReplicas", 1);
        // The round trip supplies the default target and respells the annotations before their owner is recorded.
        to_stored(scaler);
        from_stored(scaler);
    }

    fn columns(&self) -> &[Column] {
        table::V1_COLUMNS
    }

    fn view(&self) -> Option<&View> {
        Some(&View { group: "autoscaling", version: "v2", to_stored, from_stored })
    }
}

/// These annotations are never stored.
pub(super) fn remove_annotations(scaler: &mut Value) {
    for (key, ..) in ANNOTATIONS {
        scaler.remove_annotation(key);
    }
    if scaler.at("metadata.annotations").is_zero() {
        scaler.take("metadata.annotations");
    }
}

fn from_stored(scaler: &mut Value) {
    let target = scaler.at("spec.metrics").items().iter().find_map(|metric| cpu_percent(metric, "target"));
    let current = scaler.at("status.currentMetrics").items().iter().rev().find_map(|it| cpu_percent(it, "current"));
    scaler.set(TARGET_CPU, target);
    scaler.set(CURRENT_CPU, current);
    if let Some(metrics) = scaler.at_mut("spec.metrics") {
        let metrics = metrics.make_array();
        if let Some(first) = metrics.iter().position(|metric| cpu_percent(metric, "target").is_some()) {
            metrics.remove(first);
        }
    }
    for (key, path, form) in ANNOTATIONS {
        let carried = scaler.take(path);
        if !carried.is_zero() {
            scaler.set_annotation(key, &form.encode(&carried));
        }
    }
    if let Some(status) = scaler.at_mut("status") {
        status.set_default("currentReplicas", 0);
    }
}

fn to_stored(scaler: &mut Value) {
    for (key, path, form) in ANNOTATIONS {
        let carried = scaler.annotation(key).map(|annotation| form.decode(annotation));
        scaler.set(path, carried.filter(|carried| !carried.is_zero()));
    }
    remove_annotations(scaler);
    for metric in scaler.each_mut("spec.metrics") {
        for (_, field) in SOURCES {
            metric.at_mut(field).into_iter().for_each(|source| name_target_type(field, source.entry("target")));
        }
    }

    let fallback = scaler.at("spec.metrics").is_zero().then_some(DEFAULT_CPU_PERCENT);
    if let Some(percent) = scaler.take(TARGET_CPU).as_int().or(fallback) {
        // The CPU target goes last, as in Kubernetes, unless that would let another CPU target take its place in v1's
        // field.
        let metrics = scaler.entry("spec.metrics").make_array();
        let rival = metrics.iter().position(|metric| cpu_percent(metric, "target").is_some());
        metrics.insert(rival.unwrap_or(metrics.len()), cpu_metric(percent));
    }
    if let Some(percent) = scaler.take(CURRENT_CPU).as_int() {
        let reading =
            value!({"type": "Resource", "resource": {"name": "cpu", "current": {"averageUtilization": percent}}});
        scaler.set_default("status.currentMetrics", vec![reading]);
    }
}

/// The v2 form of a v1 object, with its CPU target moved to where the reading for it is.
pub(super) fn in_order_of_readings(scaler: &Value) -> Value {
    let mut stored = scaler.clone();
    to_stored(&mut stored);
    let place = |path, side| stored.at(path).items().iter().position(|it| cpu_percent(it, side).is_some());
    if let (Some(target), Some(reading)) = (place("spec.metrics", "target"), place("status.currentMetrics", "current"))
        && let Some(passed) = stored.each_mut("spec.metrics").get_mut(reading..=target)
    {
        passed.rotate_right(passed.len().min(1));
    }
    stored
}

/// The utilization in a metric or a reading, if it is that of the pods' CPU.
fn cpu_percent(metric: &Value, side: &str) -> Option<i64> {
    let is_cpu = metric["type"] == "Resource" && metric.at("resource.name") == "cpu";
    metric["resource"][side]["averageUtilization"].as_int().filter(|_| is_cpu)
}

/// In v1 the type of a target follows from which amounts it has.
fn name_target_type(source: &str, target: &mut Value) {
    let kind = match source {
        "object" if target.has("averageValue") => {
            // The annotation has a value even where the target has none, and zero is never a valid one.
            if target["value"].quantity().is_zero() {
                target.take("value");
            }
            "AverageValue"
        }
        "object" => "Value",
        _ if target.has("value") => "Value",
        _ if target.has("averageUtilization") => "Utilization",
        _ => "AverageValue",
    };
    target.set("type", kind);
}
