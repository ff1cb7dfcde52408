//! The `batch` group.

use crate::Kinds;

pub(crate) const KINDS: Kinds = &[];
