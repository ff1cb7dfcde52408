//! Validation of a Job's `podFailurePolicy` and `successPolicy`.

use std::collections::HashSet;

use roadstead_model::FaultReason::Invalid;
use roadstead_model::validation::format::QUALIFIED_NAME;
use roadstead_model::{Cursor, Value};

use super::Indexes;

/// How many rules a policy may have, and how many conditions one rule may look for.
const MAX_RULES: usize = 20;

const MAX_EXIT_CODES: usize = 255;

const MAX_INDEXES_BYTES: usize = 64 * 1024;

pub(super) fn validate_failure(spec: Cursor<'_>) {
    let rules = spec.field("podFailurePolicy.rules");
    if rules.is_null() {
        return;
    }
    let pod = spec.at("template.spec");
    let containers = ["containers", "initContainers"].into_iter().flat_map(|list| pod[list].items());
    let names: HashSet<_> = containers.map(|container| container["name"].str()).collect();
    rules.max_items(MAX_RULES);
    for rule in rules.each() {
        let action = rule.field("action");
        if action.needed(r#"valid values: ["Count" "FailIndex" "FailJob" "Ignore"]"#) {
            action.one_of(&["Count", "FailIndex", "FailJob", "Ignore"]);
        }
        action.check(
            *action != "FailIndex" || spec.has("backoffLimitPerIndex"),
            "requires the backoffLimitPerIndex to be set",
        );
        let codes = rule.field("onExitCodes");
        let conditions = rule.field("onPodConditions");
        match (codes.is_set(), !conditions.is_zero()) {
            (true, true) => rule.fault(Invalid, "specifying both OnExitCodes and OnPodConditions is not supported"),
            (false, false) => rule.fault(Invalid, "specifying one of OnExitCodes and OnPodConditions is required"),
            _ => {}
        }
        if codes.is_set() {
            validate_exit_codes(codes, &names);
        }
        conditions.max_items(MAX_RULES);
        for condition in conditions.each() {
            condition.field("type").is(QUALIFIED_NAME);
            condition.field("status").one_of(&["False", "True", "Unknown"]);
        }
    }
}

fn validate_exit_codes(codes: Cursor<'_>, containers: &HashSet<&str>) {
    let operator = codes.field("operator");
    let container = codes.field("containerName");
    let values = codes.field("values");
    if operator.needed(r#"valid values: ["In" "NotIn"]"#) {
        operator.one_of(&["In", "NotIn"]);
    }
    let rule = "must be one of the container or initContainer names in the pod template";
    container.check(container.is_null() || containers.contains(container.str()), rule);
    values.check(!values.is_zero(), "at least one value is required");
    values.max_items(MAX_EXIT_CODES);
    values.check(values.items().iter().map(Value::int).is_sorted(), "must be ordered");
    let mut seen = HashSet::new();
    for value in values.each() {
        value.check(value.int() != 0 || *operator != "In", "must not be 0 for the In operator");
        if !seen.insert(value.int()) {
            value.duplicate();
        }
    }
}

pub(super) fn validate_success(spec: Cursor<'_>) {
    if !spec.has("successPolicy") {
        return;
    }
    let rules = spec.field("successPolicy.rules");
    let completions = spec["completions"].int();
    rules.needed("at least one rules must be specified when the successPolicy is specified");
    rules.max_items(MAX_RULES);
    for rule in rules.each() {
        let indexes = rule.field("succeededIndexes");
        let count = rule.field("succeededCount");
        if indexes.is_null() && count.is_null() {
            rule.missing("at least one of succeededCount or succeededIndexes must be specified");
        }
        indexes.max_bytes(MAX_INDEXES_BYTES);
        let unreadable = |error| indexes.invalid(format_args!("error parsing succeededIndexes: {error}"));
        let listed = Indexes::parse(indexes.str(), completions).map_err(unreadable).unwrap_or_default().count();
        if count.is_set() {
            count.at_least(0);
            let at_most = |most: i64, what: &str| {
                count.check(
                    count.int() <= most,
                    format_args!("must be less than or equal to {most} (the number of {what})"),
                )
            };
            at_most(completions, "specified completions");
            if indexes.is_set() {
                at_most(listed, "indexes in the specified succeededIndexes field");
            }
        }
    }
}
