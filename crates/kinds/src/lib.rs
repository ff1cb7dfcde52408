//! Defaults, validation, table columns and selectable fields for each built-in kind.
//!
//! The verbs (create, update, delete and so on) are the same for every kind, and live in `roadstead-api`. All that is
//! special about a kind is its [`Strategy`], which the verbs call at fixed points of a write. Nothing here does I/O: a
//! rule that needs other objects belongs in an admission plugin.
//!
//! # Where to start
//!
//! Read [`Strategy`] for the order of the calls, then `core/config_map.rs` as a short example. Each API group has a
//! folder, and each kind a module in it, so all of Service validation is in `core/service/`. To add a kind, write its
//! strategy and list it in its group's `KINDS`.
//!
//! | For | See |
//! |---|---|
//! | The strategy of a built-in kind | [`strategy()`] |
//! | CRDs, and the custom resources that they define | [`apiextensions`], [`custom`] |
//! | A kind that is compiled in but is not Kubernetes' own | [`CompiledKind`], [`roadstead`] |
//! | The columns of `kubectl get` | [`table`] |
//! | Whether an object is ready, as waits see it | [`settled`] |
//!
//! Many rules report an error at an odd path or in odd words. They do so because kube-apiserver does, and the
//! differential tests compare the two.
//!
//! # Example
//!
//! ```
//! use roadstead_kinds::Context;
//! use roadstead_model::time::Timestamp;
//! use roadstead_model::{Cursor, Features, GroupVersion, Release, Report, User, value};
//!
//! let strategy = roadstead_kinds::strategy("", "v1", "Secret").expect("it is built in");
//! let mut secret = value!({"metadata": {"name": "login"}, "data": {"no spaces": "eA=="}});
//!
//! strategy.apply_defaults(&mut secret);
//! assert_eq!(secret["type"], "Opaque");
//!
//! let context = Context {
//!     now: Timestamp::now(),
//!     user: &User::new("ada", &[]),
//!     version: &GroupVersion::new("", "v1"),
//!     features: Features::of(Release::NEWEST),
//!     allow_privileged: false,
//!     came_unlabelled: true,
//! };
//! let report = Report::default();
//! strategy.validate(Cursor::new(&secret, &report), None, &context);
//! assert_eq!(report.take_faults()[0].field, "data[no spaces]");
//! ```

pub mod address;
pub mod admissionregistration;
pub mod apiextensions;
pub mod apiregistration;
pub mod apps;
pub mod authentication;
pub mod authorization;
pub mod autoscaling;
pub mod batch;
mod beta;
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
mod gates;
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
pub mod storagemigration;
mod strategy;
pub mod table;
#[cfg(test)]
mod testing;
mod wildcard;
mod workload;

pub use compiled::CompiledKind;
pub use gates::gates_in_use;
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
        "storagemigration.k8s.io" => storagemigration::KINDS,
        _ => return None,
    };
    match kinds.iter().find(|(its_version, its_kind, _)| *its_version == version && *its_kind == kind) {
        Some((_, _, strategy)) => Some(*strategy),
        None => beta::strategy(group, version, kind),
    }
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
