//! What all workloads have in common: a template, a status with counts, and objects that they have made.

use roadstead_api::DeleteOptions;
use roadstead_model::{Gate, Status, Value, json};
use roadstead_store::{Key, Record};

use super::WorkloadPlan;
use crate::pods::{PodSummary, PodTracker, available_at, controlled};
use crate::{Plan, World, Write};

/// One plan makes about this many bytes of pods, so that no number of replicas can exhaust the memory.
const MAX_BYTES_PER_PLAN: usize = 2 << 20;

/// The letters that stand for decimal digits in a template's hash. They spell no words.
const HASH_LETTERS: &[u8; 10] = b"456789bcdf";

/// A workload at one moment.
pub(super) struct Workload<'a> {
    pub world: &'a World,
    pub record: Record,
    pub object: Value,
}

impl<'a> Workload<'a> {
    /// Decides about the workload under `key`, if there is one. One that is managed elsewhere only loses its objects of the
    /// resources in `made`.
    pub fn decide(
        world: &'a World,
        key: &Key,
        made: &[&'static str],
        decide: impl FnOnce(&Self) -> WorkloadPlan,
    ) -> Plan {
        let Some(record) = world.snapshot.get(key) else {
            world.forget(key);
            return Plan::default();
        };
        if world.is_managed_elsewhere(key) {
            world.forget(key);
            let groups: Vec<_> = made.iter().map(|resource| controlled(world, &record, resource)).collect();
            let remaining = groups.iter().flat_map(|group| group.iter()).filter(|child| !child.is_deleting());
            return remaining.map(|child| Write::delete(child, DeleteOptions::default())).collect();
        }
        decide(&Self { world, object: world.read(&record), record }).unwrap_or_else(|first| first)
    }

    /// Decides from a summary of the workload's pods, once there are none to adopt or release.
    pub fn with_pod_summary<C: PodSummary>(&self, decide: impl FnOnce(&mut C) -> Plan) -> WorkloadPlan {
        Ok(PodTracker::decide(self.world, &self.record, &self.object, decide))
    }

    pub fn spec(&self, path: &str) -> &Value {
        self.object["spec"].at(path)
    }

    pub fn status(&self, field: &str) -> &Value {
        &self.object["status"][field]
    }

    pub fn replicas(&self) -> i64 {
        self.spec("replicas").int()
    }

    pub fn template(&self) -> &Value {
        self.spec("template")
    }

    pub fn history_limit(&self) -> usize {
        self.spec("revisionHistoryLimit").as_int().and_then(|limit| limit.try_into().ok()).unwrap_or(usize::MAX)
    }

    /// Whether the workload or its namespace is being deleted. Its controller then only reports its status.
    pub fn is_leaving(&self) -> bool {
        self.record.is_deleting() || !self.world.is_open(self.object.namespace())
    }

    /// How many pods one plan may create.
    pub fn burst(&self) -> usize {
        (MAX_BYTES_PER_PLAN / self.record.body().len().max(1)).max(1)
    }

    /// Why a write of the last plan was refused. Losing a race is no refusal.
    pub fn refusal(&self) -> Option<&Status> {
        self.world.last_failure.as_ref().filter(|failure| !failure.is_conflict() && !failure.is_already_exists())
    }

    /// Whether a pod has been ready for `minReadySeconds`.
    pub fn is_available(&self, pod: &Record) -> bool {
        available_at(self.world, pod, self.spec("minReadySeconds").int()).is_some_and(|time| time <= self.world.now)
    }

    /// A copy whose status has these counts, and says that it describes this generation.
    pub fn with_counts<const N: usize>(&self, counts: [(&str, i64); N]) -> Value {
        let mut object = self.object.clone();
        for (field, count) in counts.into_iter().chain([("observedGeneration", self.object.generation())]) {
            // Most counts are stored only if they are not 0.
            if self.status(field).int() != count {
                object.entry("status").set(field, count);
            }
        }
        object
    }

    /// Puts the number of terminating pods into the status of a Deployment or ReplicaSet, if it is known and the cluster
    /// counts them. Unlike with other counts, 0 is stored, since none means that nobody has counted.
    pub fn set_terminating(&self, reported: &mut Value, count: Option<i64>) {
        let is_counted = self.world.api.features().is_on(Gate::DeploymentReplicaSetTerminatingReplicas);
        reported.set("status.terminatingReplicas", count.filter(|_| is_counted));
    }

    /// Writes the status and annotations of `reported`, if they differ from the stored ones.
    pub fn report(&self, plan: &mut Plan, reported: Value) {
        if ["status", "metadata.annotations"].iter().any(|path| reported.at(path) != self.object.at(path)) {
            plan.add(Write::update(&self.record.key().resource, reported).through("status"));
        }
    }

    /// The template's hash, and the name for an object of `resource` that is to hold it.
    ///
    /// # Errors
    ///
    /// If the name is taken: the plan that counts the collision, which gives the template another hash.
    pub fn name_template(&self, resource: &str) -> Result<(String, String), Plan> {
        let collisions = self.status("collisionCount").int();
        let mut hasher = crc32fast::Hasher::new();
        hasher.update(&json::to_vec(self.template()));
        hasher.update(&collisions.to_le_bytes());
        let letter = |digit: u8| char::from(HASH_LETTERS[usize::from(digit - b'0')]);
        let hash: String = hasher.finalize().to_string().bytes().map(letter).collect();
        let own = self.object.name();
        let name = format!("{}-{hash}", own[..own.floor_char_boundary(252 - hash.len())].trim_end_matches('.'));
        if self.world.snapshot.find(resource, self.object.namespace(), &name).is_none() {
            return Ok((hash, name));
        }
        let (mut plan, mut counted) = (Plan::default(), self.object.clone());
        counted.set("status.collisionCount", collisions + 1);
        self.report(&mut plan, counted);
        Err(plan)
    }
}

/// Takes the condition of this type out of the status.
pub(super) fn remove_condition(object: &mut Value, kind: &str) {
    if let Some(conditions) = object.at_mut("status.conditions").and_then(Value::as_array_mut) {
        conditions.retain(|condition| condition["type"] != kind);
    }
}

/// Deletes an object unless it has changed since it was read.
pub(super) fn delete_unchanged(record: &Record) -> Write {
    let resource_version = Some(record.revision().to_string().into());
    Write::delete(record, DeleteOptions { resource_version, ..DeleteOptions::default() })
}
