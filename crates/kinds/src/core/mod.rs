//! The core group.

mod component_status;
mod config_map;
pub mod endpoints;
pub(crate) mod event;
mod limit_range;
mod namespace;
mod node;
pub mod node_selector;
pub mod persistent_volume;
pub mod persistent_volume_claim;
pub mod pod;
mod replication_controller;
mod resource_quota;
pub mod resources;
pub mod secret;
pub mod service;
mod service_account;
pub mod tolerations;
pub mod volume_source;

use crate::Kinds;

pub(crate) const KINDS: Kinds = &[
    ("v1", "ComponentStatus", &component_status::ComponentStatus),
    ("v1", "ConfigMap", &config_map::ConfigMap),
    ("v1", "Endpoints", &endpoints::Endpoints),
    ("v1", "Event", &event::Event),
    ("v1", "LimitRange", &limit_range::LimitRange),
    ("v1", "Namespace", &namespace::Namespace),
    ("v1", "Node", &node::Node { shows_architecture: false }),
    ("v1", "PersistentVolume", &persistent_volume::PersistentVolume),
    ("v1", "PersistentVolumeClaim", &persistent_volume_claim::PersistentVolumeClaim),
    ("v1", "Pod", &pod::Pod),
    ("v1", "PodTemplate", &pod::template::PodTemplate),
    ("v1", "ReplicationController", &replication_controller::ReplicationController),
    ("v1", "ResourceQuota", &resource_quota::ResourceQuota),
    ("v1", "Secret", &secret::Secret),
    ("v1", "Service", &service::Service { relaxes_names: false }),
    ("v1", "ServiceAccount", &service_account::ServiceAccount { hides_secrets: false }),
];
