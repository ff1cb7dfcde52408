//! JSON text to [`Value`](crate::Value) and back.

mod body;
mod mask;
mod members;
mod outline;
mod read;
mod tape;
#[cfg(test)]
mod tests;
mod write;

pub use body::{parse_body, type_in_messages};
pub use mask::{Mask, MaskStep};
pub use members::members;
pub use outline::parse_outline;
pub use read::{JsonError, MAX_DEPTH, MAX_REPORTED, Parsed, from_deserializer, parse, parse_stored};
pub(crate) use tape::{Tape, TapeValue};
pub use write::{escape_like_go, to_vec, write, write_entry, write_string};
