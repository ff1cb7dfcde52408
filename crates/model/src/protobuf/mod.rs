//! Kubernetes protobuf to [`Value`](crate::Value) and back, driven by the type table. Only built-in types have it.

mod decode;
mod encodable;
mod encode;
mod layout;
#[cfg(test)]
mod tests;
pub mod wire;

pub use decode::{MAX_VALUES, ProtobufError, decode};
pub use encode::{copy_list_item, encode, encode_list_item, envelop, list_header, transcode, watch_frame};
pub(crate) use layout::NumberedField;

/// What the envelope of every whole object starts with.
pub const MAGIC: &[u8] = b"k8s\0";
