//! RuntimeClass: a pod takes on the overhead and the scheduling constraints of its runtime.

use roadstead_api::Result;
use roadstead_api::admission::{Plugin, Request};
use roadstead_model::Value;

pub(super) struct RuntimeClass;

impl Plugin for RuntimeClass {
    fn applies(&self, request: &Request<'_>) -> bool {
        request.creates("", "pods")
    }

    fn mutate(&self, request: &Request<'_>, pod: &mut Value) -> Result<()> {
        let Some(class) = class_of(request, pod)? else { return Ok(()) };
        pod.set_default("spec.overhead", class.at("overhead.podFixed"));
        for (key, value) in class.at("scheduling.nodeSelector").entries().iter() {
            if let Some(own) = pod.at("spec.nodeSelector").get(key).filter(|own| *own != value) {
                let (value, own) = (value.str(), own.str());
                let why = format!(
                    "conflict: runtimeClass.scheduling.nodeSelector[{key}] = {value}; pod.spec.nodeSelector[{key}] = {own}"
                );
                return Err(request.forbid(pod, why));
            }
            pod.entry("spec.nodeSelector").make_object().insert(key, value);
        }
        let required = class.at("scheduling.tolerations").items();
        if !required.is_empty() {
            let own = pod.entry("spec.tolerations").make_array();
            for toleration in required {
                if !own.iter().any(|own| covers(own, toleration)) {
                    own.retain(|own| !covers(toleration, own));
                    own.push(toleration.clone());
                }
            }
        }
        Ok(())
    }

    fn validate(&self, request: &Request<'_>, pod: &Value) -> Result<()> {
        let defined = class_of(request, pod)?.map_or(&Value::Null, |class| class.at("overhead.podFixed")).entries();
        let own = pod.at("spec.overhead");
        let has_own = own.is_set() || request.call.was_sent_empty("spec.overhead");
        if has_own && defined.is_empty() {
            let why = "pod rejected: Pod Overhead set without corresponding RuntimeClass defined Overhead";
            return Err(request.forbid(pod, why));
        }
        if own.entries().len() == defined.len()
            && defined.iter().all(|(name, amount)| own[name].as_quantity() == amount.as_quantity())
        {
            return Ok(());
        }

        let why = if defined.is_empty() {
            "Pod Overhead set without corresponding RuntimeClass defined Overhead"
        } else {
            "Pod's Overhead doesn't match RuntimeClass's defined Overhead"
        };
        Err(request.forbid(pod, format_args!("pod rejected: {why}")))
    }
}

fn class_of<'a>(request: &'a Request<'_>, pod: &Value) -> Result<Option<&'a Value>> {
    let Some(name) = pod.at("spec.runtimeClassName").as_str() else { return Ok(None) };
    let missing = || request.forbid(pod, format_args!("pod rejected: RuntimeClass {name:?} not found"));
    request.class("runtimeclasses.node.k8s.io", name)?.ok_or_else(missing).map(Some)
}

/// Whether one toleration tolerates everything that the other does.
fn covers(wide: &Value, narrow: &Value) -> bool {
    let any_value = wide["operator"] == "Exists";
    let lasts = |seconds: i64| narrow["tolerationSeconds"].as_int().is_some_and(|shorter| shorter <= seconds);
    (wide["key"] == narrow["key"] || (any_value && wide["key"].is_zero()))
        && (wide["effect"].is_zero() || wide["effect"] == narrow["effect"])
        && wide["tolerationSeconds"].as_int().is_none_or(lasts)
        && (any_value || (narrow["operator"] != "Exists" && wide["value"] == narrow["value"]))
}
