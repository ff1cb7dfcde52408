//! Why an expression does not compile, or does not yield a value.

use std::fmt::{Display, Write};
use std::sync::Arc;

use super::Type;

/// How much of an expression's or an object's text a message quotes.
const MAX_MESSAGE_BYTES: usize = 1024;
/// A longer line of an expression is not quoted, and no further mistake is added to a longer report.
const MAX_REPORT_BYTES: usize = 4096;

pub(super) const NO_SUCH_OVERLOAD: &str = "no such overload";
pub(super) const NO_SUCH_KEY: &str = "no such key";
pub(super) const NO_SUCH_INDEX: &str = "index out of bounds";

/// An expression that cannot be used.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum CompileError {
    /// Its syntax is wrong, or it uses a name or a type wrongly.
    #[error("compilation failed: {0}")]
    Invalid(String),
    /// A constant in it cannot be converted, or is no regular expression.
    #[error("program instantiation failed: {0}")]
    Constant(String),
    /// It yields the wrong type.
    #[error("must evaluate to {expected} but got {found}")]
    ResultType {
        /// The types that would do.
        expected: String,
        /// The type that it has.
        found: String,
    },
}

impl CompileError {
    pub(super) fn at(source: &str, offset: usize, message: impl Display) -> Self {
        Self::at_each(source, vec![(offset, brief(message))])
    }

    /// Reports mistakes in the order of their offsets, each above its line and a mark under its place.
    pub(super) fn at_each(source: &str, mut mistakes: Vec<(usize, String)>) -> Self {
        mistakes.sort_by_key(|(offset, _)| *offset);
        let mut report = String::new();
        for (offset, message) in mistakes {
            if report.len() > MAX_REPORT_BYTES {
                break;
            }
            let (before, after) = source.split_at(source.floor_char_boundary(offset));
            let start = before.rsplit('\n').next().unwrap_or("");
            let end = after.split('\n').next().unwrap_or("");
            let line = before.matches('\n').count() + 1;
            let column = start.chars().count() + 1;
            let _ = write!(report, "\nERROR: <input>:{line}:{column}: {message}");
            if start.len() + end.len() <= MAX_REPORT_BYTES {
                let dots: String = start.chars().map(|letter| if letter.is_ascii() { '.' } else { '．' }).collect();
                let mark = if end.chars().next().is_none_or(|letter| letter.is_ascii()) { '^' } else { '＾' };
                let _ = write!(report, "\n | {}\n | {dots}{mark}", [start, end].concat().replace('\t', " "));
            }
        }
        Self::Invalid(report.trim_start().to_owned())
    }

    pub(super) fn result_type(expected: &[Type], found: &Type) -> Self {
        let names: Vec<String> = expected.iter().map(|it| format!("{it:#}")).collect();
        let expected = if names.len() == 1 { names.concat() } else { format!("one of [{}]", names.join(" ")) };
        Self::ResultType { expected, found: format!("{found:#}") }
    }
}

/// A run that yielded no value.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum EvalError {
    /// A key is absent, a number overflows, a text does not parse, and the like.
    #[error("{0}")]
    Failed(Arc<str>),
    /// A value turned out to have a type that the function or operator does not take.
    #[error("{NO_SUCH_OVERLOAD}")]
    NoSuchOverload,
    /// What a mutation has built cannot serve as a patch.
    #[error("{0}")]
    UnfitPatch(Arc<str>),
    /// This run cost more than [`Budget::CALL`](super::Budget::CALL).
    #[error("operation cancelled: actual cost limit exceeded")]
    CostLimit,
    /// This run and those before it cost more than their budget.
    #[error("validation failed due to running out of cost budget, no further validation rules will be run")]
    BudgetExhausted,
}

impl EvalError {
    pub(super) fn new(message: impl Display) -> Self {
        Self::Failed(brief(message).into())
    }

    /// Whether a value was of a type that a function or an operator does not take.
    pub fn is_about_overloads(&self) -> bool {
        match self {
            Self::Failed(message) => message.starts_with(NO_SUCH_OVERLOAD),
            other => *other == Self::NoSuchOverload,
        }
    }

    /// Whether the run has read a field, a key or an item that is not there.
    pub fn is_about_absence(&self) -> bool {
        matches!(self, Self::Failed(why) if why.starts_with(NO_SUCH_KEY) || why.starts_with(NO_SUCH_INDEX))
    }

    /// Whether the run was stopped for its cost, which no `||` or `&&` makes up for.
    pub fn is_about_cost(&self) -> bool {
        matches!(self, Self::CostLimit | Self::BudgetExhausted)
    }
}

pub(super) type EvalResult<T> = Result<T, EvalError>;

pub(super) fn fail<T>(message: impl Display) -> EvalResult<T> {
    Err(EvalError::new(message))
}

pub(super) fn brief(message: impl Display) -> String {
    let mut text = message.to_string();
    if text.len() > MAX_MESSAGE_BYTES {
        text.truncate(text.floor_char_boundary(MAX_MESSAGE_BYTES));
        text.push('…');
    }
    text
}
