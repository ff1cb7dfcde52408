//! Which nodes a DaemonSet's pods belong on.

use roadstead_kinds::apps::TEMPLATE_GENERATION;
use roadstead_kinds::core::{node_selector, tolerations};
use roadstead_model::{Selector, Value, value};
use roadstead_store::{Record, stored};

use crate::World;
use crate::pods::new_pod;
use crate::runtime::{IndexGroup, IndexKey, Indexer};
use crate::workloads::history::REVISION_LABEL;
use crate::workloads::workload::Workload;

const REQUIRED_AFFINITY: &str = "spec.affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution";

/// The taints that every DaemonSet's pod tolerates, since it may be what cures the node. The last applies only to pods
/// on the host's network.
const TOLERATED: [(&str, &str); 7] = [
    ("node.kubernetes.io/not-ready", "NoExecute"),
    ("node.kubernetes.io/unreachable", "NoExecute"),
    ("node.kubernetes.io/disk-pressure", "NoSchedule"),
    ("node.kubernetes.io/memory-pressure", "NoSchedule"),
    ("node.kubernetes.io/pid-pressure", "NoSchedule"),
    ("node.kubernetes.io/unschedulable", "NoSchedule"),
    ("node.kubernetes.io/network-unavailable", "NoSchedule"),
];

/// A node with nothing but its name, labels and taints.
#[derive(PartialEq)]
pub(super) struct NodeOutline(Value);

impl NodeOutline {
    pub fn of(node: &Record) -> &Self {
        node.digest(|node| {
            let (node, mut outline) = (stored::decode_lean(node).unwrap_or_default(), Value::object());
            for path in ["metadata.name", "metadata.labels", "spec.taints"] {
                outline.copy_from(&node, path);
            }
            Self(outline)
        })
    }
}

/// An index of all nodes that ignores their frequent status updates, which make no difference to a DaemonSet.
static OUTLINES: Indexer = Indexer {
    name: "outline",
    terms: |_, terms| terms.push(IndexKey::of(())),
    is_same: |old, new| NodeOutline::of(old) == NodeOutline::of(new),
};

/// Every node, in some version that has its present [`NodeOutline`].
pub(super) fn node_outlines(world: &World) -> IndexGroup {
    world.index("nodes", &OUTLINES).group(IndexKey::of(()))
}

/// Whether a node should run a DaemonSet's pod.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Fit {
    /// The node is to have a pod.
    Wanted,
    /// The node gets no pod, but keeps one that it has until an update.
    Tolerated,
    /// The node loses its pod.
    Excluded,
}

/// A DaemonSet's pod, before it is given a node.
pub(super) struct Daemon {
    pod: Value,
    node_selector: Selector,
}

impl Daemon {
    pub fn new(set: &Workload, hash: &str) -> Self {
        let mut pod = new_pod(&set.object, set.template());
        pod.set_label(REVISION_LABEL, hash);
        if let Some(generation) = set.object.annotation(TEMPLATE_GENERATION) {
            pod.set_label("pod-template-generation", generation);
        }
        let applying = TOLERATED.len() - usize::from(!pod.at("spec.hostNetwork").is_true());
        let tolerations = pod.entry("spec.tolerations").make_array();
        for &(key, effect) in &TOLERATED[..applying] {
            tolerations.retain(|own| own["key"] != key || own["effect"] != effect || own["operator"] != "Exists");
            tolerations.push(value!({"key": key, "operator": "Exists", "effect": effect}));
        }
        Self { node_selector: Selector::from_labels(pod.at("spec.nodeSelector")), pod }
    }

    pub fn fit(&self, NodeOutline(node): &NodeOutline) -> Fit {
        let (named, affinity) = (self.pod.at("spec.nodeName").str(), self.pod.at(REQUIRED_AFFINITY));
        let is_chosen = (named.is_empty() || named == node.name())
            && self.node_selector.matches(node.labels())
            && (affinity.is_null() || node_selector::matches(affinity, node));
        let is_tolerated =
            |taint| self.pod.at("spec.tolerations").items().iter().any(|it| tolerations::tolerates(it, taint));
        let repels = |effect: &str| {
            node.at("spec.taints").items().iter().any(|taint| taint["effect"] == effect && !is_tolerated(taint))
        };
        if !is_chosen || repels("NoExecute") {
            Fit::Excluded
        } else if repels("NoSchedule") {
            Fit::Tolerated
        } else {
            Fit::Wanted
        }
    }

    /// The pod, with an affinity that leaves the scheduler only this node.
    pub fn for_node(&self, node: &str) -> Value {
        let mut pod = self.pod.clone();
        let field = value!({"key": "metadata.name", "operator": "In", "values": vec![node]});
        pod.entry(REQUIRED_AFFINITY).set("nodeSelectorTerms", vec![value!({"matchFields": vec![field]})]);
        pod
    }
}
