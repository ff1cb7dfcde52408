//! The fields by which an Operation acts in members: `target.cluster`, `clusterSelector`, `maxConcurrent` and `onFailure`.

use roadstead_kinds::roadstead::cluster;
use roadstead_model::validation::meta;
use roadstead_model::{Cursor, Selector, Value};

use super::OperationAction;

/// In how many clusters one operation acts at a time, at most.
const MAX_CONCURRENT: usize = 100;

/// Whether an operation's target is in members, and not in the server's own cluster.
pub(crate) fn acts_in_members(operation: &Value) -> bool {
    operation.at("spec.target.cluster").is_set() || operation.at("spec.clusterSelector").is_set()
}

/// In how many of its clusters an operation may act at a time.
pub(crate) fn max_concurrent(operation: &Value, clusters: usize) -> usize {
    // A wait disturbs nothing.
    let default = if OperationAction::of(operation) == Some(OperationAction::Settle) { MAX_CONCURRENT } else { 1 };
    count_of(operation.at("spec.maxConcurrent"), clusters).unwrap_or(default).clamp(1, MAX_CONCURRENT)
}

/// What a positive number, or a percentage of `all`, comes to. A share is rounded down.
fn count_of(amount: &Value, all: usize) -> Option<usize> {
    if let Some(count) = amount.as_int() {
        return usize::try_from(count).ok().filter(|count| *count > 0);
    }
    let percent: usize = amount.str().strip_suffix('%')?.parse().ok()?;
    (1..=100).contains(&percent).then(|| all * percent / 100)
}

pub(super) fn validate(spec: Cursor<'_>, action: OperationAction) {
    use OperationAction::{Drain, Restart, Rollback, Settle};

    let (cluster, selector) = (spec.field("target.cluster"), spec.field("clusterSelector"));
    if !matches!(action, Settle | Drain | Restart | Rollback) {
        for field in [cluster, selector].into_iter().filter(|field| field.is_set()) {
            field.forbidden("only Settle, Drain, Restart and Rollback run in members");
        }
    }
    // An empty name is a script's unset variable, and must not mean the hub.
    if cluster.is_set() {
        cluster.is(cluster::NAME);
    }
    if cluster.is_set() && selector.is_set() {
        selector.forbidden("may not be given beside spec.target.cluster");
    }

    meta::label_selector(selector);
    // If a misspelt field were dropped, the rest would select every cluster.
    for unknown in selector.entries().keys().filter(|name| !["matchLabels", "matchExpressions"].contains(name)) {
        selector.key(unknown).forbidden("a selector has only matchLabels and matchExpressions");
    }

    let (limit, on_failure) = (spec.field("maxConcurrent"), spec.field("onFailure"));
    if limit.is_set() {
        limit.check(count_of(limit.value(), 0).is_some(), "must be a positive number, or a share from 1% to 100%");
    }
    on_failure.absent_or_one_of(&["Halt", "Continue"]);
    for field in [limit, on_failure].into_iter().filter(|field| field.is_set() && !selector.is_set()) {
        field.forbidden("is only for an operation with spec.clusterSelector");
    }
}

/// What follows a target's name to say where it is: `@eu`, `@[env=prod]`, `@*` or nothing.
pub(super) fn describe(spec: &Value) -> String {
    if let Some(cluster) = spec.at("target.cluster").as_str() {
        return format!("@{cluster}");
    }
    match Selector::from_label_selector(&spec["clusterSelector"]) {
        Ok(selector) if selector.is_everything() => "@*".into(),
        Ok(selector) if spec["clusterSelector"].is_set() => format!("@[{selector}]"),
        _ => String::new(),
    }
}
