//! Keeping the claims that a copy owns from going with it.
//!
//! A StatefulSet with `whenDeleted: Delete` owns its claims, and so do many operators' custom resources. The member's
//! garbage collector cannot tell a move from a deletion, so the claims are released before such a copy is removed.

use std::sync::Arc;

use roadstead_model::{GroupVersion, Value, value};
use roadstead_outbound::ApiError;

use super::Remote;
use crate::copy::key_of;
use crate::copy_status::CopyStatus;
use crate::kind::{CLAIMS, RemoteKind, STATEFUL_SETS};

const MERGE_PATCH: &str = "application/merge-patch+json";

impl Remote {
    /// Fails for as long as removing the copy with this uid would take a claim with it.
    pub async fn spare_claims(&self, uid: &str) -> Result<(), CopyStatus> {
        let is_custom = self.api.compiled_catalog().stored_as(&self.key.resource).is_none();
        let may_own_claims = match self.key.resource.as_str() {
            STATEFUL_SETS => self.retain_claims(uid).await?,
            _ => is_custom && !self.key.namespace.is_empty(),
        };
        if may_own_claims {
            self.release_claims(uid).await?;
        }
        Ok(())
    }

    /// Stops the member's controller from giving a StatefulSet's claims back to it. Tells whether it has any.
    async fn retain_claims(&self, uid: &str) -> Result<bool, CopyStatus> {
        let has_claims = |set: &Value| set.uid() == uid && !set.at("spec.volumeClaimTemplates").is_zero();
        let Some(mut set) = self.get().await?.filter(has_claims) else { return Ok(false) };
        if *set.at("spec.persistentVolumeClaimRetentionPolicy.whenDeleted") == "Delete" {
            let mut patch = value!({"metadata": {"resourceVersion": set.resource_version()}});
            patch.set("spec.persistentVolumeClaimRetentionPolicy.whenDeleted", "Retain");
            set = self.patch(MERGE_PATCH, "", &patch).await?;
        }
        // A member without the controller never observes it.
        if (1..set.generation()).contains(&set.at("status.observedGeneration").int()) {
            return Err(CopyStatus::pending("it stays until its cluster has learned to keep its claims"));
        }
        Ok(true)
    }

    /// Takes an owner off all claims. They are listed with the hub's own credential, so that none is missed for want of
    /// a right. A StatefulSet's controller would pass over those whose pods were scaled away.
    async fn release_claims(&self, owner: &str) -> Result<(), ApiError> {
        let kind = Arc::new(RemoteKind::named(GroupVersion::new("", "v1"), "PersistentVolumeClaim", CLAIMS, true));
        let mut pages = kind.pages(self.member.client()?, &self.key.namespace, "").metadata_only();
        while let Some(claims) = pages.next().await? {
            for claim in claims.iter().filter(|claim| claim.owners().iter().any(|it| it["uid"] == owner)) {
                let others: Value = claim.owners().iter().filter(|it| it["uid"] != owner).cloned().collect();
                let metadata = value!({"resourceVersion": claim.resource_version(), "ownerReferences": others});
                let remote = Self { kind: kind.clone(), key: key_of(&kind, claim), ..self.clone() };
                remote.patch(MERGE_PATCH, "", &value!({"metadata": metadata})).await?;
            }
        }
        Ok(())
    }
}
