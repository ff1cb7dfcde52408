//! Roadstead's own group, `roadstead.dev`. Each kind is served by the feature that installs it.

pub mod cluster;
pub mod conversion;
pub mod manifest_request;
pub mod propagation;
pub mod reference;

use roadstead_model::Value;

/// The version that all of its kinds are in.
pub const API_VERSION: &str = "roadstead.dev/v1";

/// The label, with the value `true`, of simulated nodes, their StorageClass and its volumes.
pub const SIMULATED_LABEL: &str = "roadstead.dev/simulated";

/// The label of a member of one of kubectl's ApplySets, which a change set's `set` is too.
pub const APPLY_SET_LABEL: &str = "applyset.kubernetes.io/part-of";

/// Whether two states of a policy or a Cluster have specs that differ in more than `paused`.
pub fn differ_beyond_paused(object: &Value, old: &Value) -> bool {
    let is_compared = |(name, _): &(&str, &Value)| *name != "paused";
    object["spec"].entries().iter().filter(is_compared).ne(old["spec"].entries().iter().filter(is_compared))
}
