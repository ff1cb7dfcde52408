//! `limitedResources`: what a namespace may use only if it has a quota for it.

use std::collections::BTreeSet;

use roadstead_api::Result;
use roadstead_api::admission::Request;
use roadstead_model::{Cursor, GroupResource, Quantity, Status, Value};
use roadstead_store::stored;

use super::QUOTAS;
use super::usage::{Usage, requirements};
use crate::configuration::fields::{API_VERSION, object, text, texts, typed};

const FORMER_VERSIONS: [&str; 2] =
    ["resourcequota.admission.k8s.io/v1alpha1", "resourcequota.admission.k8s.io/v1beta1"];

const SCOPES: [&str; 7] = [
    "BestEffort",
    "CrossNamespacePodAffinity",
    "NotBestEffort",
    "NotTerminating",
    "PriorityClass",
    "Terminating",
    "VolumeAttributesClass",
];

#[derive(Clone, Default)]
pub(crate) struct LimitedResources {
    /// Parts of the names of quota entries, each with the resource whose objects may not use those without a quota.
    entries: Vec<(GroupResource, String)>,
    /// As in Kubernetes, a scope is limited for every resource that has it.
    scopes: Vec<LimitedScope>,
}

#[derive(Clone)]
struct LimitedScope {
    name: String,
    operator: String,
    values: Value,
}

impl LimitedResources {
    /// Reads a `ResourceQuotaConfiguration`.
    pub fn configured(file: Cursor<'_>) -> Self {
        if file["kind"] == "Configuration" {
            typed(file, "Configuration", &FORMER_VERSIONS);
        } else {
            typed(file, "ResourceQuotaConfiguration", &[API_VERSION]);
        }
        object(file, &["apiVersion", "kind"], &["limitedResources"]);

        let mut all = Self::default();
        for limited in file.field("limitedResources").each() {
            object(limited, &["apiGroup", "resource"], &["matchContains", "matchScopes"]);
            limited.field("resource").required();
            let resource = GroupResource::new(text(limited.field("apiGroup")), text(limited.field("resource")));
            all.entries.extend(texts(limited.field("matchContains")).into_iter().map(|part| (resource.clone(), part)));
            all.scopes.extend(limited.field("matchScopes").each().map(LimitedScope::read));
        }
        all
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty() && self.scopes.is_empty()
    }

    /// Refuses an object that uses a limited entry, or is in a limited scope, for which its namespace has no quota.
    pub(super) fn require_quotas(&self, request: &Request<'_>, object: &Value, usage: &Usage) -> Result<()> {
        let is_limited = |entry: &str| {
            let resource = &request.target.resource.name;
            self.entries.iter().any(|(limited, part)| limited == resource && entry.contains(part.as_str()))
        };
        let used = usage.amounts(request.now).filter(|(entry, amount)| *amount > Quantity::ZERO && is_limited(entry));
        let mut entries: BTreeSet<_> = used.map(|(entry, _)| entry).collect();
        let mut scopes: Vec<_> =
            self.scopes.iter().filter(|it| usage.meets(&it.name, &it.operator, &it.values)).collect();

        for record in request.in_namespace(QUOTAS) {
            let quota = stored::cached(&record)?;
            if usage.is_covered_by(quota) {
                entries.retain(|entry| quota.at("status.hard").get(entry).is_none());
            }
            for (name, operator, values) in requirements(quota) {
                if usage.meets(name, operator, values) {
                    scopes.retain(|scope| scope.name != name);
                }
            }
        }

        if !entries.is_empty() {
            let entries = Vec::from_iter(entries).join(",");
            return Err(request.forbid(object, format_args!("insufficient quota to consume: {entries}")));
        }
        if !scopes.is_empty() {
            let scopes = Vec::from_iter(scopes.iter().map(|scope| scope.printed())).join(" ");
            // Kubernetes gives this refusal no status of its own.
            return Err(Status::new(500, "", format_args!("insufficient quota to match these scopes: [{scopes}]")));
        }
        Ok(())
    }
}

impl LimitedScope {
    fn read(scope: Cursor<'_>) -> Self {
        object(scope, &["scopeName", "operator"], &["values"]);
        let (name, operator, values) = (scope.field("scopeName"), scope.field("operator"), scope.field("values"));
        name.one_of(&SCOPES);
        // Only the scopes of classes have values. An object is simply in each of the others, or not.
        if name.str().ends_with("Class") {
            operator.one_of(&["DoesNotExist", "Exists", "In", "NotIn"]);
        } else {
            operator.absent_or_one_of(&["Exists"]);
        }
        let operator = operator.as_str().unwrap_or("Exists");
        if operator.ends_with("In") {
            values.required();
        }
        let values = texts(values).into_iter().map(Value::from).collect();
        Self { name: name.str().into(), operator: operator.into(), values }
    }

    /// As Go prints it.
    fn printed(&self) -> String {
        format!("{{{} {} [{}]}}", self.name, self.operator, Vec::from_iter(self.values.strs()).join(" "))
    }
}
