//! ReplicaSets and ReplicationControllers: so many pods, all alike.

mod surplus;

use std::cmp::Ordering;

use roadstead_model::{Value, value};
use roadstead_store::{Key, Record};

use self::surplus::Surplus;
use super::WorkloadPlan;
use super::workload::{Workload, remove_condition};
use crate::pods::{
    PODS, PodChange, PodDigest, PodSummary, controlled, controller_trigger, create_pod, delete_pod, new_pod,
};
use crate::{Controller, Plan, Trigger, World};

pub(super) const REPLICA_SETS: &str = "replicasets.apps";
pub(super) const REPLICA_FAILURE: &str = "ReplicaFailure";

pub(crate) struct ReplicaController {
    resource: &'static str,
    kind: &'static str,
}

impl ReplicaController {
    pub const OF_SETS: Self = Self { resource: REPLICA_SETS, kind: "ReplicaSet" };
    pub const OF_CONTROLLERS: Self = Self { resource: "replicationcontrollers", kind: "ReplicationController" };
}

impl Controller for ReplicaController {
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

/// A set's active pods, and how many others are on their way out.
#[derive(Default)]
struct Active {
    template_labels: Value,
    all: i64,
    fully_labeled: i64,
    ready: i64,
    available: i64,
    terminating: i64,
    /// The order in which pods are deleted. It is kept from the first time that there are too many.
    surplus: Option<Surplus>,
}

impl PodSummary for Active {
    const BASIS: &[&str] = &["template.metadata.labels"];

    fn new(set: &Value) -> Self {
        Self { template_labels: set.at("spec.template").labels().clone(), ..Self::default() }
    }

    fn count(&mut self, pod: &Record, is_available: bool, step: PodChange) {
        let digest = PodDigest::of(pod);
        step.add_if(&mut self.terminating, digest.is_terminating());
        if !digest.is_active() {
            return;
        }
        let is_fully_labeled =
            self.template_labels.entries().iter().all(|(key, value)| pod.label(key) == value.as_str());
        step.add_if(&mut self.all, true);
        step.add_if(&mut self.fully_labeled, is_fully_labeled);
        step.add_if(&mut self.ready, digest.is_ready());
        step.add_if(&mut self.available, is_available);
        if let Some(surplus) = &mut self.surplus {
            surplus.count(pod, step);
        }
    }
}

fn decide(set: &Workload) -> WorkloadPlan {
    set.with_pod_summary(|pods: &mut Active| {
        let missing = if set.is_leaving() { 0 } else { set.replicas() - pods.all };
        let mut plan = Plan::default();
        set.report(&mut plan, with_status(set, pods, missing));

        let difference = usize::try_from(missing.abs()).unwrap_or(usize::MAX);
        match missing.cmp(&0) {
            Ordering::Greater => {
                let pod = new_pod(&set.object, set.template());
                plan.extend((0..difference.min(set.burst())).map(|_| create_pod(&set.object, pod.clone())));
            }
            Ordering::Less => {
                let surplus = pods.surplus.get_or_insert_with(|| sort_pods(set));
                plan.extend(surplus.least_valuable(difference).into_iter().map(|pod| delete_pod(&set.object, pod)));
            }
            Ordering::Equal => {}
        }
        plan
    })
}

/// Sorts a set's pods for deletion. A set that deletes pods has none to release, so all that it controls are in its
/// summary.
fn sort_pods(set: &Workload) -> Surplus {
    let mut surplus = Surplus::default();
    for pod in controlled(set.world, &set.record, PODS).iter().filter(|pod| PodDigest::of(pod).is_active()) {
        surplus.count(pod, PodChange::Enter);
    }
    surplus
}

fn with_status(set: &Workload, pods: &Active, missing: i64) -> Value {
    let mut object = set.with_counts([
        ("replicas", pods.all),
        ("fullyLabeledReplicas", pods.fully_labeled),
        ("readyReplicas", pods.ready),
        ("availableReplicas", pods.available),
    ]);
    if set.record.key().resource == REPLICA_SETS {
        set.set_terminating(&mut object, Some(pods.terminating));
    }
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
