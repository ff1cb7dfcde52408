//! YAML to [`Value`](crate::Value) and back, in the dialect of YAML 1.1 that Kubernetes reads.

mod read;
mod scalar;
#[cfg(test)]
mod tests;
mod write;

pub use read::{MAX_ALIASED_BYTES, YamlError, parse, parse_all};
pub use write::to_vec;
