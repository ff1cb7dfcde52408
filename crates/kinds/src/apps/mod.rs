//! The `apps` group.

mod controller_revision;
mod daemon_set;
mod deployment;
pub(crate) mod replica_set;
pub mod scaling;
mod stateful_set;
#[cfg(test)]
mod tests;

pub use daemon_set::TEMPLATE_GENERATION;

use crate::Kinds;

pub(crate) const KINDS: Kinds = &[
    ("v1", "ControllerRevision", &controller_revision::ControllerRevision),
    ("v1", "DaemonSet", &daemon_set::DaemonSet),
    ("v1", "Deployment", &deployment::Deployment),
    ("v1", "ReplicaSet", &replica_set::ReplicaSet),
    ("v1", "StatefulSet", &stateful_set::StatefulSet),
];
