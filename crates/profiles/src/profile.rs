//! What a ClusterProfile says about a Cluster.

use roadstead_kinds::roadstead::cluster::is_url;
use roadstead_kinds::roadstead::{API_VERSION, APPLY_SET_LABEL};
use roadstead_model::time::Timestamp;
use roadstead_model::{Value, value};

pub(crate) const NAMESPACE: &str = "roadstead-system";

const MANAGER: &str = "roadstead";
const MANAGER_LABEL: &str = "x-k8s.io/cluster-manager";

/// The property under which SIG Multicluster's APIs expect a cluster's unique id.
const ID_PROPERTY: &str = "cluster.clusterset.k8s.io";

/// A profile that says nothing yet.
pub(crate) fn named(name: &str) -> Value {
    value!({"metadata": {"name": name, "namespace": NAMESPACE}, "spec": {"clusterManager": {"name": MANAGER}}})
}

/// Whether a profile is the hub's to write, and not another manager's.
pub(crate) fn is_ours(profile: &Value) -> bool {
    *profile.at("spec.clusterManager.name") == MANAGER
}

/// Brings a profile up to date. The display name, and the conditions and properties that others have added, are kept.
pub(crate) fn describing(cluster: &Value, mut profile: Value, now: Timestamp) -> Value {
    let mut labels = cluster.labels().clone();
    // With this label, the next apply of the Cluster's set could prune the profile.
    labels.make_object().remove(APPLY_SET_LABEL);
    profile.set("metadata.labels", labels);
    profile.set_label(MANAGER_LABEL, MANAGER);
    let owner = value!({"apiVersion": API_VERSION, "kind": "Cluster", "name": cluster.name(), "uid": cluster.uid()});
    profile.set("metadata.ownerReferences", value!([owner]));
    profile.set_default("spec.displayName", cluster.name());

    match cluster.at("status.version").as_str() {
        Some(version) => profile.set("status.version.kubernetes", version.trim_start_matches('v')),
        None => drop(profile.take("status.version")),
    }
    let id = cluster.at("status.id").str();
    set_id(&mut profile, Some(id).filter(|id| !id.is_empty() && !is_url(id)));

    let condition = |kind: &str, status: &str, reason: &str, message: &str| value!({"type": kind, "status": status, "reason": reason, "message": message, "lastTransitionTime": now});
    // The message of `Ready` stays behind. It can name addresses and Secrets, and profiles have more readers.
    profile.set_condition(match cluster.condition("Ready") {
        Some(ready) => condition("ControlPlaneHealthy", ready["status"].str(), ready["reason"].str(), ""),
        None => condition("ControlPlaneHealthy", "Unknown", "Untried", ""),
    });
    profile.set_condition(match id {
        "" => condition("Joined", "False", "NeverReached", "The hub has yet to reach the member."),
        _ => condition("Joined", "True", "Reached", ""),
    });
    profile
}

fn set_id(profile: &mut Value, id: Option<&str>) {
    let is_id = |property: &Value| property["name"] == ID_PROPERTY;
    let present = profile.at("status.properties").items().iter().find(|property| is_id(property));
    if present.map(|property| property["value"].str()) == id {
        return;
    }
    let properties = profile.entry("status.properties").make_array();
    properties.retain(|property| !is_id(property));
    properties.extend(id.map(|id| value!({"name": ID_PROPERTY, "value": id})));
}
