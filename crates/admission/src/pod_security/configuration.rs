//! `PodSecurityConfiguration`: the standards of namespaces without labels, and what no standard applies to.

use std::collections::HashSet;

use roadstead_api::admission::Request;
use roadstead_model::validation::format::{DNS_LABEL, DNS_SUBDOMAIN};
use roadstead_model::{Cursor, Value};

use super::PodSecurity;
use super::policy::{LABELS, LATEST, Level, NamespacePolicy, Standard, parse_minor};
use crate::configuration::fields::{object, text, texts, typed};

const VERSIONS: [&str; 3] = [
    "pod-security.admission.config.k8s.io/v1",
    "pod-security.admission.config.k8s.io/v1alpha1",
    "pod-security.admission.config.k8s.io/v1beta1",
];

const MODES: [&str; 3] = ["enforce", "audit", "warn"];

#[derive(Clone, Default)]
pub struct Exemptions {
    namespaces: Vec<String>,
    usernames: Vec<String>,
    runtime_classes: Vec<String>,
}

impl PodSecurity {
    pub(crate) fn configured(file: Cursor<'_>) -> Self {
        typed(file, "PodSecurityConfiguration", &VERSIONS);
        object(file, &["apiVersion", "kind", "defaults", "exemptions"], &[]);

        let defaults = file.field("defaults");
        object(defaults, &["enforce", "enforce-version", "audit", "audit-version", "warn", "warn-version"], &[]);
        let [enforce, audit, warn] = MODES.map(|mode| read_standard(defaults, mode));
        Self {
            defaults: NamespacePolicy { enforce, audit, warn, faults: Vec::new() },
            exemptions: Exemptions::read(file.field("exemptions")),
        }
    }

    /// The warning for an exempt namespace whose labels ask for something, which would otherwise seem to be in force.
    pub(super) fn ignored_labels(&self, namespace: &Value, policy: &NamespacePolicy) -> Option<String> {
        if policy.is_open() || policy.standards() == self.defaults.standards() {
            return None;
        }
        let mut asked = Vec::new();
        for ((mode, labels), standard) in MODES.iter().zip(LABELS).zip(policy.standards()) {
            if standard.level != Level::Privileged && labels.iter().any(|key| namespace.label(key).is_some()) {
                asked.push(format!("{mode}={standard}"));
            }
        }
        let (name, asked) = (namespace.name(), asked.join(", "));
        Some(format!("namespace {name:?} is exempt from Pod Security, and the policy ({asked}) will be ignored"))
    }
}

fn read_standard(defaults: Cursor<'_>, mode: &str) -> Standard {
    let version = format!("{mode}-version");
    let (level, version) = (defaults.field(mode), defaults.field(&version));
    let (parsed_level, minor) = (Level::parse(text(level)), parse_minor(text(version)));
    level.check(parsed_level.is_some() || level.str().is_empty(), "must be one of privileged, baseline, restricted");
    version.check(minor.is_some() || version.str().is_empty(), r#"must be "latest" or "v1.x""#);
    Standard { level: parsed_level.unwrap_or(Level::Privileged), minor: minor.unwrap_or(LATEST) }
}

impl Exemptions {
    fn read(exemptions: Cursor<'_>) -> Self {
        object(exemptions, &[], &["namespaces", "usernames", "runtimeClasses"]);
        let names = |field, format| {
            let list = exemptions.field(field);
            let mut seen = HashSet::new();
            for name in list.each().filter(Cursor::required) {
                name.unique(&mut seen);
                if let Some(format) = format {
                    name.is(format);
                }
            }
            texts(list)
        };
        Self {
            namespaces: names("namespaces", Some(DNS_LABEL)),
            usernames: names("usernames", None),
            runtime_classes: names("runtimeClasses", Some(DNS_SUBDOMAIN)),
        }
    }

    pub fn has_namespace(&self, name: &str) -> bool {
        self.namespaces.iter().any(|exempt| exempt == name)
    }

    pub fn has_runtime_class_of(&self, pod: &Value) -> bool {
        self.runtime_classes.iter().any(|exempt| exempt == pod.at("spec.runtimeClassName").str())
    }

    /// Why the write of a pod or a template is exempt, in the word that the audit log has for it.
    pub fn reason(&self, request: &Request<'_>, pod: &Value) -> Option<&'static str> {
        if self.has_namespace(&request.target.namespace) {
            Some("namespace")
        } else if self.usernames.iter().any(|exempt| request.call.user.name == exempt.as_str()) {
            Some("user")
        } else {
            self.has_runtime_class_of(pod).then_some("runtimeClass")
        }
    }
}
