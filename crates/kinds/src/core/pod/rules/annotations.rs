//! The annotations that mean something on a pod.

use roadstead_model::validation::Quoted;
use roadstead_model::{Cursor, Value, json};

use super::each_container;
use super::paths::DESCENDING;
use crate::core::pod::seen::Seen;
use crate::core::pod::{MIRROR_ANNOTATION, app_armor, containers, is_windows};
use crate::core::tolerations;

pub(in crate::core::pod) const POD_SECCOMP: &str = "seccomp.security.alpha.kubernetes.io/pod";

/// An annotation's key is this and the container's name.
pub(in crate::core::pod) const CONTAINER_SECCOMP: &str = "container.seccomp.security.alpha.kubernetes.io/";

const DELETION_COST: &str = "controller.kubernetes.io/pod-deletion-cost";
const TOLERATIONS: &str = "scheduler.alpha.kubernetes.io/tolerations";

/// The annotations of a pod or template with this spec.
pub(in crate::core::pod) fn validate(annotations: Cursor<'_>, spec: &Value) {
    let mut names = None;
    for (key, annotation) in annotations.each_entry() {
        let text = annotation.str();
        if key == MIRROR_ANNOTATION {
            annotation.check(!spec["nodeName"].is_zero(), "must set spec.nodeName if mirror pod annotation is set");
        } else if key == DELETION_COST {
            let plain = text == "0" || !text.starts_with(['0', '+']);
            annotation.check(plain && text.parse::<i32>().is_ok(), "must be a 32bit integer");
        } else if key == TOLERATIONS && !text.is_empty() {
            match json::parse_stored(text.as_bytes()) {
                Ok(list @ (Value::Array(_) | Value::Null)) => {
                    tolerations::validate(annotations.field(key).holding(&list))
                }
                _ => annotations.holding(&key.into()).invalid("must be a JSON list of tolerations"),
            }
        } else if key == POD_SECCOMP || key.starts_with(CONTAINER_SECCOMP) {
            let profile = annotations.field(key).holding(&annotation);
            profile.check(seccomp_type(text).is_some(), "must be a valid seccomp profile");
            profile.text_is(text.strip_prefix("localhost/").unwrap_or(""), DESCENDING);
        } else if let Some(container) = key.strip_prefix(app_armor::ANNOTATION) {
            let names = names.get_or_insert_with(|| containers(spec).map(|it| it["name"].str()).collect::<Seen<_>>());
            annotation.holding(&container.into()).check(names.contains(container), "container not found");
            let valid = text.is_empty() || app_armor::read(text).0.is_some();
            annotation.check(valid, format_args!("invalid AppArmor profile name: {}", Quoted(text)));
        }
    }
}

/// Requires an annotation and a field that both name a profile to agree.
pub(in crate::core::pod) fn agree_with_fields(spec: Cursor<'_>, annotations: &Value) {
    if annotations.is_zero() {
        return;
    }
    let seccomp = |holder: Cursor<'_>, key: &str| {
        if let Some(text) = annotations[key].as_str() {
            same_profile("seccomp", holder.field("securityContext.seccompProfile"), seccomp_type(text), text);
        }
    };
    seccomp(spec, POD_SECCOMP);
    each_container(spec, |container| {
        let name = container["name"].str();
        seccomp(container, &format!("{CONTAINER_SECCOMP}{name}"));
        if let Some(text) = annotations[app_armor::key(&container).as_str()].as_str()
            && !is_windows(&spec)
        {
            let own = container.field(app_armor::FIELD);
            let effective = if own.is_set() { own } else { own.holding(spec.value().at(app_armor::FIELD)) };
            same_profile("apparmor", effective, app_armor::read(text).0, text);
        }
    });
}

fn seccomp_type(annotation: &str) -> Option<&'static str> {
    match annotation {
        "docker/default" | "runtime/default" => Some("RuntimeDefault"),
        "unconfined" => Some("Unconfined"),
        _ => annotation.starts_with("localhost/").then_some("Localhost"),
    }
}

fn same_profile(sort: &str, profile: Cursor<'_>, annotated_type: Option<&str>, annotation: &str) {
    let kind = profile.field("type");
    let name = profile.field("localhostProfile");
    if matches!(kind.str(), "Localhost" | "RuntimeDefault" | "Unconfined") && kind.as_str() != annotated_type {
        kind.forbidden(format_args!("{sort} type in annotation and field must match"));
    } else if *kind == "Localhost" && name.as_str() != annotation.strip_prefix("localhost/") {
        name.forbidden(format_args!("{sort} profile in annotation and field must match"));
    }
}

/// A pod cannot become or cease to be a mirror, nor change the AppArmor profile that it was admitted with.
pub(in crate::core::pod) fn validate_update(annotations: Cursor<'_>, old: &Value) {
    let keys = annotations.entries().keys().chain(old.entries().keys());
    for key in keys.filter(|key| *key == MIRROR_ANNOTATION || key.starts_with(app_armor::ANNOTATION)) {
        if annotations[key] != old[key] {
            let change = if old[key].is_null() { "add" } else { "remove or update" };
            let what = if key == MIRROR_ANNOTATION { "mirror pod annotation" } else { "AppArmor annotations" };
            annotations.key(key).forbidden(format_args!("may not {change} {what}"));
        }
    }
}
