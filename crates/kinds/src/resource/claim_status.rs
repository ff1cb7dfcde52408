//! What a claim was given, who uses it, and what the drivers say of its devices.

use std::collections::HashSet;

use roadstead_model::validation::format::DNS_LABEL;
use roadstead_model::validation::meta;
use roadstead_model::{Cursor, Release, Value, value};

use super::claim_spec::RequestNames;
use super::rules::{self, bounded};
use super::{binding_conditions, taints};
use crate::core::node_selector;
use crate::core::volume_source::validate_driver_name;

const MAX_CONSUMERS: usize = 256;
const MAX_RESULTS: usize = 32;
const MAX_CONFIGS: usize = 64;
const MAX_CONDITIONS: usize = 8;
const MAX_ADDRESSES: usize = 16;

pub(super) const RESULTS: &str = "status.allocation.devices.results";

type DeviceId<'a> = [&'a str; 3];

fn id(device: &Value) -> DeviceId<'_> {
    ["driver", "pool", "device"].map(|name| device[name].str())
}

fn allocated(claim: &Value) -> HashSet<DeviceId<'_>> {
    claim.at(RESULTS).items().iter().map(id).collect()
}

/// A device, and which share of it. A device that is not shared has one share without a name.
fn share(device: &Value) -> (DeviceId<'_>, &str) {
    (id(device), device["shareID"].str())
}

pub(super) fn apply_defaults(claim: &mut Value) {
    claim.each_mut(RESULTS).iter_mut().for_each(taints::default_tolerations);
}

pub(super) fn prepare(claim: &mut Value, old: &Value) {
    // The scheduler frees devices without knowing what their drivers have reported.
    let mut devices = claim.take("status.devices");
    let before = allocated(old);
    let now = allocated(claim);
    devices.make_array().retain(|device| now.contains(&id(device)) || !before.contains(&id(device)));
    claim.set("status.devices", devices);
}

pub(super) fn validate(claim: Cursor<'_>, old: &Value) {
    let status = claim.field("status");
    validate_consumers(status.field("reservedFor"), &claim, old);
    let given: HashSet<_> = claim.at(RESULTS).items().iter().map(share).collect();
    let mut seen = HashSet::new();
    for device in status.field("devices").each() {
        validate_device(device);
        device.check(given.contains(&share(&device)), "must be an allocated device in the claim");
        if !seen.insert(share(device.value())) {
            let shown = value!({"Driver": &device["driver"], "Pool": &device["pool"], "Device": &device["device"]});
            let blamed = if claim.features().since(Release::V1_35) { device } else { device.field("deviceID") };
            blamed.holding(&shown).duplicate();
        }
    }
    if let Some(allocation) = status.field("allocation").present() {
        match old.at("status.allocation") {
            Value::Null => validate_allocation(allocation, &RequestNames::of(&claim["spec"])),
            old => _ = allocation.unchanged(old),
        }
    }
}

fn validate_consumers(consumers: Cursor<'_>, claim: &Value, old: &Value) {
    let mut uids = HashSet::new();
    for consumer in bounded(&consumers, MAX_CONSUMERS) {
        for name in ["resource", "name", "uid"] {
            consumer.field(name).required();
        }
        rules::unique_by(consumer, "uid", &mut uids);
    }
    let before = old.at("status.reservedFor").items();
    if !consumers.is_zero() && !claim.has("status.allocation") {
        consumers.forbidden("may not be specified when `allocated` is not set");
    } else if claim.is_deleting() && !consumers.items().iter().all(|consumer| before.contains(consumer)) {
        consumers
            .forbidden("new entries may not be added while `deallocationRequested` or `deletionTimestamp` are set");
    }
}

fn validate_allocation(allocation: Cursor<'_>, requests: &RequestNames<'_>) {
    for result in bounded(&allocation.field("devices.results"), MAX_RESULTS) {
        requests.validate(result.field("request"));
        validate_id(result);
        binding_conditions::validate(result);
    }
    for configuration in bounded(&allocation.field("devices.config"), MAX_CONFIGS) {
        let source = configuration.field("source");
        if source.required() {
            source.one_of(&["FromClaim", "FromClass"]);
        }
        requests.validate_list(configuration.field("requests"));
        rules::configuration(configuration);
    }
    allocation.field("nodeSelector").present().map(node_selector::validate);
}

fn validate_id(device: Cursor<'_>) {
    validate_driver_name(device.field("driver"));
    rules::pool_name(device.field("pool"));
    device.field("device").is(DNS_LABEL);
    device.field("shareID").present().map(validate_share_id);
}

/// A UUID in its usual spelling. Other spellings of one are refused in words of their own.
fn validate_share_id(id: Cursor<'_>) {
    let text = id.str();
    let bare = text.strip_prefix('{').and_then(|rest| rest.strip_suffix('}'));
    let bare = bare.or(text.strip_prefix("urn:uuid:")).unwrap_or(text);
    let is_grouped = bare.split('-').map(str::len).eq([8, 4, 4, 4, 12]);
    let is_uuid = (is_grouped || (text.len() == 32 && !text.contains(['-', '{', ':'])))
        && bare.bytes().all(|byte| byte == b'-' || byte.is_ascii_hexdigit());

    if id.check(is_uuid, "error validating uid: invalid UUID format") {
        let is_usual = is_grouped && bare == text && !text.contains(char::is_uppercase);
        let rule = "uid must be in RFC 4122 normalized form, `xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx` with lowercase \
                    hexadecimal characters";
        id.check(is_usual, rule);
    }
}

fn validate_device(device: Cursor<'_>) {
    validate_id(device);
    let conditions = device.field("conditions");
    conditions.max_items(MAX_CONDITIONS);
    meta::conditions(conditions);
    device.field("data").present().map(rules::opaque_object);
    let network = device.field("networkData");
    network.field("interfaceName").max_bytes(256);
    network.field("hardwareAddress").max_bytes(128);
    let mut seen = HashSet::new();
    for address in bounded(&network.field("ips"), MAX_ADDRESSES) {
        crate::address::interface_address(address);
        address.unique(&mut seen);
    }
}
