//! `spec.placement` and `spec.failover` of a policy.

use roadstead_model::validation::format::QUALIFIED_NAME;
use roadstead_model::{Cursor, Value};

const MAX_COUNT: i64 = 100_000;

/// As long as Kubernetes lets a pod stay on a node that does not answer.
const DEFAULT_FAILOVER_SECONDS: i64 = 300;
const MAX_FAILOVER_SECONDS: i64 = 366 * 24 * 3600;

pub(super) fn apply_defaults(policy: &mut Value) {
    if policy.has("spec.failover") {
        policy.set_default("spec.failover.afterSeconds", DEFAULT_FAILOVER_SECONDS);
    }
}

pub(super) fn validate(spec: Cursor<'_>) {
    let count = spec.field("placement.count");
    if count.is_set() {
        count.within(1..=MAX_COUNT);
    }
    let spread_by = spec.field("placement.spreadBy");
    if !spread_by.is_zero() && spread_by.is(QUALIFIED_NAME) && !count.is_set() {
        spread_by.warn("has no effect without spec.placement.count");
    }

    let failover = spec.field("failover");
    if failover.is_set() {
        failover.field("afterSeconds").within(0..=MAX_FAILOVER_SECONDS);
        if !count.is_set() && *spec.field("replicas.mode") != "Divide" {
            failover.warn("has no effect unless spec.placement.count is set or the mode is Divide");
        }
    }
}
