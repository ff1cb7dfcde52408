//! From an earlier state to the update that is written. Some of a state was never its author's to choose, and belongs to an
//! object or a moment that is gone.

use roadstead_api::Result;
use roadstead_model::Value;
use roadstead_store::{Record, stored};

use crate::content::{BOOKKEEPING_ANNOTATIONS, BOOKKEEPING_METADATA};
use crate::recreation::{claims, services};
use crate::{CLAIMS, PODS, SERVICES, VOLUMES};

/// The fields that a controller gives an object after its creation. An update leaves those of the live object alone.
const ASSIGNED: [(&str, &[&str]); 4] = [
    ("nodes", &["spec.podCIDR", "spec.podCIDRs", "spec.providerID"]),
    (CLAIMS, &["spec.storageClassName", "spec.volumeName"]),
    (VOLUMES, &["spec.claimRef"]),
    (PODS, &["spec.nodeName"]),
];

/// Makes a state fit to replace `live`, on condition that this has not changed. If nothing is left to change, the two are
/// then equal.
pub(super) fn for_update(resource: &str, object: &mut Value, live: &Value) {
    for field in BOOKKEEPING_METADATA.into_iter().chain(["resourceVersion", "uid"]) {
        object.entry("metadata").copy_from(&live["metadata"], field);
    }
    object.copy_from(live, "status");
    keep_annotations(object, live, &BOOKKEEPING_ANNOTATIONS);

    for path in assigned(resource).iter().filter(|path| live.has(path)) {
        object.copy_from(live, path);
    }
    match resource {
        CLAIMS | VOLUMES => keep_annotations(object, live, &claims::BINDING_ANNOTATIONS),
        SERVICES => services::keep_addresses(object, live),
        _ => {}
    }
}

/// Whether all that separates a state from the live object is what a controller has assigned, which no undo takes back.
pub(super) fn differs_only_by_assignment(state: &Record, live: &Record) -> Result<bool> {
    let resource = live.key().resource.as_str();
    if assigned(resource).is_empty() {
        return Ok(false);
    }
    let (mut object, live) = (stored::decode_lean(state)?, stored::decode_lean(live)?);
    for_update(resource, &mut object, &live);
    Ok(object == live)
}

fn assigned(resource: &str) -> &'static [&'static str] {
    ASSIGNED.iter().find(|(name, _)| *name == resource).map_or(&[], |(_, paths)| paths)
}

fn keep_annotations(object: &mut Value, live: &Value, names: &[&str]) {
    for name in names {
        match live.annotation(name) {
            Some(text) => object.set_annotation(name, text),
            None => drop(object.remove_annotation(name)),
        }
    }
    if object.at("metadata.annotations").is_zero() {
        object.take("metadata.annotations");
    }
}

/// The field managers of the written object: those of the earlier state, and for the status those of the live object.
pub(super) fn managers(earlier: &Value, live: &Value) -> Vec<Value> {
    let entries = |object: &Value, of_status: bool| {
        let all = object.at("metadata.managedFields").items().iter();
        all.filter(|entry| (entry["subresource"] == "status") == of_status).cloned().collect::<Vec<_>>()
    };
    [entries(earlier, false), entries(live, true)].concat()
}
