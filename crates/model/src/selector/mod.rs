//! Choosing objects by their labels or fields.

mod field;
mod label;
mod label_syntax;
#[cfg(test)]
mod tests;

pub use field::{FieldRequirement, FieldSelector};
pub use label::{Operator, Requirement, Selector};

/// How many requirements a selector in a query may have. Each is tried on every object.
pub const MAX_REQUIREMENTS: usize = 256;

/// A selector that cannot be read.
#[derive(Debug, PartialEq, thiserror::Error)]
#[error("{0}")]
pub struct SelectorError(String);

fn within_limit(count: usize) -> Result<(), SelectorError> {
    match count {
        ..=MAX_REQUIREMENTS => Ok(()),
        _ => Err(SelectorError(format!("a selector may have at most {MAX_REQUIREMENTS} requirements"))),
    }
}
