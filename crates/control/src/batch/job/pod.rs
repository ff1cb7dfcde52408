//! A Job's pod: how it is made, what is read from it, and its finalizer.

use roadstead_api::Patch;
use roadstead_model::time::Timestamp;
use roadstead_model::{Value, value};
use roadstead_store::{Record, stored};

use super::JobView;
use crate::Write;
use crate::pods::{PodDigest, new_pod};

pub(super) const FINALIZER: &str = "batch.kubernetes.io/job-tracking";

/// The key of a pod's completion index, as both a label and an annotation.
pub(super) const INDEX: &str = "batch.kubernetes.io/job-completion-index";
const INDEX_VARIABLE: &str = "JOB_COMPLETION_INDEX";
const FAILURES: &str = "batch.kubernetes.io/job-index-failure-count";
const IGNORED_FAILURES: &str = "batch.kubernetes.io/job-index-ignored-failure-count";

/// How much of a `generateName` the server keeps.
const MAX_NAME_PREFIX: usize = 58;

#[derive(Clone, Copy)]
pub(super) struct JobPod<'a> {
    pub record: &'a Record,
    pub state: &'a PodDigest,
    pub facts: &'a Facts,
}

pub(super) struct Facts {
    /// Whether the pod has the Job's tracking finalizer.
    pub is_tracked: bool,
    pub index: Option<i64>,
    /// The failures of the earlier pods with the same completion index.
    pub earlier: Failures,
    /// The restarts of all the pod's containers together.
    pub restarts: i64,
    /// When the pod ended, as near as can be told.
    pub ended_at: Timestamp,
}

/// How often one index has failed.
#[derive(Clone, Copy, Default)]
pub(super) struct Failures {
    pub counted: i64,
    pub ignored: i64,
}

impl Failures {
    pub fn total(self) -> i64 {
        self.counted + self.ignored
    }
}

impl<'a> JobPod<'a> {
    pub fn of(record: &'a Record) -> Self {
        let facts = record.digest(|record| Facts::of(&stored::decode_lean(record).unwrap_or_default()));
        Self { record, state: PodDigest::of(record), facts }
    }
}

impl Facts {
    fn of(pod: &Value) -> Self {
        let number = |annotation| pod.annotation(annotation)?.parse::<u32>().ok().map(i64::from);
        let ends = container_statuses(pod).filter_map(|status| status.at("state.terminated.finishedAt").time());
        let unready_since = || pod.condition("Ready")?["lastTransitionTime"].time();
        let created_at = pod.at("metadata.creationTimestamp").time().unwrap_or_default();
        Self {
            is_tracked: pod.has_finalizer(FINALIZER),
            index: number(INDEX),
            earlier: Failures {
                counted: number(FAILURES).unwrap_or(0),
                ignored: number(IGNORED_FAILURES).unwrap_or(0),
            },
            restarts: container_statuses(pod).map(|status| status["restartCount"].int()).sum(),
            ended_at: ends.max().or_else(unready_since).unwrap_or(created_at),
        }
    }
}

pub(super) fn container_statuses(pod: &Value) -> impl Iterator<Item = &Value> {
    pod.at("status.containerStatuses").items().iter().chain(pod.at("status.initContainerStatuses").items())
}

/// Removes the finalizer, if the pod has it.
pub(super) fn release(pod: &Record) -> Option<Write> {
    let metadata = || value!({"uid": pod.uid(), "$deleteFromPrimitiveList/finalizers": [FINALIZER]});
    let write = || Write::patch(pod.key().clone(), Patch::Strategic, value!({"metadata": metadata()}));
    JobPod::of(pod).facts.is_tracked.then(write)
}

pub(super) fn plain(job: JobView<'_>) -> Value {
    let mut pod = new_pod(job.0, job.0.at("spec.template"));
    pod.set_finalizer(FINALIZER, true);
    pod
}

pub(super) fn indexed(job: JobView<'_>, index: i64, earlier: Failures) -> Value {
    let (mut pod, name, index) = (plain(job), job.0.name(), index.to_string());
    let stem = &name[..name.floor_char_boundary(MAX_NAME_PREFIX - index.len() - 2)];
    pod.set("metadata.generateName", format!("{}-{index}-", stem.trim_end_matches('.')));
    pod.set("spec.hostname", format!("{name}-{index}"));
    pod.set_label(INDEX, &index);
    pod.set_annotation(INDEX, &index);
    if job.retries_per_index().is_some() {
        pod.set_annotation(FAILURES, &earlier.counted.to_string());
    }
    if earlier.ignored > 0 {
        pod.set_annotation(IGNORED_FAILURES, &earlier.ignored.to_string());
    }
    let source = value!({"fieldRef": {"fieldPath": format!("metadata.labels['{INDEX}']")}});
    for list in ["spec.initContainers", "spec.containers"] {
        for container in pod.each_mut(list) {
            if !container["env"].items().iter().any(|variable| variable["name"] == INDEX_VARIABLE) {
                container.push("env", value!({"name": INDEX_VARIABLE, "valueFrom": &source}));
            }
        }
    }
    pod
}
