//! `name@cluster`: what a read adds to an object so that clients stay in its cluster, and how a write undoes that.

mod patch;
#[cfg(test)]
mod tests;

use roadstead_api::Result;
use roadstead_api::query::refuse_projected;
use roadstead_model::{Fault, FaultReason, GroupKind, Status, Str, Value, json};

/// The label that names an object's cluster.
pub const CLUSTER_LABEL: &str = "roadstead.dev/cluster";

/// Marks an object of which only the metadata is shown, because its member did not give the rest.
pub(crate) const BODILESS: &str = "roadstead.dev/body-unavailable";

pub(crate) const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// Splits `name@cluster` at the last `@`, since a name may have one of its own.
pub(crate) fn split(qualified: &str) -> Option<(&str, &str)> {
    qualified.rsplit_once('@')
}

/// What stands for the `@` in a node's name where that must be a valid label value. No node or cluster has it in its name.
pub(crate) const NODE_SEPARATOR: char = '_';

/// Splits a node's name, in either spelling, from its cluster.
pub(crate) fn split_node(qualified: &str) -> Option<(&str, &str)> {
    split(qualified).or_else(|| qualified.rsplit_once(NODE_SEPARATOR))
}

/// The field of a kind that k9s takes for the name of a node.
pub(crate) fn node_field(GroupKind { group, kind }: &GroupKind) -> Option<&'static str> {
    match (group.as_str(), kind.as_str()) {
        ("", "Node") | ("metrics.k8s.io", "NodeMetrics") => Some("metadata.name"),
        ("", "Pod") => Some("spec.nodeName"),
        _ => None,
    }
}

/// Splits the name of an object of a resource from its cluster.
pub(crate) fn split_of<'a>(group: &str, plural: &str, qualified: &'a str) -> Option<(&'a str, &'a str)> {
    match (group, plural) {
        // A node's Lease has the node's name.
        ("" | "metrics.k8s.io", "nodes") | ("coordination.k8s.io", "leases") => split_node(qualified),
        _ => split(qualified),
    }
}

pub(crate) fn join(name: &str, cluster: &str) -> Str {
    let mut joined = Str::from(name);
    joined.extend(["@", cluster]);
    joined
}

/// Where a kind has its pod selector's labels.
fn selector_path(GroupKind { group, kind }: &GroupKind) -> Option<&'static str> {
    match (group.as_str(), kind.as_str()) {
        ("apps", "Deployment" | "ReplicaSet" | "StatefulSet" | "DaemonSet") | ("batch", "Job") => {
            Some("spec.selector.matchLabels")
        }
        ("", "Service" | "ReplicationController") => Some("spec.selector"),
        _ => None,
    }
}

/// Visits the object's own name and those by which it refers to others.
fn each_name(object: &mut Value, kind: &GroupKind, mut visit: impl FnMut(&str, &mut Str)) {
    let mut at = |value: &mut Value, path: &str, field: &str| match value.at_mut(path) {
        Some(Value::String(name)) if !name.is_empty() => visit(field, name),
        _ => {}
    };
    object.each_mut("metadata.ownerReferences").iter_mut().for_each(|it| at(it, "name", "metadata.ownerReferences"));
    let reference = match (kind.group.as_str(), kind.kind.as_str()) {
        ("", "Pod") => {
            let claim = |volume| at(volume, "persistentVolumeClaim.claimName", "spec.volumes");
            object.each_mut("spec.volumes").iter_mut().for_each(claim);
            Some("spec.nodeName")
        }
        ("storage.k8s.io", "VolumeAttachment") | ("resource.k8s.io", "ResourceSlice") => Some("spec.nodeName"),
        ("", "Event") => Some("involvedObject.name"),
        ("events.k8s.io", "Event") => Some("regarding.name"),
        ("", "Binding") => Some("target.name"),
        ("authentication.k8s.io", "TokenRequest") => Some("spec.boundObjectRef.name"),
        _ => None,
    };
    reference.into_iter().chain(["metadata.name"]).for_each(|path| at(object, path, path));
}

