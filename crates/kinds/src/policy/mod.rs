//! The `policy` group.

mod pod_disruption_budget;

use crate::Kinds;

pub(crate) const KINDS: Kinds = &[("v1", "PodDisruptionBudget", &pod_disruption_budget::PodDisruptionBudget)];
