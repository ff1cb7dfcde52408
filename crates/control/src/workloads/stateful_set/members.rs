//! Which of a StatefulSet's pods are created and deleted next.

use std::ops::Range;

use roadstead_api::DeleteOptions;
use roadstead_model::Value;
use roadstead_store::Record;

use super::summary::Ordinals;
use super::{claims, is_rolling, max_unavailable, wanted};
use crate::pods::{PODS, PodDigest, PodPhase, new_pod};
use crate::workloads::history::{REVISION_LABEL, TemplateRevision};
use crate::workloads::workload::Workload;
use crate::{Plan, Write};

pub(super) const NAME_LABEL: &str = "statefulset.kubernetes.io/pod-name";
const INDEX_LABEL: &str = "apps.kubernetes.io/pod-index";

/// The parts of a name such as `db-2`.
pub(super) fn split_ordinal(name: &str) -> Option<(&str, i64)> {
    let (stem, digits) = name.rsplit_once('-')?;
    let ordinal = digits.parse::<u32>().ok().filter(|_| digits == "0" || !digits.starts_with('0'))?;
    Some((stem, ordinal.into()))
}

pub(super) struct PodSteps<'a> {
    set: &'a Workload<'a>,
    summary: &'a Ordinals,
    /// The ordinals that are to have a pod.
    wanted: Range<i64>,
    is_ordered: bool,
    current: &'a TemplateRevision,
    latest: &'a TemplateRevision,
    /// Pods below this ordinal are made from the current revision, the others from the latest.
    made_anew_from: i64,
    claim_writes: Vec<Write>,
    pod_writes: Vec<Write>,
}

impl<'a> PodSteps<'a> {
    pub fn new(
        set: &'a Workload<'a>,
        summary: &'a Ordinals,
        current: &'a TemplateRevision,
        latest: &'a TemplateRevision,
    ) -> Self {
        let wanted = wanted(set);
        let is_ordered = *set.spec("podManagementPolicy") != "Parallel";
        // Without a partition, only an update that goes from the top down can tell by a count how far it has come.
        let goes_top_down = is_ordered || max_unavailable(set).is_none();
        let held_back = match set.spec("updateStrategy.rollingUpdate") {
            Value::Null if is_rolling(set) && goes_top_down => summary.count_at(current),
            rolling => rolling["partition"].int(),
        };
        Self {
            set,
            summary,
            is_ordered,
            current,
            latest,
            made_anew_from: wanted.start + held_back,
            wanted,
            claim_writes: Vec::new(),
            pod_writes: Vec::new(),
        }
    }

    /// Adds the next step to the plan. In order, each kind of step waits until those before it have nothing left to do.
    pub fn advance(mut self, claim_writes: Vec<Write>, plan: &mut Plan) {
        self.claim_writes = claim_writes;
        let is_filled = self.fill(plan);
        let is_trimmed = (is_filled || !self.is_ordered) && self.trim();
        if is_rolling(self.set) && (is_trimmed || !self.is_ordered) {
            match max_unavailable(self.set) {
                Some(most) => self.replace_outdated_within(most),
                None => self.replace_outdated(),
            }
        }
        if !self.claim_writes.is_empty() {
            plan.extend(self.claim_writes);
            plan.then();
        }
        plan.extend(self.pod_writes);
    }

    fn is_healthy(&self, pod: &Record) -> bool {
        PodDigest::of(pod).is_active() && self.set.is_available(pod)
    }

    /// Gives the wanted ordinals their pods, lowest first, and says whether all are healthy.
    fn fill(&mut self, plan: &mut Plan) -> bool {
        let (mut is_filled, mut attempts) = (true, 0);
        let (summary, end) = (self.summary, self.wanted.end);
        let first = summary.next_in_need(self.wanted.start);
        let in_need = std::iter::successors(Some(first), |ordinal| Some(summary.next_in_need(ordinal + 1)));
        for ordinal in in_need.take_while(|ordinal| *ordinal < end) {
            let pod = summary.pods.get(&ordinal);
            match pod {
                Some(pod) if pod.is_deleting() => {}
                Some(pod) if PodDigest::of(pod).is_finished() => self.delete(pod),
                Some(pod) => self.maintain(ordinal, pod),
                None => {
                    self.create(ordinal, plan);
                    attempts += 1;
                }
            }
            is_filled &= pod.is_some_and(|pod| self.is_healthy(pod));
            if (self.is_ordered && !is_filled) || attempts >= self.set.burst() {
                break;
            }
        }
        is_filled
    }

    /// Deletes the pods that are not wanted, highest first, and says whether there are none.
    fn trim(&mut self) -> bool {
        let (summary, Range { start, end }) = (self.summary, self.wanted.clone());
        let mut surplus = summary.pods.range(..start).chain(summary.pods.range(end..)).rev().peekable();
        let Some((highest, pod)) = surplus.peek() else { return true };
        let mut count = usize::MAX;
        if self.is_ordered {
            // An unhealthy pod is deleted only if it is the only unhealthy one.
            let mut unhealthy = summary.unhealthy.range(..start).chain(summary.unhealthy.range(end..));
            count = (self.is_healthy(pod) || unhealthy.all(|ordinal| ordinal == *highest)).into();
        }
        surplus.take(count).filter(|(_, pod)| !pod.is_deleting()).for_each(|(_, pod)| self.delete(pod));
        false
    }

