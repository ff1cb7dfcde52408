//! An autoscaler's row in `kubectl get`.

use roadstead_model::Value;

use super::v1;
use super::v2::SOURCES;
use crate::table::{AGE, Cell, Column, NAME};

/// How many metrics a row shows.
const MAX_SHOWN: usize = 2;

pub(super) const V1_COLUMNS: &[Column] = &columns(|scaler| targets(&v1::in_order_of_readings(scaler)));

pub(super) const V2_COLUMNS: &[Column] = &columns(targets);

const fn columns(targets: fn(&Value) -> Value) -> [Column; 7] {
    [
        NAME,
        Column::text("Reference", "What it scales.", Cell::Of(reference)),
        Column::text("Targets", "What it measures, and aims for.", Cell::Of(targets)),
        Column::text(
            "MinPods",
            "The fewest replicas.",
            Cell::Of(|scaler| scaler.at("spec.minReplicas").int().to_string().into()),
        ),
        Column::text("MaxPods", "The most replicas.", Cell::Int("spec.maxReplicas")),
        Column::text("Replicas", "How many replicas there are.", Cell::Int("status.currentReplicas")),
        AGE,
    ]
}

fn reference(scaler: &Value) -> Value {
    let target = scaler.at("spec.scaleTargetRef");
    format!("{}/{}", target["kind"].str(), target["name"].str()).into()
}

fn targets(scaler: &Value) -> Value {
    let metrics = scaler.at("spec.metrics").items();
    let readings = scaler.at("status.currentMetrics");
    let shown = metrics.iter().take(MAX_SHOWN).enumerate().map(|(index, metric)| progress(metric, &readings[index]));
    let shown = shown.collect::<Vec<_>>().join(", ");
    match metrics.len() {
        0 => "<none>".into(),
        1..=MAX_SHOWN => shown.into(),
        count => format!("{shown} + {} more...", count - MAX_SHOWN).into(),
    }
}

/// A reading beside its target, as `cpu: 35%/80%`.
fn progress(metric: &Value, reading: &Value) -> String {
    let Some((_, field)) = SOURCES.into_iter().find(|(kind, _)| metric["type"] == *kind) else {
        return "<unknown type>".into();
    };
    let source = &metric[field];
    let current = &reading[field]["current"];
    let both = |amount: &str| {
        let [current, target] = [current, &source["target"]].map(|amounts| match &amounts[amount] {
            Value::Int(percent) => format!("{percent}%"),
            quantity => quantity.as_str().unwrap_or("<unknown>").into(),
        });
        format!("{current}/{target}")
    };
    match (field, source.has("target.averageValue")) {
        ("pods", _) => both("averageValue"),
        ("object" | "external", true) => format!("{} (avg)", both("averageValue")),
        ("object" | "external", false) => both("value"),
        (_, true) => format!("{}: {}", source["name"].str(), both("averageValue")),
        (_, false) => format!("{}: {}", source["name"].str(), both("averageUtilization")),
    }
}
