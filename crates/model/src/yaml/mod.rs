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
#[error("{message}")]
pub struct YamlError {
    /// In Kubernetes' words.
    message: String,
    /// The same without the text that `message` quotes, if it quotes any.
    unquoted: Option<String>,
}

impl YamlError {
    fn new(message: String) -> Self {
        Self { message, unquoted: None }
    }

    /// The error with a message that quotes none of the text, which may be a password that lacks its quotes.
    pub fn without_quotation(self) -> Self {
        Self::new(self.unquoted.unwrap_or(self.message))
    }

    fn or_unquoted(self, other: Self) -> Self {
        Self { unquoted: Some(other.message), ..self }
    }
}

type Result<T> = std::result::Result<T, YamlError>;
