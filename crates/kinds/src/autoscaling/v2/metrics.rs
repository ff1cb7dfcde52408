//! What an autoscaler measures, and aims for.

use roadstead_model::validation::format::{DNS_LABEL, PATH_SEGMENT};
use roadstead_model::{Cursor, Quantity};

use super::validate_reference;
use crate::core::resources;
use crate::phrases::ABOVE_0;

/// Each type of metric with the field that describes it. Of several such fields, the first in this order is checked.
pub(in crate::autoscaling) const SOURCES: [(&str, &str); 5] = [
    ("Object", "object"),
    ("External", "external"),
    ("Pods", "pods"),
    ("Resource", "resource"),
    ("ContainerResource", "containerResource"),
];

pub(super) fn validate(metrics: Cursor<'_>, min_replicas: i64) {
    metrics.each().for_each(validate_metric);
    let works_without_pods =
        || metrics.items().iter().any(|metric| matches!(metric["type"].str(), "Object" | "External"));
    if min_replicas == 0 && !works_without_pods() {
        metrics.forbidden("must specify at least one Object or External metric to support scaling to zero replicas");
    }
}

fn validate_metric(metric: Cursor<'_>) {
    let kind = metric.field("type");
    kind.needed("must specify a metric source type");
    kind.one_of(&["ContainerResource", "External", "Object", "Pods", "Resource"]);
    let present = || SOURCES.into_iter().filter(|(_, field)| metric.has(field));
    if let Some((_, first)) = present().next() {
        validate_source(first, metric.field(first));
    }
    for (name, field) in SOURCES {
        if *kind == name {
            metric.field(field).needed_set("must populate information for the given metric source");
        } else if present().count() > 1 {
            metric.field(field).absent("must populate the given metric source only");
        }
    }
}

fn validate_source(field: &str, source: Cursor<'_>) {
    let target = source.field("target");
    validate_target(target);
    // The target needs one of two amounts. If it has neither, the error is reported at the first.
    let (usual, other) = match field {
        "resource" | "containerResource" => {
            source.field("name").needed("must specify a resource name");
            ("averageUtilization", Some("averageValue"))
        }
        _ => {
            let name = source.field("metric.name");
            if name.needed("must specify a metric name") {
                name.is(PATH_SEGMENT);
            }
            ("averageValue", (field != "pods").then_some("value"))
        }
    };
    let (first, second) = match field {
        "external" => ("a target value for metric", "a per-pod target"),
        "object" => ("a target value", "averageValue"),
        _ => ("a target raw value", "a target utilization"),
    };
    match (target.has(usual), other.filter(|other| target.has(other))) {
        (false, None) if field == "pods" => target.field(usual).missing("must specify a positive target averageValue"),
        (false, None) => target.field(usual).missing(format_args!("must set either {first} or {second}")),
        (true, Some(other)) if field != "object" => {
            target.field(other).forbidden(format_args!("may not set both {first} and {second}"))
        }
        _ => {}
    }
    if field == "object" {
        validate_reference(source.field("describedObject"));
    } else if field == "containerResource" {
        let name = source.field("name");
        let container = source.field("container");
        if !name.is_zero() {
            resources::validate_container_name(name, name.str());
        }
        if container.needed("must specify a container") {
            container.is(DNS_LABEL);
        }
    }
}

fn validate_target(target: Cursor<'_>) {
    let kind = target.field("type");
    kind.needed("must specify a metric target type");
    let is_known = matches!(kind.str(), "Utilization" | "Value" | "AverageValue");
    kind.check(is_known, "must be either Utilization, Value, or AverageValue");
    for amount in ["value", "averageValue"].into_iter().filter_map(|field| target.field(field).present()) {
        amount.check(amount.quantity() > Quantity::ZERO, "must be positive");
    }
    target.field("averageUtilization").positive(ABOVE_0);
}
