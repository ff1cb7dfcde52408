//! Roadstead's in-process controllers.
//!
//! A controller is a pure decision: given the [`World`] and one key, it returns a [`Plan`] of writes. One shared runtime
//! watches the store, queues keys, carries out plans through the API, and retries. Controllers read the store's own
//! snapshots, which always show their earlier writes, so they keep no list of expectations. What they index or count is
//! brought up to date from the difference between two snapshots, so that a decision costs what has changed.

mod accounts;
mod admission_policy;
mod batch;
mod disruption;
mod endpoints;
mod garbage;
mod namespace;
mod namespace_content;
mod operations;
pub mod pods;
mod protection;
mod registry;
mod resource_quota;
mod role_aggregation;
mod runtime;
mod settings;
mod signing_requests;
mod simulation;
mod stranded_pods;
mod token_secrets;
mod workloads;

pub use accounts::user_of;
pub use registry::{PROPAGATION, Selection, UnknownController, start};
pub use runtime::{Client, Controller, Plan, Trigger, Verb, World, Write};
pub use settings::{CertificateOrder, CertificateSigner, ManagedElsewhere, Settings};
pub use simulation::{is_simulated, simulated_node_of};
