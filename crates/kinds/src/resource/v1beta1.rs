//! `v1beta1`, in which a device has its details under `basic`, and a request has no `exactly` around its own.

use roadstead_model::{Map, Value};

use super::{claim, claim_spec, claim_status, claim_template, slice};
use crate::beta::Beta;

const GROUP: &str = "resource.k8s.io";

const DEVICES: &str = "spec.devices";
const CLAIM_REQUESTS: &str = "spec.devices.requests";
const TEMPLATE_REQUESTS: &str = "spec.spec.devices.requests";

pub(super) const CLAIM: Beta = Beta::converted(
    GROUP,
    &claim::Claim,
    |claim| claim.each_mut(CLAIM_REQUESTS).iter_mut().for_each(request_to_stored),
    |claim| claim.each_mut(CLAIM_REQUESTS).iter_mut().for_each(request_from_stored),
)
.with_defaults(|claim| {
    claim.each_mut(CLAIM_REQUESTS).iter_mut().for_each(default_request);
    claim_status::apply_defaults(claim);
});

pub(super) const CLAIM_TEMPLATE: Beta = Beta::converted(
    GROUP,
    &claim_template::ClaimTemplate,
    |template| template.each_mut(TEMPLATE_REQUESTS).iter_mut().for_each(request_to_stored),
    |template| template.each_mut(TEMPLATE_REQUESTS).iter_mut().for_each(request_from_stored),
)
.with_defaults(|template| template.each_mut(TEMPLATE_REQUESTS).iter_mut().for_each(default_request));

pub(super) const SLICE: Beta = Beta::converted(
    GROUP,
    &slice::Slice,
    |slice| slice.each_mut(DEVICES).iter_mut().for_each(device_to_stored),
    |slice| slice.each_mut(DEVICES).iter_mut().for_each(device_from_stored),
);

/// A request that names no class gets no mode and no count, since it may have alternatives instead.
fn default_request(request: &mut Value) {
    if request["deviceClassName"].is_zero() {
        super::taints::default_tolerations(request);
    } else {
        claim_spec::default_demand(request);
    }
    request.each_mut("firstAvailable").iter_mut().for_each(claim_spec::default_demand);
}

fn request_to_stored(request: &mut Value) {
    // This version writes the class even when there is none.
    if request["deviceClassName"].is_zero() {
        request.take("deviceClassName");
    }
    let demand = take_all_but(request, &["name", "firstAvailable"]);
    if !demand.is_empty() {
        request.set("exactly", demand);
    }
}

fn request_from_stored(request: &mut Value) {
    let demand = request.take("exactly");
    request.make_object().extend(demand.entries().iter());
}

fn device_to_stored(device: &mut Value) {
    let details = device.take("basic");
    device.make_object().extend(details.entries().iter());
}

fn device_from_stored(device: &mut Value) {
    let details = take_all_but(device, &["name"]);
    device.set("basic", details);
}

fn take_all_but(holder: &mut Value, kept: &[&str]) -> Map {
    let mut taken = Map::new();
    holder.make_object().retain(|name, field| {
        let stays = kept.contains(&name);
        if !stays {
            taken.insert_unless_null(name, std::mem::take(field));
        }
        stays
    });
    taken
}
