//! Applying to a member that is older than the hub.

use roadstead_api::Resource;
use roadstead_model::{Gate, Status, Value, schema};
use roadstead_outbound::ApiError;

use crate::render::defaulted;

const UNKNOWN_FIELD: &str = ": field not declared in schema";
pub(super) const VERSION_ON_CREATE: &str = "resourceVersion should not be set on objects to be created";

fn message(error: &ApiError) -> &str {
    match error {
        ApiError::Refused(status) => &status.message,
        _ => "",
    }
}

/// Whether a member refuses to create an object from an apply that has a version, as Kubernetes 1.22 does for a
/// Service.
pub(super) fn refuses_version(error: &ApiError) -> bool {
    message(error).contains(VERSION_ON_CREATE)
}

/// What an object says: its defaulted form, and the fields that the hub does not know. Those come from an override, and
/// are a typo or meant for a later release, so leaving them out is never the same.
fn meaning_of(resource: &Resource, object: &Value) -> Option<(Value, Vec<String>)> {
    let unknown = schema::conform(&resource.form.shape, &mut object.clone()).ok()?;
    Some((defaulted(resource, object).ok()?, unknown))
}

/// An object without the fields that a member has refused as unknown, if some of them hold only the hub's defaults. A
/// field that says more than that stays, and keeps the copy from being written.
pub(super) fn without_unknown_defaults(resource: &Resource, object: &Value, error: &ApiError) -> Option<Value> {
    let complaints = message(error).lines().filter_map(|line| line.strip_suffix(UNKNOWN_FIELD));
    let meaning = meaning_of(resource, object)?;
    let mut lean = object.clone();
    for field in complaints.filter_map(|path| path.rsplit('.').next()) {
        let mut leaner = lean.clone();
        remove_everywhere(&mut leaner, field);
        if meaning_of(resource, &leaner).is_some_and(|it| it == meaning) {
            lean = leaner;
        }
    }
    (lean != *object).then_some(lean)
}

/// The feature gates that a member needs to keep all of an object.
pub(super) fn gates_needed(object: &Value) -> Vec<Gate> {
    let (group, version) = object["apiVersion"].str().rsplit_once('/').unwrap_or(("", object["apiVersion"].str()));
    let shape = schema::of_kind(group, version, object["kind"].str());
    shape.map(|shape| roadstead_kinds::gates_in_use(&shape, object)).unwrap_or_default()
}

/// An object without the fields of those gates for which it has only the hub's defaults. A member that has such a gate on
/// fills them in itself.
pub(super) fn without_gated_defaults(resource: &Resource, object: &Value, gates: &[Gate]) -> Value {
    let meaning = meaning_of(resource, object);
    let mut lean = object.clone();
    for gate in gates {
        let mut leaner = lean.clone();
        schema::drop_disabled(&resource.form.shape, &mut leaner, None, resource.form.features.with(*gate, false));
        if meaning.is_some() && meaning_of(resource, &leaner) == meaning {
            lean = leaner;
        }
    }
    lean
}

/// Fails if a member, asked in a dry run, has left out the fields of one of these gates. It does that without a word.
pub(super) fn require_gates(needed: &[Gate], rehearsed: &Value) -> Result<(), ApiError> {
    let kept = gates_needed(rehearsed);
    match needed.iter().find(|gate| !kept.contains(gate)) {
        Some(gate) => {
            let why = format_args!("the cluster would drop the fields of the feature gate {}", gate.name());
            Err(Status::new(422, "Invalid", why).into())
        }
        None => Ok(()),
    }
}

fn remove_everywhere(value: &mut Value, field: &str) {
    if let Some(object) = value.as_object_mut() {
        object.remove(field);
        object.iter_mut().for_each(|(_, below)| remove_everywhere(below, field));
    } else if let Some(items) = value.as_array_mut() {
        items.iter_mut().for_each(|item| remove_everywhere(item, field));
    }
}
