//! AppArmor profiles, which a pod can name in a field or, the old way, in an annotation.

use roadstead_model::{Value, value};

use super::CONTAINER_LISTS;

/// An annotation's key is this and the container's name.
pub(super) const ANNOTATION: &str = "container.apparmor.security.beta.kubernetes.io/";

/// Where pods and containers have their profile.
pub(super) const FIELD: &str = "securityContext.appArmorProfile";

/// The longest name of a profile on the node.
pub(super) const MAX_NAME: usize = 4095;

/// The profile that an annotation stands for, or null.
pub(super) fn from_annotation(annotation: &str) -> Value {
    match (annotation, annotation.strip_prefix("localhost/")) {
        ("unconfined", _) => value!({"type": "Unconfined"}),
        ("runtime/default", _) => value!({"type": "RuntimeDefault"}),
        (_, Some(name)) => value!({"type": "Localhost", "localhostProfile": name}),
        _ => Value::Null,
    }
}

/// Gives each container without a profile the one that its annotation names, unless that is the pod's anyway.
pub(super) fn copy_annotations_to_fields(pod: &mut Value) {
    let annotations = pod.at("metadata.annotations");
    if !annotations.entries().keys().any(|key| key.starts_with(ANNOTATION)) || super::is_windows(&pod["spec"]) {
        return;
    }
    let (annotations, shared) = (annotations.clone(), pod["spec"].at(FIELD).clone());
    for list in CONTAINER_LISTS {
        for container in pod.entry("spec").each_mut(list) {
            let profile =
                from_annotation(annotations[format!("{ANNOTATION}{}", container["name"].str()).as_str()].str());
            let valid = |name: &str| (1..=MAX_NAME).contains(&name.len()) && name.trim() == name;
            if profile != shared && profile["localhostProfile"].as_str().is_none_or(valid) {
                container.set_default(FIELD, profile);
            }
        }
    }
}
