//! What each built-in kind adds to the generic verbs: one module a kind, in a folder for its group. Nothing here does I/O.

pub mod address;
pub mod admissionregistration;
pub mod apiextensions;
pub mod apiregistration;
pub mod apps;
pub mod authentication;
pub mod authorization;
pub mod autoscaling;
pub mod batch;
pub mod certificates;
mod compiled;
pub mod coordination;
pub mod core;
pub mod custom;
pub mod discovery;
mod domain;
mod equality;
pub mod events;
pub mod flowcontrol;
pub mod int_or_percent;
pub mod networking;
pub mod node;
mod phrases;
pub mod policy;
mod port;
pub mod rbac;
pub mod resource;
pub mod roadstead;
pub mod scheduling;
pub mod settled;
pub mod storage;
mod strategy;
pub mod table;
#[cfg(test)]
mod testing;
mod wildcard;
mod workload;

pub use compiled::CompiledKind;
pub use strategy::{Context, Part, Scale, ScaleSelector, Selectable, Strategy, Traits, View};

/// A group's strategies, by version and kind.
type Kinds = &'static [(&'static str, &'static str, &'static dyn Strategy)];

/// The strategy of a built-in kind.
pub fn strategy(group: &str, version: &str, kind: &str) -> Option<&'static dyn Strategy> {
    let kinds = match group {
        "admissionregistration.k8s.io" => admissionregistration::KINDS,
        "apiextensions.k8s.io" => apiextensions::KINDS,
        "apiregistration.k8s.io" => apiregistration::KINDS,
        "apps" => apps::KINDS,
        "authentication.k8s.io" => authentication::KINDS,
        "authorization.k8s.io" => authorization::KINDS,
        "autoscaling" => autoscaling::KINDS,
        "batch" => batch::KINDS,
        "certificates.k8s.io" => certificates::KINDS,
        "coordination.k8s.io" => coordination::KINDS,
        "" => core::KINDS,
        "discovery.k8s.io" => discovery::KINDS,
        "events.k8s.io" => events::KINDS,
        "flowcontrol.apiserver.k8s.io" => flowcontrol::KINDS,
        "networking.k8s.io" => networking::KINDS,
        "node.k8s.io" => node::KINDS,
        "policy" => policy::KINDS,
        "rbac.authorization.k8s.io" => rbac::KINDS,
        "resource.k8s.io" => resource::KINDS,
        "scheduling.k8s.io" => scheduling::KINDS,
        "storage.k8s.io" => storage::KINDS,
        _ => return None,
    };
    let (_, _, strategy) =
        kinds.iter().find(|(its_version, its_kind, _)| *its_version == version && *its_kind == kind)?;
    Some(*strategy)
}

#[cfg(test)]
mod tests {
    use roadstead_model::schema;

    use super::*;

    /// Without a strategy, the catalog would list the resource and store none of its objects.
    #[test]
    fn every_stored_kind_in_the_type_table_has_a_strategy() {
        let stored: Vec<_> = schema::resources().iter().filter(|facts| facts.verbs.contains(&"watch")).collect();
        assert!(stored.iter().any(|facts| facts.kind == "Pod"));

        let lacking: Vec<_> = stored
            .iter()
            .map(|facts| (facts.group, facts.version, facts.kind))
            .filter(|(group, version, kind)| strategy(group, version, kind).is_none())
            .collect();
        assert_eq!(lacking, []);
    }
}
