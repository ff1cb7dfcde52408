//! A Deployment's ReplicaSets: changed in memory, then written where they differ from what is stored.

use roadstead_kinds::int_or_percent;
use roadstead_model::{Value, value};
use roadstead_store::Record;

use crate::pods::{PODS, PodDigest, claim, controlled, owner_reference};
use crate::workloads::replica_set::REPLICA_SETS;
use crate::workloads::workload::{Workload, delete_unchanged};
use crate::{Plan, World, Write};

const HASH_LABEL: &str = "pod-template-hash";

pub(super) const REVISION: &str = "deployment.kubernetes.io/revision";
/// The numbers that a ReplicaSet had before it was rolled back to.
const REVISION_HISTORY: &str = "deployment.kubernetes.io/revision-history";
const MAX_REVISION_HISTORY_BYTES: usize = 2000;
/// The Deployment's replicas when the ReplicaSet was last sized, without and with the surge.
pub(super) const DESIRED_REPLICAS: &str = "deployment.kubernetes.io/desired-replicas";
pub(super) const MAX_REPLICAS: &str = "deployment.kubernetes.io/max-replicas";

/// The annotations that a ReplicaSet does not inherit.
const NOT_INHERITED: [&str; 6] = [
    REVISION,
    REVISION_HISTORY,
    DESIRED_REPLICAS,
    MAX_REPLICAS,
    "deprecated.deployment.rollback.to",
    "kubectl.kubernetes.io/last-applied-configuration",
];

/// One ReplicaSet.
pub(super) struct OwnedReplicaSet {
    /// The ReplicaSet as it is to be written.
    pub object: Value,
    /// The ReplicaSet as it is stored, unless it is new.
    stored: Option<(Record, Value)>,
}

impl OwnedReplicaSet {
    pub fn is_new(&self) -> bool {
        self.stored.is_none()
    }

    pub fn size(&self) -> i64 {
        self.object.at("spec.replicas").int()
    }

    pub fn status(&self, field: &str) -> i64 {
        self.object["status"][field].int()
    }

    /// How many of its pods are terminating, unless its controller does not say. One that is new to its controller has none.
    pub fn terminating(&self) -> Option<i64> {
        let is_unseen = self.status("observedGeneration") == 0;
        self.object.at("status.terminatingReplicas").as_int().or(is_unseen.then_some(0))
    }

    /// How many available pods the ReplicaSet is going to keep.
    pub fn available(&self) -> i64 {
        self.status("availableReplicas").min(self.size())
    }

    /// The most pods that it may have: a ReplicaSet that was made smaller takes a moment to follow.
    pub fn occupancy(&self) -> i64 {
        self.status("replicas").max(self.size())
    }

    /// The number in an annotation.
    pub fn noted(&self, annotation: &str) -> Option<i64> {
        self.object.annotation(annotation)?.parse().ok()
    }

    pub fn revision(&self) -> i64 {
        self.noted(REVISION).unwrap_or(0)
    }

    /// Whether it wants no pods, and has confirmed that it has none but terminating ones.
    fn is_empty(&self) -> bool {
        self.occupancy() == 0 && self.status("observedGeneration") >= self.object.generation() && !self.is_changed()
    }

    /// Whether not even a terminating pod of it runs.
    pub fn is_stopped(&self, world: &World) -> bool {
        let has_no_pod_running =
            |set: &Record| controlled(world, set, PODS).iter().all(|pod| PodDigest::of(pod).is_finished());
        self.is_empty() && self.stored.iter().all(|(record, _)| has_no_pod_running(record))
    }

    fn is_changed(&self) -> bool {
        self.stored.as_ref().is_none_or(|(_, stored)| *stored != self.object)
    }

    pub fn resize(&mut self, size: i64, limits: RolloutLimits) {
        self.object.set("spec.replicas", size.clamp(0, i32::MAX.into()));
        self.object.set_annotation(DESIRED_REPLICAS, &limits.replicas.to_string());
        self.object.set_annotation(MAX_REPLICAS, &limits.most.to_string());
    }

    fn renumber(&mut self, revision: i64) {
        if let Some(former) = self.noted(REVISION) {
            let earlier = self.object.annotation(REVISION_HISTORY);
            let all = earlier.map_or(former.to_string(), |earlier| format!("{earlier},{former}"));
            let mut kept = all.as_str();
            while kept.len() > MAX_REVISION_HISTORY_BYTES {
                kept = kept.split_once(',').map_or("", |(_, newer)| newer);
            }
            self.object.set_annotation(REVISION_HISTORY, kept);
        }
        self.object.set_annotation(REVISION, &revision.to_string());
    }
}

/// How many pods a Deployment is to have, and may have during a rollout.
#[derive(Clone, Copy)]
pub(super) struct RolloutLimits {
    pub replicas: i64,
    pub most: i64,
    pub least_available: i64,
}

impl RolloutLimits {
    fn of(deployment: &Workload) -> Self {
        let (replicas, rolling) = (deployment.replicas(), deployment.spec("strategy.rollingUpdate"));
        let surge = int_or_percent::ceil(&rolling["maxSurge"], replicas).min(i32::MAX.into());
        // If both round to 0, no rollout could move.
        let is_stuck = rolling.is_set() && surge == 0;
        let unavailable = int_or_percent::floor(&rolling["maxUnavailable"], replicas).max(is_stuck.into());
        Self { replicas, most: replicas + surge, least_available: (replicas - unavailable).max(0) }
    }
}

