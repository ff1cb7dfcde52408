//! PodTopologyLabels: a pod gets its node's zone and region as labels, which it can read through the downward API.

use roadstead_api::Result;
use roadstead_api::admission::{Operation, Plugin, Request};
use roadstead_model::{Gate, Value};

const LABELS: [&str; 2] = ["topology.kubernetes.io/region", "topology.kubernetes.io/zone"];

pub(super) struct TopologyLabels;

impl Plugin for TopologyLabels {
    /// As in Kubernetes, the older resource `bindings` is left out.
    fn applies(&self, request: &Request<'_>) -> bool {
        request.operation == Operation::Create
            && request.target.resource.name.is("", "pods")
            && matches!(request.target.subresource_name(), "" | "binding")
            && request.api.features().is_on(Gate::PodTopologyLabelsAdmission)
    }

    /// Labels a pod that is born on a node, or a Binding, whose labels pass to its pod.
    fn mutate(&self, request: &Request<'_>, object: &mut Value) -> Result<()> {
        let node_name = match request.target.subresource_name() {
            "" => object.at("spec.nodeName"),
            _ if *object.at("target.kind") == "Node" => object.at("target.name"),
            _ => return Ok(()),
        };
        let Some(node) = request.snapshot.find("nodes", "", node_name.str()) else { return Ok(()) };

        for key in LABELS {
            if let Some(value) = node.label(key) {
                object.set_label(key, value);
            }
        }
        Ok(())
    }
}
