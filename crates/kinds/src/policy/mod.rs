//! The `policy` group.

use crate::Kinds;

pub(crate) const KINDS: Kinds = &[];
