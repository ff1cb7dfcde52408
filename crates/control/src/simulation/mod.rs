//! Simulated nodes: a scheduler, a kubelet, a provisioner and a load balancer that run nothing and report what a real cluster would.
//!
//! They act only on what carries [`SIMULATED_LABEL`], on the pods that are or can be on such a node, and on Services that
//! have no other load balancer.

mod balancer;
mod imported;
mod kubelet;
mod nodes;
mod scheduler;
mod storage;
mod taints;
#[cfg(test)]
pub(crate) mod tests;

use std::sync::Arc;

use roadstead_kinds::roadstead::SIMULATED_LABEL;
use roadstead_model::{Value, value};
use roadstead_store::{Record, Scope, Snapshot};

pub(crate) use self::balancer::Balancer;
pub use self::imported::simulate_imported;
pub(crate) use self::kubelet::SimulatedKubelet;
pub(crate) use self::nodes::Nodes;
pub(crate) use self::scheduler::Scheduler;
pub(crate) use self::storage::{Provisioner, SimulatedClass};
pub(crate) use self::taints::TaintEviction;
use crate::registry::Setup;
use crate::{Controller, World};

/// A controller that has nothing to do without simulated nodes.
pub(crate) fn if_on<C: Controller + Default + 'static>(setup: &Setup) -> Option<Arc<dyn Controller>> {
    (setup.simulated_nodes > 0 || setup.is_imported).then(|| Arc::new(C::default()) as _)
}

/// The simulated node that a pod is bound to, if it is bound to one.
pub fn simulated_node_of<'a>(snapshot: &'a Snapshot, pod: &Record) -> Option<&'a Record> {
    snapshot.find("nodes", "", node_name(pod)?).filter(|node| is_simulated(node))
}

/// Whether a node, a StorageClass or a volume is simulated.
pub fn is_simulated(record: &Record) -> bool {
    record.label(SIMULATED_LABEL) == Some("true")
}

fn simulated_labels() -> Value {
    value!({SIMULATED_LABEL: "true"})
}

fn node_name(pod: &Record) -> Option<&str> {
    pod.field("spec.nodeName")
}

fn has_finished(pod: &Record) -> bool {
    matches!(pod.field("status.phase"), Some("Succeeded" | "Failed"))
}

fn pods_on(world: &World, node: &str) -> impl Iterator<Item = Record> + use<> {
    world.snapshot.scan(&Scope::resource("pods").with_field("spec.nodeName", node), None)
}
