//! What clients otherwise script by hand: waiting for an object, following a write, draining a node, restarting or rolling
//! back a workload, replacing an object, undoing a change, and migrating storage.
//!
//! | Module | Holds |
//! |---|---|
//! | [`kind`] | The kind Operation: its schema and validation, its [actions](kind::OperationAction) and its checkpoint |
//! | `requests` | What happens while a client's request waits: checking a new Operation's rights and target, and [following](follow) a write |
//! | `controller` | The steps. Each is decided from what is stored, so any replica can resume an Operation |
//! | [`drain_rules`] | Which pods a drain takes, which stop it, and which budgets hold it up |
//! | `wait` | [`?waitFor=`](wait()), which stores nothing, and the rules for when an object has settled |
//! | `members` | Operations and waits in the members of a fleet, which decide by the same code |
//! | `migration` | The steps of a storage migration, and the controller of StorageVersionMigrations |
//! | `manifests` | The kind ManifestRequest |
//!
//! Start at `controller/mod.rs`, which has the `Procedure` that each action implements.
//!
//! To add an action, add it to [`OperationAction`](kind::OperationAction), to its `ALL`, and to `kind/schema.yaml`. The
//! compiler then asks for its rights in `requests/access.rs`, its first checkpoint in `requests/start.rs`, and its
//! steps in `controller/mod.rs`. Its command belongs in `crates/roadstead/src/operate/`.

mod controller;
pub mod drain_rules;
pub mod kind;
mod manifests;
mod members;
mod migration;
mod requests;
#[cfg(test)]
mod tests;
mod wait;

use roadstead_access::authz::ImplicitGrant;
use roadstead_api::Builder;
use roadstead_control::{ControllerName, Registration};
use roadstead_kinds::roadstead::manifest_request;
use roadstead_model::value;

pub use self::manifests::validate_question;
pub use self::members::wait_in_member;
pub use self::migration::MIGRATOR;
pub use self::requests::{AsyncWriteHook, REPLACEMENTS, follow, follow_staged, is_operations};
pub use self::wait::{Readiness, add_readiness, wait};

/// The names by which `--controllers` knows the controller of Operations.
pub const CONTROLLER: ControllerName = ControllerName { name: "operation-controller", alias: "operation" };

/// Serves Operations and ManifestRequests, and registers the controllers of Operations and StorageVersionMigrations.
pub fn install(builder: &mut Builder) {
    builder.kind(kind::KIND);
    builder.admission_plugin(std::sync::Arc::new(requests::OperationGuard));
    builder.write_hook(requests::OperationGuard);

    builder.kind(manifest_request::KIND);
    builder.action("manifestrequests.roadstead.dev", |api, call, target, request| {
        Box::pin(manifests::generate(api, call, target, request))
    });

    // Both kinds check their caller's rights over what they read or change, so anyone may create them.
    builder.grant(ImplicitGrant::to_everyone(value!([
        {"verbs": ["create"], "apiGroups": ["roadstead.dev"], "resources": ["manifestrequests", "operations"]},
    ])));
    let owners_verbs = value!(["delete", "deletecollection", "get", "list", "patch", "update", "watch"]);
    let of_owners = ImplicitGrant::to_everyone(value!([
        {"verbs": owners_verbs, "apiGroups": ["roadstead.dev"], "resources": ["operations"]},
        {"verbs": ["get"], "apiGroups": ["roadstead.dev"], "resources": ["operations/status"]},
    ]));
    builder.grant(of_owners.only_own_objects(kind::CREATOR));

    let registration = Registration::new(CONTROLLER.name, controller::Operations::default);
    roadstead_control::register(builder, registration.with_alias(CONTROLLER.alias));

    migration::install(builder);
}
