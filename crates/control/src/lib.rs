//! Roadstead's in-process controllers.
//!
//! A controller is a pure decision: given the [`World`] and one key, it returns a [`Plan`] of writes. One shared runtime
//! watches the store, queues keys, carries out plans through the API, and retries. Controllers read the store's own
//! snapshots, which always show their earlier writes, so they keep no list of expectations. What they index or count is
//! brought up to date from the difference between two snapshots, so that a decision costs what has changed.
//!
//! | Module | Holds |
//! |---|---|
//! | `runtime` | The shared loop, [`Controller`], [`World`], [`Plan`], indexes and Events |
//! | `registry`, `registration`, `selection` | The list of controllers, adding one, and `--controllers` |
//! | `workloads` | Deployments, ReplicaSets, StatefulSets and DaemonSets |
//! | `batch` | Jobs and CronJobs |
//! | `pods` | What the controllers that make pods share: ownership, templates and counts |
//! | `endpoints` | EndpointSlices and Endpoints |
//! | `garbage`, `stranded_pods` | The garbage collectors for owner references and for pods |
//! | `namespace`, `namespace_content` | Deleting a namespace, and the objects that each one has |
//! | `disruption`, `resource_quota`, `admission_policy` | The status of disruption budgets, quotas and policies |
//! | `protection` | The finalizers that keep claims, volumes and ServiceCIDRs while they are in use |
//! | `role_aggregation`, `signing_requests`, `token_secrets` | ClusterRole aggregation, CSRs and token Secrets |
//! | `trust_bundle`, `pod_certificates` | The server's ClusterTrustBundle, and old PodCertificateRequests |
//! | `simulation` | Simulated nodes: a scheduler, a kubelet, storage and load balancers |
//!
//! Start at `namespace_content.rs`, which has two short controllers, and then read `runtime/mod.rs`. Kubernetes'
//! controllers are listed in `registry.rs`. A feature adds its own with [`register`].
//!
//! ```
//! use roadstead_control::{Controller, Plan, Trigger, World, Write};
//! use roadstead_store::Key;
//!
//! /// Gives every namespace a team.
//! struct Teams;
//!
//! impl Controller for Teams {
//!     fn triggers(&self) -> Vec<Trigger> {
//!         vec![Trigger::itself("namespaces")]
//!     }
//!
//!     fn decide(&self, world: &World, key: &Key) -> Plan {
//!         let mut plan = Plan::default();
//!         if let Some(mut namespace) = world.get(key).filter(|it| it.label("team").is_none()) {
//!             namespace.set_label("team", "platform");
//!             plan.add(Write::update("namespaces", namespace));
//!         }
//!         plan
//!     }
//! }
//! ```

mod accounts;
mod admission_policy;
mod batch;
mod device_taints;
mod disruption;
mod endpoints;
mod event_name;
mod garbage;
mod namespace;
mod namespace_content;
mod pod_certificates;
pub mod pods;
mod protection;
mod registration;
mod registry;
mod resource_quota;
mod role_aggregation;
mod runtime;
mod selection;
mod settings;
mod signing_requests;
mod simulation;
mod stranded_pods;
mod token_secrets;
mod trust_bundle;
mod workloads;

pub use accounts::own_account;
pub use event_name::EventOrder;
pub use namespace_content::is_in_every_namespace;
pub use registration::{ControllerName, Registration, register};
pub use registry::{controller_names, install};
pub use resource_quota::recount_staged_quota;
#[cfg(feature = "testing")]
pub use runtime::bench::Bench;
pub use runtime::{Caller, Controller, Outlook, Plan, Task, Trigger, World, Write, WriteVerb, outlook};
pub use selection::ControllerSelection;
pub use settings::{CertificateOrder, CertificateSigner, Certificates, ManagedElsewhere, Settings};
pub use simulation::{is_simulated, simulate_imported, simulated_node_of};
