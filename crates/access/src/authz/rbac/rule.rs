//! One rule of a role, and what it allows.

use roadstead_model::{Str, Value, value};

use crate::authz::Attributes;

const ANY: &str = "*";

/// A `PolicyRule`.
#[derive(Debug)]
pub struct PolicyRule {
    pub(super) verbs: Box<[Str]>,
    pub(super) groups: Box<[Str]>,
    pub(super) resources: Box<[Str]>,
    pub(super) names: Box<[Str]>,
    pub(super) urls: Box<[Str]>,
}

impl PolicyRule {
    /// The rules of a Role or ClusterRole.
    pub fn all_in(role: &Value) -> Vec<Self> {
        role["rules"].items().iter().map(Self::from_value).collect()
    }

    /// Every right that there is.
    pub fn everything() -> [Self; 2] {
        let rules = [
            value!({"verbs": [ANY], "apiGroups": [ANY], "resources": [ANY]}),
            value!({"verbs": [ANY], "nonResourceURLs": [ANY]}),
        ];
        rules.each_ref().map(Self::from_value)
    }

    pub(super) fn from_value(rule: &Value) -> Self {
        let list = |name: &str| rule[name].strs().map(Str::from).collect();
        Self {
            verbs: list("verbs"),
            groups: list("apiGroups"),
            resources: list("resources"),
            names: list("resourceNames"),
            urls: list("nonResourceURLs"),
        }
    }

    /// The rule as a role has it.
    pub fn to_value(&self) -> Value {
        let names = ["verbs", "apiGroups", "resources", "resourceNames", "nonResourceURLs"];
        let mut rule = Value::object();
        for (name, list) in names.into_iter().zip(self.lists()).filter(|(_, list)| !list.is_empty()) {
            rule.set(name, Value::from_iter(list));
        }
        rule
    }

    fn lists(&self) -> [&[Str]; 5] {
        [&self.verbs, &self.groups, &self.resources, &self.names, &self.urls]
    }

    /// How many entries the rule's lists have together.
    pub(super) fn size(&self) -> usize {
        self.lists().iter().map(|list| list.len()).sum()
    }

    /// How many bytes the entries of the rule's lists have together.
    pub(super) fn bytes(&self) -> usize {
        self.lists().into_iter().flatten().map(|word| word.len()).sum()
    }

    /// Whether it has `nonResourceURLs`.
    pub fn is_about_paths(&self) -> bool {
        !self.urls.is_empty()
    }

    /// Whether it covers a request.
    pub fn allows(&self, asked: &Attributes<'_>) -> bool {
        let has = |list: &[Str], word: &str| list.iter().any(|own| own == ANY || own == word);
        if asked.is_path() {
            return has(&self.verbs, asked.verb) && self.urls.iter().any(|url| names_path(url, asked.path));
        }
        has(&self.groups, asked.group)
            && self.resources.iter().any(|resource| names_resource(resource, asked))
            && has(&self.verbs, asked.verb)
            && (self.names.is_empty() || self.names.iter().any(|name| name == asked.name))
    }
}

fn names_path(pattern: &str, path: &str) -> bool {
    pattern == path || (pattern.ends_with(ANY) && path.starts_with(pattern.trim_end_matches('*')))
}

/// `*/scale` names that subresource of everything, but `pods/*` is no pattern.
fn names_resource(pattern: &str, asked: &Attributes<'_>) -> bool {
    pattern == ANY
        || match asked.subresource {
            "" => pattern == asked.resource,
            subresource => (pattern.strip_suffix(subresource).and_then(|rest| rest.strip_suffix('/')))
                .is_some_and(|parent| parent == ANY || parent == asked.resource),
        }
}
