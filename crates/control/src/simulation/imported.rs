//! What the simulation takes over from a real cluster, and what it leaves as that cluster had it.

use roadstead_model::Value;

use super::SIMULATED_LABEL;
use super::storage::CLAIMS;

/// The annotation of the nodes, and of the claims without a volume, that came with an import.
const IMPORTED: &str = "roadstead.dev/imported";

/// Marks an object that is being imported. `resource` is its name in the store.
pub fn simulate_imported(resource: &str, object: &mut Value) {
    match resource {
        "nodes" => {
            object.set_label(SIMULATED_LABEL, "true");
            object.set_annotation(IMPORTED, "true");
        }
        CLAIMS if object.at("spec.volumeName").is_zero() => object.set_annotation(IMPORTED, "true"),
        _ => {}
    }
}

pub(super) fn is_imported(object: &Value) -> bool {
    object.annotation(IMPORTED).is_some()
}

/// Whether a pod's status is a real kubelet's, describes its present spec, and would have lasted.
pub(super) fn has_real_status(pod: &Value) -> bool {
    let containers = || pod.at("status.containerStatuses").items().iter();
    let is_simulated = |container: &Value| {
        container["imageID"].str().starts_with("simulated://")
            || container.at("state.waiting.message").str().starts_with("simulated ")
    };
    let is_stuck = |container: &Value| {
        !matches!(container.at("state.waiting.reason").str(), "" | "ContainerCreating" | "PodInitializing")
    };
    // Before 1.34, a kubelet does not say which generation it has seen.
    let is_current = pod.generation() <= pod.at("status.observedGeneration").int().max(1);

    is_current
        && !containers().any(is_simulated)
        && (*pod.at("status.phase") == "Running" || containers().any(is_stuck))
}
