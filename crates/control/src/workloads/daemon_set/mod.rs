//! DaemonSets: one pod on each node that suits it.

mod nodes;
mod placement;
mod steps;

use roadstead_model::Value;
use roadstead_store::Key;

use self::nodes::{DaemonCounts, DaemonNodes};
use self::placement::{Daemon, NodeOutline};
use self::steps::DaemonSteps;
use super::WorkloadPlan;
use super::history::{REVISION_LABEL, REVISIONS, RevisionHistory};
use super::workload::Workload;
use crate::pods::{PODS, controller_trigger, create_pod, delete_pod};
use crate::{Controller, Plan, Trigger, World};

const DAEMON_SETS: &str = "daemonsets.apps";

pub(crate) struct DaemonSets;

impl Controller for DaemonSets {
    fn triggers(&self) -> Vec<Trigger> {
        let nodes = Trigger::mapped("nodes", |world, event, keys| {
            let mut sets = world.all(DAEMON_SETS).peekable();
            if sets.peek().is_some()
                && event.previous.as_ref().map(NodeOutline::of) != event.current.as_ref().map(NodeOutline::of)
            {
                keys.extend(sets.map(|set| set.key().clone()));
            }
        });
        let [pods, revisions] = [PODS, REVISIONS].map(|made| controller_trigger(made, DAEMON_SETS, "DaemonSet"));
        vec![Trigger::itself(DAEMON_SETS), nodes, pods, revisions]
    }

    fn yields_to_others(&self) -> bool {
        true
    }

    fn decide(&self, world: &World, key: &Key) -> Plan {
        Workload::decide(world, key, &[PODS, REVISIONS], decide)
    }
}

fn decide(set: &Workload) -> WorkloadPlan {
    let history = RevisionHistory::of(set, REVISION_LABEL)?;
    let hash = history.latest.label(REVISION_LABEL);
    let daemon = Daemon::new(set, hash);
    set.with_pod_summary(|nodes: &mut DaemonNodes| {
        nodes.catch_up(set.world, &daemon, hash);
        let mut plan = Plan::default();
        set.report(&mut plan, with_status(set, &nodes.counts));
        if !set.is_leaving() {
            let DaemonSteps { starts, stops } = DaemonSteps::towards(set, nodes, hash, &mut plan);
            plan.extend(stops.into_iter().filter(|pod| !pod.is_deleting()).map(|pod| delete_pod(&set.object, pod)));
            let starts = starts.into_iter().take(set.burst());
            plan.extend(starts.map(|node| create_pod(&set.object, daemon.for_node(node))));
            let in_use = nodes.in_use.keys().map(|hash| hash.as_str());
            plan.extend(history.prune(set, in_use, |revision| revision.label(REVISION_LABEL)));
        }
        plan
    })
}

fn with_status(set: &Workload, counts: &DaemonCounts) -> Value {
    set.with_counts([
        ("desiredNumberScheduled", counts.desired),
        ("currentNumberScheduled", counts.scheduled),
        ("numberMisscheduled", counts.misscheduled),
        ("updatedNumberScheduled", counts.updated),
        ("numberReady", counts.ready),
        ("numberAvailable", counts.available),
        ("numberUnavailable", counts.desired - counts.available),
    ])
}
