//! From an earlier state to the object that is written. Some of a state was never its author's to choose, and belongs to an
//! object or a moment that is gone.

use roadstead_api::{Catalog, Result};
use roadstead_model::Value;
use roadstead_store::{Record, Snapshot, stored};

use super::{claims, services};
use crate::SECRETS;
use crate::content::{BOOKKEEPING_ANNOTATIONS, BOOKKEEPING_METADATA};

pub(super) const PODS: &str = "pods";
pub(super) const JOBS: &str = "jobs.batch";

/// The fields that a controller gives an object after its creation. An update leaves those of the live object alone.
const ASSIGNED: [(&str, &[&str]); 4] = [
    ("nodes", &["spec.podCIDR", "spec.podCIDRs", "spec.providerID"]),
    (claims::CLAIMS, &["spec.storageClassName", "spec.volumeName"]),
    (claims::VOLUMES, &["spec.claimRef"]),
    (PODS, &["spec.nodeName"]),
];

/// The labels in which a Job's pods have its uid.
const JOB_UID_LABELS: [&str; 2] = ["batch.kubernetes.io/controller-uid", "controller-uid"];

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
        claims::CLAIMS | claims::VOLUMES => keep_annotations(object, live, &claims::BINDING_ANNOTATIONS),
        services::SERVICES => services::keep_addresses(object, live),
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

/// Makes a state fit to be created anew.
pub(super) fn for_create(resource: &str, object: &mut Value) {
    let has_chosen_node = has_chosen_node(object);
    for field in BOOKKEEPING_METADATA.into_iter().chain(["resourceVersion", "uid"]).filter(|it| *it != "finalizers") {
        object.entry("metadata").take(field);
    }
    keep_annotations(object, &Value::Null, &BOOKKEEPING_ANNOTATIONS);

    match resource {
        PODS => {
            // Its node may be gone, or full.
            if !has_chosen_node {
                object.take("spec.nodeName");
            }
            object.take("spec.ephemeralContainers");
        }
        JOBS if !object.at("spec.manualSelector").is_true() => {
            object.take("spec.selector");
            for path in ["metadata.labels", "spec.template.metadata.labels"] {
                object.entry(path).make_object().retain(|name, _| !JOB_UID_LABELS.contains(&name));
            }
        }
        // The old token names uids that are gone. Without it, the token controller issues a new one.
        SECRETS if is_token(object) => {
            object.remove_annotation("kubernetes.io/service-account.uid");
            object.take("data.token");
        }
        _ => {}
    }
}

pub(super) fn is_token(secret: &Value) -> bool {
    secret["type"] == "kubernetes.io/service-account-token"
}

/// Whether a pod's author named its node. A scheduler's binding gives the field no manager.
fn has_chosen_node(pod: &Value) -> bool {
    let mut entries = pod.at("metadata.managedFields").items().iter();
    entries.any(|entry| entry["fieldsV1"]["f:spec"].get("f:nodeName").is_some())
}

/// Points each owner reference at the object that has the owner's name now, and drops it if there is none. The garbage
/// collector would delete the object again if its owners were gone.
pub(super) fn find_owners(object: &mut Value, catalog: &Catalog, snapshot: &Snapshot) {
    let namespace = object.namespace().to_owned();
    let Value::Array(mut owners) = object.take("metadata.ownerReferences") else { return };

    owners.retain_mut(|owner| {
        let group = owner["apiVersion"].str().split_once('/').map_or("", |(group, _)| group);
        // An aggregated API server may have the owner.
        let Some(resource) = catalog.versions_of_kind(group, owner["kind"].str()).next() else { return true };
        let namespace = if resource.namespaced { namespace.as_str() } else { "" };
        let found = snapshot.find(&resource.stored_as, namespace, owner["name"].str());
        let Some(found) = found.filter(|found| !found.is_deleting()) else { return false };
        owner.set("uid", found.uid());
        true
    });
    object.set("metadata.ownerReferences", (!owners.is_empty()).then_some(owners));
}

/// The field managers of the written object: those of the earlier state, and for the status those of the live object.
///
/// The undo would otherwise own every field that it writes, and the next server-side apply would conflict with it.
pub(super) fn managers(earlier: &Value, live: &Value) -> Vec<Value> {
    let entries = |object: &Value, of_status: bool| {
        let all = object.at("metadata.managedFields").items().iter();
        all.filter(|entry| (entry["subresource"] == "status") == of_status).cloned().collect::<Vec<_>>()
    };
    [entries(earlier, false), entries(live, true)].concat()
}
