//! The fields that hold CEL.

use std::collections::HashSet;

use roadstead_model::cel::{CompileError, Program};
use roadstead_model::validation::format::QUALIFIED_NAME;
use roadstead_model::{Cursor, Fault, FaultReason};

use super::compiler::{Compiler, Purpose};

const MAX_MATCH_CONDITIONS: usize = 64;
const MAX_AUDIT_VALUE_BYTES: usize = 5 * 1024;

const NO_EXPRESSION: &str = "expression is not specified";

/// Every rule about one expression.
pub(super) fn validate(expression: Cursor<'_>, purpose: Purpose, compiler: &Compiler) {
    let source = expression.str().trim();
    match purpose {
        Purpose::Message if expression.is_zero() => {}
        Purpose::Message if source.is_empty() => expression.invalid("must be non-empty if specified"),
        Purpose::AuditValue if source.is_empty() => expression.missing("valueExpression is not specified"),
        Purpose::Validation if source.is_empty() => expression.missing(NO_EXPRESSION),
        _ if source.is_empty() => expression.missing(""),
        Purpose::AuditValue if source.len() > MAX_AUDIT_VALUE_BYTES => {
            expression.missing(format_args!("must not exceed {MAX_AUDIT_VALUE_BYTES} bytes in length"));
        }
        Purpose::MatchCondition | Purpose::ApplyConfiguration | Purpose::JsonPatch => {
            report(expression.holding(&source.into()), compiler.compile(source, purpose));
        }
        _ => report(expression, compiler.compile(source, purpose)),
    }
}

/// Validates one expression.
pub(super) fn validate_variable(expression: Cursor<'_>, name: &str, compiler: &mut Compiler) {
    if expression.str().trim().is_empty() {
        return expression.missing(NO_EXPRESSION);
    }
    report(expression, compiler.declare_variable(name, expression.str()));
}

fn report(expression: Cursor<'_>, compiled: Result<Program, CompileError>) {
    match compiled {
        Ok(_) => {}
        Err(error @ CompileError::Constant(_)) => {
            expression.report().add(|| Fault::new(FaultReason::Internal, expression.path(), error));
        }
        Err(error) => expression.invalid(error),
    }
}

/// Validates the expression of a variable, and declares the variable for later expressions.
pub(super) fn validate_match_conditions(conditions: Cursor<'_>, compiler: &Compiler) {
    conditions.max_items(MAX_MATCH_CONDITIONS);
    let mut names = HashSet::new();
    for condition in conditions.each() {
        validate(condition.field("expression"), Purpose::MatchCondition, compiler);
        let name = condition.field("name");
        if name.required() {
            name.is(QUALIFIED_NAME);
            name.unique(&mut names);
        }
    }
}
