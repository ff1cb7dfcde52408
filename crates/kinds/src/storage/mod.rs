//! The `storage.k8s.io` group.

mod csi_driver;
mod csi_node;
mod csi_storage_capacity;
mod parameters;
mod storage_class;
#[cfg(test)]
mod tests;
mod volume_attachment;
mod volume_attributes_class;

use roadstead_model::Cursor;
use roadstead_model::validation::format::QUALIFIED_NAME;

use crate::Kinds;

pub(crate) const KINDS: Kinds = &[
    ("v1", "CSIDriver", &csi_driver::CsiDriver),
    ("v1", "CSINode", &csi_node::CsiNode),
    ("v1", "CSIStorageCapacity", &csi_storage_capacity::CsiStorageCapacity),
    ("v1", "StorageClass", &storage_class::StorageClass),
    ("v1", "VolumeAttachment", &volume_attachment::VolumeAttachment),
    ("v1", "VolumeAttributesClass", &volume_attributes_class::VolumeAttributesClass),
];

/// The name of whatever makes a class's volumes, which need not be a CSI driver.
fn validate_provisioner(name: Cursor<'_>) {
    if name.required() {
        name.text_is(&name.str().to_lowercase(), QUALIFIED_NAME);
    }
}
