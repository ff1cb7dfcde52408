//! Drain: cordon a node, and evict its pods within their disruption budgets.

use roadstead_access::authz::Attributes;
use roadstead_api::{DeleteOptions, Patch};
use roadstead_control::Write;
use roadstead_control::pods::PODS;
use roadstead_model::time::{SignedDuration, Timestamp};
use roadstead_model::{Value, value};

use super::{ClusterView, Halt, Interest, NextStep, OperationRun, Procedure};
use crate::drain_rules::{DrainRules, EvictionBudgets, Fate, full_name, some_of};

pub(super) const BUDGETS: &str = "poddisruptionbudgets.policy";

pub(super) struct Drain;

impl Procedure for Drain {
    fn interests(&self, operation: &Value) -> Vec<Interest> {
        vec![Interest::PodsOn(operation.at("spec.target.name").str().into()), Interest::Resource(BUDGETS.into())]
    }

    fn advance(&self, run: &mut OperationRun<'_>) -> Result<NextStep, Halt> {
        drain(run)
    }
}

pub(super) fn drain(run: &mut OperationRun<'_, impl ClusterView>) -> Result<NextStep, Halt> {
    let (world, node) = (run.world, run.target()?);
    let rules = DrainRules::of(&run.operation["spec"], world.now());
    let cordoned_at = run.checkpoint.cordoned_at;
    let has_daemon_set = |namespace: &str, name: &str| world.has_daemon_set(namespace, name);

    let (mut pods, mut returned, mut daemons) = (Vec::new(), Vec::new(), Vec::new());
    for pod in world.pods_on(node.name()) {
        // A controller that puts pods on a cordoned node does so on purpose, and would replace each one for ever.
        let has_come_back = pod.controller().is_some() && cordoned_at.is_some() && born(&pod) > cordoned_at;
        match rules.fate(&pod, has_daemon_set) {
            Fate::Leaves if has_come_back => returned.push(pod),
            Fate::Leaves => pods.push(pod),
            Fate::OfDaemonSet => daemons.push(pod),
            Fate::Unselected | Fate::Mirror | Fate::Overdue => {}
        }
    }
    run.count_down(pods.len());

    // A namespace that is being deleted takes no evictions, and needs none.
    let to_evict: Vec<_> =
        pods.iter().filter(|pod| !pod.is_deleting() && world.takes_new_objects(pod.namespace())).collect();
    if let Some(objection) = rules.objection(&to_evict, &daemons) {
        return Err(Halt::new("Blocked", objection));
    }
    to_evict.iter().try_for_each(|pod| run.require(&right_to_remove(&rules, pod)))?;

    if !node.at("spec.unschedulable").is_true() {
        if cordoned_at.is_some() {
            return Err(Halt::superseded("an uncordon of the node"));
        }
        let cordon =
            value!({"metadata": {"resourceVersion": node.resource_version()}, "spec": {"unschedulable": true}});
        return Ok(NextStep::write("cordoning the node", [Write::patch(run.key.clone(), Patch::Merge, cordon)]));
    }
    run.checkpoint.cordoned_at.get_or_insert(world.now());

    // Times are in whole seconds. Once that of the cordon is over, a pod's successor can be told from the pod.
    let next_second = cordoned_at.and_then(|time| time.checked_add(SignedDuration::from_secs(1)).ok());
    let next_second = next_second.filter(|time| *time > world.now());
    let is_due = |pod: &Value| next_second.is_none() || born(pod) < cordoned_at;
    run.again_at = pods.iter().filter_map(|pod| rules.overdue_at(pod)).chain(next_second).min();

    let mut budgets = EvictionBudgets::default();
    let mut is_admitted =
        |pod: &Value| rules.deletes() || budgets.holding(pod, || world.budgets(pod.namespace())).is_none();
    let evictions: Vec<_> =
        to_evict.iter().filter(|pod| is_admitted(pod) && is_due(pod)).map(|pod| remove(run, &rules, pod)).collect();
    let message = match (budgets.spent().len(), evictions.len()) {
        _ if pods.is_empty() => return Ok(NextStep::Succeeded(farewell(&returned))),
        (0, 0) => format!("waiting for pods to terminate: {}", some_of(pods.iter().map(full_name))),
        (0, _) if rules.deletes() => "deleting pods".into(),
        (0, _) => "evicting pods".into(),
        _ => format!("waiting for the disruption budget {}", some_of(budgets.spent().iter().cloned())),
    };
    Ok(NextStep::write(message, evictions))
}

fn born(pod: &Value) -> Option<Timestamp> {
    pod.at("metadata.creationTimestamp").time()
}

fn farewell(returned: &[Value]) -> String {
    match some_of(returned.iter().map(full_name)) {
        names if names.is_empty() => "the node is drained".into(),
        names => format!("the node is drained, but for pods that were put on it despite the cordon: {names}"),
    }
}

fn right_to_remove<'a>(rules: &DrainRules<'_>, pod: &'a Value) -> Attributes<'a> {
    let (verb, subresource) = if rules.deletes() { ("delete", "") } else { ("create", "eviction") };
    let (namespace, name) = (pod.namespace(), pod.name());
    Attributes { verb, version: "v1", resource: PODS, subresource, namespace, name, ..Default::default() }
}

fn remove(run: &OperationRun<'_, impl ClusterView>, rules: &DrainRules<'_>, pod: &Value) -> Write {
    if !rules.deletes() {
        return Write::create(PODS, rules.eviction(pod)).through("eviction");
    }
    let options = DeleteOptions { grace_period: run.spec("gracePeriodSeconds").as_int(), ..Default::default() };
    Write::delete_object(PODS, pod, options)
}
