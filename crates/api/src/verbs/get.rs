//! GET.

use roadstead_store::Revision;

use super::scale;
use crate::catalog::Handler;
use crate::{Api, Object, Result, Target};

impl Api {
    /// Reads an object or its subresource, as of `not_before` or later; without that, as of now.
    pub async fn get(&self, target: &Target, not_before: Option<Revision>) -> Result<Object> {
        let snapshot = self.reach(not_before).await?;
        if target.subresource.is_some() {
            target.require_objects()?;
        }
        let record = target.stored(&snapshot)?;
        match target.handler() {
            Handler::Scale => {
                let parent = target.resource.read(record).await?;
                scale::require_replicas(target, &parent)?;
                Ok(Object::Made(scale::view(target, &parent)?))
            }
            _ => Ok(Object::Stored(record.clone())),
        }
    }
}
