//! A DaemonSet's pods by node, with the few nodes that need attention listed separately.

use std::collections::{BTreeMap, BTreeSet};

use roadstead_model::{Str, Value};
use roadstead_store::Record;

use super::placement::{Daemon, Fit, NodeOutline, node_outlines};
use crate::World;
use crate::pods::{PodChange, PodDigest, PodSummary};
use crate::runtime::IndexGroup;
use crate::workloads::history::REVISION_LABEL;

/// A node, and a DaemonSet's pods on it or on their way to it.
#[derive(Default)]
pub(super) struct DaemonNode {
    /// Whether the node should run a pod. `None` if there is no such node.
    pub fit: Option<Fit>,
    /// The node's pods, the one most worth keeping first: active, ready, bound, old.
    pub pods: Vec<Record>,
    /// The names of the node's pods that are available.
    available: Vec<Str>,
}

/// The numbers of a DaemonSet's status, which count nodes.
#[derive(Default)]
pub(super) struct DaemonCounts {
    pub desired: i64,
    pub scheduled: i64,
    pub misscheduled: i64,
    pub updated: i64,
    pub ready: i64,
    pub available: i64,
    /// How many nodes have nothing but an up-to-date pod that is not available yet.
    pub starting: i64,
}

#[derive(Default)]
pub(super) struct DaemonNodes {
    /// The hash of the present template.
    hash: Str,
    /// The nodes as of the last update.
    node_outlines: IndexGroup,
    by_node: BTreeMap<Str, DaemonNode>,
    pub counts: DaemonCounts,
    /// How many pods each revision has.
    pub in_use: BTreeMap<Str, i64>,
    /// The wanted nodes without a pod.
    pub vacant: BTreeSet<Str>,
    /// The wanted nodes with nothing but an available, outdated pod.
    outdated: BTreeSet<Str>,
    /// The other nodes on which something may have to start or stop.
    unsettled: BTreeSet<Str>,
}

impl PodSummary for DaemonNodes {
    const BASIS: &[&str] = &["template"];

    fn new(_: &Value) -> Self {
        Self::default()
    }

    fn count(&mut self, pod: &Record, is_available: bool, step: PodChange) {
        let (digest, name) = (PodDigest::of(pod), &pod.key().name);
        step.tally(&mut self.in_use, pod.label(REVISION_LABEL).unwrap_or_default().into());
        // A pod that has ended and is held only by a finalizer is in nobody's way.
        if pod.is_deleting() && digest.is_finished() {
            return;
        }
        self.change(if digest.node.is_empty() { &digest.pinned_to } else { &digest.node }, |placed| match step {
            PodChange::Enter => {
                let place = placed.pods.partition_point(|other| keeping_order(other) < keeping_order(pod));
                placed.pods.insert(place, pod.clone());
                if is_available {
                    placed.available.push(name.clone());
                }
            }
            PodChange::Leave => {
                placed.pods.retain(|other| other.key().name != *name);
                placed.available.retain(|other| other != name);
            }
        });
    }

    fn is_costly(&self) -> bool {
        self.node_outlines.len() > 1
    }
}

fn keeping_order(record: &Record) -> impl Ord {
    let pod = PodDigest::of(record);
    (!pod.is_active(), !pod.is_ready(), pod.node.is_empty(), pod.created_at, &record.key().name)
}

impl DaemonNodes {
    /// Catches up with the template's hash, and with the nodes that have changed.
    pub fn catch_up(&mut self, world: &World, daemon: &Daemon, hash: &str) {
        if self.hash != hash {
            let nodes: Vec<_> = self.by_node.keys().cloned().collect();
            nodes.iter().for_each(|node| self.file(node, PodChange::Leave));
            self.hash = hash.into();
            nodes.iter().for_each(|node| self.file(node, PodChange::Enter));
        }
        let present = node_outlines(world);
        let seen = std::mem::replace(&mut self.node_outlines, present.clone());
        for (old, new) in present.changes_since(&seen) {
            if let Some(node) = new.or(old) {
                self.change(&node.key().name, |placed| placed.fit = new.map(|node| daemon.fit(NodeOutline::of(node))));
            }
        }
    }

    /// By name, the nodes whose pods may have to change, of which at most `limit` only have an outdated one.
    pub fn due(&self, limit: usize) -> impl Iterator<Item = (&str, &DaemonNode)> {
        let nodes: BTreeSet<_> = self.unsettled.iter().chain(self.outdated.iter().take(limit)).collect();
        nodes.into_iter().filter_map(|node| Some((node.as_str(), self.by_node.get(node)?)))
    }

    fn change(&mut self, node: &Str, change: impl FnOnce(&mut DaemonNode)) {
        self.file(node, PodChange::Leave);
        let placed = self.by_node.entry(node.clone()).or_default();
        change(placed);
        if placed.fit.is_none() && placed.pods.is_empty() {
            self.by_node.remove(node);
        }
        self.file(node, PodChange::Enter);
    }

    /// Adds a node to the counts and sets that it belongs to, or takes it out of them.
    fn file(&mut self, node: &Str, step: PodChange) {
        let (Some(placed), counts) = (self.by_node.get(node), &mut self.counts) else { return };
        let is_current = |pod: &Record| pod.label(REVISION_LABEL) == Some(self.hash.as_str());
        let is_available = |pod: &Record| placed.available.contains(&pod.key().name);
        if placed.fit == Some(Fit::Wanted) {
            let best = placed.pods.first().filter(|pod| !pod.is_deleting());
            let mut staying = placed.pods.iter().filter(|pod| !pod.is_deleting()).peekable();
            step.add_if(&mut counts.desired, true);
            step.add_if(&mut counts.scheduled, !placed.pods.is_empty());
            // During a surge a node counts as updated only once its old pod is leaving.
            step.add_if(&mut counts.updated, staying.peek().is_some() && staying.all(is_current));
            step.add_if(&mut counts.ready, best.is_some_and(|pod| PodDigest::of(pod).is_ready()));
            step.add_if(&mut counts.available, best.is_some_and(is_available));
        } else {
            step.add_if(&mut counts.misscheduled, placed.fit.is_some() && !placed.pods.is_empty());
        }

        let only = placed.pods.first().filter(|pod| placed.pods.len() == 1 && PodDigest::of(pod).is_active());
        match (placed.fit, only) {
            (Some(Fit::Wanted), Some(pod)) if is_current(pod) => step.add_if(&mut counts.starting, !is_available(pod)),
            (Some(Fit::Wanted), Some(pod)) if is_available(pod) => step.file(&mut self.outdated, node.clone()),
            (Some(Fit::Wanted), None) if placed.pods.is_empty() => step.file(&mut self.vacant, node.clone()),
            (Some(Fit::Tolerated), Some(pod)) if is_current(pod) => {}
            _ if placed.pods.is_empty() => {}
            _ => step.file(&mut self.unsettled, node.clone()),
        }
    }
}
