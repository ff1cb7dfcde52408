//! A Job's pods. Those that have ended and are counted pile up, so all that is kept of them is when they ended.

use std::collections::BTreeMap;

use roadstead_model::time::Timestamp;
use roadstead_model::{Str, Value};
use roadstead_store::Record;

use super::pod::JobPod;
use crate::pods::{PodChange, PodPhase, PodSummary};

#[derive(Default)]
pub(super) struct JobPods {
    /// The pods that have not ended or still have the finalizer, by name.
    pub open: BTreeMap<Str, Record>,
    /// Of the pods that are not being deleted, how many ended at each time.
    successes: BTreeMap<Timestamp, i64>,
    failures: BTreeMap<Timestamp, i64>,
}

impl PodSummary for JobPods {
    fn new(_: &Value) -> Self {
        Self::default()
    }

    fn count(&mut self, record: &Record, _: bool, step: PodChange) {
        let pod = JobPod::of(record);
        if !pod.state.is_finished() || pod.facts.is_tracked {
            step.enter(&mut self.open, record.key().name.clone(), record.clone());
        }
        match pod.state.phase {
            _ if record.is_deleting() => {}
            PodPhase::Succeeded => step.tally(&mut self.successes, pod.facts.ended_at),
            PodPhase::Failed => step.tally(&mut self.failures, pod.facts.ended_at),
            _ => {}
        }
    }
}

impl JobPods {
    /// When the last pod failed and how many have, since the last success. Failed pods stay, so they can tell.
    pub fn recent_failures(&self) -> Option<(Timestamp, i64)> {
        let last_success = self.successes.last_key_value().map_or(Timestamp::MIN, |(time, _)| *time);
        let (last, _) = self.failures.range(last_success..).next_back()?;
        Some((*last, self.failures.range(last_success..).map(|(_, count)| count).sum()))
    }
}
