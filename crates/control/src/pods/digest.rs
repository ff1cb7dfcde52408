//! Digests: the facts that controllers need of a record again and again, parsed once for each version and cached with
//! it.

use roadstead_model::time::{SignedDuration, Timestamp};
use roadstead_model::{Selector, Str, Value};
use roadstead_store::{Record, stored};

use super::PODS;

/// The owner that an object names as its controller.
#[derive(Debug)]
pub struct Owner {
    /// The owner's kind, such as `ReplicaSet`.
    pub kind: Str,
    /// Its name, in the object's namespace.
    pub name: Str,
    /// Its uid.
    pub uid: Str,
}

impl Owner {
    fn of(object: &Value) -> Option<Self> {
        let reference = object.controller()?;
        let [kind, name, uid] = ["kind", "name", "uid"].map(|field| reference[field].str().into());
        Some(Self { kind, name, uid })
    }
}

/// The controller of a pod, a workload or a ControllerRevision. A record without owners is not parsed.
pub fn controller_of(record: &Record) -> Option<&Owner> {
    record.owners().next()?;
    match record.key().resource == PODS {
        true => PodDigest::of(record).controller.as_ref(),
        false => WorkloadDigest::of(record).controller.as_ref(),
    }
}

/// `status.phase`, ordered by how far the pod has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum PodPhase {
    /// Not started yet.
    Pending,
    /// Its node does not say.
    Unknown,
    /// Started.
    Running,
    /// Ended well.
    Succeeded,
    /// Ended badly.
    Failed,
}

/// What most controllers ask of a pod.
#[derive(Debug)]
pub struct PodDigest {
    /// `status.phase`
    pub phase: PodPhase,
    /// `spec.nodeName`, or empty.
    pub node: Str,
    /// The one node that its affinity allows, as with a DaemonSet's pod that is not bound yet; or empty.
    pub pinned_to: Str,
    /// Since when the pod is ready, if it is.
    pub ready_since: Option<Timestamp>,
    /// `metadata.creationTimestamp`
    pub created_at: Timestamp,
    /// `metadata.deletionTimestamp`
    pub deleted_at: Option<Timestamp>,
    /// The highest restart count among its containers.
    pub restarts: i64,
    /// The annotation by which users say which pods a scale-down is to take first: the cheap ones.
    pub deletion_cost: i32,
    /// The owner that is the pod's controller.
    pub controller: Option<Owner>,
}

impl PodDigest {
    /// The digest of a pod's record.
    pub fn of(pod: &Record) -> &Self {
        pod.digest(|pod| Self::summarize(&stored::decode_lean(pod).unwrap_or_default()))
    }

    fn summarize(pod: &Value) -> Self {
        let phase = match pod.at("status.phase").str() {
            "Running" => PodPhase::Running,
            "Succeeded" => PodPhase::Succeeded,
            "Failed" => PodPhase::Failed,
            "Unknown" => PodPhase::Unknown,
            _ => PodPhase::Pending,
        };
        let ready = pod.condition("Ready").filter(|ready| ready["status"] == "True");
        let restarts = pod.at("status.containerStatuses").items().iter().map(|status| status["restartCount"].int());
        let cost = pod.annotation("controller.kubernetes.io/pod-deletion-cost").and_then(|cost| cost.parse().ok());
        Self {
            phase,
            node: pod.at("spec.nodeName").str().into(),
            pinned_to: pinned_node(pod).unwrap_or_default().into(),
            ready_since: ready.map(|ready| ready["lastTransitionTime"].time().unwrap_or_default()),
            created_at: pod.at("metadata.creationTimestamp").time().unwrap_or_default(),
            deleted_at: pod.at("metadata.deletionTimestamp").time(),
            restarts: restarts.max().unwrap_or(0),
            deletion_cost: cost.unwrap_or(0),
            controller: Owner::of(pod),
        }
    }

    /// Whether its `Ready` condition holds.
    pub fn is_ready(&self) -> bool {
        self.ready_since.is_some()
    }

    /// Whether it has succeeded or failed.
    pub fn is_finished(&self) -> bool {
        self.phase >= PodPhase::Succeeded
    }

    /// Whether it is neither finished nor being deleted.
    pub fn is_active(&self) -> bool {
        !self.is_finished() && self.deleted_at.is_none()
    }

    /// Whether it is being deleted, and has not finished yet.
    pub fn is_terminating(&self) -> bool {
        !self.is_finished() && self.deleted_at.is_some()
    }

    /// When it has been ready for a workload's `minReadySeconds`, if it is ready.
    pub fn available_at(&self, min_ready_seconds: i64) -> Option<Timestamp> {
        let since = self.ready_since?;
        // Without a wait, a node whose clock is ahead must not hold things up.
        let waited = || since.checked_add(SignedDuration::from_secs(min_ready_seconds)).unwrap_or(Timestamp::MAX);
        Some(if min_ready_seconds > 0 { waited() } else { Timestamp::MIN })
    }
}

fn pinned_node(pod: &Value) -> Option<&str> {
    let terms = pod.at("spec.affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms");
    let mut fields = terms.items().iter().flat_map(|term| term["matchFields"].items());
    fields.find(|field| field["key"] == "metadata.name" && field["operator"] == "In")?["values"][0].as_str()
}

/// What a workload selects, and whom it or a ControllerRevision belongs to.
#[derive(Debug)]
pub struct WorkloadDigest {
    /// `spec.selector`. One that is missing or empty selects nothing.
    pub selector: Selector,
    /// The owner that is the object's controller.
    pub controller: Option<Owner>,
}

impl WorkloadDigest {
    /// The digest of a workload's record.
    pub fn of(workload: &Record) -> &Self {
        workload.digest(|record| {
            let object = stored::decode_lean(record).unwrap_or_default();
            let selector = match record.key().resource == "replicationcontrollers" {
                true => Some(Selector::from_labels(object.at("spec.selector"))),
                false => Selector::from_label_selector(object.at("spec.selector")).ok(),
            };
            let selector = selector.filter(|selector| !selector.is_everything()).unwrap_or_else(Selector::nothing);
            Self { selector, controller: Owner::of(&object) }
        })
    }

    /// Whether the selector chooses this record.
    pub fn selects(&self, record: &Record) -> bool {
        self.selector.matches_by(|key| record.label(key))
    }
}
