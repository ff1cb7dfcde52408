//! TaintNodesByCondition and DefaultTolerationSeconds: the two sides of a node that is not ready.

use roadstead_model::{Value, value};

use super::{Operation, Plugin, Request};
use crate::Result;

const NOT_READY: &str = "node.kubernetes.io/not-ready";
const UNREACHABLE: &str = "node.kubernetes.io/unreachable";

/// How long a pod stays on a failed node unless it says otherwise.
const TOLERATION_SECONDS: i64 = 300;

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

pub(super) struct DefaultTolerations;

impl Plugin for DefaultTolerations {
    fn applies(&self, request: &Request<'_>) -> bool {
        request.operation != Operation::Delete && request.is("", "pods")
    }

    fn mutate(&self, _: &Request<'_>, pod: &mut Value) -> Result<()> {
        let tolerations = pod.entry("spec.tolerations").make_array();
        for key in [NOT_READY, UNREACHABLE] {
            if !tolerations
                .iter()
                .any(|it| ["", key].contains(&it["key"].str()) && ["", "NoExecute"].contains(&it["effect"].str()))
            {
                tolerations.push(value!({"effect": "NoExecute", "key": key, "operator": "Exists", "tolerationSeconds": TOLERATION_SECONDS}));
            }
        }
        Ok(())
    }
}
