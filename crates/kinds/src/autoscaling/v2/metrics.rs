//! What an autoscaler measures, and aims for.

use roadstead_model::validation::format::{DNS_LABEL, PATH_SEGMENT};
use roadstead_model::{Cursor, Quantity};

use super::validate_reference;
use crate::core::resources;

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
        metrics.forbidden("scaling to zero needs an Object or External metric");
    }
}

fn validate_metric(metric: Cursor<'_>) {
    let kind = metric.field("type");
    kind.required();
    kind.one_of(&SOURCES.map(|(kind, _)| kind));
    let present = || SOURCES.into_iter().filter(|(_, field)| metric.has(field));
    if let Some((_, first)) = present().next() {
        validate_source(first, metric.field(first));
    }
    for (name, field) in SOURCES {
        if *kind == name {
            metric.field(field).required_set();
        } else if present().count() > 1 {
            metric.field(field).absent("only the source that `type` names may be set");
        }
    }
}

fn validate_source(field: &str, source: Cursor<'_>) {
    let target = source.field("target");
    validate_target(target);
    // The target needs one of two amounts: the one that is blamed for their absence, and its alternative.
    let (usual, other) = match field {
        "resource" | "containerResource" => {
            source.field("name").required();
            ("averageUtilization", Some("averageValue"))
        }
        _ => {
            let name = source.field("metric.name");
            let _ = name.required() && name.is(PATH_SEGMENT);
            ("averageValue", (field != "pods").then_some("value"))
        }
    };
    match (target.has(usual), other.filter(|other| target.has(other))) {
        (false, None) => target.field(usual).missing("a target needs an amount"),
        (true, Some(other)) if field != "object" => {
            target.field(other).forbidden(format_args!("may not be set with {usual}"))
        }
        _ => {}
    }
    if field == "object" {
        validate_reference(source.field("describedObject"));
    } else if field == "containerResource" {
        let (name, container) = (source.field("name"), source.field("container"));
        if !name.is_zero() {
            resources::validate_container_name(name, name.str());
        }
        let _ = container.required() && container.is(DNS_LABEL);
    }
}

fn validate_target(target: Cursor<'_>) {
    let kind = target.field("type");
    kind.required();
    let is_known = matches!(kind.str(), "Utilization" | "Value" | "AverageValue");
    kind.check(is_known, "must be either Utilization, Value, or AverageValue");
    for amount in ["value", "averageValue"].into_iter().filter_map(|field| target.field(field).present()) {
        amount.check(amount.quantity() > Quantity::ZERO, "must be positive");
    }
    target.field("averageUtilization").at_least(1);
}
