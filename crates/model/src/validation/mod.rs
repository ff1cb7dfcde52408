//! Validation as a list of rules over a [`Cursor`], with all faults reported together.

mod cursor;
mod fault;
pub mod format;
pub mod meta;
mod shown;

pub use cursor::Cursor;
pub use fault::{Fault, FaultReason, MAX_FAULTS, Report};
pub use format::{Format, Objections};
pub use shown::Quoted;
