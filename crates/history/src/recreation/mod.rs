//! Writing an earlier state of an object again. Some of a state was never its author's to choose, and belongs to an object
//! or a moment that is gone.

pub(crate) mod claims;
pub mod services;

use roadstead_api::admission::Request;
use roadstead_api::{Catalog, Result, WriteHook};
use roadstead_kinds::batch::strip_generated_selector;
use roadstead_model::Value;
use roadstead_store::{Key, Snapshot, Txn};

use crate::content::{BOOKKEEPING_ANNOTATIONS, BOOKKEEPING_METADATA};
use crate::{CLAIMS, JOBS, PODS, SECRETS};

/// Makes the last state of a deleted object fit to be created anew under `key`.
pub fn prepare(key: &Key, object: &mut Value, catalog: &Catalog, snapshot: &Snapshot) -> Result<()> {
    match key.resource.as_str() {
        CLAIMS => claims::unbind(object, snapshot)?,
        JOBS => strip_generated_selector(object),
        PODS => {
            // Its node may be gone, or full.
            if !has_chosen_node(object) {
                object.take("spec.nodeName");
            }
            object.take("spec.ephemeralContainers");
        }
        // The old token names uids that are gone. Without it, the token controller issues a new one.
        SECRETS if is_token(object) => {
            object.remove_annotation("kubernetes.io/service-account.uid");
            object.take("data.token");
        }
        _ => {}
    }

    for field in BOOKKEEPING_METADATA.into_iter().chain(["resourceVersion", "uid"]).filter(|it| *it != "finalizers") {
        object.entry("metadata").take(field);
    }
    for name in BOOKKEEPING_ANNOTATIONS {
        object.remove_annotation(name);
    }
    find_owners(key, object, catalog, snapshot);
    Ok(())
}

pub(crate) fn is_token(secret: &Value) -> bool {
    secret["type"] == "kubernetes.io/service-account-token"
}

/// Whether a pod's author named its node. A scheduler's binding gives the field no manager.
fn has_chosen_node(pod: &Value) -> bool {
    let mut entries = pod.at("metadata.managedFields").items().iter();
    entries.any(|entry| entry["fieldsV1"]["f:spec"].get("f:nodeName").is_some())
}

/// Points each owner reference at the object that has the owner's name now, and drops it if there is none. The garbage
/// collector would delete the object again if its owners were gone.
pub fn find_owners(key: &Key, object: &mut Value, catalog: &Catalog, snapshot: &Snapshot) {
    let Value::Array(mut owners) = object.take("metadata.ownerReferences") else { return };

    owners.retain_mut(|owner| {
        let group = owner["apiVersion"].str().split_once('/').map_or("", |(group, _)| group);
        // An aggregated API server may have the owner.
        let Some(resource) = catalog.versions_of_kind(group, owner["kind"].str()).next() else { return true };
        let namespace = if resource.namespaced { key.namespace.as_str() } else { "" };
        let found = snapshot.find(&resource.stored_as, namespace, owner["name"].str());
        let Some(found) = found.filter(|found| !found.is_deleting()) else { return false };
        owner.set("uid", found.uid());
        true
    });
    object.set("metadata.ownerReferences", (!owners.is_empty()).then_some(owners));
}

/// Gives the written object these `managedFields`, as its writer could with a second update.
///
/// The write would otherwise take the fields that it changes from their earlier managers, whose next apply would then
/// meet a conflict.
pub struct EarlierManagers(pub Vec<Value>);

impl WriteHook for EarlierManagers {
    fn before_validation(&self, _: &Request<'_>, object: &mut Value, _: &mut Txn) -> Result<()> {
        object.set("metadata.managedFields", (!self.0.is_empty()).then(|| self.0.clone()));
        Ok(())
    }
}
