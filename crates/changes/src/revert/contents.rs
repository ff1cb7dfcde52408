//! Whether an object that a change set has created must outlast its revert.

use roadstead_api::{CRDS, Target};
use roadstead_control::is_in_every_namespace;
use roadstead_kinds::core::endpoints::follows_service;
use roadstead_kinds::roadstead::cluster::VIRTUAL_CLUSTERS;
use roadstead_kinds::roadstead::propagation::{CLUSTER_PROPAGATIONS, PROPAGATIONS};
use roadstead_model::Value;
use roadstead_store::{Record, Scope};

use crate::data::{CLAIMS, NAMESPACES, VOLUMES};
use crate::pass::Pass;

/// What running programs leave behind, and nobody misses.
const FLEETING: [&str; 2] = ["events", "leases.coordination.k8s.io"];

/// Why a revert should leave this object. The change set's own objects in it are staged as deleted already.
pub(super) fn worth_keeping(pass: &Pass<'_>, target: &Target, current: &Value) -> Option<&'static str> {
    let (snapshot, catalog) = (pass.staged.snapshot(), pass.staged.catalog());
    let has_content = |scope: Scope| snapshot.scan(&scope, None).any(|record| is_content(&record));

    match target.resource.stored_as.as_str() {
        NAMESPACES => {
            let mut resources = snapshot.resources().filter(|(resource, _)| catalog.stored_as(resource).is_some());
            let is_used =
                resources.any(|(resource, _)| has_content(Scope::resource(resource).in_namespace(&target.name)));
            is_used.then_some("it holds other objects")
        }
        CRDS => has_content(Scope::resource(&target.name)).then_some("it has other objects"),
        CLAIMS => current.has("spec.volumeName").then_some("it is bound to a volume"),
        VOLUMES => current.has("spec.claimRef").then_some("it is bound to a claim"),
        VIRTUAL_CLUSTERS => Some("it may have been written to"),
        // The deletion of a policy leaves its copies as they are, which would be as the change set made them.
        PROPAGATIONS | CLUSTER_PROPAGATIONS => Some("the members follow the revert only through it"),
        _ => pass.data.goes_with(&target.key()).then_some("it owns a claim or other data"),
    }
}

/// Whether somebody has put this object there, and would miss it.
fn is_content(record: &Record) -> bool {
    let key = record.key();
    let is_incidental = FLEETING.contains(&key.resource.as_str())
        || is_in_every_namespace(key)
        || follows_service(&key.resource, |name| record.label(name));
    !is_incidental && !record.is_deleting() && record.owners().next().is_none()
}
