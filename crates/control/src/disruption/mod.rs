//! The status of PodDisruptionBudgets, which evictions draw on.

#[cfg(test)]
mod tests;

use std::collections::{HashMap, HashSet};

use roadstead_model::time::SignedDuration;
use roadstead_model::{Selector, Str, Value, value};
use roadstead_store::{Event, Key, Record, stored};

use crate::pods::{PODS, PodDigest, controlled, controller_of};
use crate::runtime::{Indexer, file_selector, may_select};
use crate::{Controller, Plan, Trigger, World};

const BUDGETS: &str = "poddisruptionbudgets.policy";
const REPLICA_SETS: &str = "replicasets.apps";
const WORKLOADS: [&str; 4] = ["deployments.apps", REPLICA_SETS, "statefulsets.apps", "replicationcontrollers"];

/// How long an eviction is charged to a budget while its pod is not being deleted.
const EVICTION_PATIENCE: SignedDuration = SignedDuration::from_mins(2);

pub(crate) struct DisruptionBudgets;

/// The [digest](Record::digest) of budgets. Unlike a workload's selector, an empty one chooses every pod.
struct Coverage(Selector);

impl Coverage {
    fn of(budget: &Record) -> &Selector {
        let read = |budget: &Record| {
            let selector =
                Selector::from_label_selector(stored::decode_lean(budget).unwrap_or_default().at("spec.selector"));
            Self(selector.unwrap_or_else(|_| Selector::nothing()))
        };
        &budget.digest(read).0
    }
}

static BY_SELECTOR: Indexer =
    Indexer::new("selector", |budget, terms| file_selector(budget, Coverage::of(budget), terms));

fn add_budgets_of(world: &World, pod: &Record, keys: &mut Vec<Key>) {
    let budgets = may_select(&world.index(BUDGETS, &BY_SELECTOR), pod);
    let covering = budgets.iter().filter(|budget| Coverage::of(budget).matches_by(|key| pod.label(key)));
    keys.extend(covering.map(|budget| budget.key().clone()));
}

/// The [digest](Record::digest) of workloads: whose scale counts for their pods.
#[derive(PartialEq)]
enum WorkloadScale {
    Own { uid: Str, replicas: i64 },
    OfDeployment { uid: Str },
}

impl WorkloadScale {
    fn of(workload: &Record) -> &Self {
        let deployment = controller_of(workload).filter(|it| it.kind == "Deployment");
        workload.digest(|workload| match deployment {
            Some(owner) if workload.key().resource == REPLICA_SETS => Self::OfDeployment { uid: owner.uid.clone() },
            _ => {
                let replicas = stored::decode_lean(workload).unwrap_or_default().at("spec.replicas").int();
                Self::Own { uid: workload.uid().into(), replicas }
            }
        })
    }
}

/// A change to a workload's scale concerns the budgets of its pods.
fn rescaled(world: &World, event: &Event, keys: &mut Vec<Key>) {
    let has_budgets = world.within(BUDGETS, &event.key().namespace).next().is_some();
    if !has_budgets || event.previous.as_ref().map(WorkloadScale::of) == event.current.as_ref().map(WorkloadScale::of) {
        return;
    }
    let sets = controlled(world, event.record(), REPLICA_SETS);
    for owner in sets.iter().chain([event.record()]) {
        controlled(world, owner, PODS).iter().for_each(|pod| add_budgets_of(world, pod, keys));
    }
}

impl Controller for DisruptionBudgets {
    fn triggers(&self) -> Vec<Trigger> {
        let pods = Trigger::mapped(PODS, |world, event, keys| {
            event.previous.iter().chain(&event.current).for_each(|pod| add_budgets_of(world, pod, keys));
        });
        let workloads = WORKLOADS.map(|workloads| Trigger::mapped(workloads, rescaled));
        [Trigger::itself(BUDGETS), pods].into_iter().chain(workloads).collect()
    }

    fn summarizes(&self) -> bool {
        true
    }

