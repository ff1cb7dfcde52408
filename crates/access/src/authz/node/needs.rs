//! The objects that a node needs to run its pods.
//!
//! There is no graph to keep up to date: the store's index finds a node's pods, and the rest follows from them.

use roadstead_kinds::core::pod::references::{WITH_SECRET_REF, names_in};
use roadstead_model::{Str, Value};
use roadstead_store::{Scope, Snapshot, stored};

use crate::authz::Attributes;

/// Marks the pod that a kubelet creates to show one of its static pods.
pub const MIRROR: &str = "kubernetes.io/config.mirror";

/// The secrets of a CSI volume that are for the node. The others are for the driver's controller.
const CSI_SECRETS: [&str; 3] = ["csi.nodePublishSecretRef", "csi.nodeStageSecretRef", "csi.nodeExpandSecretRef"];

/// An object in the store, or null.
pub fn read(snapshot: &Snapshot, resource: &str, namespace: &str, name: &str) -> Value {
    snapshot.find(resource, namespace, name).and_then(|record| stored::decode_lean(record).ok()).unwrap_or_default()
}

pub(super) fn is_related(snapshot: &Snapshot, node: &str, asked: &Attributes<'_>) -> bool {
    let Attributes { resource, namespace, name, .. } = *asked;
    let is_assigned = |resource| read(snapshot, resource, namespace, name).at("spec.nodeName") == node;
    let is_named = |namespace, resource, name: &str| {
        pods_on(snapshot, node, Some(namespace)).any(|pod| names_in(&pod, resource).iter().any(|it| it == name))
    };
    let is_mounted = || {
        pods_on(snapshot, node, None).any(|pod| {
            let claims = names_in(&pod, "persistentvolumeclaims");
            claims.iter().any(|claim| uses_secret(&bound_volume(snapshot, pod.namespace(), claim), namespace, name))
        })
    };
    match resource {
        _ if name.is_empty() => false,
        "pods" => is_assigned("pods"),
        "podcertificaterequests" => is_assigned("podcertificaterequests.certificates.k8s.io"),
        "resourceslices" => is_assigned("resourceslices.resource.k8s.io"),
        "volumeattachments" => is_assigned("volumeattachments.storage.k8s.io"),
        "persistentvolumes" => {
            let claim = read(snapshot, resource, "", name).take("spec.claimRef");
            is_named(claim["namespace"].str(), "persistentvolumeclaims", claim["name"].str())
        }
        _ if namespace.is_empty() => false,
        _ => is_named(namespace, resource, name) || (resource == "secrets" && is_mounted()),
    }
}

/// The pods on a node. Mirror pods are left out, since a node writes them itself.
fn pods_on(snapshot: &Snapshot, node: &str, namespace: Option<&str>) -> impl Iterator<Item = Value> + use<> {
    let scope =
        Scope { namespace: namespace.map(Str::from), ..Scope::resource("pods").with_field("spec.nodeName", node) };
    let pods = snapshot.scan(&scope, None).filter_map(|record| stored::decode_lean(&record).ok());
    pods.filter(|pod| pod.annotation(MIRROR).is_none())
}

/// The volume of a claim, or null. Whoever writes a claim can name any volume, so the volume must name the claim too.
pub fn bound_volume(snapshot: &Snapshot, namespace: &str, claim: &str) -> Value {
    let name = read(snapshot, "persistentvolumeclaims", namespace, claim).take("spec.volumeName");
    let volume = read(snapshot, "persistentvolumes", "", name.str());
    let holder = volume.at("spec.claimRef");
    if holder["namespace"] == namespace && holder["name"] == claim { volume } else { Value::Null }
}

fn uses_secret(volume: &Value, namespace: &str, name: &str) -> bool {
    let spec = &volume["spec"];
    let is_it = |own_namespace: &Value, own_name: &Value| {
        let own_namespace = if own_namespace.is_zero() { spec.at("claimRef.namespace") } else { own_namespace };
        own_namespace == namespace && own_name == name
    };
    let references = WITH_SECRET_REF.map(|source| &spec[source]["secretRef"]);
    references.into_iter().chain(CSI_SECRETS.map(|path| spec.at(path))).any(|it| is_it(&it["namespace"], &it["name"]))
        || is_it(spec.at("azureFile.secretNamespace"), spec.at("azureFile.secretName"))
}
