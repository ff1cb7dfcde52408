//! What the controllers that make pods share: summaries of records, ownership, and pods from templates.

mod digest;
mod ownership;
mod template;
mod tracker;

pub use digest::{Owner, PodDigest, PodPhase, WorkloadDigest, controller_of};
pub(crate) use ownership::{claim, controlled};
pub use ownership::{controller_trigger, owner_reference};
pub use template::{create_pod, delete_pod, new_pod};
pub(crate) use tracker::{PodChange, PodSummary, PodTracker, available_at};

/// The pods' name in the store.
pub const PODS: &str = "pods";
