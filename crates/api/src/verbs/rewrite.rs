//! Storing an object again as it is, for a migration.

use roadstead_store::{Record, Txn};

use super::Attempted;
use crate::crd::CustomVersion;
use crate::{Answer, Api, Attempt, Call, Change, Object, Result, Target};

impl Api {
    /// Gives an object a new record even if nothing about it differs, so that it lies in today's storage version and
    /// under today's encryption key. Its content stays the same, so neither admission nor validation has a say. Its field
    /// managers move out of the versions that are being retired.
    pub async fn rewrite(&self, call: &Call, target: &Target) -> Result<Answer> {
        loop {
            let snapshot = self.latest().await?;
            let target = self.under_current_crd(target)?;
            let (resource, record) = (&target.resource, target.stored(&snapshot)?);
            if call.dry_run {
                return Ok(Answer::ok(Object::Stored(record.clone())));
            }
            let attempt = Attempt::new(self, call, &target, &snapshot);
            let payload = match &resource.custom {
                // From the record's own version, as a detour through a third one could lose fields.
                Some(CustomVersion { crd, .. }) => {
                    let mut object = crd.decode(record)?;
                    if crd.retiring_owners(&object).next().is_some() {
                        let mut seen = resource.read(record).await?;
                        let is_retiring = |version: &str| crd.is_retiring(version);
                        attempt.edit_managers(&mut seen, |writer, seen| writer.adopt_owners(seen, is_retiring)).await;
                        object.copy_from(&seen, "metadata.managedFields");
                    }
                    crd.encode(&object, Some(record)).await?
                }
                None => resource.encode(&resource.read(record).await?).await?,
            };
            let change = Change { key: record.key(), old: Some(record), new: Some(&payload), deletion: None };
            if let Attempted::Done(revision) = attempt.store(change, Txn::new()).await? {
                return Ok(Answer::ok(Object::Stored(Record::new(record.key().clone(), revision, payload))));
            }
        }
    }
}
