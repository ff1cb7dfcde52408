//! A `NoExecute` taint on a simulated node drives off the pods that do not tolerate it, as when a real node fails.

use std::collections::HashMap;

use parking_lot::Mutex;
use roadstead_api::DeleteOptions;
use roadstead_kinds::core::tolerations::tolerates;
use roadstead_model::time::{SignedDuration, Timestamp};
use roadstead_model::{Str, Value, value};
use roadstead_store::Key;

use super::{has_finished, is_simulated, node_name, pods_on, simulated_node_of};
use crate::pods::PODS;
use crate::{Controller, Plan, Trigger, World, Write};

/// Evicts the pods that do not tolerate a node's `NoExecute` taint. Its keys are nodes.
#[derive(Default)]
pub(crate) struct TaintEviction {
    /// By node and then by key, when each taint was first seen. Few have a `timeAdded`.
    noticed: Mutex<HashMap<Str, HashMap<Str, Timestamp>>>,
}

impl Controller for TaintEviction {
    fn triggers(&self) -> Vec<Trigger> {
        let arrivals = Trigger::mapped(PODS, |world, event, keys| {
            let pod = event
                .current
                .as_ref()
                .filter(|_| event.previous.as_ref().and_then(node_name).is_none_or(str::is_empty));
            keys.extend(pod.and_then(|pod| simulated_node_of(&world.snapshot, pod)).map(|node| node.key().clone()));
        });
        vec![Trigger::itself("nodes"), arrivals]
    }

    fn decide(&self, world: &World, key: &Key) -> Plan {
        let (mut plan, earlier) = (Plan::default(), self.noticed.lock().remove(&key.name).unwrap_or_default());
        let node = world.snapshot.get(key).filter(is_simulated).map(|node| world.read(&node)).unwrap_or_default();
        let since = |taint: &Value| taint["timeAdded"].time().or(earlier.get(taint["key"].str()).copied());
        let taints = node.at("spec.taints").items().iter().filter(|taint| taint["effect"] == "NoExecute");
        let taints: Vec<_> = taints.map(|taint| (taint, since(taint).unwrap_or(world.now))).collect();
        if taints.is_empty() {
            return plan;
        }
        let noticed = taints.iter().map(|(taint, since)| (taint["key"].str().into(), *since));
        self.noticed.lock().insert(key.name.clone(), noticed.collect());

        let mut deletions = Vec::new();
        for record in pods_on(world, &key.name).filter(|pod| !pod.is_deleting() && !has_finished(pod)) {
            let pod = world.read(&record);
            match taints.iter().filter_map(|(taint, since)| end_of_stay(&pod, taint, *since)).min() {
                Some(end) if end <= world.now => {
                    plan.set_status(PODS, &pod, marked(pod.clone(), world.now));
                    deletions.push(Write::delete(&record, DeleteOptions::default()));
                }
                Some(end) => plan.again_at(end),
                None => {}
            }
        }
        plan.then().extend(deletions);
        plan
    }
}

/// When a taint that has been there since some time drives the pod off, if ever.
fn end_of_stay(pod: &Value, taint: &Value, since: Timestamp) -> Option<Timestamp> {
    let toleration = pod.at("spec.tolerations").items().iter().find(|toleration| tolerates(toleration, taint));
    let seconds = toleration.map_or(Some(0), |toleration| toleration["tolerationSeconds"].as_int())?;
    let start = since.max(pod.at("metadata.creationTimestamp").time()?);
    start.checked_add(SignedDuration::from_secs(seconds.max(0))).ok()
}

/// The pod with the condition that says why it is evicted, which a Job's failure policy may excuse.
fn marked(mut pod: Value, now: Timestamp) -> Value {
    pod.set_condition(value!({
        "type": "DisruptionTarget", "status": "True", "reason": "DeletionByTaintManager",
        "message": "it does not tolerate a NoExecute taint of its node", "lastTransitionTime": now,
    }));
    pod
}
