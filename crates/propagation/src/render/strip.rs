//! A source without what is the hub's own: its identity, its status, and whatever the hub allocated or filled in.

use roadstead_kinds::roadstead::APPLY_SET_LABEL;
use roadstead_model::Value;

use crate::hub::is_written_by_hub;
use crate::{marks, owned};

/// Annotations that start like this are notes of a server or a client about the one object that they are on.
const PRIVATE_ANNOTATIONS: [&str; 9] = [
    "deployment.kubernetes.io/",
    "deprecated.daemonset.template.generation",
    "kubectl.kubernetes.io/last-applied-configuration",
    "kubernetes.io/limit-ranger",
    "pv.kubernetes.io/bind-completed",
    "pv.kubernetes.io/bound-by-controller",
    "volume.beta.kubernetes.io/storage-provisioner",
    "volume.kubernetes.io/selected-node",
    "volume.kubernetes.io/storage-provisioner",
];

/// By group and kind, the fields that the hub fills in from what it alone has. They are copied only if a user set them.
const ALLOCATED: [(&str, &str, &[&str]); 6] = [
    (
        "",
        "Service",
        &["spec.clusterIP", "spec.clusterIPs", "spec.healthCheckNodePort", "spec.ipFamilies", "spec.ipFamilyPolicy"],
    ),
    ("", "PersistentVolumeClaim", &["spec.storageClassName", "spec.volumeName"]),
    ("", "PersistentVolume", &["spec.claimRef"]),
    (
        "",
        "Pod",
        &[
            "spec.imagePullSecrets",
            "spec.nodeName",
            "spec.overhead",
            "spec.preemptionPolicy",
            "spec.priority",
            "spec.tolerations",
        ],
    ),
    ("", "ServiceAccount", &["secrets"]),
    ("networking.k8s.io", "Ingress", &["spec.ingressClassName"]),
];

const JOB_LABELS: [&str; 4] =
    ["batch.kubernetes.io/controller-uid", "batch.kubernetes.io/job-name", "controller-uid", "job-name"];

/// The dotted paths of the fields that a server fills in for this kind from what it alone has.
pub(crate) fn allocated(group: &str, kind: &str) -> &'static [&'static str] {
    ALLOCATED
        .iter()
        .find(|(of_group, of_kind, _)| (*of_group, *of_kind) == (group, kind))
        .map_or(&[], |(_, _, paths)| paths)
}

pub(super) struct Stripped {
    pub whole: Value,
    /// The part of it that users set, if that is known to be less.
    pub as_written: Option<Value>,
}

pub(super) fn strip(source: &Value) -> Stripped {
    let mut written = owned::part(source, |entry| !is_written_by_hub(entry) && entry["subresource"] != "status");
    let whole = without_the_hubs(source.clone(), &written);
    for path in ["apiVersion", "kind", "metadata.name", "metadata.namespace"] {
        written.copy_from(source, path);
    }
    let as_written = Some(without_the_hubs(written.clone(), &written)).filter(|lean| *lean != whole);
    Stripped { whole, as_written }
}

fn without_the_hubs(mut object: Value, written: &Value) -> Value {
    object.take("status");
    object
        .entry("metadata")
        .make_object()
        .retain(|name, _| matches!(name, "annotations" | "labels" | "name" | "namespace"));
    drop_entries(&mut object, "metadata.annotations", |name| PRIVATE_ANNOTATIONS.iter().any(|it| name.starts_with(it)));
    // On a copy, this label would let a member's own set of the same name prune it.
    drop_entries(&mut object, "metadata.labels", |name| name == APPLY_SET_LABEL);

    let group = object["apiVersion"].str().split_once('/').unwrap_or_default().0.to_owned();
    let kind = object["kind"].str().to_owned();
    let is_headless = *object.at("spec.clusterIP") == "None";
    for path in allocated(&group, &kind).iter().filter(|path| !written.has(path)) {
        object.take(path);
    }
    match (&*group, &*kind) {
        ("", "Service") => strip_service(&mut object, written, is_headless),
        ("", "Pod") => strip_token(&mut object),
        ("", "PersistentVolume") => {
            object.take("spec.claimRef.uid");
            object.take("spec.claimRef.resourceVersion");
        }
        ("", "Namespace") => {
            object.take("spec");
        }
        ("batch", "Job") => strip_job(&mut object),
        ("rbac.authorization.k8s.io", "ClusterRole") if object.has("aggregationRule") => {
            object.take("rules");
        }
        _ => {}
    }
    marks::remove(&mut object);
    object
}

fn drop_entries(object: &mut Value, path: &str, is_dropped: impl Fn(&str) -> bool) {
    if let Some(entries) = object.at_mut(path).and_then(Value::as_object_mut) {
        entries.retain(|name, _| !is_dropped(name));
    }
}

fn strip_service(service: &mut Value, written: &Value, is_headless: bool) {
    if is_headless {
        service.set("spec.clusterIP", "None");
    }
    let is_chosen = |number: &Value| written.at("spec.ports").items().iter().any(|port| port["nodePort"] == *number);
    for port in service.each_mut("spec.ports").iter_mut().filter(|port| !is_chosen(&port["nodePort"])) {
        port.take("nodePort");
    }
}

/// Admission gives each pod a volume of its own for its token.
fn strip_token(pod: &mut Value) {
    let strip = |holder: &mut Value, list: &str| {
        if let Some(entries) = holder.at_mut(list).and_then(Value::as_array_mut) {
            entries.retain(|entry| !entry["name"].str().starts_with("kube-api-access-"));
            if entries.is_empty() {
                holder.take(list);
            }
        }
    };
    strip(pod, "spec.volumes");
    for containers in ["spec.containers", "spec.initContainers"] {
        pod.each_mut(containers).iter_mut().for_each(|container| strip(container, "volumeMounts"));
    }
    pod.take("spec.ephemeralContainers");
}

fn strip_job(job: &mut Value) {
    // A copy that expired would be made again, and run again. It goes when its source expires.
    job.take("spec.ttlSecondsAfterFinished");
    if !job.at("spec.manualSelector").is_true() {
        job.take("spec.selector");
        for labels in ["metadata.labels", "spec.template.metadata.labels"] {
            drop_entries(job, labels, |name| JOB_LABELS.contains(&name));
        }
    }
}
