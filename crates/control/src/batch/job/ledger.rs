//! Counts a Job's pods: its status so far, plus the pods that have ended since.

use std::collections::{HashMap, HashSet};

use roadstead_kinds::batch::Indexes;
use roadstead_model::time::Timestamp;
use roadstead_model::{Value, value};

use super::JobView;
use super::outcome::{FailureAction, JobOutcome, failure_action};
use super::pod::{Failures, JobPod};
use crate::World;
use crate::pods::PodPhase;

/// How many ended pods one decision adds to the status, which bounds its list of uids.
const MAX_ENTERED_AT_ONCE: usize = 2048;

pub(super) struct JobLedger<'a> {
    job: JobView<'a>,
    /// The pods that have not ended, or are not counted yet.
    pub pods: &'a [JobPod<'a>],
    /// When the last pod failed and how many have, since the last success.
    pub recent_failures: Option<(Timestamp, i64)>,
    pub active: Vec<JobPod<'a>>,
    pub terminating: Vec<JobPod<'a>>,
    pub succeeded: PodCounter<'a>,
    pub failed: PodCounter<'a>,
    pub completed_indexes: Indexes,
    pub failed_indexes: Indexes,
    /// For each index that has its own retry limit and is to be tried again: its last pod, and its failures including
    /// that pod's.
    pub retries: HashMap<i64, (JobPod<'a>, Failures)>,
    /// Why the failure policy ends the Job, if it does.
    pub fatal: Option<String>,
    /// Ended pods that still have the finalizer, but need not be added to the status: they are in it, or do not count.
    settled: Vec<JobPod<'a>>,
}

/// The pods with one result, at each step of being counted.
#[derive(Default)]
pub(super) struct PodCounter<'a> {
    counted: i64,
    /// The uids of the pods that the status lists, and that still have the finalizer.
    listed: Vec<&'a str>,
    /// The pods that are not in the status yet.
    new: Vec<JobPod<'a>>,
}

impl<'a> PodCounter<'a> {
    fn read(job: JobView<'a>, name: &str, tracked: &HashSet<&str>) -> Self {
        let uids = job.0.at("status.uncountedTerminatedPods")[name].strs();
        let (listed, released): (Vec<_>, Vec<_>) = uids.partition(|uid| tracked.contains(uid));
        Self { counted: job.0["status"][name].int() + count(&released), listed, new: Vec::new() }
    }

    pub fn total(&self) -> i64 {
        self.counted + count(&self.listed) + count(&self.new)
    }
}

pub(super) fn count<T>(items: &[T]) -> i64 {
    items.len().try_into().unwrap_or(i64::MAX)
}

