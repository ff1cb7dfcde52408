//! The further rights that a write to a ResourceClaim's status needs, by the part that it changes.
//!
//! The scheduler and every driver write to the same `/status`. Rights on two subresources that exist only in roles keep a
//! driver from allocating devices, and from speaking for another driver or about another node.

use std::collections::{BTreeSet, HashMap};

use roadstead_access::authn::service_account::{NODE_NAME, account_of};
use roadstead_access::authz::Attributes;
use roadstead_api::Result;
use roadstead_api::admission::{Plugin, Request};
use roadstead_model::{Fault, FaultReason, Gate, Status, User, Value};

pub(crate) struct ClaimStatusRights;

impl Plugin for ClaimStatusRights {
    fn applies(&self, request: &Request<'_>) -> bool {
        request.target.subresource_name() == "status"
            && request.target.resource.name.is("resource.k8s.io", "resourceclaims")
            && request.api.features().is_on(Gate::DRAResourceClaimGranularStatusAuthorization)
    }

    fn validate(&self, request: &Request<'_>, claim: &Value) -> Result<()> {
        let Some(old) = request.old else { return Ok(()) };
        let mut faults = Vec::new();

        if ["status.allocation", "status.reservedFor"].iter().any(|path| claim.at(path) != old.at(path)) {
            faults.extend(check_binding(request).err());
        }
        // Whoever frees the devices also removes what their drivers have reported.
        if claim.has("status.allocation") {
            let is_on_node = runs_on_node_of(&request.call.user, claim);
            for driver in changed_drivers(claim, old) {
                faults.extend(check_driver(request, driver, is_on_node).err());
            }
        }

        if faults.is_empty() {
            return Ok(());
        }
        // Kubernetes checks this in validation, so the refusal is a 422.
        Err(Status::invalid(&request.target.form().group_kind(), claim.name(), &faults))
    }
}

fn verb(request: &Request<'_>) -> &'static str {
    if request.is_patch { "patch" } else { "update" }
}

/// Devices belong to the whole cluster, so a right within the claim's namespace is not enough.
fn check_binding(request: &Request<'_>) -> Result<(), Fault> {
    let verb = verb(request);
    let asked = Attributes { subresource: "binding", namespace: "", name: "", ..request.target.attributes(verb) };

    request.api.authorize(&request.call.user, &asked).map_err(|refusal| {
        let needed = format!(r#"requires resource="resourceclaims/binding", verb="{verb}" permission"#);
        let why = format_args!("changing status.allocation or status.reservedFor {needed}: {}", refusal.message);
        Fault::new(FaultReason::Forbidden, "status.allocation", why)
    })
}

/// The driver's name stands where a role has the names of objects.
fn check_driver(request: &Request<'_>, driver: &str, is_on_node: bool) -> Result<(), Fault> {
    let reaches: &[&str] = if is_on_node { &["associated-node", "arbitrary-node"] } else { &["arbitrary-node"] };
    let verbs: Vec<_> = reaches.iter().map(|reach| format!("{reach}:{}", verb(request))).collect();

    let mut first_refusal = None;
    for verb in &verbs {
        let asked = Attributes { subresource: "driver", name: driver, ..request.target.attributes(verb) };
        match request.api.authorize(&request.call.user, &asked) {
            Ok(()) => return Ok(()),
            Err(refusal) => first_refusal = first_refusal.or_else(|| Some(refusal.message.clone())),
        }
    }

    let needed = format!(r#"requires resource="resourceclaims/driver", verb="[{}]" permission"#, verbs.join(" "));
    let why = format!("changing status.devices {needed}: {}", first_refusal.unwrap_or_default());
    Err(Fault::new(FaultReason::Forbidden, "status.devices", why))
}

/// The drivers whose reports are added, changed or removed.
fn changed_drivers<'a>(claim: &'a Value, old: &'a Value) -> BTreeSet<&'a str> {
    let reports = |claim: &'a Value| -> HashMap<_, _> {
        let share = |report: &'a Value| ["driver", "pool", "device", "shareID"].map(|name| report[name].str());
        claim.at("status.devices").items().iter().map(|report| (share(report), report)).collect()
    };
    let (after, before) = (reports(claim), reports(old));

    let changed = after.keys().chain(before.keys()).filter(|share| after.get(*share) != before.get(*share));
    changed.map(|[driver, ..]| *driver).collect()
}

/// Whether the user is a service account whose token is bound to the one node that the claim is allocated on.
fn runs_on_node_of(user: &User, claim: &Value) -> bool {
    let Some([own_node]) = user.extra.get(NODE_NAME).map(Vec::as_slice) else { return false };
    account_of(&user.name).is_some() && allocated_node(claim) == Some(own_node.as_str())
}

/// The node, if the allocation selects one by name and by nothing else.
fn allocated_node(claim: &Value) -> Option<&str> {
    let [term] = claim.at("status.allocation.nodeSelector.nodeSelectorTerms").items() else { return None };
    let [field] = term["matchFields"].items() else { return None };
    let [name] = field["values"].items() else { return None };

    let is_by_name = field["key"] == "metadata.name" && field["operator"] == "In";
    name.as_str().filter(|_| is_by_name && term["matchExpressions"].is_zero())
}
