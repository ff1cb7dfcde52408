//! Taints, which keep claims off devices, and the tolerations by which a request puts up with them.

use roadstead_model::time::Timestamp;
use roadstead_model::validation::format::{LABEL_VALUE, QUALIFIED_NAME};
use roadstead_model::{Cursor, Release, Value};

use super::rules::bounded;

/// Gives a taint the time from which tolerations count their seconds.
pub(super) fn default_time(taint: &mut Value, now: Timestamp) {
    taint.set_default("timeAdded", now);
}

pub(super) fn default_tolerations(holder: &mut Value) {
    holder.each_mut("tolerations").iter_mut().for_each(|toleration| toleration.set_default("operator", "Equal"));
}

/// Validates the taints of one device in a slice.
pub(super) fn validate_list(taints: Cursor<'_>) {
    let most = if taints.features().since(Release::V1_35) { 16 } else { 4 };
    bounded(&taints, most).for_each(validate);
}

pub(super) fn validate(taint: Cursor<'_>) {
    taint.field("key").is(QUALIFIED_NAME);
    taint.field("value").is(LABEL_VALUE);

    let effect = taint.field("effect");
    if effect.required() {
        validate_effect(effect);
    }
}

/// Kubernetes documents a limit of 16 tolerations, and does not enforce it.
pub(super) fn validate_tolerations(tolerations: Cursor<'_>) {
    for toleration in tolerations.each() {
        toleration.field("key").is_empty_or(QUALIFIED_NAME);
        let operator = toleration.field("operator");
        let value = toleration.field("value");
        if operator.str() == "Exists" {
            value.check(value.is_zero(), "must be empty for operator `Exists`");
        } else if operator.one_of(&["Equal", "Exists"]) {
            value.is(LABEL_VALUE);
        }
        toleration.field("effect").present().map(validate_effect);
    }
}

fn validate_effect(effect: Cursor<'_>) {
    if effect.features().since(Release::V1_35) {
        effect.one_of(&["NoExecute", "NoSchedule", "None"]);
    } else {
        effect.one_of(&["NoExecute", "NoSchedule"]);
    }
}
