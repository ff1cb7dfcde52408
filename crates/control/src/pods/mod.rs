//! What the controllers that make pods share: summaries of records, ownership, and pods from templates.

mod digest;
mod ownership;
mod roster;
mod template;

pub use digest::{Owner, Phase, PodDigest, WorkloadDigest, controller_of};
pub(crate) use ownership::{claim, controlled};
pub use ownership::{controller_trigger, owner_reference};
pub(crate) use roster::{Census, Roster, Step, available_at};
pub use template::{create_pod, delete_pod, new_pod};

/// The pods' name in the store.
pub const PODS: &str = "pods";
