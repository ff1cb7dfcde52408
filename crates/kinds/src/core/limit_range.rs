//! LimitRange.

use std::collections::HashSet;

use roadstead_model::validation::format::QUALIFIED_NAME;
use roadstead_model::{Cursor, Map, Value};

use super::resources;
use crate::{Context, Strategy, Traits};

const LISTS: [&str; 5] = ["max", "min", "default", "defaultRequest", "maxLimitRequestRatio"];

/// Pairs of lists in which the first's amount may not exceed the second's. The error is reported at the third, and
/// shows the fourth's amount.
const ORDER: [[&str; 4]; 6] = [
    ["min", "max", "min", "min"],
    ["min", "defaultRequest", "defaultRequest", "defaultRequest"],
    ["defaultRequest", "max", "defaultRequest", "defaultRequest"],
    ["defaultRequest", "default", "defaultRequest", "defaultRequest"],
    ["min", "default", "default", "min"],
    ["default", "max", "default", "max"],
];

pub(super) struct LimitRange;

impl Strategy for LimitRange {
    fn traits(&self) -> Traits {
        Traits { create_on_update: true, ..Traits::DEFAULT }
    }

    fn apply_defaults(&self, range: &mut Value) {
        for limit in range.each_mut("spec.limits") {
            if limit["type"] == "Container" {
                for (list, source) in [("default", "max"), ("defaultRequest", "default"), ("defaultRequest", "min")] {
                    let merged: Map = limit[source].entries().iter().chain(limit[list].entries().iter()).collect();
                    limit.set(list, (!merged.is_empty()).then_some(merged));
                }
            }
            for list in LISTS {
                limit.at_mut(list).map(resources::round);
            }
        }
    }

    /// A LimitRange is the only kind that needs no name: without one, it is named after its uid.
    fn prepare_create(&self, range: &mut Value, _: &Context<'_>) {
        range.set_default("metadata.name", range.at("metadata.uid").clone());
    }

    fn validate(&self, range: Cursor<'_>, _: Option<&Value>, _: &Context<'_>) {
        let mut seen = HashSet::new();
        for limit in range.field("spec.limits").each() {
            let kind = limit.field("type");
            let known = kind.str().contains('/') || ["Pod", "Container", "PersistentVolumeClaim"].contains(&kind.str());
            if kind.is(QUALIFIED_NAME) {
                kind.check(known, "must be a standard limit type or fully qualified");
            }
            kind.unique(&mut seen);
            if *kind == "PersistentVolumeClaim" && !limit.has("min.storage") && !limit.has("max.storage") {
                limit
                    .field("limits")
                    .missing("either minimum or maximum storage value is required, but neither was provided");
            }
            names(limit);
            amounts(limit);
        }
    }
}

/// Whether this list has no meaning for the limit's type.
fn is_misplaced(limit: &Value, list: &str) -> bool {
    limit["type"] == "Pod" && list.starts_with("default")
}

fn names(limit: Cursor<'_>) {
    let of_containers = matches!(limit["type"].str(), "Pod" | "Container");
    let rule = if of_containers { resources::validate_container_name } else { resources::validate_name };
    for list in LISTS {
        if is_misplaced(&limit, list) {
            limit.field(list).absent("may not be specified when `type` is 'Pod'");
        } else {
            limit.field(list).each_entry().for_each(|(name, entry)| rule(entry, name));
        }
    }
}

fn amounts(limit: Cursor<'_>) {
    let amount = |list: &str, name: &str| limit[list][name].as_quantity().filter(|_| !is_misplaced(&limit, list));
    for [lower, upper, blamed, shown] in ORDER {
        for (name, entry) in limit.field(blamed).each_entry() {
            if let Some((low, high)) = amount(lower, name).zip(amount(upper, name)).filter(|(low, high)| low > high) {
                let (lower, upper) = match (lower, upper) {
                    ("defaultRequest", "default") => ("default request", "default limit"),
                    ("defaultRequest", _) => ("default request", upper),
                    (_, "defaultRequest") => (lower, "default request"),
                    both => both,
                };
                let rule = format_args!("{lower} value {low} is greater than {upper} value {high}");
                entry.invalid_showing(&limit[shown][name], rule);
            }
        }
    }
    for (name, entry) in limit.field("maxLimitRequestRatio").each_entry() {
        let ratio = entry.quantity().as_float();
        let written = entry.str();
        entry.check(ratio >= 1.0, format_args!("ratio {written} is less than 1"));
        if let Some((min, max)) = amount("min", name).zip(amount("max", name)) {
            let widest = max.as_float() / min.as_float();
            let rule = format_args!("ratio {written} is greater than max/min = {widest:.6}");
            entry.check(ratio <= widest || widest.is_nan(), rule);
        }
    }
    for (name, entry) in limit.field("defaultRequest").each_entry() {
        if let Some(default) = amount("default", name).filter(|_| !resources::may_overcommit(name)) {
            let request = entry.quantity();
            let rule = format_args!("default value {default} must equal to defaultRequest value {request} in {name}");
            entry.check(request == default, rule);
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::testing::Kind;

    #[test]
    fn the_amounts_of_a_limit_agree_with_one_another() {
        for (amounts, blamed) in [
            ("min: {cpu: 1}, max: {cpu: 2}, maxLimitRequestRatio: {cpu: 2}", None),
            ("min: {cpu: 1}, max: {cpu: 2}, maxLimitRequestRatio: {cpu: 3}", Some("maxLimitRequestRatio[cpu]")),
            ("default: {cpu: 1}, defaultRequest: {cpu: 2}", Some("defaultRequest[cpu]")),
            ("default: {a.io/b: 2}, defaultRequest: {a.io/b: 1}", Some("defaultRequest[a.io/b]")),
        ] {
            let range = format!("spec: {{limits: [{{type: Container, {amounts}}}]}}");
            let expected = Vec::from_iter(blamed.map(|field| format!("Invalid spec.limits[0].{field}")));
            assert_eq!(Kind("", "v1", "LimitRange").create(&range).faults, expected, "{amounts}");
        }
    }
}
