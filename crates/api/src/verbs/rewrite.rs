//! Storing an object again as it is, for a migration.

use roadstead_store::Txn;

use super::Attempt;
use crate::definitions::Defined;
use crate::{Answer, Api, Call, Object, Result, Target};

impl Api {
    /// Gives an object a new record even if nothing about it differs, so that it lies in today's storage version and
    /// under today's encryption key. Its content stays the same, so neither admission nor validation has a say. Its field
    /// managers move out of the versions that are being retired.
    pub async fn rewrite(&self, call: &Call, target: &Target) -> Result<Answer> {
        loop {
            let snapshot = self.latest().await?;
            let target = self.renew(target)?;
            let (resource, record) = (&target.resource, target.stored(&snapshot)?);
            if call.dry_run {
                return Ok(Answer::ok(Object::Stored(record.clone())));
            }
            let attempt = Attempt::new(self, call, &target, &snapshot);
            let payload = match &resource.defined {
                // From the record's own version, as a detour through a third one could lose fields.
                Some(Defined { family, .. }) => {
                    let mut object = family.decode(record)?;
                    if family.retiring_owners(&object).next().is_some() {
                        let mut seen = resource.read(record).await?;
                        let is_retiring = |version: &str| family.is_retiring(version);
                        attempt.edit_owners(&mut seen, |writer, seen| writer.adopt_owners(seen, is_retiring)).await;
                        object.copy_from(&seen, "metadata.managedFields");
                    }
                    family.encode(&object, Some(record)).await?
                }
                None => resource.encode(&resource.read(record).await?).await?,
            };
            if let Some(written) = attempt.store(record.key().clone(), Some(record), payload, Txn::new()).await? {
                return Ok(Answer::ok(Object::Stored(written)));
            }
        }
    }
}
