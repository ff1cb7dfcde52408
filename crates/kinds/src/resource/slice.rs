//! ResourceSlice.

use std::collections::HashSet;

use roadstead_model::validation::format::{DNS_LABEL, DNS_SUBDOMAIN};
use roadstead_model::{Cursor, Value};

use super::drop_fields;
use super::rules::{self, bounded};
use crate::core::node_selector;
use crate::core::volume_source::validate_driver_name;
use crate::phrases::{ABOVE_ZERO, NOT_BELOW_ZERO};
use crate::strategy::count_generation;
use crate::table::{AGE, Cell, Column, NAME};
use crate::{Context, Selectable, Strategy, Traits};

const MAX_DEVICES: usize = 128;

/// How many attributes and capacities a device may have together.
const MAX_PROPERTIES: usize = 32;

const MAX_VALUE_BYTES: usize = 64;

const GATED_DEVICE_FIELDS: &[&str] = &[
    "allNodes",
    "allowMultipleAllocations",
    "bindingConditions",
    "bindingFailureConditions",
    "bindsToNode",
    "consumesCounters",
    "nodeName",
    "nodeSelector",
    "taints",
];

pub(super) struct Slice;

impl Strategy for Slice {
    fn traits(&self) -> Traits {
        Traits { generation: true, returns_deleted: true, ..Traits::DEFAULT }
    }

    fn prepare_create(&self, slice: &mut Value, _: &Context<'_>) {
        drop_fields(slice.entry("spec"), &["perDeviceNodeSelection", "sharedCounters"]);
        for device in slice.each_mut("spec.devices") {
            drop_fields(device, GATED_DEVICE_FIELDS);
            if let Some(capacities) = device.at_mut("capacity").and_then(Value::as_object_mut) {
                capacities.iter_mut().for_each(|(_, capacity)| drop_fields(capacity, &["requestPolicy"]));
            }
        }
    }

    fn prepare_update(&self, slice: &mut Value, old: &Value, context: &Context<'_>) {
        // Kubernetes counts the generation before it drops the fields whose feature is off.
        count_generation(self, slice, old);
        self.prepare_create(slice, context);
    }

    fn validate(&self, slice: Cursor<'_>, _: Option<&Value>, _: &Context<'_>) {
        let spec = slice.field("spec");
        validate_driver_name(spec.field("driver"));
        rules::pool_name(spec.field("pool.name"));
        spec.field("pool.generation").not_negative(NOT_BELOW_ZERO);
        spec.field("pool.resourceSliceCount").positive(ABOVE_ZERO);
        validate_nodes(spec);
        let mut names = HashSet::new();
        for device in bounded(&spec.field("devices"), MAX_DEVICES) {
            device.field("name").unique(&mut names);
            validate_device(device);
        }
    }

    fn validate_update(&self, slice: Cursor<'_>, old: &Value, _: &Context<'_>) {
        slice.immutable(old, &["spec.driver", "spec.nodeName", "spec.pool.name"]);
    }

    fn columns(&self) -> &[Column] {
        const COLUMNS: &[Column] = &[
            NAME,
            Column::text("Node", "The node that has its devices.", Cell::Text("spec.nodeName")),
            Column::text("Driver", "The driver that offers them.", Cell::Text("spec.driver")),
            Column::text("Pool", "The pool that it is part of.", Cell::Text("spec.pool.name")),
            AGE,
        ];
        COLUMNS
    }

    fn selectable(&self) -> &[Selectable] {
        &[Selectable::Text("spec.nodeName"), Selectable::Text("spec.driver")]
    }
}

/// The nodes that can reach the devices are given in exactly one way.
fn validate_nodes(spec: Cursor<'_>) {
    let name = spec.field("nodeName");
    let selector = spec.field("nodeSelector");
    let all = spec.field("allNodes");
    if name.is_set() && name.check(!name.is_zero(), "must be either unset or set to a non-empty string") {
        name.is(DNS_SUBDOMAIN);
    }
    if selector.is_set() {
        node_selector::validate(selector);
        let terms = selector.field("nodeSelectorTerms");
        terms.check(terms.items().len() == 1, "must have exactly one node selector term");
    }
    all.check(all.is_null() || all.is_true(), "must be either unset or set to true");
    let rule = "exactly one of `nodeName`, `nodeSelector`, `allNodes`, `perDeviceNodeSelection` is required";
    let ways = [("`nodeName`", !name.is_zero()), ("`nodeSelector`", selector.is_set()), ("`allNodes`", all.is_true())];
    let given: Vec<_> = ways.into_iter().filter_map(|(way, is_given)| is_given.then_some(way)).collect();
    match given.len() {
        0 => spec.missing(rule),
        1 => {}
        _ => spec
            .invalid_showing(format!("{{{}}}", given.join(", ")), format_args!("{rule}, but multiple fields are set")),
    }
}

fn validate_device(device: Cursor<'_>) {
    device.field("name").is(DNS_LABEL);
    let attributes = device.field("attributes");
    let capacities = device.field("capacity");
    let few = attributes.entries().len() + capacities.entries().len() <= MAX_PROPERTIES;
    device.check(few, format_args!("the total number of attributes and capacities must not exceed {MAX_PROPERTIES}"));
    for (name, entry) in attributes.each_entry().chain(capacities.each_entry()) {
        rules::attribute_name(entry.holding(&name.into()));
    }
    for (_, attribute) in attributes.each_entry() {
        match attribute.entries().len() {
            0 => attribute.missing("exactly one value must be specified"),
            count => _ = attribute.check(count == 1, "exactly one value must be specified"),
        }
        attribute.field("string").max_bytes(MAX_VALUE_BYTES);
        if let Some(version) = attribute.field("version").present() {
            version.check(
                semver::Version::parse(version.str()).is_ok(),
                "must be a string compatible with semver.org spec 2.0.0",
            );
            version.max_bytes(MAX_VALUE_BYTES);
        }
    }
}
