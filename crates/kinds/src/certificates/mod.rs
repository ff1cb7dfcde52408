//! The `certificates.k8s.io` group.

use crate::Kinds;

pub(crate) const KINDS: Kinds = &[];