impl<'a> JobLedger<'a> {
    pub fn new(
        world: &World,
        job: JobView<'a>,
        pods: &'a [JobPod<'a>],
        recent_failures: Option<(Timestamp, i64)>,
    ) -> Self {
        let tracked = || pods.iter().copied().filter(|pod| pod.facts.is_tracked);
        let uids = tracked().map(|pod| pod.record.uid()).collect();
        let mut ledger = Self {
            job,
            pods,
            recent_failures,
            active: pods.iter().copied().filter(|pod| pod.state.is_active()).collect(),
            terminating: pods
                .iter()
                .copied()
                .filter(|pod| pod.record.is_deleting() && !pod.state.is_finished())
                .collect(),
            succeeded: PodCounter::read(job, "succeeded", &uids),
            failed: PodCounter::read(job, "failed", &uids),
            completed_indexes: Indexes::default(),
            failed_indexes: Indexes::default(),
            retries: HashMap::new(),
            fatal: None,
            settled: Vec::new(),
        };
        let listed: HashSet<_> = ledger.succeeded.listed.iter().chain(&ledger.failed.listed).copied().collect();
        // No kubelet will report the end of a pod that has no node.
        let is_ending = JobOutcome::announced(job).is_some();
        let is_lost = |pod: &JobPod<'_>| is_ending || !job.waits_for_terminating() || pod.state.node.is_empty();
        let (mut completed, mut exhausted) = (Vec::new(), Vec::new());
        for pod in tracked().filter(|pod| pod.state.is_finished() || (pod.record.is_deleting() && is_lost(pod))) {
            if listed.contains(pod.record.uid()) {
                ledger.settled.push(pod);
            } else if pod.state.phase != PodPhase::Succeeded {
                exhausted.extend(ledger.enter_failure(world, pod));
            } else if job.is_indexed() {
                completed.extend(ledger.index_of(pod));
                ledger.settled.push(pod);
            } else {
                ledger.succeeded.new.push(pod);
            }
        }
        if job.is_indexed() {
            ledger.enter_indexes(completed, exhausted);
        }
        ledger
    }

    /// The pod's completion index, if the Job has that index.
    pub fn index_of(&self, pod: JobPod<'_>) -> Option<i64> {
        pod.facts.index.filter(|index| self.job.is_indexed() && Some(*index) < self.job.completions())
    }

    /// Whether an index needs no further pod.
    pub fn is_done(&self, index: i64) -> bool {
        self.completed_indexes.contains(index) || self.failed_indexes.contains(index)
    }

    /// Counts a failed pod, and returns its index if that is not to be tried again.
    fn enter_failure(&mut self, world: &World, pod: JobPod<'a>) -> Option<i64> {
        let (action, mut failures) = (failure_action(world, self.job, pod.record), pod.facts.earlier);
        if action == FailureAction::Ignore || (self.job.is_indexed() && self.index_of(pod).is_none()) {
            failures.ignored += 1;
            self.settled.push(pod);
        } else {
            failures.counted += 1;
            self.failed.new.push(pod);
        }
        if let FailureAction::FailJob(why) = &action {
            self.fatal.get_or_insert_with(|| why.clone());
        }
        let (index, limit) = self.index_of(pod).zip(self.job.retries_per_index())?;
        if self.retries.get(&index).is_none_or(|(_, other)| other.total() < failures.total()) {
            self.retries.insert(index, (pod, failures));
        }
        (action == FailureAction::FailIndex || failures.counted > limit).then_some(index)
    }

    fn enter_indexes(&mut self, mut completed: Vec<i64>, mut exhausted: Vec<i64>) {
        let completions = self.job.completions().unwrap_or(0);
        let [completed_before, failed_before] = ["completedIndexes", "failedIndexes"].map(|field| {
            Indexes::parse(self.job.0["status"][field].str(), i64::MAX).unwrap_or_default().below(completions)
        });
        completed.retain(|index| !failed_before.contains(*index));
        self.completed_indexes = completed_before.with(completed);
        exhausted.retain(|index| !self.completed_indexes.contains(*index));
        self.failed_indexes = failed_before.with(exhausted);
        self.succeeded.counted = self.completed_indexes.count();

        let mut retries = std::mem::take(&mut self.retries);
        retries.retain(|index, _| !self.is_done(*index));
        for index in self.active.iter().filter_map(|pod| pod.facts.index) {
            retries.remove(&index);
        }
        self.retries = retries;
    }

    /// Whether every pod has ended and is counted.
    pub fn is_closed(&self) -> bool {
        self.pods.is_empty()
    }

    /// Writes the numbers into `job`, and returns the pods that may lose their finalizer once that is stored.
    pub fn report(&self, is_ending: bool, job: &mut Value) -> Vec<JobPod<'a>> {
        // Only its last pod knows how often an index has failed, so that one is kept until it has a successor.
        let is_free = |pod: &JobPod<'_>| {
            let retry = pod.facts.index.and_then(|index| self.retries.get(&index));
            is_ending || retry.is_none_or(|(last, _)| last.record.uid() != pod.record.uid())
        };
        let mut released: Vec<_> = self.settled.iter().copied().filter(is_free).collect();
        let (status, mut uncounted) = (job.entry("status"), value!({}));
        let unless_zero = |number: i64| (number > 0).then_some(number);
        for (name, column) in [("succeeded", &self.succeeded), ("failed", &self.failed)] {
            let room = MAX_ENTERED_AT_ONCE.saturating_sub(column.listed.len());
            let entered: Vec<_> = column.new.iter().copied().filter(is_free).take(room).collect();
            let uids: Value = column.listed.iter().copied().chain(entered.iter().map(|pod| pod.record.uid())).collect();
            uncounted.set(name, Some(uids).filter(|uids| !uids.is_zero()));
            status.set(name, unless_zero(column.counted));
            released.extend(entered);
        }
        status.set("uncountedTerminatedPods", uncounted);
        status.set("active", unless_zero(count(&self.active)));
        status.set("ready", self.active.iter().filter(|pod| pod.state.is_ready()).count());
        status.set("terminating", self.terminating.len());
        status.set("completedIndexes", Some(self.completed_indexes.to_string()).filter(|text| !text.is_empty()));
        status.set("failedIndexes", self.job.retries_per_index().map(|_| self.failed_indexes.to_string()));
        released
    }
}
