//! The `node.k8s.io` group.

mod runtime_class;

use crate::Kinds;

pub(crate) const KINDS: Kinds = &[("v1", "RuntimeClass", &runtime_class::RuntimeClass)];
