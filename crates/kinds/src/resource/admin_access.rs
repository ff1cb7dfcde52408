//! Admin access reaches devices that others are using, so a namespace must opt in to it.

use roadstead_model::{Cursor, Value};

use super::claim_status::RESULTS;

/// The label by which a namespace opts in.
const LABEL: &str = "resource.kubernetes.io/admin-access";

/// Refuses a ResourceClaim or ResourceClaimTemplate that comes to have admin access, unless `namespace` allows that.
pub(super) fn validate(object: Cursor<'_>, old: Option<&Value>, namespace: &Value) {
    if namespace.label(LABEL) == Some("true") {
        return;
    }
    // Errors in a template's requests are reported at the paths that a claim has.
    let requests = "spec.devices.requests";
    let is_template = object["kind"] == "ResourceClaimTemplate";
    for (blamed, list, flag) in [
        (requests, if is_template { "spec.spec.devices.requests" } else { requests }, "exactly.adminAccess"),
        (RESULTS, RESULTS, "adminAccess"),
    ] {
        let first = |object: &Value| object.at(list).items().iter().position(|item| item.at(flag).is_true());
        // The requests cannot change, so an update is refused for that alone.
        let may_be_new = old.is_none() || list == RESULTS;
        if let (Some(index), None, true) = (first(&object), old.and_then(first), may_be_new) {
            let rule =
                format_args!("admin access to devices requires the `{LABEL}: true` label on the containing namespace");
            object.field(blamed).item(index).field("adminAccess").forbidden(rule);
        }
    }
}
