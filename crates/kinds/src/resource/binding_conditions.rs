//! The conditions that a driver must report before a pod that uses its device is bound, and those that mean it failed.

use std::collections::HashSet;

use roadstead_model::Cursor;
use roadstead_model::validation::format::QUALIFIED_NAME;

use super::rules::bounded;

const MAX_CONDITIONS: usize = 4;

/// Validates both lists, in a slice's device or in a claim's result.
pub(super) fn validate(holder: Cursor<'_>) {
    let (successes, failures) = (holder.field("bindingConditions"), holder.field("bindingFailureConditions"));
    for list in [successes, failures] {
        for condition in bounded(&list, MAX_CONDITIONS) {
            condition.is(QUALIFIED_NAME);
        }
        let mut seen = HashSet::new();
        for condition in list.each() {
            condition.unique(&mut seen);
        }
    }

    let awaited: HashSet<_> = successes.value().strs().collect();
    for failure in failures.each() {
        let rule = "bindingFailureConditions must not overlap with bindingConditions";
        failure.check(!awaited.contains(failure.str()), rule);
    }

    match (successes.is_zero(), failures.is_zero()) {
        (true, false) => successes.invalid("bindingConditions are required to use bindingFailureConditions"),
        (false, true) => failures.invalid("bindingFailureConditions are required to use bindingConditions"),
        _ => {}
    }
}
