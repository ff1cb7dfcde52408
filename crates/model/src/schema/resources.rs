//! The resources that Kubernetes serves by default, as its discovery describes them.

use std::sync::LazyLock;

use super::table::{TEXT, Words, split_group_version};

/// One built-in resource.
#[derive(Debug, Default)]
pub struct ResourceFacts {
    /// The API group; empty for the core group.
    pub group: &'static str,
    /// The API version.
    pub version: &'static str,
    /// The name in paths.
    pub plural: &'static str,
    /// The name for one object.
    pub singular: &'static str,
    /// The kind of its objects.
    pub kind: &'static str,
    /// Whether its objects live in namespaces.
    pub namespaced: bool,
    /// What can be done to it.
    pub verbs: Vec<&'static str>,
    /// Abbreviations that kubectl accepts.
    pub short_names: Vec<&'static str>,
    /// Collective names such as `all`.
    pub categories: Vec<&'static str>,
    /// Its subresources, by name.
    pub subresources: Vec<SubresourceFacts>,
}

/// One subresource of a built-in resource.
#[derive(Debug, Default)]
pub struct SubresourceFacts {
    /// The last segment of its path, such as `status`.
    pub name: &'static str,
    /// The group of its kind, where discovery names one.
    pub group: &'static str,
    /// The version of its kind; empty when group and version are those of the resource.
    pub version: &'static str,
    /// The kind that it reads and writes.
    pub kind: &'static str,
    /// What can be done to it.
    pub verbs: Vec<&'static str>,
}

/// Every built-in resource: groups and versions by priority, and the resources of each by name.
pub fn resources() -> &'static [ResourceFacts] {
    static ALL: LazyLock<Vec<ResourceFacts>> = LazyLock::new(|| {
        let mut all: Vec<ResourceFacts> = Vec::new();
        for line in TEXT.lines().take_while(|line| !line.starts_with("type ")) {
            match (line.strip_prefix("resource "), all.last_mut()) {
                (Some(heading), _) => all.push(resource(Words::of(heading))),
                (None, Some(parent)) => parent.subresources.push(subresource(Words::of(line))),
                (None, None) => {}
            }
        }
        all
    });
    &ALL
}

fn resource(mut words: Words) -> ResourceFacts {
    let (group, version) = split_group_version(words.word());
    let mut facts = ResourceFacts { group, version, plural: words.word(), kind: words.word(), ..Default::default() };
    for (option, value) in words.options() {
        match option {
            "singular" => facts.singular = value,
            "namespaced" => facts.namespaced = true,
            "verbs" => facts.verbs = value.split(',').collect(),
            "shortNames" => facts.short_names = value.split(',').collect(),
            "categories" => facts.categories = value.split(',').collect(),
            other => unreachable!("the table has no option {other}"),
        }
    }
    facts
}

fn subresource(mut words: Words) -> SubresourceFacts {
    let mut facts = SubresourceFacts { name: words.word(), kind: words.word(), ..Default::default() };
    for (option, value) in words.options() {
        match option {
            "group" => facts.group = value,
            "version" => facts.version = value,
            "verbs" => facts.verbs = value.split(',').collect(),
            other => unreachable!("the table has no option {other}"),
        }
    }
    facts
}
