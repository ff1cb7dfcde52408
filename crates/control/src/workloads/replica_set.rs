//! ReplicaSets and ReplicationControllers: so many pods, all alike.

use std::cmp::{Ordering, Reverse};
use std::collections::HashMap;

use roadstead_model::{Value, value};
use roadstead_store::{Key, Record};

use super::Decision;
use super::workload::{Workload, count, remove_condition};
use crate::pods::{PODS, PodDigest, claim, controller_trigger, create_pod, delete_pod, new_pod};
use crate::{Controller, Plan, Trigger, World};

pub(super) const REPLICA_SETS: &str = "replicasets.apps";
pub(super) const REPLICA_FAILURE: &str = "ReplicaFailure";

pub(crate) struct Replicas {
    resource: &'static str,
    kind: &'static str,
}

impl Replicas {
    pub const OF_SETS: Self = Self { resource: REPLICA_SETS, kind: "ReplicaSet" };
    pub const OF_CONTROLLERS: Self = Self { resource: "replicationcontrollers", kind: "ReplicationController" };
}

impl Controller for Replicas {
    fn triggers(&self) -> Vec<Trigger> {
        vec![Trigger::itself(self.resource), controller_trigger(PODS, self.resource, self.kind)]
    }

    fn yields_to_others(&self) -> bool {
        true
    }

    fn decide(&self, world: &World, key: &Key) -> Plan {
        Workload::decide(world, key, &[PODS], decide)
    }
}

fn decide(set: &Workload) -> Decision {
    let mut pods = claim(set.world, &set.record, PODS, |_| true)?;
    pods.retain(|pod| PodDigest::of(pod).is_active());
    let missing = if set.is_leaving() { 0 } else { set.replicas() - count(pods.iter()) };

    let mut plan = Plan::default();
    set.report(&mut plan, with_status(set, &pods, missing));
    set.await_availability(&mut plan, &pods);
    let difference = usize::try_from(missing.abs()).unwrap_or(usize::MAX);
    match missing.cmp(&0) {
        Ordering::Greater => {
            let pod = new_pod(&set.object, set.template());
            plan.extend((0..difference.min(set.burst())).map(|_| create_pod(&set.object, pod.clone())));
        }
        Ordering::Less => {
            plan.extend(least_valuable_first(&pods).take(difference).map(|pod| delete_pod(&set.object, pod)));
        }
        Ordering::Equal => {}
    }
    Ok(plan)
}

fn least_valuable_first(pods: &[Record]) -> impl Iterator<Item = &Record> {
    let mut crowds: HashMap<&str, usize> = HashMap::new();
    for pod in pods {
        *crowds.entry(&PodDigest::of(pod).node).or_default() += 1;
    }
    let mut order: Vec<_> = pods.iter().collect();
    order.sort_by_cached_key(|pod| {
        let pod = PodDigest::of(pod);
        let progress = (!pod.node.is_empty(), pod.phase, pod.is_ready());
        let expendable = (crowds[pod.node.as_str()], pod.ready_since, pod.restarts, pod.created_at);
        (progress, pod.deletion_cost, Reverse(expendable))
    });
    order.into_iter()
}

fn with_status(set: &Workload, pods: &[Record], missing: i64) -> Value {
    let labels = set.template().labels().entries();
    let is_fully_labeled = |pod: &&Record| labels.iter().all(|(key, value)| pod.label(key) == value.as_str());
    let mut object = set.with_counts([
        ("replicas", count(pods.iter())),
        ("fullyLabeledReplicas", count(pods.iter().filter(is_fully_labeled))),
        ("readyReplicas", count(pods.iter().filter(|pod| PodDigest::of(pod).is_ready()))),
        ("availableReplicas", count(pods.iter().filter(|pod| set.is_available(pod)))),
    ]);
    if missing == 0 {
        remove_condition(&mut object, REPLICA_FAILURE);
    } else if let Some(refusal) = set.refusal()
        // Each refusal names another pod, and writing each would wake the controller ahead of its back-off.
        && object.condition(REPLICA_FAILURE).is_none()
    {
        object.set_condition(value!({
            "type": REPLICA_FAILURE,
            "status": "True",
            "reason": if missing > 0 { "FailedCreate" } else { "FailedDelete" },
            "message": refusal.to_string(),
            "lastTransitionTime": set.world.now,
        }));
    }
    object
}
