//! Roadstead's own group, `roadstead.dev`.

pub mod cluster;
pub mod conversion;
pub mod manifest_request;
pub mod operation;
pub mod propagation;

use crate::CompiledKind;

/// The version that all of its kinds are in.
pub const API_VERSION: &str = "roadstead.dev/v1";

/// Its kinds.
pub const KINDS: &[CompiledKind] = &[
    cluster::KIND,
    conversion::KIND,
    manifest_request::KIND,
    operation::KIND,
    propagation::KIND,
    propagation::CLUSTER_KIND,
    propagation::plan::KIND,
];
