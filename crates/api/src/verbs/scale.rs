//! `/scale`: an object's number of replicas, shown and written as a Scale.

use roadstead_kinds::{Scale, ScaleSelector};
use roadstead_model::{Cursor, Report, Selector, Status, Str, Value, ownership, schema, value};

use crate::catalog::Handler;
use crate::{Result, Target};

fn paths(target: &Target) -> Scale<'_> {
    target.resource.form.strategy.scale().expect("only a kind with scale paths has the handler")
}

/// The path of the number of replicas in another version of the parent.
fn replicas_in(target: &Target, api_version: &str) -> Str {
    let (own, custom) = (paths(target).replicas, target.resource.custom.as_ref());
    custom.and_then(|custom| custom.replicas_in(api_version, own)).unwrap_or_else(|| own.into())
}

/// Refuses a parent that lacks its number of replicas, which an autoscaler must not take for zero. Only a custom object
/// can lack it.
pub(super) fn require_replicas(target: &Target, parent: &Value) -> Result<()> {
    match paths(target).replicas {
        path if parent.has(path) || !target.resource.form.is_custom() => Ok(()),
        path => Err(Status::internal(format_args!("the spec replicas field \".{path}\" does not exist"))),
    }
}

/// Refuses a patch that does not name the number of replicas if the parent lacks one, which would otherwise become
/// zero.
pub(super) fn require_patched(target: &Target, parent: &Value, scale: &Value, patch: &Value) -> Result<()> {
    let names_it = patch.has("spec.replicas") || patch.items().iter().any(|it| it["path"].str().starts_with("/spec"));
    if names_it || scale.has("spec.replicas") || require_replicas(target, parent).is_ok() {
        return Ok(());
    }
    Err(Status::bad_request(format_args!("the spec replicas field \".{}\" cannot be empty", paths(target).replicas)))
}

/// Limits the apply of a custom resource's Scale, which Kubernetes cannot convert. It succeeds only if the number of
/// replicas has an owner and stays as it is.
pub(super) fn limit_apply(
    target: &Target,
    live: Option<&Value>,
    sent: &Value,
    outcome: Result<Value>,
) -> Result<Value> {
    let (Handler::Scale, true, Some(live)) = (target.handler(), target.resource.lacks_conversion(), live) else {
        return outcome;
    };
    let step = if !live.has("metadata.managedFields") {
        "failed to create manager for existing fields: failed to convert live object (/; autoscaling/v1, Kind=Scale)"
            .into()
    } else if outcome.as_ref().is_ok_and(|scale| !ownership::changes_only_owners(live, scale)) {
        format!("failed to convert new object ({})", ownership::identity_in_messages(sent))
    } else {
        return outcome;
    };

    let why = "request to convert CR to an invalid group/version: autoscaling/v1";
    Err(Status::new(500, "", format_args!("{step} to proper version: {why}")))
}

/// The parent's Scale.
pub(super) fn view(target: &Target, parent: &Value) -> Result<Value> {
    let paths = paths(target);
    let selector = match paths.selector {
        ScaleSelector::Text(path) => parent.at(path).str().to_owned(),
        ScaleSelector::Labels(path) => Selector::from_labels(parent.at(path)).to_string(),
        ScaleSelector::Structured(path) => {
            Selector::from_label_selector(parent.at(path)).map_err(Status::bad_request)?.to_string()
        }
    };
    let mut scale = value!({
        "spec": {"replicas": parent.at(paths.replicas)},
        "status": {"replicas": parent.at(paths.status_replicas), "selector": selector},
    });
    for field in ["name", "namespace", "uid", "resourceVersion", "creationTimestamp"] {
        scale.entry("metadata").copy_from(&parent["metadata"], field);
    }
    target.form().stamp(&mut scale);
    schema::canonicalize(&target.form().shape, &mut scale);
    Ok(scale)
}

/// The parent's Scale, with the owners of its number of replicas.
pub(super) fn owned_view(target: &Target, parent: &Value) -> Result<Value> {
    let mut scale = view(target, parent)?;
    let owners = ownership::to_scale(parent, |version| replicas_in(target, version));
    scale.set("metadata.managedFields", (!owners.is_zero()).then_some(owners));
    Ok(scale)
}

/// Replaces a written Scale with the parent that it asks for, and returns the Scale.
pub(super) fn swap_for_parent(target: &Target, object: &mut Value, old_parent: &Value) -> Result<Value> {
    let report = Report::default();
    Cursor::new(object, &report).field("spec.replicas").at_least(0);
    let faults = report.take_faults();
    // A custom resource's own validation blames the path that its CRD gives.
    if !faults.is_empty() && !target.resource.form.is_custom() {
        return Err(Status::invalid(&target.form().group_kind(), &target.name, &faults));
    }
    let mut scale = std::mem::replace(object, old_parent.clone());
    let replicas = paths(target).replicas;
    object.set(replicas, scale.at("spec.replicas").int());
    if !scale.resource_version().is_empty() {
        object.copy_from(&scale, "metadata.resourceVersion");
    }
    let (own_version, owners) = (&target.resource.form.api_version, scale.take("metadata.managedFields"));
    ownership::from_scale(object, own_version, |version| replicas_in(target, version), &owners);
    Ok(scale)
}
