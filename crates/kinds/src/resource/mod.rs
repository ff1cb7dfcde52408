//! The `resource.k8s.io` group: dynamic resource allocation.
//!
//! Off, as in Kubernetes 1.34: device taints, partitionable devices, consumable capacity, binding conditions and
//! extended resources. Their fields are dropped, apart from a claim's tolerations and `distinctAttribute`.

mod admin_access;
mod claim;
mod claim_spec;
mod claim_status;
mod claim_template;
mod device_class;
mod rules;
mod slice;
#[cfg(test)]
mod tests;

use roadstead_model::Value;

use crate::Kinds;

pub(crate) const KINDS: Kinds = &[
    ("v1", "DeviceClass", &device_class::DeviceClass),
    ("v1", "ResourceClaim", &claim::Claim),
    ("v1", "ResourceClaimTemplate", &claim_template::ClaimTemplate),
    ("v1", "ResourceSlice", &slice::Slice),
];

fn drop_fields(holder: &mut Value, names: &[&str]) {
    if let Some(fields) = holder.as_object_mut() {
        fields.retain(|name, _| !names.contains(&name));
    }
}
