//! One node as the scheduler sees it: whether a pod may go there, and how well it fits.
//!
//! Obstacles have kube-scheduler's phrases, which people and tools search for.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::HashMap;

use roadstead_kinds::core::{node_selector, tolerations};
use roadstead_model::{Quantity, Str, Value, value};
use roadstead_store::Record;

use super::demand::{Demand, HostPort, REQUIRED};

pub(super) struct Site {
    pub node: Value,
    free: HashMap<Str, Quantity>,
    pods: i64,
    max_pods: i64,
    ports: Vec<HostPort>,
    /// How many of its pods each owner has.
    siblings: HashMap<Str, usize>,
}

impl Site {
    pub fn new(node: Value) -> Self {
        let room = node.at("status.allocatable");
        let free = room.entries().iter().map(|(name, amount)| (name.into(), amount.quantity())).collect();
        let max_pods = room["pods"].quantity().units();
        Self { node, free, pods: 0, max_pods, ports: Vec::new(), siblings: HashMap::new() }
    }

    pub fn add(&mut self, pod: &Record, demand: &Demand) {
        self.pods += 1;
        self.ports.extend_from_slice(&demand.ports);
        for (name, amount) in &demand.requests {
            self.free.get_mut(name).into_iter().for_each(|free| *free = *free - *amount);
        }
        if let Some(owner) = pod.owners().next().filter(|_| !pod.is_deleting()) {
            match self.siblings.get_mut(owner) {
                Some(count) => *count += 1,
                None => drop(self.siblings.insert(owner.into(), 1)),
            }
        }
    }

    /// The first thing that keeps a pod with these volumes off the node.
    pub fn obstacle(&self, pod: &Value, demand: &Demand, volumes: &[Value]) -> Option<Cow<'static, str>> {
        let node = &self.node;
        let cordon = || value!({"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule"});
        let is_short = |(name, amount): &&(Str, Quantity)| self.free.get(name).is_none_or(|free| free < amount);
        let mut volume_places = volumes.iter().map(|volume| volume.at("spec.nodeAffinity.required"));
        Some(if node.at("spec.unschedulable").is_true() && !tolerates(pod, &cordon()) {
            "node(s) were unschedulable".into()
        } else if let Some(taint) = self.untolerated(pod).find(|taint| taint["effect"] != "PreferNoSchedule") {
            format!("node(s) had untolerated taint {{{}: {}}}", taint["key"].str(), taint["value"].str()).into()
        } else if !node.condition_holds("Ready") {
            "node(s) were not ready".into()
        } else if !is_selected(pod, node) {
            "node(s) didn't match Pod's node affinity/selector".into()
        } else if demand.ports.iter().any(|port| self.ports.iter().any(|taken| taken.collides_with(port))) {
            "node(s) didn't have free ports for the requested pod ports".into()
        } else if self.pods >= self.max_pods {
            "Too many pods".into()
        } else if let Some((name, _)) = demand.requests.iter().find(is_short) {
            format!("Insufficient {name}").into()
        } else if volume_places.any(|place| place.is_set() && !node_selector::matches(place, node)) {
            "node(s) didn't match PersistentVolume's node affinity".into()
        } else {
            return None;
        })
    }

    /// The lowest is the best: the pod's own wishes count first, then distance from its siblings, then emptiness.
    pub fn rank(&self, pod: &Value, record: &Record) -> (usize, Reverse<i64>, usize, i64) {
        let wishes = pod.at("spec.affinity.nodeAffinity.preferredDuringSchedulingIgnoredDuringExecution").items();
        let granted = wishes.iter().filter(|wish| node_selector::term_matches(&wish["preference"], &self.node));
        let siblings = record.owners().next().and_then(|owner| self.siblings.get(owner));
        let weight = granted.map(|wish| wish["weight"].int()).sum();
        (self.untolerated(pod).count(), Reverse(weight), siblings.copied().unwrap_or(0), self.pods)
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
