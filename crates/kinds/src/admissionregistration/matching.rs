//! Which requests a webhook, a policy or a binding is about.

use std::collections::HashSet;

use roadstead_model::validation::format::PATH_SEGMENT;
use roadstead_model::validation::meta;
use roadstead_model::{Cursor, Value};

use crate::wildcard::{self, ANY};

/// The lists of rules: a webhook has the first, and a `MatchResources` the others.
const RULE_LISTS: [&str; 3] = ["rules", "resourceRules", "excludeResourceRules"];

const SELECTORS: [&str; 2] = ["namespaceSelector", "objectSelector"];

/// Fills in the defaults of a webhook or a `MatchResources`.
pub(super) fn apply_defaults(matcher: &mut Value) {
    matcher.set_default("matchPolicy", "Equivalent");
    for selector in SELECTORS {
        matcher.set_default(selector, Value::object());
    }
    for list in RULE_LISTS {
        matcher.each_mut(list).iter_mut().for_each(|rule| rule.set_default("scope", ANY));
    }
}

/// Validates the rules and selectors of a webhook or a `MatchResources`.
pub(super) fn validate(matcher: Cursor<'_>) {
    matcher.field("matchPolicy").one_of(&["Equivalent", "Exact"]);
    for selector in SELECTORS {
        meta::label_selector(matcher.field(selector));
    }
    for list in RULE_LISTS {
        matcher.field(list).each().for_each(validate_rule);
    }
}

/// Refuses a rule for deletes, which have no object to mutate. Kubernetes reports it at a path without indexes.
pub(super) fn validate_mutable(matcher: Cursor<'_>) {
    let rules = matcher.field("resourceRules");
    for operation in rules.items().iter().flat_map(|rule| rule["operations"].items()) {
        rules.field("operations").holding(operation).one_of(&[ANY, "CONNECT", "CREATE", "UPDATE"]);
    }
}

fn validate_rule(rule: Cursor<'_>) {
    let mut names = HashSet::new();
    for name in rule.field("resourceNames").each() {
        name.is(PATH_SEGMENT);
        name.unique(&mut names);
    }
    let operations = rule.field("operations");
    let versions = rule.field("apiVersions");
    wildcard::required_list(operations, "operations", "");
    for operation in operations.each() {
        operation.one_of(&[ANY, "CONNECT", "CREATE", "DELETE", "UPDATE"]);
    }
    wildcard::required_list(rule.field("apiGroups"), "API groups", "");
    wildcard::required_list(versions, "API versions", "");
    for version in versions.each() {
        version.required();
    }
    validate_resources(rule.field("resources"));
    rule.field("scope").one_of(&[ANY, "Cluster", "Namespaced"]);
}

/// Refuses a resource that a wildcard covers. As in Kubernetes, only one that comes after the wildcard is noticed.
fn validate_resources(resources: Cursor<'_>) {
    resources.required();
    let mut seen = HashSet::new();
    for item in resources.each().filter(Cursor::required) {
        if let Some((resource, subresource)) = item.str().split_once('/') {
            for (wide, narrow) in [(resource, ANY), (ANY, subresource)].into_iter().filter(|it| seen.contains(it)) {
                item.invalid(format_args!("if '{wide}/{narrow}' is present, must not specify {}", item.str()));
            }
            seen.insert((resource, subresource));
        }
    }
    let is_alone = resources.items().len() == 1 || !seen.contains(&(ANY, ANY));
    resources.check(is_alone, "if '*/*' is present, must not specify other resources");
    let mut plain = resources.strs().filter(|item| !item.is_empty() && !item.contains('/'));
    let covered = plain.any(|item| item == ANY) && plain.last().is_some_and(|last| last != ANY);
    resources.check(!covered, "if '*' is present, must not specify other resources without subresources");
}
