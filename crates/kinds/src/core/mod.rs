//! The core group.

mod config_map;
pub mod node_selector;
pub mod pod;
pub mod resources;
pub mod tolerations;
pub mod volume_source;

use crate::Kinds;

pub(crate) const KINDS: Kinds = &[
    ("v1", "ConfigMap", &config_map::ConfigMap),
    ("v1", "Pod", &pod::Pod),
    ("v1", "PodTemplate", &pod::template::PodTemplate),
];
