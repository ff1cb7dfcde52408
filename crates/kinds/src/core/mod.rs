//! The core group.

mod config_map;
pub(crate) mod event;
mod namespace;
pub mod node_selector;
pub mod pod;
pub mod resources;
mod secret;
pub mod service;
mod service_account;
pub mod tolerations;
pub mod volume_source;

use crate::Kinds;

pub(crate) const KINDS: Kinds = &[
    ("v1", "ConfigMap", &config_map::ConfigMap),
    ("v1", "Event", &event::Event),
    ("v1", "Namespace", &namespace::Namespace),
    ("v1", "Pod", &pod::Pod),
    ("v1", "PodTemplate", &pod::template::PodTemplate),
    ("v1", "Secret", &secret::Secret),
    ("v1", "Service", &service::Service),
    ("v1", "ServiceAccount", &service_account::ServiceAccount),
];
