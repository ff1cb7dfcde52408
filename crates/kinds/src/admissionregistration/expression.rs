//! The fields that hold CEL.

use std::collections::HashSet;

use roadstead_model::Cursor;
use roadstead_model::validation::format::QUALIFIED_NAME;

const MAX_MATCH_CONDITIONS: usize = 64;
const MAX_AUDIT_VALUE_BYTES: usize = 5 * 1024;

/// What an expression is for, which decides what it may refer to and what it must yield.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Purpose {
    MatchCondition,
    Variable,
    Validation,
    Message,
    AuditValue,
}

/// Every rule about one expression.
pub(super) fn validate(expression: Cursor<'_>, purpose: Purpose) {
    let source = expression.str().trim();
    match purpose {
        Purpose::Message if expression.is_zero() => {}
        Purpose::Message if source.is_empty() => expression.invalid("must not be blank"),
        _ if source.is_empty() => expression.missing(""),
        Purpose::AuditValue if source.len() > MAX_AUDIT_VALUE_BYTES => {
            expression.missing(format_args!("must have at most {MAX_AUDIT_VALUE_BYTES} bytes"));
        }
        _ => {}
    }
}

/// The `matchConditions` of a webhook or a policy.
pub(super) fn validate_match_conditions(conditions: Cursor<'_>) {
    conditions.max_items(MAX_MATCH_CONDITIONS);
    let mut names = HashSet::new();
    for condition in conditions.each() {
        validate(condition.field("expression"), Purpose::MatchCondition);
        let name = condition.field("name");
        if name.required() {
            name.is(QUALIFIED_NAME);
            name.unique(&mut names);
        }
    }
}
