//! Publishes each member of the fleet as a ClusterProfile, where that CRD is installed.
//!
//! ClusterProfile (`multicluster.x-k8s.io`) is the kind by which tools find the clusters of any fleet manager.
//! `controller` keeps one for each Cluster, and `profile` says what is in it.

mod controller;
mod profile;

use roadstead_api::Builder;
use roadstead_control::{ControllerName, Registration};
use roadstead_model::value;

/// The names by which `--controllers` knows the controller.
pub const CONTROLLER: ControllerName = ControllerName { name: "clusterprofile-controller", alias: "clusterprofile" };

/// Registers the controller. A server whose fleet is switched off has no members, and knows only the name.
pub fn install(builder: &mut Builder, has_fleet: bool) {
    if !has_fleet {
        return roadstead_control::register(builder, Registration::name_only(CONTROLLER));
    }
    let rules = value!([
        {"verbs": ["create"], "apiGroups": [""], "resources": ["namespaces"]},
        {
            "verbs": ["create", "delete", "update"],
            "apiGroups": ["multicluster.x-k8s.io"],
            "resources": ["clusterprofiles", "clusterprofiles/status"],
        },
    ]);
    let registration = Registration::new(CONTROLLER.name, || controller::Profiles);
    roadstead_control::register(builder, registration.with_alias(CONTROLLER.alias).with_rules(rules));
}
