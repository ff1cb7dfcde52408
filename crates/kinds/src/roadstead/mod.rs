//! Roadstead's own group, `roadstead.dev`.

use crate::CompiledKind;

/// The version that all of its kinds are in.
pub const API_VERSION: &str = "roadstead.dev/v1";

/// Its kinds.
pub const KINDS: &[CompiledKind] = &[];
