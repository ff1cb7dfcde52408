//! What a claim was given, who uses it, and what the drivers say of its devices.

use std::collections::HashSet;

use roadstead_model::validation::format::DNS_LABEL;
use roadstead_model::validation::meta;
use roadstead_model::{Cursor, Value, value};

use super::claim_spec::RequestNames;
use super::drop_fields;
use super::rules::{self, bounded};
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

pub(super) fn prepare(claim: &mut Value, old: &Value) {
    claim.take("status.allocation.allocationTimestamp");
    for result in claim.each_mut(RESULTS) {
        drop_fields(result, &["bindingConditions", "bindingFailureConditions", "consumedCapacity", "shareID"]);
    }
    // The scheduler frees devices without knowing what their drivers have reported.
    let mut devices = claim.take("status.devices");
    let before = allocated(old);
    let now = allocated(claim);
    devices.make_array().retain(|device| now.contains(&id(device)) || !before.contains(&id(device)));
    devices.make_array().iter_mut().for_each(|device| drop_fields(device, &["shareID"]));
    claim.set("status.devices", devices);
}

pub(super) fn validate(claim: Cursor<'_>, old: &Value) {
    let status = claim.field("status");
    validate_consumers(status.field("reservedFor"), &claim, old);
    let given = allocated(&claim);
    let mut seen = HashSet::new();
    for device in status.field("devices").each() {
        validate_device(device);
        device.check(given.contains(&id(&device)), "must be an allocated device in the claim");
        if !seen.insert(id(device.value())) {
            let shown = value!({"Driver": &device["driver"], "Pool": &device["pool"], "Device": &device["device"]});
            device.field("deviceID").holding(&shown).duplicate();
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
        consumer.field("uid").unique(&mut uids);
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
