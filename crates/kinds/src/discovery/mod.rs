//! The `discovery.k8s.io` group.

mod endpoint_slice;

use crate::Kinds;

pub(crate) const KINDS: Kinds = &[("v1", "EndpointSlice", &endpoint_slice::EndpointSlice)];
