//! The `resource.k8s.io` group: dynamic resource allocation.
//!
//! A field whose gate is off has been dropped before validation, so each rule simply runs on what is there.

mod admin_access;
mod binding_conditions;
mod capacity;
mod claim;
mod claim_spec;
mod claim_status;
mod claim_template;
mod counters;
mod device_class;
mod node_selection;
mod rules;
mod slice;
mod taint_rule;
mod taints;
#[cfg(test)]
mod tests;
mod v1beta1;

use crate::Kinds;

pub(crate) const KINDS: Kinds = &[
    ("v1", "DeviceClass", &device_class::DeviceClass),
    ("v1", "DeviceTaintRule", &taint_rule::TaintRule),
    ("v1", "ResourceClaim", &claim::Claim),
    ("v1", "ResourceClaimTemplate", &claim_template::ClaimTemplate),
    ("v1", "ResourceSlice", &slice::Slice),
    ("v1beta1", "ResourceClaim", &v1beta1::CLAIM),
    ("v1beta1", "ResourceClaimTemplate", &v1beta1::CLAIM_TEMPLATE),
    ("v1beta1", "ResourceSlice", &v1beta1::SLICE),
];
