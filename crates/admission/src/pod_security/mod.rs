//! PodSecurity: a namespace's labels choose the standards that its pods are held to.

mod baseline;
mod checks;
mod configuration;
mod existing;
mod offence;
mod policy;
mod restricted;
#[cfg(test)]
mod tests;

use std::collections::HashMap;

use roadstead_api::Result;
use roadstead_api::admission::{Operation, Plugin, Request};
use roadstead_kinds::core::pod::containers;
use roadstead_model::{Fault, Features, Status, Value};

use self::configuration::Exemptions;
use self::policy::{Level, NamespacePolicy, Standard};

/// The resources that hold a pod's template, and where.
const TEMPLATES: [(&str, &str); 8] = [
    ("cronjobs.batch", "spec.jobTemplate.spec.template"),
    ("daemonsets.apps", "spec.template"),
    ("deployments.apps", "spec.template"),
    ("jobs.batch", "spec.template"),
    ("podtemplates", "template"),
    ("replicasets.apps", "spec.template"),
    ("replicationcontrollers", "spec.template"),
    ("statefulsets.apps", "spec.template"),
];

/// The subresources of a pod that cannot change what runs. Any other is checked.
const HARMLESS: [&str; 8] = ["attach", "binding", "eviction", "exec", "log", "portforward", "proxy", "status"];

#[derive(Clone, Default)]
pub(super) struct PodSecurity {
    /// What holds where a namespace has no label.
    defaults: NamespacePolicy,
    exemptions: Exemptions,
}

impl Plugin for PodSecurity {
    fn applies(&self, request: &Request<'_>) -> bool {
        request.operation != Operation::Delete
            && match (request.target.resource.stored_as.as_str(), request.target.subresource_name()) {
                ("pods", subresource) => !HARMLESS.contains(&subresource),
                (resource, "") => resource == "namespaces" || template_path(resource).is_some(),
                _ => false,
            }
    }

    fn validate(&self, request: &Request<'_>, object: &Value) -> Result<()> {
        if request.is("", "namespaces") {
            return validate_labels(self, request, object);
        }
        let namespace = request.snapshot.find("namespaces", "", &request.target.namespace);
        let policy = self.defaults.with_labels(|key| namespace?.label(key));
        let template = template_path(&request.target.resource.stored_as).map(|path| object.at(path));
        if let Some(reason) = self.exemptions.reason(request, template.unwrap_or(object)) {
            request.call.annotate("pod-security.kubernetes.io/exempt", reason);
            return Ok(());
        }
        if template.is_none() {
            if !policy.is_open() && request.old.is_some_and(|old| runs_the_same(&object["spec"], &old["spec"])) {
                return Ok(());
            }
            request.call.annotate("pod-security.kubernetes.io/enforce-policy", policy.enforce.to_string());
        }
        if policy.is_open() {
            return Ok(());
        }
        if !policy.faults.is_empty() {
            request.call.annotate("pod-security.kubernetes.io/error", Fault::join(&policy.faults));
        }
        let (pod, features) = (template.unwrap_or(object), request.api.features());
        if let Some(how) = describe(policy.audit, pod, features) {
            request.call.annotate("pod-security.kubernetes.io/audit-violations", format!("would violate {how}"));
        }
        if let Some(how) = template.is_none().then(|| describe(policy.enforce, pod, features)).flatten() {
            return Err(request.forbid(object, format_args!("violates {how}")));
        }
        if let Some(how) = describe(policy.warn, pod, features) {
            request.call.warn(format!("would violate {how}"));
        }
        Ok(())
    }
}

fn template_path(resource: &str) -> Option<&'static str> {
    TEMPLATES.iter().find(|(name, _)| *name == resource).map(|(_, path)| *path)
}

/// Names the standard and how the pod falls short of it, if it does.
fn describe(standard: Standard, pod: &Value, features: Features) -> Option<String> {
    let violations: Vec<_> = checks::violations(standard, pod, features).iter().map(ToString::to_string).collect();
    (!violations.is_empty()).then(|| format!("PodSecurity \"{standard}\": {}", violations.join(", ")))
}

/// Whether an update brings no new container or image. A pod that predates the label can then still be relabelled,
/// resized and finalized.
fn runs_the_same(spec: &Value, old: &Value) -> bool {
    let images: HashMap<_, _> = containers(old).map(|it| (it["name"].str(), &it["image"])).collect();
    containers(spec).all(|it| images.get(it["name"].str()) == Some(&&it["image"]))
}

fn validate_labels(plugin: &PodSecurity, request: &Request<'_>, namespace: &Value) -> Result<()> {
    let policy = plugin.defaults.with_labels(|key| namespace.label(key));
    let old = request.old.map(|old| plugin.defaults.with_labels(|key| old.label(key)));
    if !policy.faults.is_empty() && old.as_ref().is_none_or(|old| old.faults != policy.faults) {
        return Err(Status::invalid(&request.target.resource.form.group_kind(), namespace.name(), &policy.faults));
    }
    let new = policy.enforce;
    let may_be_stricter = |old: Standard| new.level > old.level || new.minor != old.minor;
    let tightens = new.level != Level::Privileged && old.is_some_and(|old| may_be_stricter(old.enforce));
    if plugin.exemptions.has_namespace(namespace.name()) {
        if let Some(warning) = plugin.ignored_labels(namespace, &policy).filter(|_| tightens || request.old.is_none()) {
            request.call.warn(warning);
        }
    } else if tightens {
        let features = request.api.features();
        for warning in existing::warnings(request.snapshot, namespace.name(), new, &plugin.exemptions, features)? {
            request.call.warn(warning);
        }
    }
    Ok(())
}
