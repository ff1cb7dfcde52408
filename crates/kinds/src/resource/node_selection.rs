//! Which nodes can reach the devices of a slice. The slice says so for all of them, or leaves it to each.

use roadstead_model::validation::format::DNS_SUBDOMAIN;
use roadstead_model::{Cursor, Value};

use crate::core::node_selector;

const ONE_FOR_SLICE: &str =
    "exactly one of `nodeName`, `nodeSelector`, `allNodes`, `perDeviceNodeSelection` is required";

const ONE_FOR_DEVICE: &str = "exactly one of `nodeName`, `nodeSelector`, or `allNodes` is required when \
                              `perDeviceNodeSelection` is set to true in the ResourceSlice spec";

const NONE_FOR_DEVICE: &str = "`nodeName`, `nodeSelector` and `allNodes` can only be set if \
                               `perDeviceNodeSelection` is set to true in the ResourceSlice spec";

pub(super) fn validate_slice(spec: Cursor<'_>) {
    let mut ways = validate_ways(spec, "must be either unset or set to a non-empty string");
    if spec.has("nodeSelector") {
        let terms = spec.field("nodeSelector.nodeSelectorTerms");
        terms.check(terms.items().len() == 1, "must have exactly one node selector term");
    }
    if is_chosen(spec.field("perDeviceNodeSelection")) {
        ways.push("`perDeviceNodeSelection`");
    }

    match ways.len() {
        0 => spec.missing(ONE_FOR_SLICE),
        1 => {}
        _ => spec.invalid_showing(shown(&ways), format_args!("{ONE_FOR_SLICE}, but multiple fields are set")),
    }
}

pub(super) fn validate_device(device: Cursor<'_>, spec: &Value) {
    if !spec["perDeviceNodeSelection"].is_true() {
        if ["nodeName", "nodeSelector", "allNodes"].iter().any(|way| device.has(way)) {
            device.invalid_showing(Value::Null, NONE_FOR_DEVICE);
        }
        return;
    }

    let ways = validate_ways(device, "must not be empty");
    match ways.len() {
        0 => device.missing(ONE_FOR_DEVICE),
        1 => {}
        _ => device.invalid_showing(shown(&ways), ONE_FOR_DEVICE),
    }
}

/// Validates the three ways that a slice and a device both have, and returns those that are chosen.
fn validate_ways(holder: Cursor<'_>, about_empty_name: &str) -> Vec<&'static str> {
    let mut ways = Vec::new();

    let name = holder.field("nodeName");
    if name.is_set() && name.check(!name.is_zero(), about_empty_name) {
        name.is(DNS_SUBDOMAIN);
        ways.push("`nodeName`");
    }
    if let Some(selector) = holder.field("nodeSelector").present() {
        node_selector::validate(selector);
        ways.push("`nodeSelector`");
    }
    if is_chosen(holder.field("allNodes")) {
        ways.push("`allNodes`");
    }
    ways
}

fn is_chosen(flag: Cursor<'_>) -> bool {
    flag.is_set() && flag.check(flag.is_true(), "must be either unset or set to true")
}

fn shown(ways: &[&str]) -> String {
    format!("{{{}}}", ways.join(", "))
}
