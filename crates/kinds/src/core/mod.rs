//! The core group.

mod config_map;

use crate::Kinds;

pub(crate) const KINDS: Kinds = &[("v1", "ConfigMap", &config_map::ConfigMap)];
