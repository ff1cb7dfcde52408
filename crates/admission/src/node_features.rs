//! NodeDeclaredFeatureValidator: a pod changes only in ways that its node has declared it can follow.

use roadstead_api::Result;
use roadstead_api::admission::{Operation, Plugin, Request};
use roadstead_kinds::core::pod::amounts::Amounts;
use roadstead_kinds::core::pod::is_sidecar;
use roadstead_model::{Gate, Value};

use crate::pod_resize::node_of;

/// Whether the step from an old spec to a new one needs a feature.
type Needs = fn(old: &Value, new: &Value) -> bool;

/// A node declares each of these features under the name of its gate.
const FEATURES: [(Gate, Needs); 2] = [
    (Gate::InPlacePodLevelResourcesVerticalScaling, is_resized),
    (Gate::InPlacePodVerticalScalingInitContainers, resizes_init_container),
];

pub(super) struct DeclaredFeatures;

impl Plugin for DeclaredFeatures {
    fn applies(&self, request: &Request<'_>) -> bool {
        request.operation == Operation::Update
            && request.target.resource.name.is("", "pods")
            && matches!(request.target.subresource_name(), "" | "resize")
            && request.api.features().is_on(Gate::NodeDeclaredFeatures)
    }

    fn validate(&self, request: &Request<'_>, pod: &Value) -> Result<()> {
        let Some(old) = request.old.filter(|old| old.has("spec.nodeName")) else { return Ok(()) };
        let needed = FEATURES.iter().filter(|(_, needs)| needs(&old["spec"], &pod["spec"]));
        let mut missing: Vec<_> = needed.map(|(gate, _)| gate.name()).collect();
        if missing.is_empty() {
            return Ok(());
        }

        let node = node_of(request, pod)?;
        missing.retain(|name| !node.at("status.declaredFeatures").strs().any(|declared| declared == *name));
        if missing.is_empty() {
            return Ok(());
        }
        let (missing, node) = (missing.join(", "), node.name());
        let why = format!("pod update requires features {missing} which are not available on node {node:?}");
        Err(request.forbid(pod, why))
    }
}

/// Whether a container, or a pod as a whole, asks for other amounts than before.
fn is_resized(old: &Value, new: &Value) -> bool {
    ["requests", "limits"].into_iter().any(|side| amounts(old, side) != amounts(new, side))
}

fn amounts<'a>(holder: &'a Value, side: &str) -> Amounts<'a> {
    holder["resources"][side].entries().iter().map(|(name, amount)| (name, amount.quantity())).collect()
}

/// Whether an init container that is no sidecar is resized. Every kubelet can resize a sidecar.
fn resizes_init_container(old: &Value, new: &Value) -> bool {
    let mut pairs = old["initContainers"].items().iter().zip(new["initContainers"].items());
    pairs.any(|(old, new)| !is_sidecar(old) && is_resized(old, new))
}
