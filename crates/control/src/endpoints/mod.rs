//! Which pods stand behind each Service, as EndpointSlices and as Endpoints.

mod backend;
mod legacy;
mod mirror;
mod packing;
mod slices;
#[cfg(test)]
mod tests;

pub(crate) use legacy::EndpointsController;
pub(crate) use mirror::SliceMirroring;
pub(crate) use slices::Slices;

const SERVICES: &str = "services";
const ENDPOINTS: &str = "endpoints";
const SLICES: &str = "endpointslices.discovery.k8s.io";
