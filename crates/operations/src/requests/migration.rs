//! MigrateStorage: which objects a target stands for, and the rights that rewriting them takes.

use roadstead_access::authz::Attributes;
use roadstead_api::{Api, Target};
use roadstead_model::{Fault, FaultReason, Value};
use roadstead_store::Snapshot;

use super::locate_kind;
use crate::kind::Checkpoint;

/// The collection to migrate. Only a CRD can be named, and stands for the objects that it defines.
pub(super) fn locate(api: &Api, reference: &Value) -> Result<Target, Fault> {
    let target = locate_kind(api, reference, "spec.target")?;
    if target.name.is_empty() {
        return Ok(target);
    }
    match api.catalog().stored_as(&target.name).filter(|resource| resource.crd_name().is_some()) {
        Some(resource) => Ok(Target::new(resource.clone(), "", "")),
        None => Err(Fault::new(FaultReason::NotFound, "spec.target.name", "").showing(&reference["name"])),
    }
}

/// Notes the revision after which a record needs no rewriting, and which CRD is meant.
pub(super) fn plan(target: &Target, snapshot: &Snapshot, checkpoint: &mut Checkpoint) {
    checkpoint.revision = Some(snapshot.revision());
    if let Some(uid) = target.resource.crd_uid() {
        checkpoint.uid = uid.into();
    }
}

/// The rights that a migration needs. One of all the objects of a CRD ends by trimming its `status.storedVersions`.
pub(super) fn rights(target: &Target) -> Vec<Attributes<'_>> {
    let on_all = |verb| Attributes { name: "", ..target.attributes(verb) };
    let trim = target.resource.crd_name().filter(|_| target.namespace.is_empty()).map(|name| Attributes {
        verb: "patch",
        group: "apiextensions.k8s.io",
        version: "v1",
        resource: "customresourcedefinitions",
        subresource: "status",
        name,
        ..Attributes::default()
    });
    [on_all("list"), on_all("update")].into_iter().chain(trim).collect()
}
