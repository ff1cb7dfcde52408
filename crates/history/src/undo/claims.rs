//! A claim that comes back: it gets the volume that it had, if that has been retained.

use roadstead_api::in_process::WriteVerb;
use roadstead_api::{Patch, Result, Target};
use roadstead_model::{Value, value};

use super::{Undo, write};
use crate::VOLUMES;
use crate::recreation::claims::Volume;

impl Undo<'_> {
    /// Prepares the volume of a claim that is about to be created. `earlier` is the claim as it was.
    pub(super) async fn prepare_volume(&self, earlier: &Value) -> Result<()> {
        let volume = Volume::of(earlier, &self.api.snapshot())?;
        match volume {
            Volume::Released(volume) => self.reserve(&volume).await,
            Volume::Ready | Volume::Lost => Ok(()),
        }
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
