//! The `coordination.k8s.io` group.

mod lease;

use crate::Kinds;

pub(crate) const KINDS: Kinds = &[("v1", "Lease", &lease::Lease)];