/// Turns a member's object into the fleet's.
pub(crate) fn qualify(object: &mut Value, kind: &GroupKind, cluster: &str) {
    each_name(object, kind, |_, name| name.extend(["@", cluster]));
    object.set_label(CLUSTER_LABEL, cluster);
    // A Service without a selector selects nothing, and must not come to select its whole cluster.
    if let Some(path) = selector_path(kind).filter(|_| !object.at("spec.selector").entries().is_empty()) {
        object.entry(path).make_object().insert(CLUSTER_LABEL, cluster);
    }
    if kind.kind == "Scale"
        && let Some(Value::String(selector)) = object.at_mut("status.selector").filter(|it| !it.is_zero())
    {
        selector.extend([",", CLUSTER_LABEL, "=", cluster]);
    }
}

/// Takes the fleet's additions out of a write to one object, before that is sent to its member.
pub(crate) struct Unqualifier<'a> {
    pub kind: &'a GroupKind,
    pub name: &'a str,
    pub cluster: &'a str,
    pub is_member: &'a (dyn Fn(&str) -> bool + Sync),
    /// The member's version for one of the hub's.
    pub version: &'a (dyn Fn(&str) -> Str + Sync),
}

impl Unqualifier<'_> {
    /// Undoes [`qualify`] in an object, or in a patch that has the shape of one.
    pub fn object(&self, object: &mut Value) -> Result<()> {
        refuse_projected(object, || self.kind.clone())?;
        let mut faults = Vec::new();
        self.undo(object, &mut faults);
        for path in
            ["metadata.resourceVersion", "preconditions.resourceVersion", "deleteOptions.preconditions.resourceVersion"]
        {
            if let Some(Value::String(version)) = object.at_mut(path) {
                *version = (self.version)(version);
            }
        }
        if object.annotation(BODILESS).is_some() {
            let why = "only this object's metadata was read, so writing it back would erase the rest";
            faults.push(Fault::new(FaultReason::Forbidden, "metadata.annotations", why));
        }
        // kubectl keeps a copy of what it applies, and compares the next manifest with that.
        if let Some(mut copy) = object.annotation(LAST_APPLIED).and_then(|text| json::parse(text.as_bytes()).ok()) {
            let original = copy.value.clone();
            self.undo(&mut copy.value, &mut Vec::new());
            if copy.value != original {
                copy.value.take("metadata.resourceVersion");
                object.set_annotation(LAST_APPLIED, &format!("{}\n", copy.value));
            }
        }
        self.refuse(&faults)
    }

    /// Takes the cluster off a namespace or a node's name that a reply has spelled with it.
    fn undo_spelling(&self, object: &mut Value) {
        let node = node_field(self.kind).map(|field| (field, NODE_SEPARATOR));
        for (field, separator) in node.into_iter().chain([("metadata.namespace", '@')]) {
            if let Some(Value::String(name)) = object.at_mut(field)
                && let Some(bare) = name.strip_suffix(self.cluster).and_then(|rest| rest.strip_suffix(separator))
            {
                name.truncate(bare.len());
            }
        }
    }

    fn undo(&self, object: &mut Value, faults: &mut Vec<Fault>) {
        self.undo_spelling(object);
        each_name(object, self.kind, |field, name| match split(name) {
            Some((bare, cluster)) if cluster == self.cluster && (field != "metadata.name" || *name != self.name) => {
                name.truncate(bare.len());
            }
            Some((_, other)) if (self.is_member)(other) && *name != self.name => {
                faults.push(self.wrong_cluster(field, other))
            }
            _ => {}
        });
        let of_pods = selector_path(self.kind).into_iter().flat_map(|path| [path, "spec.template.metadata.labels"]);
        for path in of_pods.chain(["metadata.labels"]) {
            let label = object.at_mut(path).and_then(Value::as_object_mut).and_then(|it| it.remove(CLUSTER_LABEL));
            faults.extend(
                label.filter(|it| it.is_set() && *it != self.cluster).map(|it| self.wrong_cluster(path, it.str())),
            );
        }
        if self.kind.kind == "Scale" {
            object.take("status.selector");
        }
    }

    fn wrong_cluster(&self, field: &str, other: &str) -> Fault {
        let why = format!("it names the cluster {other:?}, but the object is in {:?}", self.cluster);
        Fault::new(FaultReason::Forbidden, field, why)
    }

    fn refuse(&self, faults: &[Fault]) -> Result<()> {
        if faults.is_empty() { Ok(()) } else { Err(Status::invalid(self.kind, &join(self.name, self.cluster), faults)) }
    }
}
