//! Counters, by which devices that are parts of the same hardware share what it has.
//!
//! In 1.34 a device consumes the counters of its own slice, and the limits are on totals. From 1.35 the counters have
//! slices of their own, so a reference can no longer be checked, and each list and map has its limit.

use std::collections::{HashMap, HashSet};

use roadstead_model::validation::format::DNS_LABEL;
use roadstead_model::{Cursor, Release, Value};

use super::rules::{self, bounded};

const MAX_SETS: usize = 8;
const MAX_CONSUMPTIONS: usize = 2;

/// The most counters in one set or consumption. In 1.34, the most in all sets, and in all of a device's consumptions.
const MAX_COUNTERS: usize = 32;

/// In 1.34, the most counters that a slice's devices consume together.
const MAX_CONSUMED_IN_SLICE: usize = 1024;

pub(super) fn validate(spec: Cursor<'_>) {
    if spec.features().since(Release::V1_35) {
        validate_separate(spec);
    } else {
        validate_together(spec);
    }
}

fn validate_separate(spec: Cursor<'_>) {
    let (sets, devices) = (spec.field("sharedCounters"), spec.field("devices"));
    if !sets.is_zero() && !devices.is_zero() {
        spec.invalid_showing("", "only one of `sharedCounters` or `devices` is allowed");
    }

    let validate_list = |list: Cursor<'_>, most: usize, key: &str| {
        let mut names = HashSet::new();
        for item in bounded(&list, most) {
            validate_name(item.field(key));
            rules::unique_by(item, key, &mut names);
            if item.field("counters").max_items(MAX_COUNTERS) {
                validate_counters(item.field("counters"));
            }
        }
    };
    validate_list(sets, MAX_SETS, "name");
    for device in devices.each() {
        validate_list(device.field("consumesCounters"), MAX_CONSUMPTIONS, "counterSet");
    }
}

fn validate_together(spec: Cursor<'_>) {
    let (sets, devices) = (spec.field("sharedCounters"), spec.field("devices"));
    let mut names = HashSet::new();
    for set in sets.each() {
        validate_name(set.field("name"));
        rules::unique_by(set, "name", &mut names);
        validate_counters(set.field("counters"));
    }
    limit_total(sets, count(&sets), MAX_COUNTERS, "shared counters");

    let defined: HashMap<_, _> = sets.items().iter().map(|set| (set["name"].str(), &set["counters"])).collect();
    for device in devices.each() {
        let consumptions = device.field("consumesCounters");
        let mut names = HashSet::new();
        for consumption in consumptions.each() {
            consumption.field("counterSet").required();
            rules::unique_by(consumption, "counterSet", &mut names);
            validate_counters(consumption.field("counters"));
            validate_reference(consumption, &defined);
        }
        limit_total(device, count(&consumptions), MAX_COUNTERS, "counters");
    }

    let consumed = devices.items().iter().map(|device| count(&device["consumesCounters"])).sum();
    limit_total(devices, consumed, MAX_CONSUMED_IN_SLICE, "counters in devices");
}

fn validate_name(name: Cursor<'_>) {
    if name.required() {
        name.is(DNS_LABEL);
    }
}

fn validate_counters(counters: Cursor<'_>) {
    counters.required();
    for (name, counter) in counters.each_entry() {
        counter.text_is(name, DNS_LABEL);
    }
}

fn validate_reference(consumption: Cursor<'_>, defined: &HashMap<&str, &Value>) {
    let (set, counters) = (consumption.field("counterSet"), consumption.field("counters"));
    let Some(known) = defined.get(set.str()) else {
        return set.invalid("must reference a counterSet defined in the ResourceSlice sharedCounters");
    };
    for name in counters.entries().keys().filter(|name| known.get(name).is_none()) {
        counters.invalid_showing(name, "must reference a counter defined in the ResourceSlice sharedCounters");
    }
}

/// How many counters a list of sets or of consumptions has.
fn count(list: &Value) -> usize {
    list.items().iter().map(|item| item["counters"].entries().len()).sum()
}

fn limit_total(blamed: Cursor<'_>, total: usize, most: usize, what: &str) {
    if total > most {
        blamed.invalid_showing(total, format_args!("the total number of {what} must not exceed {most}"));
    }
}
