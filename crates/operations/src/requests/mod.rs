//! The part of Operations that runs inside a client's request: what is checked before one is stored, and what is stored
//! with it.

mod access;
mod allowance;
mod follow;
mod guard;
mod migration;
mod replacement;
mod rollout;
mod start;
mod undo;

use roadstead_model::{Fault, FaultReason, Status, Value};

use crate::kind::OPERATIONS;

pub(crate) use access::{OperationCreator, rights};
pub use follow::{AsyncWriteHook, follow, follow_staged};
pub(crate) use guard::OperationGuard;
pub use replacement::REPLACEMENTS;
pub(crate) use replacement::Replacement;
use roadstead_api::{Api, Target};
pub(crate) use rollout::{
    RESTARTED_AT, fingerprint, history_of, plan_restart, plan_rollback, revisions, revisions_among, unfit,
};

/// Whether a request is about Operations.
pub fn is_operations(target: &Target) -> bool {
    target.resource.stored_as == OPERATIONS
}

/// The object that a reference by kind names, or what is wrong with the reference, which lies at `path`.
pub(crate) fn locate(api: &Api, reference: &Value, path: &str) -> Result<Target, Fault> {
    let target = locate_kind(api, reference, path)?;
    if target.resource.namespaced && target.namespace.is_empty() {
        let why = format!("a {} lives in a namespace", target.resource.form.kind);
        return Err(Fault::new(FaultReason::Required, format_args!("{path}.namespace"), why));
    }
    Ok(target)
}

/// The objects that a reference names, which may leave out the namespace and the name.
fn locate_kind(api: &Api, reference: &Value, path: &str) -> Result<Target, Fault> {
    let [api_version, kind, namespace, name] =
        ["apiVersion", "kind", "namespace", "name"].map(|it| reference[it].str());
    let fault = |reason, field: &str, why: String| Fault::new(reason, format_args!("{path}.{field}"), why);
    let catalog = api.catalog();
    let resource =
        catalog.served().find(|it| it.form.api_version == api_version && it.form.kind == kind && it.allows("watch"));
    let Some(resource) = resource else {
        let why = format!("this server stores no such kind in {api_version:?}");
        return Err(fault(FaultReason::Invalid, "kind", why).showing(&reference["kind"]));
    };
    match (resource.namespaced, namespace) {
        (true, _) | (false, "") => Ok(Target::new(resource.clone(), namespace, name)),
        (false, _) => Err(fault(FaultReason::Forbidden, "namespace", format!("a {kind} has no namespace"))),
    }
}

/// The 422 for an object of this route with one fault.
pub(crate) fn invalid(route: &Target, name: &str, fault: Fault) -> Status {
    Status::invalid(&route.form().group_kind(), name, &[fault])
}
