//! A StatefulSet's pods by ordinal, with the few that need attention listed separately.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use roadstead_model::{Str, Value};
use roadstead_store::Record;

use super::claims::ClaimOwners;
use super::members::{NAME_LABEL, split_ordinal};
use crate::pods::{PodChange, PodDigest, PodPhase, PodSummary};
use crate::workloads::history::{REVISION_LABEL, TemplateRevision};

#[derive(Default)]
pub(super) struct Ordinals {
    set_name: Str,
    pub pods: BTreeMap<i64, Record>,
    pub ready: i64,
    pub available: i64,
    /// The ordinals whose pods are not both active and available.
    pub unhealthy: BTreeSet<i64>,
    /// The ordinals whose pods are unhealthy or pending, or have lost their name label.
    needy: BTreeSet<i64>,
    /// The ordinals without a pod that follow one with a pod.
    gaps: BTreeSet<i64>,
    /// How many pods each revision has.
    pub in_use: BTreeMap<Str, i64>,
    /// The ordinals whose pods are not being deleted, by revision.
    staying: BTreeMap<Str, BTreeSet<i64>>,
    pub audit: ClaimOwners,
}

impl PodSummary for Ordinals {
    fn new(set: &Value) -> Self {
        Self { set_name: set.name().into(), ..Self::default() }
    }

    fn fits(&self, pod: &Record) -> bool {
        split_ordinal(&pod.key().name).is_some_and(|(stem, _)| stem == self.set_name)
    }

    fn count(&mut self, pod: &Record, is_available: bool, step: PodChange) {
        let Some((_, ordinal)) = split_ordinal(&pod.key().name) else { return };
        let (digest, revision) = (PodDigest::of(pod), Str::from(pod.label(REVISION_LABEL).unwrap_or_default()));
        step.enter(&mut self.pods, ordinal, pod.clone());
        step.add_if(&mut self.ready, digest.is_ready());
        step.add_if(&mut self.available, is_available);
        step.tally(&mut self.in_use, revision.clone());
        self.audit.suspect(ordinal);

        let is_healthy = digest.is_active() && is_available;
        if !is_healthy {
            step.file(&mut self.unhealthy, ordinal);
        }
        if !is_healthy || digest.phase == PodPhase::Pending || pod.label(NAME_LABEL) != Some(pod.key().name.as_str()) {
            step.file(&mut self.needy, ordinal);
        }
        if !pod.is_deleting() {
            let ordinals = self.staying.entry(revision.clone()).or_default();
            step.file(ordinals, ordinal);
            if ordinals.is_empty() {
                self.staying.remove(&revision);
            }
        }
        for place in [ordinal, ordinal + 1] {
            let is_gap = !self.pods.contains_key(&place) && self.pods.contains_key(&(place - 1));
            let step = if is_gap { PodChange::Enter } else { PodChange::Leave };
            step.file(&mut self.gaps, place);
        }
    }
}

impl Ordinals {
    /// How many of the pods that are staying were made from this revision.
    pub fn count_at(&self, revision: &TemplateRevision) -> i64 {
        self.staying.get(revision.name()).map_or(0, |ordinals| ordinals.len() as i64)
    }

    /// The lowest ordinal from this one on that has no pod.
    pub fn next_missing(&self, from: i64) -> i64 {
        let gap = self.gaps.range(from..).next().filter(|_| self.pods.contains_key(&from));
        gap.copied().unwrap_or(from)
    }

    /// The lowest ordinal from this one on that has no pod, or one that is in need of something.
    pub fn next_in_need(&self, from: i64) -> i64 {
        self.next_missing(from).min(self.needy.range(from..).next().copied().unwrap_or(i64::MAX))
    }

    /// The highest ordinal in a range whose pod is staying, and was not made from `latest`.
    pub fn highest_outdated(&self, within: Range<i64>, latest: &TemplateRevision) -> Option<i64> {
        let outdated = self.staying.iter().filter(|(revision, _)| revision.as_str() != latest.name());
        let highest = outdated.filter_map(|(_, ordinals)| ordinals.range(..within.end).next_back()).max();
        highest.copied().filter(|ordinal| within.contains(ordinal))
    }
}
