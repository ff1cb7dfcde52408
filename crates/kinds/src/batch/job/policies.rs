//! The rules by which a Job judges its pods' failures, and its own success.

use std::collections::HashSet;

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
        let _ = action.required() && action.one_of(&["Count", "FailIndex", "FailJob", "Ignore"]);
        action.check(*action != "FailIndex" || spec.has("backoffLimitPerIndex"), "requires backoffLimitPerIndex");
        let (codes, conditions) = (rule.field("onExitCodes"), rule.field("onPodConditions"));
        rule.check(codes.is_set() == conditions.is_zero(), "must have exactly one of onExitCodes and onPodConditions");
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
    let (operator, container, values) = (codes.field("operator"), codes.field("containerName"), codes.field("values"));
    let _ = operator.required() && operator.one_of(&["In", "NotIn"]);
    container
        .check(container.is_null() || containers.contains(container.str()), "must name a container of the template");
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
    let (rules, completions) = (spec.field("successPolicy.rules"), spec["completions"].int());
    rules.required();
    rules.max_items(MAX_RULES);
    for rule in rules.each() {
        let (indexes, count) = (rule.field("succeededIndexes"), rule.field("succeededCount"));
        if indexes.is_null() && count.is_null() {
            rule.missing("at least one of succeededCount and succeededIndexes");
        }
        indexes.max_bytes(MAX_INDEXES_BYTES);
        let listed =
            Indexes::parse(indexes.str(), completions).map_err(|error| indexes.invalid(error)).unwrap_or_default();
        if count.is_set() {
            count.at_least(0);
            count.check(count.int() <= completions, "must be less than or equal to completions");
            count.check(
                indexes.is_null() || count.int() <= listed.count(),
                "must not exceed the indexes that are listed",
            );
        }
    }
}
