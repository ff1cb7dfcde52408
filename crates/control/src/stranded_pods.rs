//! Removes the pods that no kubelet will: those whose node does not exist, and those whose removal a crash cut short.

use std::collections::HashMap;

use parking_lot::Mutex;
use roadstead_api::{DeleteOptions, Patch};
use roadstead_model::time::{SignedDuration, Timestamp};
use roadstead_model::{Str, Value, value};
use roadstead_store::{Key, Record, Scope};

use crate::pods::{PODS, PodDigest};
use crate::{Controller, Plan, Trigger, World, Write};

const NODES: &str = "nodes";
const NODE_NAME: &str = "spec.nodeName";

/// How long a node has to be missing. A kubelet may delete its Node and register again.
const QUARANTINE: SignedDuration = SignedDuration::from_secs(40);

/// The pod garbage collector. Its keys are nodes and, after a start, the pods that are being deleted.
#[derive(Default)]
pub(crate) struct StrandedPods {
    missing_since: Mutex<HashMap<Str, Timestamp>>,
}

fn missing_node(world: &World, pod: &Record) -> Option<Key> {
    let name = pod.field(NODE_NAME)?;
    world.snapshot.find(NODES, "", name).is_none().then(|| Key::new(NODES, "", name))
}

fn has_no_grace(pod: &Value) -> bool {
    pod.is_deleting() && pod.at("metadata.deletionGracePeriodSeconds").int() == 0
}

fn remove(pod: &Record) -> Write {
    Write::delete(pod, DeleteOptions { grace_period: Some(0), ..DeleteOptions::default() })
}

impl Controller for StrandedPods {
    fn triggers(&self) -> Vec<Trigger> {
        let nodes = Trigger::mapped(NODES, |_, event, keys| {
            if event.previous.is_none() || event.current.is_none() {
                keys.push(event.key().clone());
            }
        });
        vec![nodes, Trigger::mapped(PODS, |world, event, keys| keys.extend(missing_node(world, event.record())))]
    }

    fn all_keys(&self, world: &World) -> Vec<Key> {
        let keys_of = |pod: Record| [missing_node(world, &pod), pod.is_deleting().then(|| pod.key().clone())];
        world.all(PODS).flat_map(keys_of).flatten().collect()
    }

    fn decide(&self, world: &World, key: &Key) -> Plan {
        let mut plan = Plan::default();
        if key.resource == PODS {
            let is_left_over = |pod: Value| has_no_grace(&pod) && pod.finalizers().next().is_none();
            plan.extend(world.snapshot.get(key).filter(|it| is_left_over(world.read(it))).map(|it| remove(&it)));
            return plan;
        }
        let pods = || world.snapshot.scan(&Scope::resource(PODS).with_field(NODE_NAME, &key.name), None);
        if world.snapshot.get(key).is_some() || pods().next().is_none() {
            self.missing_since.lock().remove(&key.name);
            return plan;
        }
        let due = *self.missing_since.lock().entry(key.name.clone()).or_insert(world.now) + QUARANTINE;
        if world.now < due {
            plan.again_at(due);
            return plan;
        }
        plan.extend(pods().filter(|pod| !PodDigest::of(pod).is_finished()).map(|pod| fail(world, &pod)));
        plan.then().extend(pods().filter(|pod| !has_no_grace(&world.read(pod))).map(|pod| remove(&pod)));
        plan
    }
}

/// Marks a pod as failed. A Job counts a pod only once it has ended, and its failure policy may excuse this condition.
fn fail(world: &World, record: &Record) -> Write {
    let mut pod = world.read(record);
    pod.set("status.phase", "Failed");
    pod.set_condition(value!({
        "type": "DisruptionTarget", "status": "True", "reason": "DeletionByPodGC",
        "message": "its node no longer exists", "lastTransitionTime": world.now,
    }));

    // The collector's role has `patch` and not `update`.
    let patch = value!({"metadata": {"resourceVersion": pod.resource_version()}, "status": &pod["status"]});
    Write::patch(record.key().clone(), Patch::Merge, patch).through("status")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::runtime::bench::Bench;

    #[tokio::test]
    async fn the_pods_of_a_node_that_stays_missing_go() {
        let (mut bench, collector, mut pods) = (Bench::new().await, StrandedPods::default(), Vec::new());
        for node in ["lost", "late"] {
            let spec = value!({"nodeName": node, "containers": [{"name": "a", "image": "a"}]});
            pods.push(bench.given(PODS, value!({"metadata": {"name": node}, "spec": spec})).await);
        }
        assert_eq!(bench.settle(&collector).await, Some(bench.now + QUARANTINE));
        bench.given(NODES, value!({"metadata": {"name": "late"}})).await;
        bench.now += QUARANTINE;
        assert_eq!(
            bench.settle_as(crate::accounts::user_of("pod-garbage-collector-controller"), &collector).await,
            None
        );
        assert_eq!(Vec::from_iter(pods.iter().map(|pod| bench.get(pod).is_set())), [false, true]);
    }
}
