//! Which writes a webhook, a policy or a binding is about.

use std::sync::Arc;

use roadstead_api::admission::{Operation, Request};
use roadstead_api::{Resource, Result};
use roadstead_model::{GroupResource, Selector, Status, Value, value};

use super::review::{reviewed_name, reviewed_namespace};

const ANY: &str = "*";

/// Rules and selectors.
pub(super) struct Matcher {
    rules: Vec<Value>,
    exclusions: Vec<Value>,
    /// Whether a rule also covers the other versions of what it names.
    equivalent: bool,
    namespaces: Selector,
    objects: Selector,
}

impl Matcher {
    /// The matcher of a webhook. Without rules it matches nothing.
    pub fn of_webhook(webhook: &Value) -> Self {
        Self::new(webhook, webhook["rules"].items().to_vec())
    }

    /// The matcher of a `MatchResources`. Without rules, or if absent, it is limited by its selectors alone.
    pub fn of_resources(resources: &Value) -> Self {
        let all = || value!({"apiGroups": [ANY], "apiVersions": [ANY], "operations": [ANY], "resources": ["*/*"]});
        let rules = resources["resourceRules"].items();
        Self::new(resources, if rules.is_empty() { vec![all()] } else { rules.to_vec() })
    }

    fn new(source: &Value, rules: Vec<Value>) -> Self {
        // Validation admits no bad selector, and an absent one selects everything.
        let selector = |field: &str| {
            let given = source.get(field).map(Selector::from_label_selector);
            given.and_then(Result::ok).unwrap_or_else(|| Selector::from_iter([]))
        };
        Self {
            rules,
            exclusions: source["excludeResourceRules"].items().to_vec(),
            equivalent: source["matchPolicy"] != "Exact",
            namespaces: selector("namespaceSelector"),
            objects: selector("objectSelector"),
        }
    }

    /// If the write matches, the version of its resource that the rules ask for.
    pub fn select(&self, request: &Request<'_>, object: &Value) -> Result<Option<Arc<Resource>>> {
        let Some(resource) = self.covered_by(&self.rules, request, object) else { return Ok(None) };
        let mut versions = request.old.into_iter().chain(object.is_set().then_some(object));
        let matches = self.covered_by(&self.exclusions, request, object).is_none()
            && versions.any(|version| self.objects.matches(version.labels()))
            && self.selects_namespace(request, object)?;
        Ok(matches.then_some(resource))
    }

    fn covered_by(&self, rules: &[Value], request: &Request<'_>, object: &Value) -> Option<Arc<Resource>> {
        let asked = &request.target.resource;
        // All versions of a resource have the same plural and scope.
        let mut rules = rules.iter().filter(|rule| covers_some_version(rule, request, object));
        if rules.clone().any(|rule| names_version(rule, asked)) {
            return Some(asked.clone());
        }
        let subresource = request.target.subresource_name();
        let has_route = |other: &Resource| subresource.is_empty() || other.subresource(subresource).is_some();
        let other_version = |rule| {
            request.api.catalog().versions_of(asked).find(|it| names_version(rule, it) && has_route(it)).cloned()
        };
        self.equivalent.then(|| rules.find_map(other_version))?
    }

    fn selects_namespace(&self, request: &Request<'_>, object: &Value) -> Result<bool> {
        if self.namespaces.is_everything() {
            return Ok(true);
        }
        if request.is("", "namespaces") && request.operation != Operation::Delete {
            return Ok(self.namespaces.matches(object.labels()));
        }
        match reviewed_namespace(request, object) {
            "" => Ok(true),
            name => match request.snapshot.find("namespaces", "", name) {
                Some(namespace) => Ok(self.namespaces.matches_by(|key| namespace.label(key))),
                None => Err(Status::not_found(&GroupResource::new("", "namespaces"), name)),
            },
        }
    }
}

fn lists(list: &Value, wanted: &str) -> bool {
    list.strs().any(|item| item == ANY || item == wanted)
}

fn names_version(rule: &Value, resource: &Resource) -> bool {
    lists(&rule["apiGroups"], &resource.name.group) && lists(&rule["apiVersions"], &resource.form.version.version)
}

fn covers_some_version(rule: &Value, request: &Request<'_>, object: &Value) -> bool {
    let (target, names) = (request.target, &rule["resourceNames"]);
    let names_route = |item: &str| {
        let (resource, subresource) = item.split_once('/').unwrap_or((item, ""));
        [ANY, &target.resource.name.resource].contains(&resource)
            && [ANY, target.subresource_name()].contains(&subresource)
    };
    rule["resources"].strs().any(names_route)
        && lists(&rule["operations"], request.operation.as_str())
        && rule["scope"] != if target.resource.namespaced { "Cluster" } else { "Namespaced" }
        && (names.is_zero() || names.strs().any(|name| name == reviewed_name(request, object)))
}
