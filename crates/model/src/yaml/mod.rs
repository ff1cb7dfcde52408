//! YAML to [`Value`](crate::Value) and back, in the dialect of YAML 1.1 that Kubernetes reads.
//!
//! Readers of YAML 1.2 disagree with that dialect in both directions, and about values too: to Kubernetes `[a:]` is a list
//! of one string, `[cat, -]` is valid, and `[a?b]` is not.

mod block;
mod documents;
mod flow;
mod input;
mod node;
mod scalar;
mod styles;
#[cfg(test)]
mod tests;
mod write;

pub use documents::{parse, parse_all};
pub use node::MAX_ALIASED_BYTES;
pub use write::to_vec;

/// Text that is not YAML, has no JSON form, or passes a limit.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct YamlError(String);

type Result<T> = std::result::Result<T, YamlError>;
