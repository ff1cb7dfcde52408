//! Why an expression does not compile, or does not yield a value.

use std::fmt::Display;
use std::sync::Arc;

/// How much of an expression's or an object's text a message quotes.
const MAX_MESSAGE_BYTES: usize = 512;

/// An expression that cannot be used.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum CompileError {
    /// Its syntax is wrong, or it uses a name or a type wrongly.
    #[error("compilation failed: ERROR: <input>:{line}:{column}: {message}")]
    Invalid {
        /// From 1.
        line: usize,
        /// In characters, from 1.
        column: usize,
        /// What is wrong there.
        message: String,
    },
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
        let before = &source[..source.floor_char_boundary(offset)];
        let column = before.chars().rev().take_while(|character| *character != '\n').count() + 1;
        Self::Invalid { line: before.matches('\n').count() + 1, column, message: brief(message) }
    }
}

/// A run that yielded no value.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum EvalError {
    /// A key is absent, a number overflows, a text does not parse, and the like.
    #[error("{0}")]
    Failed(Arc<str>),
    /// A value turned out to have a type that the function or operator does not take.
    #[error("no such overload")]
    NoSuchOverload,
    /// This run cost more than [`Budget::CALL`](super::Budget::CALL).
    #[error("operation cancelled: actual cost limit exceeded")]
    CostLimit,
    /// This run and those before it cost more than their budget.
    #[error("the cost budget has run out")]
    BudgetExhausted,
}

impl EvalError {
    pub(super) fn new(message: impl Display) -> Self {
        Self::Failed(brief(message).into())
    }

    /// Whether the run was stopped for its cost, which no `||` or `&&` makes up for.
    pub fn is_about_cost(&self) -> bool {
        matches!(self, Self::CostLimit | Self::BudgetExhausted)
    }
}

pub(super) type Outcome<T> = Result<T, EvalError>;

pub(super) fn fail<T>(message: impl Display) -> Outcome<T> {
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
