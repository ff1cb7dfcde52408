//! What a drain does with each pod of its node. The controller acts on these rules, and `roadstead drain --dry-run`
//! prints what they say.

use std::collections::{BTreeSet, HashMap};

use roadstead_kinds::core::pod::has_finished;
use roadstead_model::time::{SignedDuration, Timestamp};
use roadstead_model::{Selector, Value, value};

/// How many pods or budgets a message names.
const MAX_NAMED: usize = 5;

/// What becomes of a pod.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fate {
    /// It is evicted, and the drain waits until it is gone.
    Leaves,
    /// `podSelector` does not match it.
    Unselected,
    /// It only mirrors a file on the node, so it stays.
    Mirror,
    /// Its DaemonSet would bring it straight back, so it stays.
    OfDaemonSet,
    /// It should have been gone for longer than `skipWaitForDeleteTimeoutSeconds`, so the drain does not wait for it.
    Overdue,
}

/// The options of one drain, at one moment.
pub struct DrainRules<'a> {
    spec: &'a Value,
    selector: Selector,
    now: Timestamp,
}

impl<'a> DrainRules<'a> {
    /// The rules in the `spec` of an Operation.
    pub fn of(spec: &'a Value, now: Timestamp) -> Self {
        let selector = Selector::parse(spec["podSelector"].str()).unwrap_or_else(|_| Selector::nothing());
        Self { spec, selector, now }
    }

    /// Whether pods are deleted, whatever their budgets say, and not evicted.
    pub fn deletes(&self) -> bool {
        self.spec["disableEviction"].is_true()
    }

    /// `has_daemon_set` says whether a DaemonSet of this namespace and name exists.
    pub fn fate(&self, pod: &Value, has_daemon_set: impl Fn(&str, &str) -> bool) -> Fate {
        let is_daemon_set = |owner: &Value| {
            owner["kind"] == "DaemonSet"
                && (owner["apiVersion"] != "apps/v1" || has_daemon_set(pod.namespace(), owner["name"].str()))
        };
        if !self.selector.matches(pod.labels()) {
            Fate::Unselected
        } else if self.overdue_at(pod).is_some_and(|time| time <= self.now) {
            Fate::Overdue
        } else if pod.annotation("kubernetes.io/config.mirror").is_some() {
            Fate::Mirror
        } else if pod.controller().is_some_and(is_daemon_set) && !has_finished(pod) {
            Fate::OfDaemonSet
        } else {
            Fate::Leaves
        }
    }

    /// When the drain stops waiting for a pod that is being deleted, if it ever does.
    pub fn overdue_at(&self, pod: &Value) -> Option<Timestamp> {
        let seconds = self.spec["skipWaitForDeleteTimeoutSeconds"].as_int().filter(|seconds| *seconds > 0)?;
        pod.at("metadata.deletionTimestamp").time()?.checked_add(SignedDuration::from_secs(seconds)).ok()
    }

    /// Why the drain must not begin: pods or data would be lost that the spec has not given up, or pods would stay that
    /// it does not ignore.
    pub fn objection(&self, to_evict: &[&Value], of_daemon_sets: &[Value]) -> Option<String> {
        let loss = |option: &str, what: &str, applies: fn(&Value) -> bool| {
            let lost = to_evict.iter().filter(|pod| !self.spec[option].is_true() && !has_finished(pod) && applies(pod));
            let names = some_of(lost.map(|pod| full_name(pod)));
            (!names.is_empty()).then(|| format!("{what} (set spec.{option} to evict them): {names}"))
        };
        let minds_daemons = self.spec["ignoreDaemonSets"].as_bool() == Some(false) && !of_daemon_sets.is_empty();
        let objections = [
            // The DaemonSet of a pod that has come this far is gone.
            loss("force", "unmanaged pods, which no controller brings back", |pod| {
                pod.controller().is_none_or(|owner| owner["kind"] == "DaemonSet")
            }),
            loss("deleteEmptyDirData", "pods with local data in emptyDir volumes", |pod| {
                pod.at("spec.volumes").items().iter().any(|volume| volume.has("emptyDir"))
            }),
            minds_daemons.then(|| {
                let names = some_of(of_daemon_sets.iter().map(full_name));
                format!("pods of DaemonSets (set spec.ignoreDaemonSets to leave them): {names}")
            }),
        ];
        let objections: Vec<_> = objections.into_iter().flatten().collect();
        (!objections.is_empty()).then(|| format!("the node has {}", objections.join("; and ")))
    }

    /// The Eviction of this very pod, and not of a later one of its name.
    pub fn eviction(&self, pod: &Value) -> Value {
        let mut eviction = value!({
            "metadata": {"name": pod.name(), "namespace": pod.namespace()},
            "deleteOptions": {"preconditions": {"uid": pod.uid()}},
        });
        eviction.set("deleteOptions.gracePeriodSeconds", &self.spec["gracePeriodSeconds"]);
        eviction
    }
}

/// Spares the API evictions that it is sure to refuse. Whether one is allowed is still the API's to say.
#[derive(Default)]
pub struct EvictionBudgets {
    by_namespace: HashMap<String, Vec<EvictionBudget>>,
    spent: BTreeSet<String>,
}

struct EvictionBudget {
    name: String,
    selector: Selector,
    allowed: i64,
}

impl EvictionBudgets {
    /// The budget that holds the pod back, after the evictions of the pods that were asked about before it.
    ///
    /// `in_namespace` gives the PodDisruptionBudgets of the pod's namespace, and is called once for each.
    pub fn holding(&mut self, pod: &Value, in_namespace: impl FnOnce() -> Vec<Value>) -> Option<String> {
        let budgets = self.by_namespace.entry(pod.namespace().into());
        let budgets = budgets.or_insert_with(|| in_namespace().iter().filter_map(EvictionBudget::of).collect());
        let budget = budgets.iter_mut().find(|budget| budget.selector.matches(pod.labels()));
        let budget = budget.filter(|_| *pod.at("status.phase") == "Running")?;
        if budget.allowed > 0 {
            budget.allowed -= 1;
            return None;
        }
        self.spent.insert(budget.name.clone());
        // The budget may let a pod go that is not ready.
        pod.condition_holds("Ready").then(|| budget.name.clone())
    }

    /// The budgets that have run out.
    pub(crate) fn spent(&self) -> &BTreeSet<String> {
        &self.spent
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

/// An object as `NAMESPACE/NAME`.
pub fn full_name(object: &Value) -> String {
    format!("{}/{}", object.namespace(), object.name())
}

pub(crate) fn some_of(mut names: impl Iterator<Item = String>) -> String {
    let named = names.by_ref().take(MAX_NAMED).collect::<Vec<_>>().join(", ");
    match names.count() {
        0 => named,
        more => format!("{named} and {more} more"),
    }
}
