//! Drain: cordon a node, and evict its pods within their disruption budgets.

use std::collections::{BTreeSet, HashMap};

use roadstead_access::authz::Attributes;
use roadstead_api::Patch;
use roadstead_control::pods::PODS;
use roadstead_control::{World, Write};
use roadstead_kinds::core::pod::has_finished;
use roadstead_model::time::{SignedDuration, Timestamp};
use roadstead_model::{Selector, Value, value};
use roadstead_store::Scope;

use super::{Halt, Interest, NextStep, OperationRun, Procedure};

const BUDGETS: &str = "poddisruptionbudgets.policy";

/// How many pods or budgets a message names.
const MAX_NAMED: usize = 5;

pub(super) struct Drain;

impl Procedure for Drain {
    fn interests(&self, operation: &Value) -> Vec<Interest> {
        vec![Interest::PodsOn(operation.at("spec.target.name").str().into()), Interest::Resource(BUDGETS.into())]
    }

    fn advance(&self, run: &mut OperationRun<'_>) -> Result<NextStep, Halt> {
        let (world, node) = (run.world, run.target()?);
        let on_node = world.snapshot.scan(&Scope::resource(PODS).with_field("spec.nodeName", node.name()), None);
        // A controller that puts pods on a cordoned node does so on purpose, and would replace each one for ever.
        let cordoned_at = run.checkpoint.cordoned_at;
        let has_come_back =
            |pod: &Value| pod.controller().is_some() && cordoned_at.is_some() && born(pod) > cordoned_at;
        let pods = on_node.map(|pod| world.read(&pod)).filter(|pod| !belongs_to_node(world, pod));
        let (returned, pods): (Vec<_>, Vec<_>) = pods.partition(has_come_back);
        run.count_down(pods.len());
        // A namespace that is being deleted takes no evictions, and needs none.
        let to_evict: Vec<_> = pods.iter().filter(|pod| !pod.is_deleting() && world.is_open(pod.namespace())).collect();
        refuse_losses(run, &to_evict)?;
        to_evict.iter().try_for_each(|pod| run.require(&eviction_of(pod)))?;

        if !node.at("spec.unschedulable").is_true() {
            if cordoned_at.is_some() {
                return Err(Halt::superseded("an uncordon of the node"));
            }
            let cordon =
                value!({"metadata": {"resourceVersion": node.resource_version()}, "spec": {"unschedulable": true}});
            return Ok(NextStep::write("cordoning the node", [Write::patch(run.key.clone(), Patch::Merge, cordon)]));
        }
        run.checkpoint.cordoned_at.get_or_insert(world.now);

        // Times are in whole seconds. Once that of the cordon is over, a pod's successor can be told from the pod.
        let next_second = cordoned_at.and_then(|time| time.checked_add(SignedDuration::from_secs(1)).ok());
        run.again_at = next_second.filter(|time| *time > world.now);
        let is_due = |pod: &Value| run.again_at.is_none() || born(pod) < cordoned_at;

        let mut budgets = EvictionBudgets { world, by_namespace: HashMap::new(), spent: BTreeSet::new() };
        let evictions: Vec<_> =
            to_evict.iter().filter(|pod| budgets.admit(pod) && is_due(pod)).map(|pod| evict(run, pod)).collect();
        let message = match (budgets.spent.len(), evictions.len()) {
            _ if pods.is_empty() => return Ok(NextStep::Succeeded(farewell(&returned))),
            (0, 0) => format!("waiting for pods to terminate: {}", some_of(pods.iter().map(full_name))),
            (0, _) => "evicting pods".into(),
            _ => format!("waiting for the disruption budget {}", some_of(budgets.spent.into_iter())),
        };
        Ok(NextStep::write(message, evictions))
    }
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

/// Whether the pod would come straight back: a mirror pod, or that of a DaemonSet.
fn belongs_to_node(world: &World, pod: &Value) -> bool {
    let is_daemon_set = |owner: &Value| {
        owner["kind"] == "DaemonSet"
            && (owner["apiVersion"] != "apps/v1"
                || world.snapshot.find("daemonsets.apps", pod.namespace(), owner["name"].str()).is_some())
    };
    pod.annotation("kubernetes.io/config.mirror").is_some()
        || (pod.controller().is_some_and(is_daemon_set) && !has_finished(pod))
}

/// Fails if pods or data would be lost that the spec has not given up.
fn refuse_losses(run: &OperationRun<'_>, pods: &[&Value]) -> Result<(), Halt> {
    let objection = |option: &str, what: &str, applies: fn(&Value) -> bool| {
        let lost = pods.iter().filter(|pod| !run.spec(option).is_true() && !has_finished(pod) && applies(pod));
        let names = some_of(lost.map(|pod| full_name(pod)));
        (!names.is_empty()).then(|| format!("{what} (set spec.{option} to evict them): {names}"))
    };
    let objections = [
        // The DaemonSet of a pod that has come this far is gone.
        objection("force", "unmanaged pods, which no controller brings back", |pod| {
            pod.controller().is_none_or(|owner| owner["kind"] == "DaemonSet")
        }),
        objection("deleteEmptyDirData", "pods with local data in emptyDir volumes", |pod| {
            pod.at("spec.volumes").items().iter().any(|volume| volume.has("emptyDir"))
        }),
    ];
    let objections: Vec<_> = objections.into_iter().flatten().collect();
    if objections.is_empty() {
        Ok(())
    } else {
        Err(Halt::new("Blocked", format!("the node has {}", objections.join("; and "))))
    }
}

fn eviction_of(pod: &Value) -> Attributes<'_> {
    let (namespace, name) = (pod.namespace(), pod.name());
    Attributes {
        verb: "create",
        version: "v1",
        resource: PODS,
        subresource: "eviction",
        namespace,
        name,
        ..Default::default()
    }
}

