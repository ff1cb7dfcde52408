//! Nodes by their labels, so that a pod that can only go to a few is not tried on all.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound;

use roadstead_model::{Str, Value};

use super::demand::REQUIRED;
use crate::pods::PodChange;
use crate::runtime::IndexKey;

/// Some nodes, among which are all that meet a condition.
#[derive(Clone, Copy, Hash)]
enum CandidateNodes<'a> {
    All,
    Named(&'a str),
    Labeled(&'a str, &'a str),
}

#[derive(Default)]
pub(super) struct Directory {
    nodes: BTreeSet<(IndexKey, Str)>,
    sizes: BTreeMap<IndexKey, i64>,
}

impl Directory {
    pub fn file(&mut self, node: &Value, step: PodChange) {
        let labels = node.labels().entries().iter().map(|(key, value)| CandidateNodes::Labeled(key, value.str()));
        for pool in labels.chain([CandidateNodes::All, CandidateNodes::Named(node.name())]).map(IndexKey::of) {
            step.file(&mut self.nodes, (pool, node.name().into()));
            step.tally(&mut self.sizes, pool);
        }
    }

    /// The smallest pools that have between them every node that the pod selects.
    pub fn required_by(&self, pod: &Value) -> Vec<IndexKey> {
        let selector = pod.at("spec.nodeSelector").entries().iter();
        let by_selector = selector.map(|(key, value)| vec![IndexKey::of(CandidateNodes::Labeled(key, value.str()))]);
        let terms = pod.at("spec.affinity.nodeAffinity")[REQUIRED]["nodeSelectorTerms"].items();
        let by_affinity = (!terms.is_empty()).then(|| terms.iter().flat_map(|term| self.matching(term)).collect());
        self.smallest(by_selector.chain(by_affinity))
    }

    /// The smallest pools that have between them every node that matches a `NodeSelectorTerm`.
    pub fn matching(&self, term: &Value) -> Vec<IndexKey> {
        let listing = |field: &str| term[field].items().iter().filter(|it| it["operator"] == "In");
        let by_label = listing("matchExpressions").map(|it| {
            it["values"].strs().map(|value| IndexKey::of(CandidateNodes::Labeled(it["key"].str(), value))).collect()
        });
        let by_name =
            listing("matchFields").map(|it| it["values"].strs().map(CandidateNodes::Named).map(IndexKey::of).collect());
        self.smallest(by_label.chain(by_name))
    }

    /// The nodes of a pool by name, beginning behind `after` and going round once.
    pub fn round<'a>(&'a self, pool: IndexKey, after: &Str) -> impl Iterator<Item = &'a Str> + use<'a> {
        let (first, place) = ((pool, Str::default()), (pool, after.clone()));
        let later = self.nodes.range((Bound::Excluded(&place), Bound::Unbounded)).take_while(move |it| it.0 == pool);
        later.chain(self.nodes.range(first..=place)).map(|(_, name)| name)
    }

    fn smallest(&self, choices: impl Iterator<Item = Vec<IndexKey>>) -> Vec<IndexKey> {
        let size = |pools: &Vec<IndexKey>| pools.iter().filter_map(|pool| self.sizes.get(pool)).sum::<i64>();
        let mut pools = choices.chain([vec![IndexKey::of(CandidateNodes::All)]]).min_by_key(size).unwrap_or_default();
        pools.sort_unstable();
        pools.dedup();
        pools
    }
}
