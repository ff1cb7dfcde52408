//! Deployments: one ReplicaSet for each template, and replicas that move from the old ones to the current one.

mod rollout;
mod sizes;
mod status;

use roadstead_store::Key;

use self::rollout::Rollout;
use super::WorkloadPlan;
use super::replica_set::REPLICA_SETS;
use super::workload::Workload;
use crate::pods::{PODS, PodDigest, controller_of, controller_trigger};
use crate::{Controller, Plan, Trigger, World};

const DEPLOYMENTS: &str = "deployments.apps";

pub(crate) struct Deployments;

impl Controller for Deployments {
    fn triggers(&self) -> Vec<Trigger> {
        // `Recreate` waits for the end of terminating pods, which not every release shows in their ReplicaSet's status.
        let terminated = Trigger::mapped(PODS, |world, event, keys| {
            let deployment = || {
                let pod = event.previous.as_ref().filter(|pod| pod.is_deleting())?;
                let (namespace, set) = (&pod.key().namespace, controller_of(pod)?);
                let owner = controller_of(world.snapshot.find(REPLICA_SETS, namespace, &set.name)?)?;
                let has_ended = event.current.as_ref().is_none_or(|pod| PodDigest::of(pod).is_finished());
                has_ended.then(|| Key::new(DEPLOYMENTS, namespace, &owner.name))
            };
            keys.extend(deployment());
        });
        vec![Trigger::itself(DEPLOYMENTS), controller_trigger(REPLICA_SETS, DEPLOYMENTS, "Deployment"), terminated]
    }

    fn yields_to_others(&self) -> bool {
        true
    }

    fn decide(&self, world: &World, key: &Key) -> Plan {
        Workload::decide(world, key, &[REPLICA_SETS], decide)
    }
}

fn decide(deployment: &Workload) -> WorkloadPlan {
    let mut rollout = Rollout::of(deployment)?;
    if !deployment.is_leaving() {
        sizes::step(&mut rollout)?;
        rollout.refresh_current();
    }
    let mut plan = Plan::default();
    if let Some(refused) = status::with_refusal(&rollout) {
        // This goes first, because the write that it tells of is likely to be refused again.
        deployment.report(&mut plan, refused);
        plan.then().extend(rollout.writes());
        return Ok(plan);
    }
    let reported = status::with_status(&rollout);
    plan.extend(rollout.writes());
    if !deployment.is_leaving() && (rollout.is_paused() || status::is_complete(&reported)) {
        plan.extend(rollout.prune());
    }
    if let Some(deadline) = status::deadline(&reported) {
        plan.again_at(deadline);
    }
    deployment.report(plan.then(), reported);
    Ok(plan)
}
