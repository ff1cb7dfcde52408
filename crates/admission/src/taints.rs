//! TaintNodesByCondition and DefaultTolerationSeconds: the two sides of a node that is not ready.

use roadstead_api::Result;
use roadstead_api::admission::{Operation, Plugin, Request};
use roadstead_model::{Value, value};

const NOT_READY: &str = "node.kubernetes.io/not-ready";
const UNREACHABLE: &str = "node.kubernetes.io/unreachable";

/// A new node takes no pods until something has seen it ready.
pub(super) struct NotReadyTaint;

impl Plugin for NotReadyTaint {
    fn applies(&self, request: &Request<'_>) -> bool {
        request.creates("", "nodes")
    }

    fn mutate(&self, _: &Request<'_>, node: &mut Value) -> Result<()> {
        if !node
            .at("spec.taints")
            .items()
            .iter()
            .any(|taint| taint["key"] == NOT_READY && taint["effect"] == "NoSchedule")
        {
            node.push("spec.taints", value!({"key": NOT_READY, "effect": "NoSchedule"}));
        }
        Ok(())
    }
}

pub(super) struct DefaultTolerations {
    pub not_ready_seconds: i64,
    pub unreachable_seconds: i64,
}

impl Plugin for DefaultTolerations {
    fn applies(&self, request: &Request<'_>) -> bool {
        request.operation != Operation::Delete && request.is("", "pods")
    }

    fn mutate(&self, _: &Request<'_>, pod: &mut Value) -> Result<()> {
        let tolerations = pod.entry("spec.tolerations").make_array();
        for (key, seconds) in [(NOT_READY, self.not_ready_seconds), (UNREACHABLE, self.unreachable_seconds)] {
            let covers =
                |it: &Value| ["", key].contains(&it["key"].str()) && ["", "NoExecute"].contains(&it["effect"].str());
            if !tolerations.iter().any(covers) {
                tolerations.push(
                    value!({"effect": "NoExecute", "key": key, "operator": "Exists", "tolerationSeconds": seconds}),
                );
            }
        }
        Ok(())
    }
}
