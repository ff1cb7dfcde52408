//! Pod, and the spec that it shares with every template of a pod.

pub mod amounts;
mod app_armor;
mod columns;
mod defaults;
mod device_status;
mod gated;
mod image;
mod parts;
mod prepare;
pub mod references;
#[cfg(test)]
mod release_tests;
mod resize;
mod restarts;
mod rules;
mod seen;
mod status;
pub mod template;
#[cfg(test)]
mod tests;
mod update;
mod warnings;

pub(crate) use restarts::has_own_policies;
use roadstead_model::{Cursor, Features, Value};

pub(crate) use self::rules::requirements::overhead as validate_overhead;
use crate::table::Column;
use crate::{Context, Part, Selectable, Strategy, Traits};

/// The fields of a spec that hold containers.
pub const CONTAINER_LISTS: [&str; 3] = ["initContainers", "containers", "ephemeralContainers"];

/// Marks the copy of a pod that a kubelet runs from a file of its own.
pub const MIRROR_ANNOTATION: &str = "kubernetes.io/config.mirror";

/// The fields of a status that describe containers.
const STATUS_LISTS: [&str; 3] = ["initContainerStatuses", "containerStatuses", "ephemeralContainerStatuses"];

/// The terms of an affinity that must hold.
const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";

/// The terms of an affinity that should hold.
const PREFERRED: &str = "preferredDuringSchedulingIgnoredDuringExecution";

/// The containers of all three sorts in a spec.
pub fn containers(spec: &Value) -> impl Iterator<Item = &Value> {
    CONTAINER_LISTS.into_iter().flat_map(|list| spec[list].items())
}

/// Whether an init container goes on running beside the others.
pub fn is_sidecar(init_container: &Value) -> bool {
    init_container["restartPolicy"] == "Always"
}

/// Whether the pod has succeeded or failed, and so will never run again.
pub fn has_finished(pod: &Value) -> bool {
    matches!(pod.at("status.phase").str(), "Succeeded" | "Failed")
}

fn is_mirror(pod: &Value) -> bool {
    pod.annotation(MIRROR_ANNOTATION).is_some()
}

fn is_windows(spec: &Value) -> bool {
    spec["os"]["name"] == "windows"
}

/// The rules for a pod on any route that can change its spec.
fn validate_any(pod: Cursor<'_>, old: Option<&Value>, context: &Context<'_>) {
    let spec = pod.field("spec");
    rules::annotations::validate(pod.field("metadata.annotations"), &spec);
    rules::spec(spec, Some(&pod), old, context);
    for list in ["containers", "initContainers"] {
        spec.field(list).each().for_each(rules::image_is_trimmed);
    }
}

pub(super) struct Pod;

impl Strategy for Pod {
    fn traits(&self) -> Traits {
        const IGNORED: &[&str] = &["spec", "metadata.deletionTimestamp", "metadata.ownerReferences"];
        Traits { generation: true, returns_deleted: true, status_ignores: IGNORED, ..Traits::DEFAULT }
    }

    fn apply_defaults(&self, pod: &mut Value) {
        defaults::pod(pod);
    }

    fn apply_gated_defaults(&self, pod: &mut Value, features: Features) {
        defaults::gated(pod, features);
    }

    fn warn_before_create(&self, pod: Cursor<'_>) {
        app_armor::warn_of_annotations(pod);
    }

    fn prepare_create(&self, pod: &mut Value, context: &Context<'_>) {
        prepare::create(pod, context);
    }

    fn prepare_update(&self, pod: &mut Value, old: &Value, context: &Context<'_>) {
        template::prepare(pod, Some(old), context.features);
    }

    fn prepare_status(&self, pod: &mut Value, old: &Value, context: &Context<'_>) {
        prepare::status(pod, old, context.features);
    }

    fn validate(&self, pod: Cursor<'_>, old: Option<&Value>, context: &Context<'_>) {
        match old {
            // Labels and finalizers change far more often than a spec, and what is stored was valid.
            Some(old) if old["spec"] == pod["spec"] => {
                rules::annotations::validate(pod.field("metadata.annotations"), &pod["spec"]);
            }
            Some(_) => validate_any(pod, old, context),
            None => {
                validate_any(pod, old, context);
                let spec = pod.field("spec");
                spec.field("ephemeralContainers")
                    .absent("cannot be set on create; use the ephemeralcontainers subresource");
                if spec.has("schedulingGates") {
                    spec.field("nodeName").absent("cannot be set until all schedulingGates have been cleared");
                }
                rules::annotations::agree_with_fields(spec, pod.at("metadata.annotations"));
                warnings::warn(pod, true);
            }
        }
    }

    fn validate_inherited(&self, pod: Cursor<'_>, context: &Context<'_>) {
        validate_any(pod, Some(&pod), context);
    }

    fn validate_update(&self, pod: Cursor<'_>, old: &Value, _: &Context<'_>) {
        rules::annotations::validate_update(pod.field("metadata.annotations"), old.at("metadata.annotations"));
        update::validate(pod.field("spec"), &old["spec"]);
    }

    fn validate_status(&self, pod: Cursor<'_>, old: &Value, _: &Context<'_>) {
        let annotations = pod.field("metadata.annotations");
        rules::annotations::validate(annotations, &pod["spec"]);
        rules::annotations::validate_update(annotations, old.at("metadata.annotations"));
        status::validate(pod.field("status"), old);
    }

    fn parts(&self) -> &[Part] {
        parts::PARTS
    }

    fn grace_period(&self, pod: &Value, requested: Option<i64>) -> Option<i64> {
        // With nothing running, there is no kubelet that would finish the deletion.
        if pod.at("spec.nodeName").is_zero() || has_finished(pod) {
            return Some(0);
        }
        let seconds = requested.unwrap_or_else(|| pod.at("spec.terminationGracePeriodSeconds").int());
        Some(if seconds < 0 { 1 } else { seconds })
    }

    fn columns(&self) -> &[Column] {
        columns::COLUMNS
    }

    fn row_conditions(&self, pod: &Value) -> Value {
        columns::row_conditions(pod)
    }

    fn selectable(&self) -> &[Selectable] {
        &[
            Selectable::Text("spec.nodeName"),
            Selectable::Text("spec.restartPolicy"),
            Selectable::Text("spec.schedulerName"),
            Selectable::Text("spec.serviceAccountName"),
            Selectable::Computed("spec.hostNetwork", |pod| {
                if pod.at("spec.hostNetwork").is_true() { "true" } else { "false" }.into()
            }),
            Selectable::Text("status.phase"),
            Selectable::Text("status.podIP"),
            // Kubernetes accepts this one and gives it no value.
            Selectable::Computed("status.podIPs", |_| "".into()),
            Selectable::Text("status.nominatedNodeName"),
            Selectable::Alias("spec.host", "spec.nodeName"),
        ]
    }
}
