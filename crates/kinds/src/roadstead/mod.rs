//! Roadstead's own group, `roadstead.dev`.

pub mod cluster;
pub mod conversion;
pub mod manifest_request;
pub mod operation;
pub mod propagation;

use roadstead_model::Value;

use crate::CompiledKind;

/// The version that all of its kinds are in.
pub const API_VERSION: &str = "roadstead.dev/v1";

/// Its kinds.
pub const KINDS: &[CompiledKind] = &[
    cluster::KIND,
    conversion::KIND,
    manifest_request::KIND,
    operation::KIND,
    propagation::orphan_review::KIND,
    propagation::KIND,
    propagation::CLUSTER_KIND,
    propagation::plan::KIND,
];

/// Whether two states of a policy or a Cluster have specs that differ in more than `paused`.
pub fn differ_beyond_paused(object: &Value, old: &Value) -> bool {
    let is_compared = |(name, _): &(&str, &Value)| *name != "paused";
    object["spec"].entries().iter().filter(is_compared).ne(old["spec"].entries().iter().filter(is_compared))
}
