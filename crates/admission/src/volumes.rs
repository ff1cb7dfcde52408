//! StorageObjectInUseProtection and PersistentVolumeClaimResize.

use roadstead_api::Result;
use roadstead_api::admission::{Operation, Plugin, Request};
use roadstead_model::Value;

use super::default_class;

/// Group, resource, and the finalizer that holds its objects while they are in use.
const PROTECTED: [(&str, &str, &str); 3] = [
    ("", "persistentvolumes", "kubernetes.io/pv-protection"),
    ("", "persistentvolumeclaims", "kubernetes.io/pvc-protection"),
    ("storage.k8s.io", "volumeattributesclasses", "kubernetes.io/vac-protection"),
];

pub(super) struct InUseProtection;

fn protection(request: &Request<'_>) -> Option<&'static str> {
    PROTECTED.iter().find(|(group, resource, _)| request.creates(group, resource)).map(|entry| entry.2)
}

impl Plugin for InUseProtection {
    fn applies(&self, request: &Request<'_>) -> bool {
        protection(request).is_some()
    }

    fn mutate(&self, request: &Request<'_>, object: &mut Value) -> Result<()> {
        if let Some(finalizer) = protection(request) {
            object.set_finalizer(finalizer, true);
        }
        Ok(())
    }
}

/// A claim grows only once it is bound, and only if its class allows that.
pub(super) struct ClaimResize;

impl Plugin for ClaimResize {
    fn applies(&self, request: &Request<'_>) -> bool {
        request.operation == Operation::Update && request.is("", "persistentvolumeclaims")
    }

    fn validate(&self, request: &Request<'_>, claim: &Value) -> Result<()> {
        let size = |claim: &Value| claim.at("spec.resources.requests.storage").quantity();
        let Some(old) = request.old.filter(|old| size(claim) > size(old)) else { return Ok(()) };
        if *old.at("status.phase") != "Bound" {
            return Err(request.forbid(claim, "Only bound persistent volume claims can be expanded"));
        }
        let name =
            default_class::STORAGE.named_by(claim).filter(|name| Some(*name) == default_class::STORAGE.named_by(old));
        match request.class("storageclasses.storage.k8s.io", name.unwrap_or_default())? {
            Some(class) if class["allowVolumeExpansion"].is_true() => Ok(()),
            _ => Err(request.forbid(
                claim,
                "only dynamically provisioned pvc can be resized \
                 and the storageclass that provisions the pvc must support resize",
            )),
        }
    }
}