    /// The ordinals that a rolling update covers: the wanted ones from the partition on.
    fn to_update(&self) -> Range<i64> {
        let Range { start, end } = self.wanted;
        (start + self.set.spec("updateStrategy.rollingUpdate.partition").int()).min(end)..end
    }

    /// How many of the wanted ordinals lack a healthy pod.
    fn unavailable(&self) -> i64 {
        let (Ordinals { pods, unhealthy, .. }, Range { start, end }) = (self.summary, self.wanted.clone());
        let surplus = pods.range(..start).chain(pods.range(end..));
        let healthy_surplus = surplus.filter(|(ordinal, _)| !unhealthy.contains(*ordinal)).count();
        end - start - (pods.len() - unhealthy.len() - healthy_surplus) as i64
    }

    /// Deletes outdated pods above the partition, highest first, until `most` pods are unavailable. In order, this step
    /// is reached only while all pods are healthy, so they go in batches.
    fn replace_outdated_within(&mut self, most: i64) {
        let (summary, latest, Range { start, end }) = (self.summary, self.latest, self.to_update());

        // Replacing a pod that is unavailable anyway costs nothing, and may be what mends it.
        for pod in summary.unhealthy.range(start..end).rev().map(|ordinal| &summary.pods[ordinal]) {
            if PodDigest::of(pod).is_active() && pod.label(REVISION_LABEL) != Some(latest.name()) {
                self.delete(pod);
            }
        }

        let room = usize::try_from(most - self.unavailable()).unwrap_or(0);
        let highest_below = |end: i64| summary.highest_outdated(start..end, latest);
        let outdated = std::iter::successors(highest_below(end), |ordinal| highest_below(*ordinal));
        for ordinal in outdated.filter(|ordinal| !summary.unhealthy.contains(ordinal)).take(room) {
            self.delete(&summary.pods[&ordinal]);
        }
    }

    /// Deletes the highest outdated pod above the partition, once all above it are healthy.
    fn replace_outdated(&mut self) {
        let (summary, end) = (self.summary, self.wanted.end);
        let Some(ordinal) = summary.highest_outdated(self.to_update(), self.latest) else { return };
        let is_clear =
            summary.next_missing(ordinal) >= end && summary.unhealthy.range(ordinal + 1..end).next().is_none();
        if let Some(pod) = summary.pods.get(&ordinal).filter(|pod| is_clear && PodDigest::of(pod).is_active()) {
            self.delete(pod);
        }
    }

    fn create(&mut self, ordinal: i64, plan: &mut Plan) {
        let (set, owner) = (self.set, &self.set.object);
        let name = format!("{}-{ordinal}", owner.name());
        let obstacle = match set.world.snapshot.find(PODS, owner.namespace(), &name) {
            Some(_) => Some("a pod of that name already exists, and is not this StatefulSet's".into()),
            None => claims::leaving(set, &name).map(|claim| format!("the claim {claim} is being deleted")),
        };
        if let Some(obstacle) = obstacle {
            return plan.warn(owner, "FailedCreate", format!("Pod {name} has to wait: {obstacle}"));
        }
        let revision = if ordinal < self.made_anew_from { self.current } else { self.latest };
        let mut pod = new_pod(owner, revision.template());
        pod.set("metadata.name", &name);
        pod.set("spec.hostname", &name);
        pod.set("spec.subdomain", set.spec("serviceName"));
        pod.set_label(REVISION_LABEL, revision.name());
        label_identity(&mut pod, ordinal);
        claims::mount(set, &mut pod);
        self.claim_writes.extend(claims::create_missing(set, &name));
        let message = format!("create Pod {name} in StatefulSet {} successful", owner.name());
        self.pod_writes.push(Write::create(PODS, pod).announced(owner, ["SuccessfulCreate", "FailedCreate"], message));
    }

    /// Restores what a pod has lost: the labels that Services find it by, and claims without which it cannot start.
    fn maintain(&mut self, ordinal: i64, pod: &Record) {
        let name = pod.key().name.as_str();
        if PodDigest::of(pod).phase == PodPhase::Pending {
            self.claim_writes.extend(claims::create_missing(self.set, name));
        }
        if pod.label(NAME_LABEL) != Some(name) {
            let mut pod = self.set.world.read(pod);
            label_identity(&mut pod, ordinal);
            self.pod_writes.push(Write::update(PODS, pod));
        }
    }

    fn delete(&mut self, pod: &Record) {
        let owner = &self.set.object;
        let message = format!("delete Pod {} in StatefulSet {} successful", pod.key().name, owner.name());
        let deletion = Write::delete(pod, DeleteOptions::default());
        self.pod_writes.push(deletion.announced(owner, ["SuccessfulDelete", "FailedDelete"], message));
    }
}

fn label_identity(pod: &mut Value, ordinal: i64) {
    let name = pod.name().to_owned();
    pod.set_label(NAME_LABEL, &name);
    pod.set_label(INDEX_LABEL, &ordinal.to_string());
}
