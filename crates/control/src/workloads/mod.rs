//! The controllers that keep a number of pods running, and replace them when their template changes.

mod daemon_set;
mod deployment;
mod history;
mod replica_set;
mod stateful_set;
#[cfg(test)]
mod tests;
mod workload;

pub(crate) use daemon_set::DaemonSets;
pub(crate) use deployment::Deployments;
pub(crate) use replica_set::ReplicaController;
pub(crate) use stateful_set::StatefulSets;

use crate::Plan;

/// The plan for a workload; or, as the error, one that has to be carried out before that can be decided.
type WorkloadPlan = Result<Plan, Plan>;
