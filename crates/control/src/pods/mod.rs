//! What the controllers that make pods share: summaries of records, ownership, and pods from templates.

mod digest;
mod ownership;
mod template;

pub use digest::{Owner, Phase, PodDigest, WorkloadDigest, controller_of};
pub use ownership::{claim, controlled, controller_trigger, owner_reference};
pub use template::{create_pod, delete_pod, new_pod};

/// The pods' name in the store.
pub const PODS: &str = "pods";
