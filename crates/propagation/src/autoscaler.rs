//! Which of a member's objects are under one of its autoscalers.

use roadstead_model::{GroupKind, GroupVersion, Str, Value};
use roadstead_store::Key;

use crate::kind::RemoteKind;

pub(crate) fn kind() -> RemoteKind {
    RemoteKind::named(
        GroupVersion::new("autoscaling", "v2"),
        "HorizontalPodAutoscaler",
        "horizontalpodautoscalers",
        true,
    )
}

/// The target of an autoscaler.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Scaled {
    kind: GroupKind,
    namespace: Str,
    name: Str,
}

impl Scaled {
    pub fn by(autoscaler: &Value) -> Self {
        let target = autoscaler.at("spec.scaleTargetRef");
        let group = GroupVersion::parse(target["apiVersion"].str()).unwrap_or_default().group;
        let kind = GroupKind::new(&group, target["kind"].str());
        Self { kind, namespace: autoscaler.namespace().into(), name: target["name"].str().into() }
    }

    pub fn of(kind: &RemoteKind, key: &Key) -> Self {
        let kind = GroupKind::new(&kind.api_resource.version.group, &kind.api_resource.kind);
        Self { kind, namespace: key.namespace.clone(), name: key.name.clone() }
    }

    /// Its key, if it is of this kind.
    pub fn key_in(&self, kind: &RemoteKind) -> Option<Key> {
        Some(Key::new(&kind.stored_as, &self.namespace, &self.name)).filter(|key| Self::of(kind, key) == *self)
    }
}
