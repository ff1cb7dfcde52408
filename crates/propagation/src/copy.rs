//! What the hub remembers of a copy that it has seen on a member.

use roadstead_kinds::settled::{self, Standing};
use roadstead_model::time::Timestamp;
use roadstead_model::{Str, Value, json, value};
use roadstead_store::Key;

use crate::kind::RemoteKind;
use crate::ledger::Entry;
use crate::marks::{DIGEST, MANAGER, Marks, WRITTEN};
use crate::remote::ApplyContent;
use crate::timeline::{Signature, Signer};
use crate::{fingerprint, owned};

/// The counters of a status that claim that something serves.
const SERVING: [&str; 5] = ["availableReplicas", "numberAvailable", "numberReady", "ready", "readyReplicas"];

#[derive(Clone)]
pub(crate) struct ObservedCopy {
    pub uid: Str,
    pub marks: Marks,
    pub signature: Signature,
    /// Whether its marks were applied under our field manager, and not patched or restored onto it.
    pub is_applied: bool,
    pub created: Option<Timestamp>,
    pub generation: i64,
    pub is_deleting: bool,
    pub replicas: Option<i64>,
    /// How many of its replicas were ready when it was last seen.
    pub ready_replicas: i64,
    /// Whether it is a Job or a pod that has run to its end.
    pub has_ended: bool,
    pub status: Value,
    pub standing: Standing,
    /// The StorageClass of an unbound PersistentVolumeClaim. The claim counts as ready if that class waits for a
    /// consumer.
    pub class_if_unused: Option<Str>,
    /// Whether the member's controllers were the last to scale it.
    pub is_scaled_by_member: bool,
    owns_replicas: bool,
    /// The JSON of the other fields that we still own. Whoever changes or removes a field takes it from us.
    owned: Box<[u8]>,
}

/// The fields of a member's object that we own.
pub(crate) fn our_part(object: &Value) -> Value {
    owned::part(object, |entry| entry["manager"] == MANAGER && entry["operation"] == "Apply")
}

/// Where the source of a member's object would be stored.
pub(crate) fn key_of(kind: &RemoteKind, object: &Value) -> Key {
    Key::new(&kind.stored_as, object.namespace(), object.name())
}

impl ObservedCopy {
    /// Reduces a member's object to what the hub keeps of it. `None` if it lacks this hub's marks.
    pub fn read(kind: &RemoteKind, signer: &Signer, object: Value) -> Option<Self> {
        let key = key_of(kind, &object);
        let marks = Marks::of(&object, &signer.hub, &key)?;
        let signature = signer.check(&key, object.annotation(WRITTEN));
        Some(Self::new(kind, marks, signature, object))
    }

    /// A copy that has ended and is gone, as the ledger remembers it.
    pub fn remembered(kind: &RemoteKind, entry: &Entry) -> Self {
        let metadata = value!({"uid": &entry.uid, "generation": &entry.ending["generation"]});
        let object = value!({"metadata": metadata, "status": &entry.ending["status"]});
        Self::new(kind, Marks::default(), Signature::Absent, object)
    }

    fn new(kind: &RemoteKind, marks: Marks, signature: Signature, mut object: Value) -> Self {
        kind.stamp(&mut object);
        let mut owned = our_part(&object);
        for path in ["apiVersion", "kind", "metadata.name", "metadata.namespace"] {
            owned.copy_from(&object, path);
        }
        let is_autoscaler =
            |entry: &Value| entry["subresource"] == "scale" && entry["manager"] == "kube-controller-manager";
        let replicas = kind.replicas_of(&object);
        let standing = settled::standing(&object, kind.shape.as_ref());
        let all_if_settled = replicas.filter(|_| standing == Standing::Settled);
        Self {
            uid: object.uid().into(),
            marks,
            signature,
            is_applied: owned.annotation(DIGEST).is_some(),
            created: object.at("metadata.creationTimestamp").time(),
            generation: object.generation(),
            is_deleting: object.is_deleting(),
            replicas,
            ready_replicas: object.at("status.readyReplicas").as_int().or(all_if_settled).unwrap_or(0),
            has_ended: has_ended(kind, &object),
            standing,
            class_if_unused: settled::class_of_unused(&object).map(Str::from),
            is_scaled_by_member: object.at("metadata.managedFields").items().iter().any(is_autoscaler),
            owns_replicas: kind.replicas.as_ref().is_some_and(|path| owned.take(path).is_set()),
            owned: json::to_vec(&owned).into(),
            status: object.take("status"),
        }
    }

    /// What the ledger keeps of a copy that has ended.
    pub fn ending(&self) -> Value {
        value!({"generation": self.generation, "status": &self.status})
    }

    /// The copy as it counts while its member does not answer: nothing of it is known to serve.
    pub fn out_of_reach(&self) -> Self {
        let mut copy = self.clone();
        for counter in SERVING {
            if copy.status[counter].as_int().is_some() {
                copy.status.set(counter, 0);
            }
        }
        for condition in copy.status.each_mut("conditions") {
            if matches!(condition["type"].str(), "Available" | "Ready") {
                condition.set("status", "Unknown");
                condition.set("reason", "ClusterUnreachable");
                condition.set("message", "a cluster that has a copy does not answer");
            }
        }
        copy
    }

    /// Whether its replicas are left to an autoscaler. They are not if the hub has scaled it to zero, since no
    /// autoscaler starts a stopped workload.
    pub fn leaves_replicas(&self, has_autoscaler: bool) -> bool {
        has_autoscaler && !(self.owns_replicas && self.replicas == Some(0))
    }

    /// Whether it is as desired, so that applying would change nothing.
    pub fn is(&self, content: &ApplyContent) -> bool {
        let ApplyContent { ref desired, replicas, has_autoscaler } = *content;
        self.marks.digest == desired.digest
            && !matches!(self.signature, Signature::Invalid(_))
            && (replicas.is_none() || self.replicas == replicas || self.leaves_replicas(has_autoscaler))
            && json::parse_stored(&self.owned).is_ok_and(|owned| owned::covers(&desired.object, &owned))
    }

    /// A hash of the fields that the hub owns, as the member's admission has left them. It changes when the copy
    /// drifts.
    pub fn fingerprint(&self, has_autoscaler: bool) -> Str {
        let replicas = self.replicas.filter(|_| !self.leaves_replicas(has_autoscaler)).unwrap_or(-1);
        fingerprint::of([&*self.owned, &replicas.to_le_bytes()[..]])
    }

    /// Whether its status describes its present generation.
    pub fn is_observed(&self) -> bool {
        self.status["observedGeneration"].as_int().is_some_and(|observed| observed >= self.generation)
    }
}

fn has_ended(kind: &RemoteKind, object: &Value) -> bool {
    match kind.stored_as.as_str() {
        "jobs.batch" => object.condition_holds("Complete") || object.condition_holds("Failed"),
        // A kubelet also gives these phases to a pod that it has stopped for a deletion.
        "pods" => matches!(object.at("status.phase").str(), "Succeeded" | "Failed") && !object.is_deleting(),
        _ => false,
    }
}
