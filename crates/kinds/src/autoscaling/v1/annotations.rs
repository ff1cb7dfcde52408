//! The annotations in which v1 carries what it has no field for. Fields are in the order in which Kubernetes writes
//! them.

use super::layout::AnnotationType::{Int, Labels, List, Long, Quantity, Record, Text, Time};
use super::layout::{AnnotationField, AnnotationType, mapped};

/// Each annotation with the path of what it carries, and the form of that.
pub(super) const ANNOTATIONS: [(&str, &str, AnnotationType); 4] = [
    ("autoscaling.alpha.kubernetes.io/behavior", "spec.behavior", BEHAVIOR),
    ("autoscaling.alpha.kubernetes.io/conditions", "status.conditions", List(&CONDITION)),
    ("autoscaling.alpha.kubernetes.io/current-metrics", "status.currentMetrics", List(&READING)),
    ("autoscaling.alpha.kubernetes.io/metrics", "spec.metrics", List(&METRIC)),
];

const OMITTED: Option<&str> = None;
const NULL: Option<&str> = Some("null");
const EMPTY: Option<&str> = Some(r#""""#);
const ZERO: Option<&str> = Some(r#""0""#);

/// A field that has the same name in the annotation and in v2.
const fn plain(name: &'static str, form: AnnotationType, absent: Option<&'static str>) -> AnnotationField {
    mapped(name, name, form, absent)
}

const TYPE: AnnotationField = plain("type", Text, EMPTY);
const RESOURCE_NAME: AnnotationField = plain("name", Text, EMPTY);
const CONTAINER: AnnotationField = plain("container", Text, EMPTY);
const METRIC_NAME: AnnotationField = mapped("metricName", "metric.name", Text, EMPTY);
const SELECTOR: AnnotationField = mapped("selector", "metric.selector", LABEL_SELECTOR, OMITTED);
const METRIC_SELECTOR: AnnotationField = mapped("metricSelector", "metric.selector", LABEL_SELECTOR, OMITTED);
const DESCRIBED: AnnotationField = mapped("target", "describedObject", REFERENCE, OMITTED);

const REFERENCE: AnnotationType =
    Record(&[plain("kind", Text, EMPTY), plain("name", Text, EMPTY), plain("apiVersion", Text, OMITTED)]);

const LABEL_SELECTOR: AnnotationType =
    Record(&[plain("matchLabels", Labels, OMITTED), plain("matchExpressions", List(&REQUIREMENT), OMITTED)]);

const REQUIREMENT: AnnotationType =
    Record(&[plain("key", Text, EMPTY), plain("operator", Text, EMPTY), plain("values", List(&Text), OMITTED)]);

const METRIC: AnnotationType = {
    const UTILIZATION: AnnotationField = mapped("targetAverageUtilization", "target.averageUtilization", Int, OMITTED);
    const fn value(absent: Option<&'static str>) -> AnnotationField {
        mapped("targetValue", "target.value", Quantity, absent)
    }
    const fn average(name: &'static str, absent: Option<&'static str>) -> AnnotationField {
        mapped(name, "target.averageValue", Quantity, absent)
    }
    const AVERAGE: AnnotationField = average("targetAverageValue", OMITTED);
    Record(&[
        TYPE,
        plain(
            "object",
            Record(&[DESCRIBED, METRIC_NAME, value(ZERO), SELECTOR, average("averageValue", OMITTED)]),
            OMITTED,
        ),
        plain("pods", Record(&[METRIC_NAME, average("targetAverageValue", ZERO), SELECTOR]), OMITTED),
        plain("resource", Record(&[RESOURCE_NAME, UTILIZATION, AVERAGE]), OMITTED),
        plain("containerResource", Record(&[RESOURCE_NAME, UTILIZATION, AVERAGE, CONTAINER]), OMITTED),
        plain("external", Record(&[METRIC_NAME, METRIC_SELECTOR, value(OMITTED), AVERAGE]), OMITTED),
    ])
};

const READING: AnnotationType = {
    const UTILIZATION: AnnotationField =
        mapped("currentAverageUtilization", "current.averageUtilization", Int, OMITTED);
    const VALUE: AnnotationField = mapped("currentValue", "current.value", Quantity, ZERO);
    const fn average(name: &'static str, absent: Option<&'static str>) -> AnnotationField {
        mapped(name, "current.averageValue", Quantity, absent)
    }
    const AVERAGE: AnnotationField = average("currentAverageValue", ZERO);
    Record(&[
        TYPE,
        plain("object", Record(&[DESCRIBED, METRIC_NAME, VALUE, SELECTOR, average("averageValue", OMITTED)]), OMITTED),
        plain("pods", Record(&[METRIC_NAME, AVERAGE, SELECTOR]), OMITTED),
        plain("resource", Record(&[RESOURCE_NAME, UTILIZATION, AVERAGE]), OMITTED),
        plain("containerResource", Record(&[RESOURCE_NAME, UTILIZATION, AVERAGE, CONTAINER]), OMITTED),
        plain(
            "external",
            Record(&[METRIC_NAME, METRIC_SELECTOR, VALUE, average("currentAverageValue", OMITTED)]),
            OMITTED,
        ),
    ])
};

const CONDITION: AnnotationType = Record(&[
    TYPE,
    plain("status", Text, EMPTY),
    plain("lastTransitionTime", Time, NULL),
    plain("reason", Text, OMITTED),
    plain("message", Text, OMITTED),
    plain("observedGeneration", Long, OMITTED),
]);

const BEHAVIOR: AnnotationType =
    Record(&[mapped("ScaleUp", "scaleUp", RULES, NULL), mapped("ScaleDown", "scaleDown", RULES, NULL)]);

const RULES: AnnotationType = Record(&[
    mapped("StabilizationWindowSeconds", "stabilizationWindowSeconds", Int, NULL),
    mapped("SelectPolicy", "selectPolicy", Text, NULL),
    mapped("Policies", "policies", List(&POLICY), NULL),
    mapped("Tolerance", "tolerance", Quantity, NULL),
]);

const POLICY: AnnotationType = Record(&[
    mapped("Type", "type", Text, EMPTY),
    mapped("Value", "value", Int, Some("0")),
    mapped("PeriodSeconds", "periodSeconds", Int, Some("0")),
]);
