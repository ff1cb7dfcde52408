//! When a PersistentVolumeClaim has settled: once it is bound, or while it waits for its first consumer.
//!
//! A claim that waits for its consumer stays `Pending` until a pod that mounts it is scheduled. A client that waited
//! for it to be bound before creating that pod would wait for ever.

use roadstead_model::Value;

use super::{Standing, group_version};

/// The scheduler sets this once a consumer has a node.
const SELECTED_NODE: &str = "volume.kubernetes.io/selected-node";

/// The volume controller sets one of these when it asks for a volume.
const PROVISIONERS: [&str; 2] =
    ["volume.kubernetes.io/storage-provisioner", "volume.beta.kubernetes.io/storage-provisioner"];

/// The annotation that names a claim's class. It wins over `spec.storageClassName`.
const BETA_CLASS: &str = "volume.beta.kubernetes.io/storage-class";

pub(super) fn binding(claim: &Value) -> Standing {
    let volume = claim.at("spec.volumeName").str();
    match (claim.at("status.phase").str(), class_of_unbound(claim)) {
        ("Bound", _) => Standing::Settled,
        ("Lost", _) => Standing::pending(format_args!("it has lost its volume {volume:?}")),
        _ if !volume.is_empty() => Standing::pending(format_args!("it is not bound to the volume {volume:?} yet")),
        (_, Some(class)) => Standing::pending(format_args!("it is not bound to a volume of the class {class:?} yet")),
        (_, None) => Standing::pending("it is not bound, and has no StorageClass that could provide a volume"),
    }
}

/// The name of the StorageClass of a claim that has no volume. `None` for any other object.
pub fn class_of_unbound(claim: &Value) -> Option<&str> {
    let is_claim = claim["kind"] == "PersistentVolumeClaim" && group_version(claim).0.is_empty();
    let class = claim.annotation(BETA_CLASS).unwrap_or(claim.at("spec.storageClassName").str());
    (is_claim && claim.at("spec.volumeName").is_zero() && !class.is_empty()).then_some(class)
}

/// Whether a claim of this StorageClass waits for its first consumer.
pub fn awaits_consumer(claim: &Value, class: &Value) -> bool {
    delays_binding(class) && lacks_consumer(claim)
}

/// Whether the claims of a StorageClass are bound only once they have a consumer.
pub fn delays_binding(class: &Value) -> bool {
    class["volumeBindingMode"] == "WaitForFirstConsumer"
}

/// The name of the StorageClass of a claim that has no consumer, and for which no volume has been asked for. The claim has
/// settled if that class [delays binding](delays_binding).
pub fn class_of_unused(claim: &Value) -> Option<&str> {
    let is_unused = lacks_consumer(claim) && PROVISIONERS.iter().all(|it| claim.annotation(it).is_none());
    class_of_unbound(claim).filter(|_| is_unused)
}

fn lacks_consumer(claim: &Value) -> bool {
    class_of_unbound(claim).is_some() && claim.annotation(SELECTED_NODE).is_none() && !claim.is_deleting()
}
