//! What the hub remembers of a copy that it has seen on a member.

use roadstead_kinds::settled::{self, Standing};
use roadstead_model::{Str, Value, json};
use roadstead_store::Key;

use crate::kind::Kind;
use crate::marks::{MANAGER, Marks};
use crate::render::Desired;
use crate::{fingerprint, owned};

pub(crate) struct Copy {
    pub uid: Str,
    pub marks: Marks,
    pub generation: i64,
    pub is_deleting: bool,
    pub replicas: Option<i64>,
    pub status: Value,
    pub standing: Standing,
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
pub(crate) fn key_of(kind: &Kind, object: &Value) -> Key {
    Key::new(&kind.stored_as, object.namespace(), object.name())
}

impl Copy {
    /// `None` if the object is no copy of this hub's.
    pub fn read(kind: &Kind, hub: &str, mut object: Value) -> Option<Self> {
        kind.stamp(&mut object);
        let marks = Marks::of(&object, hub, &key_of(kind, &object))?;
        let mut owned = our_part(&object);
        for path in ["apiVersion", "kind", "metadata.name", "metadata.namespace"] {
            owned.copy_from(&object, path);
        }
        let is_autoscaler =
            |entry: &Value| entry["subresource"] == "scale" && entry["manager"] == "kube-controller-manager";
        Some(Self {
            uid: object.uid().into(),
            marks,
            generation: object.generation(),
            is_deleting: object.is_deleting(),
            replicas: kind.replicas_of(&object),
            standing: settled::standing(&object, kind.shape.as_ref()),
            is_scaled_by_member: object.at("metadata.managedFields").items().iter().any(is_autoscaler),
            owns_replicas: kind.replicas.as_ref().is_some_and(|path| owned.take(path).is_set()),
            owned: json::to_vec(&owned).into(),
            status: object.take("status"),
        })
    }

    /// Whether its replicas are an autoscaler's to set. None starts a workload that we have stopped, so that is ours to do.
    pub fn leaves_replicas(&self, has_autoscaler: bool) -> bool {
        has_autoscaler && !(self.owns_replicas && self.replicas == Some(0))
    }

    /// Whether it is as desired, so that applying would change nothing.
    pub fn is(&self, desired: &Desired, has_autoscaler: bool) -> bool {
        self.marks.digest == desired.digest
            && (desired.replicas.is_none() || self.replicas == desired.replicas || self.leaves_replicas(has_autoscaler))
            && json::parse_stored(&self.owned).is_ok_and(|owned| owned::covers(&desired.object, &owned))
    }

    /// Stays the same for as long as what we applied does, however the member's admission has changed that.
    pub fn fingerprint(&self, has_autoscaler: bool) -> Str {
        let replicas = self.replicas.filter(|_| !self.leaves_replicas(has_autoscaler)).unwrap_or(-1);
        fingerprint::of([&*self.owned, &replicas.to_le_bytes()[..]])
    }

    /// Whether its status describes its present generation.
    pub fn is_observed(&self) -> bool {
        self.status["observedGeneration"].as_int().is_some_and(|observed| observed >= self.generation)
    }
}
