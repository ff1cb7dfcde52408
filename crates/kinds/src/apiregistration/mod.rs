//! The `apiregistration.k8s.io` group.

use crate::Kinds;

pub(crate) const KINDS: Kinds = &[];
