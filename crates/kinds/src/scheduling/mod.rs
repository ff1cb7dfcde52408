//! The `scheduling.k8s.io` group.

mod priority_class;

pub use priority_class::SYSTEM_CLASSES;

use crate::Kinds;

pub(crate) const KINDS: Kinds = &[("v1", "PriorityClass", &priority_class::PriorityClass)];