    fn decide(&self, world: &World, key: &Key) -> Plan {
        let mut plan = Plan::default();
        let Some(record) = world.snapshot.get(key) else { return plan };
        let (old, pods) =
            (world.read(&record), Vec::from_iter(world.selected(PODS, &key.namespace, Coverage::of(&record))));
        let mut budget = old.clone();
        let (reason, message) = match demand(world, &old["spec"], &pods) {
            Ok(demand) => {
                let allowed = count(world, &mut budget, &pods, demand, &mut plan);
                (if allowed > 0 { "SufficientPods" } else { "InsufficientPods" }, String::new())
            }
            Err(cause) => {
                budget.set("status.disruptionsAllowed", 0);
                ("SyncFailed", cause)
            }
        };
        let observed = budget.at("status.observedGeneration").int();
        budget.set_condition(value!({
            "type": "DisruptionAllowed",
            "status": if reason == "SufficientPods" { "True" } else { "False" },
            "reason": reason,
            "message": &message,
            "observedGeneration": (observed > 0).then_some(observed),
            "lastTransitionTime": world.now,
        }));
        if budget["status"] != old["status"] {
            if !message.is_empty() {
                plan.warn(&old, "CalculateExpectedPodCountFailed", message);
            } else if pods.is_empty() {
                plan.note(&old, "NoPods", "No matching pods found");
            } else if counts_by_scale(&old["spec"]) && pods.iter().any(|pod| controller_of(pod).is_none()) {
                plan.warn(
                    &old,
                    "UnmanagedPods",
                    "Some pods have no controller; only a whole minAvailable counts those",
                );
            }
        }
        plan.set_status(BUDGETS, &old, budget);
        plan
    }
}

/// How many pods there should be, and how many of them have to be healthy.
#[derive(Clone, Copy)]
struct ExpectedPods {
    expected: i64,
    healthy: i64,
}

fn counts_by_scale(spec: &Value) -> bool {
    spec.has("maxUnavailable") || spec["minAvailable"].as_str().is_some()
}

fn demand(world: &World, spec: &Value, pods: &[Record]) -> Result<ExpectedPods, String> {
    if !counts_by_scale(spec) {
        let expected = if spec.has("minAvailable") { pods.len() as i64 } else { 0 };
        return Ok(ExpectedPods { expected, healthy: spec["minAvailable"].int() });
    }
    let (mut seen, mut scales) = (HashSet::new(), HashMap::new());
    for pod in pods.iter().filter(|pod| controller_of(pod).is_some_and(|owner| seen.insert(&owner.uid))) {
        let missing = || format!("found no controllers for pod {:?} that have a scale", pod.key().name);
        scales.extend([scale_above(world, &world.read(pod)).ok_or_else(missing)?]);
    }
    let expected = scales.values().fold(0_i64, |sum, scale| sum.saturating_add(*scale)).clamp(0, i32::MAX.into());
    let share = |amount: &Value| match amount.str().strip_suffix('%').and_then(|it| it.parse::<u8>().ok()) {
        Some(percent) => (expected * i64::from(percent) + 99) / 100,
        None => amount.int(),
    };
    let healthy = match spec.get("maxUnavailable") {
        Some(unavailable) => (expected - share(unavailable)).max(0),
        None => share(&spec["minAvailable"]),
    };
    Ok(ExpectedPods { expected, healthy })
}

/// The uid and the wanted replicas of an object's controller; for a Deployment's ReplicaSet, those of the Deployment.
fn scale_above(world: &World, object: &Value) -> Option<(Str, i64)> {
    let reference = object.controller()?;
    let resource = world.catalog.of_kind(reference["apiVersion"].str(), reference["kind"].str())?;
    let owner = world.find(&resource.stored_as, object.namespace(), reference["name"].str());
    let owner = owner.filter(|owner| reference["uid"] == owner.uid())?;
    if resource.stored_as == REPLICA_SETS && owner.controller().is_some_and(|it| it["kind"] == "Deployment") {
        return scale_above(world, &owner);
    }
    Some((owner.uid().into(), owner.at(resource.form.strategy.scale()?.replicas).int()))
}

/// Fills in the status, and returns how many disruptions it allows.
fn count(world: &World, budget: &mut Value, pods: &[Record], demand: ExpectedPods, plan: &mut Plan) -> i64 {
    let (evicted, mut healthy) = (budget.take("status.disruptedPods"), 0_i64);
    for pod in pods.iter().filter(|pod| !pod.is_deleting()) {
        let name = pod.key().name.as_str();
        match evicted[name].time().and_then(|at| at.checked_add(EVICTION_PATIENCE).ok()) {
            Some(until) if until > world.now => {
                budget.entry("status.disruptedPods").make_object().insert(name, evicted[name].clone());
                plan.again_at(until);
                continue;
            }
            Some(_) => plan.warn(&world.read(pod), "NotDeleted", "The pod was evicted, but its deletion never began"),
            None => {}
        }
        healthy += i64::from(PodDigest::of(pod).is_ready());
    }
    // A budget that expects nothing yet must not let the first pods go.
    let allowed = if demand.expected > 0 { (healthy - demand.healthy).max(0) } else { 0 };
    budget.set("status.observedGeneration", budget.generation());
    budget.set("status.expectedPods", demand.expected);
    budget.set("status.desiredHealthy", demand.healthy);
    budget.set("status.currentHealthy", healthy);
    budget.set("status.disruptionsAllowed", allowed);
    allowed
}
