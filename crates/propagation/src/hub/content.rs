//! What selection needs from an object's body.

use roadstead_kinds::roadstead::cluster::KUBECONFIG_KEY;
use roadstead_kinds::roadstead::propagation::{RBAC, is_members_only};
use roadstead_model::time::Timestamp;
use roadstead_model::{Str, Value, value};
use roadstead_store::{Record, stored};

use super::release::{RECORD_PREFIX, release_of};
use crate::fingerprint;

/// The [digest](Record::digest) of a source.
pub(crate) struct SourceDigest {
    /// A hash of the source without its status.
    pub fingerprint: Str,
    /// Whether it is the hub's own: made for itself, as each member makes its own, or the record of a Helm release or a set here.
    pub is_generated: bool,
    /// Whether it has the annotation that keeps it from acting on the hub.
    pub is_members_only: bool,
    /// Whether it is a Secret that a Cluster could name.
    pub has_kubeconfig: bool,
    /// Its `roleRef` and nothing else, if it is a role binding.
    pub binding: Option<Value>,
    pub created: Option<Timestamp>,
    /// The namespace and the name of the Helm release that its annotations name.
    pub release: Option<(Str, Str)>,
    /// Whether it is a Helm hook.
    pub is_hook: bool,
    /// The `apiVersion` in which Helm wrote it, or empty.
    pub helms_version: Str,
}

/// Whether an entry of `managedFields` is that of the hub or its controllers.
pub(crate) fn is_written_by_hub(entry: &Value) -> bool {
    matches!(entry["manager"].str(), "kube-apiserver" | "kube-controller-manager")
}

impl SourceDigest {
    pub fn of(record: &Record) -> &Self {
        record.digest(|record| Self::read(&record.key().resource, stored::decode(record).unwrap_or_default()))
    }

    /// Whether it may be selected as a dependency, or with a release. A Secret that looks like a member's credential
    /// may not, even before a Cluster names it or after that has gone.
    pub fn travels_unnamed(&self) -> bool {
        !self.is_generated && !self.has_kubeconfig
    }

    fn read(resource: &str, mut object: Value) -> Self {
        let mut writers = std::mem::take(object.take("metadata.managedFields").make_array());
        writers.retain(|entry| entry["subresource"] != "status");
        let is_generated = match (resource, object.namespace(), object.name()) {
            ("configmaps", _, "kube-root-ca.crt") | ("serviceaccounts", _, "default") => true,
            ("services" | "endpoints", "default", "kubernetes") => true,
            ("secrets", ..) if object["type"] == "kubernetes.io/service-account-token" => true,
            ("secrets" | "configmaps", _, name) if name.starts_with(RECORD_PREFIX) => true,
            ("secrets" | "configmaps", ..) if object.label("applyset.kubernetes.io/id").is_some() => true,
            _ => !writers.is_empty() && writers.iter().all(is_written_by_hub),
        };
        let by_helm = writers.iter().rfind(|entry| entry["manager"] == "helm");
        let helms_version = by_helm.map(|entry| entry["apiVersion"].str().into()).unwrap_or_default();
        // Where nothing else counts changes, the version keeps a change that is taken back from looking like none.
        if object.take("status").is_set() || object.generation() > 0 {
            object.take("metadata.resourceVersion");
        }
        // Who set a field decides whether it is copied.
        object.set("metadata.managedFields", writers.iter_mut().map(|entry| entry.take("fieldsV1")).collect::<Value>());
        Self {
            fingerprint: fingerprint::of_value(&object),
            is_generated,
            is_members_only: is_members_only(resource, &object),
            has_kubeconfig: resource == "secrets" && object["data"][KUBECONFIG_KEY].is_set(),
            binding: resource
                .ends_with(RBAC)
                .then(|| object.take("roleRef"))
                .filter(Value::is_set)
                .map(|role| value!({"roleRef": role})),
            created: object.at("metadata.creationTimestamp").time(),
            release: release_of(&object),
            is_hook: object.annotation("helm.sh/hook").is_some(),
            helms_version,
        }
    }
}
