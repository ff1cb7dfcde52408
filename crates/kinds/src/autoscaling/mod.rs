//! The `autoscaling` group.

use crate::Kinds;

pub(crate) const KINDS: Kinds = &[];
