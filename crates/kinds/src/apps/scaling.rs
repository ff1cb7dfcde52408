//! Which claims a StatefulSet has at its present size, and whether it deletes the others.

use std::ops::Range;

use roadstead_model::Value;

/// The name of StatefulSets in the store.
pub const STATEFUL_SETS: &str = "statefulsets.apps";

/// The ordinals that are to have a pod.
pub fn ordinals(set: &Value) -> Range<i64> {
    let start = set.at("spec.ordinals.start").int();
    start..start.saturating_add(set.at("spec.replicas").int())
}

/// Whether the claims of a pod that is scaled away are deleted with it.
pub fn deletes_when_scaled(set: &Value) -> bool {
    *set.at("spec.persistentVolumeClaimRetentionPolicy.whenScaled") == "Delete" && has_claims(set)
}

/// Whether its pods get claims of their own.
pub fn has_claims(set: &Value) -> bool {
    !set.at("spec.volumeClaimTemplates").items().is_empty()
}

/// The ordinal of the pod for which the set would use a claim of this name.
pub fn ordinal_of_claim(set: &Value, claim: &str) -> Option<i64> {
    let (stem, ordinal) = claim.rsplit_once('-')?;
    let template = stem.strip_suffix(set.name())?.strip_suffix('-')?;
    let is_its_own = set.at("spec.volumeClaimTemplates").items().iter().any(|it| it.name() == template);
    ordinal.parse().ok().filter(|_| is_its_own)
}

/// The pod with which a claim is to go, if a StatefulSet has scaled that pod away.
///
/// A pod also owns the claims of its ephemeral volumes. Their names begin with the pod's, and these end with it.
pub fn pod_that_takes(claim: &Value) -> Option<&Value> {
    let ends_with = |pod: &Value| claim.name().strip_suffix(pod["name"].str()).is_some_and(|it| it.ends_with('-'));
    claim.owners().iter().find(|owner| owner["kind"] == "Pod" && ends_with(owner))
}