pub(super) struct Rollout<'a> {
    pub deployment: &'a Workload<'a>,
    pub limits: RolloutLimits,
    /// The ReplicaSet with the Deployment's present template.
    pub current: Option<OwnedReplicaSet>,
    /// The other ReplicaSets, oldest revision first.
    pub old: Vec<OwnedReplicaSet>,
}

impl<'a> Rollout<'a> {
    pub fn of(deployment: &'a Workload<'a>) -> Result<Self, Plan> {
        let read = |record: Record| {
            let object = deployment.world.read(&record);
            OwnedReplicaSet { stored: Some((record, object.clone())), object }
        };
        let records = claim(deployment.world, &deployment.record, REPLICA_SETS)?;
        let mut old: Vec<_> = records.into_iter().map(read).collect();
        old.sort_by_cached_key(|member| (member.revision(), member.object.at("metadata.creationTimestamp").time()));
        let wanted = with_hash(deployment.template(), "");
        let current = old.iter().rposition(|member| with_hash(member.object.at("spec.template"), "") == wanted);
        Ok(Self {
            deployment,
            limits: RolloutLimits::of(deployment),
            current: current.map(|index| old.remove(index)),
            old,
        })
    }

    pub fn is_paused(&self) -> bool {
        self.deployment.spec("paused").is_true()
    }

    /// All the ReplicaSets, oldest first.
    pub fn members(&self) -> impl Iterator<Item = &OwnedReplicaSet> {
        self.old.iter().chain(&self.current)
    }

    /// All the ReplicaSets, oldest first.
    pub fn members_mut(&mut self) -> impl Iterator<Item = &mut OwnedReplicaSet> {
        self.old.iter_mut().chain(&mut self.current)
    }

    pub fn total(&self, amount: impl Fn(&OwnedReplicaSet) -> i64) -> i64 {
        self.members().map(amount).sum()
    }

    /// The current ReplicaSet; a new, empty one if there is none.
    pub fn ensure_current(&mut self) -> Result<&mut OwnedReplicaSet, Plan> {
        let member = match self.current.take() {
            Some(member) => member,
            None => OwnedReplicaSet { object: new_replica_set(self.deployment)?, stored: None },
        };
        Ok(self.current.insert(member))
    }

    /// Gives the current ReplicaSet the highest revision, and what it inherits from the Deployment.
    pub fn refresh_current(&mut self) {
        let Some(current) = &mut self.current else { return };
        let next = self.old.last().map_or(0, OwnedReplicaSet::revision).saturating_add(1);
        if current.revision() < next {
            current.renumber(next);
        }
        let deployment = &self.deployment.object;
        let annotations = deployment.at("metadata.annotations").entries().iter();
        for (key, value) in annotations.filter(|(key, _)| !NOT_INHERITED.contains(key)) {
            current.object.set_annotation(key, value.str());
        }
        current.object.copy_from(deployment, "spec.minReadySeconds");
    }

    pub fn writes(&self) -> impl Iterator<Item = Write> {
        self.members().filter(|member| member.is_changed()).map(|member| {
            let (write, failed, from) = match &member.stored {
                Some((_, stored)) => {
                    let write = Write::update(REPLICA_SETS, member.object.clone());
                    (write, "ReplicaSetUpdateError", stored.at("spec.replicas").int())
                }
                None => (Write::create(REPLICA_SETS, member.object.clone()), "ReplicaSetCreateError", 0),
            };
            let (name, to) = (member.object.name(), member.size());
            if to == from {
                return write;
            }
            let message =
                format!("Scaled {} replica set {name} from {from} to {to}", if to > from { "up" } else { "down" });
            write.announced(&self.deployment.object, ["ScalingReplicaSet", failed], message)
        })
    }

    /// Deletes the empty ReplicaSets beyond `revisionHistoryLimit`.
    pub fn prune(&self) -> impl Iterator<Item = Write> {
        let newest_first = self.old.iter().rev().filter(|member| !member.object.is_deleting());
        let surplus = newest_first.skip(self.deployment.history_limit()).filter(|member| member.is_empty());
        surplus.flat_map(|member| &member.stored).map(|(record, _)| delete_unchanged(record))
    }
}

fn with_hash(template: &Value, hash: &str) -> Value {
    let mut template = template.clone();
    template.set_label(HASH_LABEL, hash);
    template
}

fn new_replica_set(deployment: &Workload) -> Result<Value, Plan> {
    let (hash, name) = deployment.name_template(REPLICA_SETS)?;
    let template = with_hash(deployment.template(), &hash);
    let mut selector = deployment.spec("selector").clone();
    selector.entry("matchLabels").set(HASH_LABEL, hash);
    let metadata = value!({
        "name": name,
        "namespace": deployment.object.namespace(),
        "labels": template.labels(),
        "ownerReferences": vec![owner_reference(&deployment.object)],
    });
    Ok(value!({"metadata": metadata, "spec": {"replicas": 0, "selector": selector, "template": template}}))
}
