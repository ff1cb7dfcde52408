//! One node as the scheduler sees it: whether a pod may go there, and how well it fits.
//!
//! Obstacles have kube-scheduler's phrases, which people and tools search for.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::BTreeMap;

use roadstead_kinds::core::{node_selector, tolerations};
use roadstead_model::{Quantity, Str, Value, value};
use roadstead_store::Record;

use super::demand::{PodRequests, REQUIRED, UsedHostPort};
use crate::pods::PodChange;

pub(super) const PREFERRED: &str = "spec.affinity.nodeAffinity.preferredDuringSchedulingIgnoredDuringExecution";

pub(super) struct NodeInfo {
    /// The node, reduced to its [`outline`].
    pub node: Value,
    is_ready: bool,
    allocatable: BTreeMap<Str, Quantity>,
    requested: BTreeMap<Str, Quantity>,
    pub pods: i64,
    ports: Vec<UsedHostPort>,
    /// How many of its pods each owner has.
    siblings: BTreeMap<Str, i64>,
}

/// How well a node suits a pod. The lowest is the best.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct NodeScore {
    untolerated_taints: usize,
    /// The total weight of the pod's preferences that the node meets.
    weight: Reverse<i64>,
    siblings: i64,
    pods: i64,
}

impl NodeScore {
    /// Whether only an emptier node could be better.
    pub fn is_ideal_for(&self, pod: &Value) -> bool {
        let wished = pod.at(PREFERRED).items().iter().map(|wish| wish["weight"].int()).sum();
        self.untolerated_taints == 0 && self.weight == Reverse(wished) && self.siblings == 0
    }
}

/// A node with nothing but what pods select and tolerate.
pub(super) fn outline(node: &Value) -> Value {
    let mut outline = Value::object();
    for path in ["metadata.name", "metadata.labels", "spec.taints", "spec.unschedulable"] {
        outline.copy_from(node, path);
    }
    outline
}

impl NodeInfo {
    pub fn new(node: &Value) -> Self {
        let room = node.at("status.allocatable").entries().iter();
        Self {
            node: outline(node),
            is_ready: node.condition_holds("Ready"),
            allocatable: room.map(|(name, amount)| (name.into(), amount.quantity())).collect(),
            requested: BTreeMap::new(),
            pods: 0,
            ports: Vec::new(),
            siblings: BTreeMap::new(),
        }
    }

    /// Takes over what a newer version of the node reports, and keeps its pods.
    pub fn follow_status(&mut self, newer: &Self) {
        self.is_ready = newer.is_ready;
        self.allocatable.clone_from(&newer.allocatable);
    }

    pub fn count(&mut self, pod: &Record, step: PodChange) {
        let demand = PodRequests::of(pod);
        self.pods += step.amount();
        for (name, amount) in &demand.requests {
            let total = self.requested.entry(name.clone()).or_default();
            *total = if step == PodChange::Enter { *total + *amount } else { *total - *amount };
        }
        self.requested.retain(|_, total| !total.is_zero());
        for port in &demand.ports {
            if step == PodChange::Enter {
                self.ports.push(port.clone());
            } else if let Some(position) = self.ports.iter().position(|taken| taken == port) {
                self.ports.swap_remove(position);
            }
        }
        if let Some(owner) = pod.owners().next().filter(|_| !pod.is_deleting()) {
            step.tally(&mut self.siblings, owner.into());
        }
    }

    fn free(&self, name: &str) -> Option<Quantity> {
        Some(*self.allocatable.get(name)? - self.requested.get(name).copied().unwrap_or_default())
    }

    /// The first thing that keeps a pod with these volumes off the node.
    pub fn obstacle(&self, pod: &Value, demand: &PodRequests, volumes: &[Value]) -> Option<Cow<'static, str>> {
        let node = &self.node;
        let cordon = || value!({"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule"});
        let is_short = |(name, amount): &&(Str, Quantity)| self.free(name).is_none_or(|free| free < *amount);
        let mut volume_places = volumes.iter().map(|volume| volume.at("spec.nodeAffinity.required"));
        Some(if node.at("spec.unschedulable").is_true() && !tolerates(pod, &cordon()) {
            "node(s) were unschedulable".into()
        } else if let Some(taint) = self.untolerated(pod).find(|taint| taint["effect"] != "PreferNoSchedule") {
            format!("node(s) had untolerated taint {{{}: {}}}", taint["key"].str(), taint["value"].str()).into()
        } else if !self.is_ready {
            "node(s) were not ready".into()
        } else if !is_selected(pod, node) {
            "node(s) didn't match Pod's node affinity/selector".into()
        } else if demand.ports.iter().any(|port| self.ports.iter().any(|taken| taken.collides_with(port))) {
            "node(s) didn't have free ports for the requested pod ports".into()
        } else if self.pods >= self.allocatable.get("pods").map_or(0, |most| most.units()) {
            "Too many pods".into()
        } else if let Some((name, _)) = demand.requests.iter().find(is_short) {
            format!("Insufficient {name}").into()
        } else if volume_places.any(|place| place.is_set() && !node_selector::matches(place, node)) {
            "node(s) didn't match PersistentVolume's node affinity".into()
        } else {
            return None;
        })
    }

    pub fn rank(&self, pod: &Value, record: &Record) -> NodeScore {
        let wishes = pod.at(PREFERRED).items();
        let granted = wishes.iter().filter(|wish| node_selector::term_matches(&wish["preference"], &self.node));
        let siblings = record.owners().next().and_then(|owner| self.siblings.get(owner));
        NodeScore {
            untolerated_taints: self.untolerated(pod).count(),
            weight: Reverse(granted.map(|wish| wish["weight"].int()).sum()),
            siblings: siblings.copied().unwrap_or(0),
            pods: self.pods,
        }
    }

    pub fn untolerated(&self, pod: &Value) -> impl Iterator<Item = &Value> {
        self.node.at("spec.taints").items().iter().filter(move |taint| !tolerates(pod, taint))
    }
}

fn tolerates(pod: &Value, taint: &Value) -> bool {
    pod.at("spec.tolerations").items().iter().any(|toleration| tolerations::tolerates(toleration, taint))
}

/// Whether a node meets a pod's `nodeSelector` and required node affinity.
pub(super) fn is_selected(pod: &Value, node: &Value) -> bool {
    let affinity = &pod.at("spec.affinity.nodeAffinity")[REQUIRED];
    pod.at("spec.nodeSelector").entries().iter().all(|(key, value)| node.label(key) == value.as_str())
        && (affinity.is_null() || node_selector::matches(affinity, node))
}
