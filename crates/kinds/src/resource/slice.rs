//! ResourceSlice.

use std::collections::{HashMap, HashSet};

use roadstead_model::validation::format::DNS_LABEL;
use roadstead_model::{Cursor, Release, Value};

use super::rules::{self, bounded};
use super::{binding_conditions, capacity, counters, node_selection, taints};
use crate::core::volume_source::validate_driver_name;
use crate::phrases::{ABOVE_ZERO, NOT_BELOW_ZERO};
use crate::strategy::count_generation;
use crate::table::{AGE, Cell, Column, NAME};
use crate::{Context, Selectable, Strategy, Traits};

const MAX_DEVICES: usize = 128;

/// From 1.35, the most devices in a slice in which any has taints or consumes counters.
const MAX_LARGE_DEVICES: usize = 64;

/// How many attributes and capacities a device may have together.
const MAX_PROPERTIES: usize = 32;

const MAX_VALUE_BYTES: usize = 64;

pub(super) struct Slice;

impl Strategy for Slice {
    fn traits(&self) -> Traits {
        Traits { generation: true, returns_deleted: true, ..Traits::DEFAULT }
    }

    fn prepare_create(&self, slice: &mut Value, context: &Context<'_>) {
        for device in slice.each_mut("spec.devices") {
            device.each_mut("taints").iter_mut().for_each(|taint| taints::default_time(taint, context.now));
        }
    }

    fn prepare_update(&self, slice: &mut Value, old: &Value, context: &Context<'_>) {
        self.prepare_create(slice, context);
        // Kubernetes counts the generation before it drops the fields whose feature is off.
        count_generation(self, slice, old);
    }

    fn validate(&self, slice: Cursor<'_>, old: Option<&Value>, _: &Context<'_>) {
        let spec = slice.field("spec");
        validate_driver_name(spec.field("driver"));
        rules::pool_name(spec.field("pool.name"));
        spec.field("pool.generation").not_negative(NOT_BELOW_ZERO);
        spec.field("pool.resourceSliceCount").positive(ABOVE_ZERO);
        node_selection::validate_slice(spec);
        counters::validate(spec);

        let old_devices = old.into_iter().flat_map(|old| old.at("spec.devices").items());
        let old_devices: HashMap<_, _> = old_devices.map(|device| (device["name"].str(), device)).collect();
        let mut names = HashSet::new();
        for device in bounded(&spec.field("devices"), max_devices(spec)) {
            rules::unique_by(device, "name", &mut names);
            validate_device(device, old_devices.get(device["name"].str()).copied().unwrap_or(&Value::Null));
            node_selection::validate_device(device, &spec);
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
        &[
            Selectable::Text("spec.nodeName"),
            Selectable::Text("spec.driver"),
            Selectable::Since(Release::V1_37, "spec.pool.name"),
        ]
    }
}

fn max_devices(spec: Cursor<'_>) -> usize {
    let is_large = |device: &Value| device.has("taints") || device.has("consumesCounters");
    if spec.features().since(Release::V1_35) && spec["devices"].items().iter().any(is_large) {
        MAX_LARGE_DEVICES
    } else {
        MAX_DEVICES
    }
}

/// `old` is the stored device of the same name, or null.
fn validate_device(device: Cursor<'_>, old: &Value) {
    device.field("name").is(DNS_LABEL);
    validate_properties(device);
    capacity::validate(device, old);
    binding_conditions::validate(device);

    // What a later release has stored must not keep a driver from updating the rest.
    if device["taints"] != old["taints"] {
        taints::validate_list(device.field("taints"));
    }
}

fn validate_properties(device: Cursor<'_>) {
    let attributes = device.field("attributes");
    let capacities = device.field("capacity");
    let few = attributes.entries().len() + capacities.entries().len() <= MAX_PROPERTIES;
    device.check(few, format_args!("the total number of attributes and capacities must not exceed {MAX_PROPERTIES}"));
    for (name, entry) in attributes.each_entry().chain(capacities.each_entry()) {
        rules::attribute_name(entry.holding(&name.into()));
    }
    for (_, attribute) in attributes.each_entry() {
        match attribute.entries().len() {
            0 => rules::refuse_empty(attribute, "exactly one value must be specified"),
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
