//! A claim that comes back: it gets the volume that it had, if that has been retained.

use roadstead_api::in_process::WriteVerb;
use roadstead_api::{Patch, Result, Target};
use roadstead_model::{Value, value};
use roadstead_store::{Snapshot, stored};

use super::{Undo, write};
pub(super) use crate::CLAIMS;

pub(super) const VOLUMES: &str = "persistentvolumes";

/// What controllers note while they provision a volume and bind it.
pub(super) const BINDING_ANNOTATIONS: [&str; 5] = [
    "pv.kubernetes.io/bind-completed",
    "pv.kubernetes.io/bound-by-controller",
    "volume.beta.kubernetes.io/storage-provisioner",
    "volume.kubernetes.io/selected-node",
    "volume.kubernetes.io/storage-provisioner",
];

/// What has become of the volume of a deleted claim.
pub(super) enum Volume {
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

impl Undo<'_> {
    /// Prepares a claim that is about to be created, and its volume. `earlier` is the claim as it was.
    pub(super) async fn prepare_claim(&self, claim: &mut Value, earlier: &Value) -> Result<()> {
        for name in BINDING_ANNOTATIONS {
            claim.remove_annotation(name);
        }
        match Volume::of(earlier, &self.api.snapshot())? {
            Volume::Ready => {}
            Volume::Lost => drop(claim.take("spec.volumeName")),
            Volume::Released(volume) => self.reserve(&volume).await?,
        }
        Ok(())
    }

    /// Takes the deleted claim's uid out of a volume, which is then kept for the next claim of that name.
    async fn reserve(&self, volume: &Value) -> Result<()> {
        let mut patch = value!({"metadata": {"resourceVersion": volume.resource_version()}});
        for field in ["resourceVersion", "uid"] {
            patch.entry("spec.claimRef").make_object().insert(field, Value::Null);
        }
        let target = Target::new(self.api.builtin(VOLUMES), "", volume.name());
        match self.api.submit(self.sponsor.call(), &target, WriteVerb::Patch(Patch::Merge, patch)).await {
            Err(failure) if write::may_pass(&failure) => Err(failure),
            // After a refusal the claim waits for its volume, and the report says what an administrator has to do.
            _ => Ok(()),
        }
    }
}
