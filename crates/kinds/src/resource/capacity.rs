//! Shared capacity: the amounts in which claims may take a part of one device.

use std::collections::HashSet;

use roadstead_model::{Cursor, Quantity, Release, Value};

use super::rules::bounded;
use crate::phrases::ABOVE_ZERO;

const MAX_VALUES: usize = 10;

/// Validates the request policies of a device. Those that `old` has already are spared, as the rules have grown stricter.
pub(super) fn validate(device: Cursor<'_>, old: &Value) {
    let capacities = device.field("capacity");
    for (name, capacity) in capacities.each_entry() {
        let Some(policy) = capacity.field("requestPolicy").present() else { continue };
        if !device["allowMultipleAllocations"].is_true() {
            policy.forbidden("allowMultipleAllocations must be true");
        } else if old["capacity"].get(name) != Some(capacity.value()) {
            validate_policy(policy, capacity["value"].quantity());
        }
    }
}

fn validate_policy(policy: Cursor<'_>, total: Quantity) {
    let (values, range, default) = (policy.field("validValues"), policy.field("validRange"), policy.field("default"));
    match (!values.is_zero(), range.is_set()) {
        (true, true) => policy.forbidden(
            r#"exactly one policy can be specified, cannot specify "validValues" and "validRange" at the same time"#,
        ),
        (true, false) if default.needed_set("required when validValues is defined") => {
            validate_values(values, default.quantity(), total);
        }
        (false, true) if default.needed_set("required when validRange is defined") => {
            validate_range(range, default.quantity(), total);
        }
        _ => {}
    }
}

fn validate_values(values: Cursor<'_>, default: Quantity, total: Quantity) {
    for (before, value) in values.items().iter().zip(values.each().skip(1)) {
        value.check(before.quantity() <= value.quantity(), "values must be sorted in ascending order");
    }

    let mut seen = HashSet::new();
    for value in bounded(&values, MAX_VALUES) {
        value.check(value.quantity() <= total, format_args!("option is larger than capacity value: {total}"));
        // Kubernetes rounds up to whole units here, so 100m and 200m count as the same.
        let units = Value::from(value.quantity().units().to_string());
        value.holding(&units).unique(&mut seen);
    }

    if !values.items().iter().any(|value| value.quantity() == default) {
        values.invalid_showing(default, "default value is not valid according to the requestPolicy");
    }
}

fn validate_range(range: Cursor<'_>, default: Quantity, total: Quantity) {
    let (min, max) = (range.field("min"), range.field("max"));
    if !min.needed_set("required when validRange is defined") {
        return;
    }
    // Until 1.37 a default outside the range is blamed on the bound.
    let blamed_for_default =
        |bound: &'static str| range.field(if range.features().since(Release::V1_37) { "default" } else { bound });

    let least = min.quantity();
    min.check(least <= total, format_args!("min is larger than capacity value: {total}"));
    if default < least {
        blamed_for_default("min").invalid_showing(default, format_args!("default is less than min: {least}"));
    }

    if let Some(most) = max.as_quantity() {
        if least > most {
            max.invalid_showing(least, format_args!("min is larger than max: {most}"));
        }
        max.check(most <= total, format_args!("max is larger than capacity value: {total}"));
        if default > most {
            blamed_for_default("max").invalid_showing(default, format_args!("default is more than max: {most}"));
        }
    }

    if range.has("step") {
        validate_step(range, default, total);
    }
}

fn validate_step(range: Cursor<'_>, default: Quantity, total: Quantity) {
    let step = range.field("step");
    let (size, least) = (step.quantity(), range["min"].quantity());
    let is_strict = range.features().since(Release::V1_37);

    // Earlier releases of Kubernetes take a negative step, and crash on zero.
    if size.is_zero() || (is_strict && size.is_negative()) {
        return step.invalid(ABOVE_ZERO);
    }
    let first = least + size;
    step.check(first <= total, format_args!("one step {first} is larger than capacity value: {total}"));
    if is_strict && !fits_64_bits(range, default) {
        return;
    }

    for amount in [Some(default), range["max"].as_quantity()].into_iter().flatten() {
        let distance = i128::from(amount.units()) - i128::from(least.units());
        if distance.checked_rem(size.units().into()).is_some_and(|rest| rest != 0) {
            step.invalid_showing(
                amount,
                format_args!("value is not a multiple of a given step ({size}) from ({least})"),
            );
        }
    }
}

/// Requires the amounts of a range with steps to be numbers that the scheduler can count with.
fn fits_64_bits(range: Cursor<'_>, default: Quantity) -> bool {
    let default = Value::from(default);
    let amounts =
        [range.field("default").holding(&default), range.field("min"), range.field("max"), range.field("step")];

    let mut fits = true;
    for amount in amounts {
        let is_small = amount.quantity() <= Quantity::whole(i64::MAX);
        fits &= amount.check(!amount.quantity().is_negative(), "must be greater than or equal to 0");
        fits &= amount.check(is_small, format_args!("must not be larger than {}", i64::MAX));
    }
    fits
}
