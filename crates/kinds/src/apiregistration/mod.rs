//! The `apiregistration.k8s.io` group.

mod api_service;

use crate::Kinds;

pub(crate) const KINDS: Kinds = &[("v1", "APIService", &api_service::ApiService)];
