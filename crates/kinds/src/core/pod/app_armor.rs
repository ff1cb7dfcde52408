//! AppArmor profiles, which a pod can name in a field or, the old way, in an annotation.

use roadstead_model::{Cursor, Value, value};

use super::CONTAINER_LISTS;

/// An annotation's key is this and the container's name.
pub(super) const ANNOTATION: &str = "container.apparmor.security.beta.kubernetes.io/";

/// Where pods and containers have their profile.
pub(super) const FIELD: &str = "securityContext.appArmorProfile";

/// The longest name of a profile on the node.
pub(super) const MAX_NAME: usize = 4095;

/// The key of a container's annotation.
pub(super) fn key(container: &Value) -> String {
    format!("{ANNOTATION}{}", container["name"].str())
}

/// The type of profile that an annotation stands for, and the name of one that is on the node.
pub(super) fn read(annotation: &str) -> (Option<&'static str>, Option<&str>) {
    let name = annotation.strip_prefix("localhost/");
    match annotation {
        "unconfined" => (Some("Unconfined"), None),
        "runtime/default" => (Some("RuntimeDefault"), None),
        _ => (name.and(Some("Localhost")), name),
    }
}

/// Whether an annotation stands for this profile.
fn describes(annotation: &str, profile: &Value) -> bool {
    profile.is_set() && read(annotation) == (profile["type"].as_str(), profile["localhostProfile"].as_str())
}

/// What is said of an annotation that stands in for the field.
pub(super) const DEPRECATION: &str = "deprecated since v1.30; use the \"appArmorProfile\" field instead";

/// The profile that a container without one gets from its annotation, in a pod whose own profile is `shared`.
fn implied_profile(annotation: &str, shared: &Value) -> Option<Value> {
    let (kind, name) = read(annotation);
    let valid = |name: &str| (1..=MAX_NAME).contains(&name.len()) && name.trim() == name;
    let is_implied = kind.is_some() && name.is_none_or(valid) && !describes(annotation, shared);
    is_implied.then(|| value!({"type": kind, "localhostProfile": name}))
}

/// Warns of each annotation that [`copy_annotations_to_fields`] is about to copy.
pub(super) fn warn_of_annotations(pod: Cursor<'_>) {
    let annotations = pod.field("metadata.annotations");
    let spec = &pod["spec"];
    if annotations.is_zero() || super::is_windows(spec) {
        return;
    }
    for container in super::containers(spec).filter(|container| !container.has(FIELD)) {
        let key = key(container);
        if implied_profile(annotations[key.as_str()].str(), spec.at(FIELD)).is_some() {
            annotations.key(&key).warn(DEPRECATION);
        }
    }
}

/// Gives each container without a profile the one that its annotation names, unless that is the pod's anyway.
pub(super) fn copy_annotations_to_fields(pod: &mut Value) {
    let annotations = pod.at("metadata.annotations");
    if !annotations.entries().keys().any(|key| key.starts_with(ANNOTATION)) || super::is_windows(&pod["spec"]) {
        return;
    }
    let mut unused = annotations.clone();
    let shared = pod["spec"].at(FIELD).clone();
    for list in CONTAINER_LISTS {
        for container in pod.entry("spec").each_mut(list) {
            // Each is used once, however many containers wrongly share a name.
            let Some(annotation) = unused.get_mut(&key(container)).map(std::mem::take) else { continue };
            if let Some(profile) = implied_profile(annotation.str(), &shared) {
                container.set_default(FIELD, profile);
            }
        }
    }
}
