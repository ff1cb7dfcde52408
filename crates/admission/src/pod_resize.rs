//! PodResizeValidator: refuses a resize that the pod's node could not grant even if it were empty.

use roadstead_api::Result;
use roadstead_api::admission::{Operation, Plugin, Request};
use roadstead_kinds::core::pod::amounts;
use roadstead_model::{Quantity, Value};
use roadstead_store::stored;

/// Gives an amount as the number by which a refusal names it.
type InUnits = fn(Quantity) -> i64;

const RESIZABLE: [(&str, InUnits); 2] = [("cpu", Quantity::millis), ("memory", Quantity::units)];

pub(super) struct ResizeFitsNode;

impl Plugin for ResizeFitsNode {
    fn applies(&self, request: &Request<'_>) -> bool {
        request.operation == Operation::Update
            && request.target.resource.name.is("", "pods")
            && request.target.subresource_name() == "resize"
    }

    fn validate(&self, request: &Request<'_>, pod: &Value) -> Result<()> {
        let is_changed = request.old.is_some_and(|old| old.generation() != pod.generation());
        if !is_changed || !pod.has("spec.nodeName") {
            return Ok(());
        }
        let node = node_of(request, pod)?;
        // A client can tell by the cause that only a new pod on another node will do.
        let refuse = |cause: &str, why: String| Err(request.forbid(pod, why).with_cause(cause, "", ""));

        if let Some(system) = node.label("kubernetes.io/os").filter(|system| *system != "linux") {
            let why = format!("pod resize is only supported on linux nodes, node {:?} is {system:?}", node.name());
            return refuse("UnsupportedPlatform", why);
        }

        let shortfalls = shortfalls(&pod["spec"], node.at("status.allocatable"));
        if !shortfalls.is_empty() {
            let why = format!("node didn't have enough allocatable resources: {}", shortfalls.join("; "));
            return refuse("NodeCapacity", why);
        }
        Ok(())
    }
}

/// The node that a pod is bound to, or the refusal of a change that cannot be judged without it.
pub(super) fn node_of(request: &Request<'_>, pod: &Value) -> Result<Value> {
    let name = pod.at("spec.nodeName").str();
    match request.snapshot.find("nodes", "", name) {
        Some(node) => stored::decode(node),
        None => Err(request.forbid(pod, format_args!("node {name:?} not found"))),
    }
}

/// Describes each resource of which a pod, with its overhead, requests more than a node has.
fn shortfalls(spec: &Value, allocatable: &Value) -> Vec<String> {
    let requests = amounts::pod_total(spec, "requests");
    let mut shortfalls = Vec::new();
    for (name, in_units) in RESIZABLE {
        let requested = requests.get(name).copied().unwrap_or_default() + spec["overhead"][name].quantity();
        let room = allocatable[name].quantity();
        if requested > room {
            shortfalls.push(format!("{name}, requested: {}, allocatable: {}", in_units(requested), in_units(room)));
        }
    }
    shortfalls
}
