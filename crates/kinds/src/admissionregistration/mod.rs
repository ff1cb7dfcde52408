//! The `admissionregistration.k8s.io` group.

use crate::Kinds;

pub(crate) const KINDS: Kinds = &[];
