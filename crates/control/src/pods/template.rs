//! A workload's pods, made and deleted with the Events that `kubectl describe` shows.

use roadstead_api::DeleteOptions;
use roadstead_model::{Value, value};
use roadstead_store::Record;

use super::{PODS, owner_reference};
use crate::Write;

/// A pod from `template` that `owner` controls. The server will name it after its owner, unless it is given a name.
pub fn new_pod(owner: &Value, template: &Value) -> Value {
    let metadata = value!({
        "generateName": format!("{}-", owner.name()),
        "namespace": owner.namespace(),
        "ownerReferences": vec![owner_reference(owner)],
    });
    let mut pod = value!({"metadata": metadata, "spec": &template["spec"]});
    for path in ["metadata.labels", "metadata.annotations", "metadata.finalizers"] {
        pod.copy_from(template, path);
    }
    pod
}

/// Creates a pod, and says so about its owner.
pub fn create_pod(owner: &Value, pod: Value) -> Write {
    Write::create(PODS, pod).announced(owner, ["SuccessfulCreate", "FailedCreate"], "Created pod: {}")
}

/// Deletes a pod gracefully, and says so about its owner.
pub fn delete_pod(owner: &Value, pod: &Record) -> Write {
    let deletion = Write::delete(pod, DeleteOptions::default());
    deletion.announced(owner, ["SuccessfulDelete", "FailedDelete"], "Deleted pod: {}")
}
