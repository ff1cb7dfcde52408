//! The `networking.k8s.io` group.

mod ingress;
mod ingress_class;
mod ip_address;
mod network_policy;
mod reference;
mod service_cidr;
#[cfg(test)]
mod tests;

use crate::Kinds;

pub(crate) const KINDS: Kinds = &[
    ("v1", "IPAddress", &ip_address::IPAddress),
    ("v1", "Ingress", &ingress::Ingress),
    ("v1", "IngressClass", &ingress_class::IngressClass { marks_default: false }),
    ("v1", "NetworkPolicy", &network_policy::NetworkPolicy),
    ("v1", "ServiceCIDR", &service_cidr::ServiceCIDR { wipes_status: false }),
];
