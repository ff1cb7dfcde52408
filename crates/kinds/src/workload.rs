//! What the kinds that run pods from a template have in common.

use roadstead_model::validation::format::DNS_LABEL;
use roadstead_model::validation::meta;
use roadstead_model::{Cursor, Features, Selector, Value};

use crate::core::pod::template;
use crate::table::{self, Cell, Column};
use crate::{Context, Scale, ScaleSelector};

/// Where most workloads keep their template.
pub(crate) const TEMPLATE: &str = "spec.template";

/// Where most workloads keep what `/scale` shows.
pub(crate) const SCALE: Scale<'static> = Scale {
    replicas: "spec.replicas",
    status_replicas: "status.replicas",
    selector: ScaleSelector::Structured("spec.selector"),
};

pub(crate) const CONTAINERS: Column = Column::text(
    "Containers",
    "The containers of its pods.",
    Cell::Of(|workload| template::containers_column(workload.at(TEMPLATE))),
)
.wide();

pub(crate) const IMAGES: Column = Column::text(
    "Images",
    "The images of its pods.",
    Cell::Of(|workload| template::images_column(workload.at(TEMPLATE))),
)
.wide();

pub(crate) const SELECTOR: Column = Column::text(
    "Selector",
    "The labels of the pods that it counts as its own.",
    Cell::Of(|workload| table::selector(workload.at("spec.selector"))),
)
.wide();

/// Ready and wanted replicas, as `2/3`.
pub(crate) const READY: Column = Column::text(
    "Ready",
    "How many of the pods wanted are ready.",
    Cell::Of(|workload| {
        format!("{}/{}", workload.at("status.readyReplicas").int(), workload.at("spec.replicas").int()).into()
    }),
);

/// Fills in the template's defaults that depend on a feature gate.
pub(crate) fn default_gated_template(workload: &mut Value, features: Features) {
    if let Some(pod) = workload.at_mut(TEMPLATE) {
        template::apply_gated_defaults(pod, features);
    }
}

/// See [`template::prepare`].
pub(crate) fn prepare_template(workload: &mut Value, old: Option<&Value>, features: Features) {
    if let Some(pod) = workload.at_mut(TEMPLATE) {
        template::prepare(pod, old.map(|old| old.at(TEMPLATE)), features);
    }
}

/// A workload without labels takes those of its pods.
pub(crate) fn default_labels(workload: &mut Value) {
    let labels = workload.at(TEMPLATE).labels();
    if workload.labels().is_zero() && !labels.is_zero() {
        workload.set("metadata.labels", labels.clone());
    }
}

/// Warns of a new name that pods cannot use as a host name.
pub(crate) fn warn_of_name(workload: Cursor<'_>, old: Option<&Value>) {
    if old.is_none() {
        warn_unless_label(workload, "Pod names and hostnames");
    }
}

/// Warns unless the object's name is a DNS label, as its `uses` would like.
pub(crate) fn warn_unless_label(object: Cursor<'_>, uses: &str) {
    let objections = DNS_LABEL.objections(object.name());
    if !objections.is_empty() {
        object.field("metadata.name").warn(format_args!(
            "this is used in {uses}, which can result in surprising behavior; a DNS label is recommended: [{}]",
            objections.join(" ")
        ));
    }
}

/// Requires the selector to be well formed, not empty, and to select the template. Returns whether it could be parsed.
/// `sort` is what Kubernetes calls the kind in the message.
pub(crate) fn validate_selector(sort: &str, spec: Cursor<'_>) -> bool {
    let selector = spec.field("selector");
    selector.check(selector.is_null() || !selector.is_zero(), format_args!("empty selector is invalid for {sort}"));
    selects_template(spec)
}

/// Requires a well-formed selector that is not empty and selects the template. One that is absent or cannot be parsed
/// is also reported as a whole, as Kubernetes does for some kinds. Returns whether it could be parsed.
pub(crate) fn require_selector(sort: &str, spec: Cursor<'_>) -> bool {
    let selector = spec.field("selector");
    selector.required_set();
    selector.check(validate_selector(sort, spec), if sort == "statefulset" { "" } else { "invalid label selector" })
}

/// Requires the selector to be well formed and to select the template. Returns whether it could be parsed.
pub(crate) fn selects_template(spec: Cursor<'_>) -> bool {
    meta::label_selector(spec.field("selector"));
    Selector::from_label_selector(&spec["selector"]).map(|selector| matches_template(spec, &selector)).is_ok()
}

/// Requires the template's labels to match `selector`.
pub(crate) fn matches_template(spec: Cursor<'_>, selector: &Selector) {
    let labels = spec.field("template.metadata.labels");
    labels.check(selector.matches(&labels), "`selector` does not match template `labels`");
}

/// Validates the template of pods that are meant to run for ever.
pub(crate) fn validate_lasting_template(kind: &str, spec: Cursor<'_>, old: Option<&Value>, context: &Context<'_>) {
    template::validate(spec.field("template"), old.map(|old| old.at(TEMPLATE)), context);
    runs_for_ever(kind, spec);
}

/// Requires that the template's pods never finish by themselves.
pub(crate) fn runs_for_ever(kind: &str, spec: Cursor<'_>) {
    spec.field("template.spec.restartPolicy").one_of(&["Always"]);
    let deadline = spec.field("template.spec.activeDeadlineSeconds");
    deadline.absent(format_args!("activeDeadlineSeconds in {kind} is not Supported"));
}

/// Requires that none of these fields is negative.
pub(crate) fn not_negative(holder: Cursor<'_>, fields: &[&str]) {
    for field in fields {
        holder.field(field).at_least(0);
    }
}

/// The counters of a status: `replicas`, and the given subsets of them besides those ready and available. `ready` is
/// what the kind's messages call `readyReplicas`.
pub(crate) fn validate_replica_counts(status: Cursor<'_>, subsets: &[&str], ready: &str) {
    let at_most = |part: &str, whole: &str, called: &str| {
        let holds = status[part].int() <= status[whole].int();

        status.field(part).check(holds, format_args!("cannot be greater than {called}"));
    };
    not_negative(status, &["observedGeneration", "replicas"]);
    for subset in subsets.iter().chain(&["readyReplicas", "availableReplicas"]) {
        status.field(subset).at_least(0);
        at_most(subset, "replicas", "status.replicas");
    }
    at_most("availableReplicas", "readyReplicas", ready);
}

/// `collisionCount` goes into the names of revisions, so it only ever grows.
pub(crate) fn validate_collision_count(status: Cursor<'_>, old: &Value) {
    let count = status.field("collisionCount");
    count.at_least(0);
    if count.as_int() < old.at("status.collisionCount").as_int() {
        count.invalid_showing(count.int(), "cannot be decremented");
    }
}
