//! A claim that comes back, and the volume that it had.

use roadstead_api::Result;
use roadstead_model::Value;
use roadstead_store::{Snapshot, stored};

use crate::VOLUMES;

/// What controllers note while they provision a volume and bind it.
pub(crate) const BINDING_ANNOTATIONS: [&str; 5] = [
    "pv.kubernetes.io/bind-completed",
    "pv.kubernetes.io/bound-by-controller",
    "volume.beta.kubernetes.io/storage-provisioner",
    "volume.kubernetes.io/selected-node",
    "volume.kubernetes.io/storage-provisioner",
];

/// What has become of the volume of a deleted claim.
pub(crate) enum Volume {
    /// It is still there, and still names the deleted claim.
    Released(Value),
    /// A claim of this name can have it, or the claim had none.
    Ready,
    /// It is gone, is being deleted, or belongs to another claim.
    Lost,
}

impl Volume {
    pub fn of(claim: &Value, snapshot: &Snapshot) -> Result<Self> {
        let Some(name) = claim.at("spec.volumeName").as_str() else { return Ok(Self::Ready) };
        let Some(record) = snapshot.find(VOLUMES, "", name).filter(|volume| !volume.is_deleting()) else {
            // A claim may name a volume that has yet to be made.
            let was_bound = claim.annotation(BINDING_ANNOTATIONS[0]).is_some() || *claim.at("status.phase") == "Bound";
            return Ok(if was_bound { Self::Lost } else { Self::Ready });
        };

        let volume = stored::decode_lean(record)?;
        let holder = volume.at("spec.claimRef");
        let is_anothers =
            holder.is_set() && (holder["namespace"] != claim.namespace() || holder["name"] != claim.name());
        let is_released = holder["uid"] == claim.uid();
        // Its provisioner may be erasing it at this moment.
        let is_doomed = is_released && *volume.at("spec.persistentVolumeReclaimPolicy") != "Retain";

        Ok(match (is_anothers || is_doomed, is_released) {
            (true, _) => Self::Lost,
            (false, true) => Self::Released(volume),
            (false, false) => Self::Ready,
        })
    }
}

/// Makes a claim wait to be bound again: to its volume, or to a new one if that is lost.
pub(super) fn unbind(claim: &mut Value, snapshot: &Snapshot) -> Result<()> {
    if matches!(Volume::of(claim, snapshot)?, Volume::Lost) {
        claim.take("spec.volumeName");
    }
    for name in BINDING_ANNOTATIONS {
        claim.remove_annotation(name);
    }
    Ok(())
}
