//! The API's part in Operations: who may see one, what is checked before it is stored, and what is stored with it.
//!
//! The steps themselves are taken by a controller. All that it needs is in the operation's `status.checkpoint`, which
//! starts with the `resource` of the target in the store and its `uid`.

mod access;
mod allowance;
mod follow;
mod guard;
mod migration;
mod replacement;
mod rollout;
mod start;

use roadstead_kinds::roadstead::operation::OPERATIONS;
use roadstead_model::{Fault, FaultReason, Status, Value};

pub(crate) use access::is_somebody_elses;
pub use access::{Mandate, rights};
pub(crate) use follow::Rider;
pub(crate) use guard::Guard;
pub use guard::{ACCOUNT, CONTROLLER};
pub(crate) use replacement::REPLACEMENTS;
pub use replacement::Replacement;
pub use rollout::{RESTARTED_AT, fingerprint, revisions};
pub(crate) use start::start;

use crate::{Api, Target};

impl Target {
    /// Whether this is about Operations.
    pub fn is_operations(&self) -> bool {
        self.resource.stored_as == OPERATIONS
    }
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

/// The same for a reference that may span namespaces.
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