fn evict(run: &OperationRun<'_>, pod: &Value) -> Write {
    let mut eviction = value!({
        "metadata": {"name": pod.name(), "namespace": pod.namespace()},
        "deleteOptions": {"preconditions": {"uid": pod.uid()}},
    });
    eviction.set("deleteOptions.gracePeriodSeconds", run.spec("gracePeriodSeconds"));
    Write::create(PODS, eviction).through("eviction")
}

/// Spares the API evictions that it is sure to refuse. Whether one is allowed is still the API's to say.
struct EvictionBudgets<'a> {
    world: &'a World,
    by_namespace: HashMap<String, Vec<EvictionBudget>>,
    /// The budgets that hold a pod back.
    spent: BTreeSet<String>,
}

struct EvictionBudget {
    name: String,
    selector: Selector,
    allowed: i64,
}

impl EvictionBudgets<'_> {
    /// Whether evicting the pod is worth a try.
    fn admit(&mut self, pod: &Value) -> bool {
        let world = self.world;
        let budgets = self.by_namespace.entry(pod.namespace().into()).or_insert_with(|| {
            world
                .within(BUDGETS, pod.namespace())
                .filter_map(|record| EvictionBudget::of(&world.read(&record)))
                .collect()
        });
        let budget = budgets.iter_mut().find(|budget| budget.selector.matches(pod.labels()));
        let Some(budget) = budget.filter(|_| *pod.at("status.phase") == "Running") else { return true };
        if budget.allowed > 0 {
            budget.allowed -= 1;
            return true;
        }
        self.spent.insert(budget.name.clone());
        // The budget may let a pod go that is not ready.
        !pod.condition_holds("Ready")
    }
}

impl EvictionBudget {
    fn of(budget: &Value) -> Option<Self> {
        let is_current = budget.at("status.observedGeneration").int() >= budget.generation();
        Some(Self {
            name: full_name(budget),
            selector: Selector::from_label_selector(budget.at("spec.selector")).ok()?,
            allowed: if is_current { budget.at("status.disruptionsAllowed").int() } else { 0 },
        })
    }
}

fn full_name(object: &Value) -> String {
    format!("{}/{}", object.namespace(), object.name())
}

fn some_of(mut names: impl Iterator<Item = String>) -> String {
    let named = names.by_ref().take(MAX_NAMED).collect::<Vec<_>>().join(", ");
    match names.count() {
        0 => named,
        more => format!("{named} and {more} more"),
    }
}
