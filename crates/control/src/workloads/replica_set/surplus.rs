//! The order in which a ReplicaSet gives up its pods.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, BinaryHeap, HashMap};
use std::ops::Bound;

use roadstead_model::Str;
use roadstead_model::time::Timestamp;
use roadstead_store::Record;

use crate::pods::{PodChange, PodDigest, PodPhase};

/// A pod's place in the order of deletion. The lowest goes first.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct DeletionRank {
    /// Whether it is bound, its phase, and whether it is ready.
    progress: (bool, PodPhase, bool),
    deletion_cost: i32,
    /// How many of the set's pods are on its node.
    crowd: Reverse<usize>,
    /// Since when it is ready, its restarts, and when it was created.
    youth: Reverse<(Option<Timestamp>, i64, Timestamp)>,
    name: Str,
}

impl DeletionRank {
    /// A pod's rank without its `crowd`, which makes no difference among the pods of one node.
    fn of(record: &Record) -> Self {
        let pod = PodDigest::of(record);
        Self {
            progress: (!pod.node.is_empty(), pod.phase, pod.is_ready()),
            deletion_cost: pod.deletion_cost,
            crowd: Reverse(0),
            youth: Reverse((pod.ready_since, pod.restarts, pod.created_at)),
            name: record.key().name.clone(),
        }
    }
}

/// A ReplicaSet's pods in the order of deletion. Each pod that comes or goes changes the rank of all on its node, so
/// the pods are sorted node by node, and the nodes by their first pod.
#[derive(Default)]
pub(super) struct Surplus {
    /// The pods, by node and rank. No pod is filed under `None`, which stands for the place before a node's first.
    pods: BTreeMap<(Str, Option<DeletionRank>), Record>,
    crowds: HashMap<Str, usize>,
    /// The first pod of each node, ranked with the node's number of pods.
    firsts: BTreeSet<(DeletionRank, Str)>,
}

impl Surplus {
    pub fn count(&mut self, pod: &Record, step: PodChange) {
        let node = &PodDigest::of(pod).node;
        self.file_first(node, PodChange::Leave);
        step.enter(&mut self.pods, (node.clone(), Some(DeletionRank::of(pod))), pod.clone());
        let crowd = self.crowds.remove(node).unwrap_or(0);
        let crowd = if step == PodChange::Enter { crowd + 1 } else { crowd - 1 };
        if crowd > 0 {
            self.crowds.insert(node.clone(), crowd);
        }
        self.file_first(node, PodChange::Enter);
    }

    /// The `count` least valuable pods.
    pub fn least_valuable(&self, count: usize) -> Vec<&Record> {
        let mut next: BinaryHeap<_> = self.firsts.iter().take(count).cloned().map(Reverse).collect();
        let mut chosen = Vec::new();
        while chosen.len() < count
            && let Some(Reverse((worth, node))) = next.pop()
        {
            let place = (node, Some(DeletionRank { crowd: Reverse(0), ..worth }));
            chosen.extend(self.pods.get(&place));
            next.extend(self.following(place).map(Reverse));
        }
        chosen
    }

    fn file_first(&mut self, node: &Str, step: PodChange) {
        if let Some(first) = self.following((node.clone(), None)) {
            step.file(&mut self.firsts, first);
        }
    }

    /// The pod after this place on the same node, ranked with the node's number of pods.
    fn following(&self, place: (Str, Option<DeletionRank>)) -> Option<(DeletionRank, Str)> {
        let ((node, worth), _) = self.pods.range((Bound::Excluded(&place), Bound::Unbounded)).next()?;
        let crowd = Reverse(*self.crowds.get(node).filter(|_| *node == place.0)?);
        Some((DeletionRank { crowd, ..worth.clone()? }, place.0))
    }
}
